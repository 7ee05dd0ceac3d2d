# TransReID as published for Market-1501: ViT-B, overlapping patches, camera SIE and JPM.
network: transreid
settings: {input_hw: [256, 128], stride: 12, jpm: true, jpm_shift: 5}
sie: [cameras]
backbone: google/vit-base-patch16-224
mean: [0.5, 0.5, 0.5]
std: [0.5, 0.5, 0.5]
epochs: 120
batch: 64
optimiser: {method: sgd, rate: 0.008, bias_factor: 2, weight_decay: 1.0e-4, warmup_epochs: 5}
augment: {pad: 10, erase: 0.5}
