# SSAN as published for CUHK-PEDES. An epoch here shows each picture once, with one of its two captions,
# so every count of epochs is twice the paper's. For ICFG-PEDES, with one caption a picture, halve them.
network: ssan
settings: {input_hw: [384, 128], adaptive_margin_from_epoch: 10}
backbone: timm/resnet50.tv_in1k
mean: [0.5, 0.5, 0.5]
std: [0.5, 0.5, 0.5]
epochs: 120
batch: 64
images_per_identity: null
optimiser: {method: adam, rate: 1.0e-3, backbone_factor: 0.1, drop_after_epochs: [40, 80]}
