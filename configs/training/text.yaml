# The shipped text model: a small SSAN. Train it on Market-1501 with --attributes, which generates captions.
network: ssan
settings:
  input_hw: [192, 64]
  resnet: resnet18
  last_stage_blocks: 1
  width: 256
  relation_width: 128
  word_width: 128
  # Many people fit one generated caption, so naming the person from it counts for less than ranking.
  identity_weight: 0.3
  contrastive_weight: 20
backbone: timm/resnet18.tv_in1k
epochs: 24
batch: 128
images_per_identity: null
optimiser: {rate: 1.0e-3, backbone_factor: 0.2, weight_decay: 0.05, warmup_epochs: 1}
augment: # gentle on colour, which is most of what a sentence says
  pad: 6
  padding: reflection
  zoom: 0.6
  zoom_range: [0.85, 1.15]
  light: 0.25
  tint: 0.06
  low_resolution: 0.25
  occlusion: 0.1
  erase: 0.2
  erase_area: [0.02, 0.15]
storage: int8
terms: >-
  Research use only, as Market-1501 (Zheng et al. 2015) and its attributes (Lin et al. 2019) are.
  The backbone, torchvision's ResNet-18, is BSD-3-Clause.
