# SCSN for Market-1501. Its authors published no code, so this is the usual recipe for a ResNet-50.
network: scsn
settings: {input_hw: [384, 128], stages: 3}
backbone: timm/resnet50.tv_in1k
epochs: 120
batch: 64
optimiser: {method: adam, rate: 3.5e-4, weight_decay: 5.0e-4, warmup_epochs: 10, drop_after_epochs: [40, 70]}
augment: {pad: 10, erase: 0.5}
