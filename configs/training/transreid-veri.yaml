# TransReID as published for VeRi-776, with SIE over cameras and views.
network: transreid
settings: {input_hw: [256, 256], stride: 12, jpm: true, jpm_shift: 8}
sie: [cameras, views]
backbone: google/vit-base-patch16-224
mean: [0.5, 0.5, 0.5]
std: [0.5, 0.5, 0.5]
epochs: 120
batch: 64
optimiser: {method: sgd, rate: 0.01, bias_factor: 2, weight_decay: 1.0e-4, warmup_epochs: 5}
augment: {pad: 10, erase: 0.5}
