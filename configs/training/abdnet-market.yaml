# ABD-Net as published for Market-1501: 10 epochs with the ResNet frozen, then 80 with everything learning.
network: abdnet
settings: {input_hw: [384, 128], frozen_epochs: 10, feature_penalty_from_epoch: 33}
backbone: timm/resnet50.tv_in1k
epochs: 90
batch: 64
optimiser: {method: adam, rate: 3.0e-4, weight_decay: 5.0e-4, drop_after_epochs: [30, 50]}
augment: {zoom: 0.5, zoom_range: [0.889, 0.889], erase: 0.5, erase_area: [0.02, 0.4]}
