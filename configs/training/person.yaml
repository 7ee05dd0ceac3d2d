# The shipped person model: DINOv2-small as a TransReID with camera SIE, at 50 patches a crop.
# Train person-teacher.yaml first, and give its model as --teacher.
network: transreid
settings:
  input_hw: [140, 70]
  patch: 14
  stride: 14
  width: 384
  depth: 12 # at equal cost, 10 blocks on a larger crop lose 9 points of mAP
  heads: 6
  mlp_width: 1536
  layer_scale: true
  sie_weight: 1.0
  feature_after_neck: true
  label_smoothing: 0.1
sie: [cameras]
backbone: facebook/dinov2-small
epochs: 90
batch: 128
optimiser: {rate: 1.0e-3, backbone_factor: 0.3, layer_decay: 0.9, weight_decay: 0.05, warmup_epochs: 3}
augment: # strong, because users' cameras are never the training ones
  pad: 5
  padding: reflection
  zoom: 0.6
  zoom_range: [0.8, 1.15]
  light: 0.45
  tint: 0.1
  grey: 0.05
  low_resolution: 0.35
  occlusion: 0.25
  erase: 0.3
  erase_area: [0.02, 0.2]
  unknown_camera: 0.5
teacher_weight: 400
storage: int8
terms: Research use only, as Market-1501 (Zheng et al. 2015) is. The backbone, DINOv2, is Apache-2.0.
