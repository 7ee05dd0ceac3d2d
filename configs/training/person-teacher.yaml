# The teacher of person.yaml: DINOv2-base, at nine times the cost.
network: transreid
settings:
  input_hw: [224, 98]
  patch: 14
  stride: 14
  layer_scale: true
  sie_weight: 1.0
  feature_after_neck: true
  label_smoothing: 0.1
  drop_path: 0.2
sie: [cameras]
backbone: facebook/dinov2-base
epochs: 36
batch: 128
optimiser: {rate: 1.0e-3, backbone_factor: 0.1, layer_decay: 0.9, weight_decay: 0.05, warmup_epochs: 3}
augment:
  pad: 5
  padding: reflection
  zoom: 0.6
  zoom_range: [0.8, 1.15]
  light: 0.35
  tint: 0.08
  grey: 0.05
  low_resolution: 0.35
  occlusion: 0.25
  erase: 0.3
  erase_area: [0.02, 0.2]
  unknown_camera: 0.5
storage: int8
terms: Research use only, as Market-1501 (Zheng et al. 2015) is. The backbone, DINOv2, is Apache-2.0.
