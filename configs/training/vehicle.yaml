# The shipped vehicle model: the first 8 blocks of DINOv2-small as a TransReID.
# Its data has no view labels and only two cameras, so it has no SIE; transreid-veri.yaml has.
network: transreid
settings:
  input_hw: [112, 112]
  patch: 14
  stride: 14
  width: 384
  depth: 8
  heads: 6
  mlp_width: 1536
  layer_scale: true
  feature_after_neck: true
  label_smoothing: 0.1
backbone: facebook/dinov2-small
epochs: 120
batch: 64
images_per_identity: 2
optimiser: {rate: 1.0e-3, backbone_factor: 0.15, layer_decay: 0.9, weight_decay: 0.05, warmup_epochs: 5}
augment:
  pad: 6
  padding: reflection
  zoom: 0.8
  zoom_range: [0.7, 1.1]
  light: 0.35
  tint: 0.06
  low_resolution: 0.4
  occlusion: 0.15
  erase: 0.3
  erase_area: [0.02, 0.2]
storage: int8
terms: Apache-2.0, as are its data (Truong Nguyen, Luong Truong, Nguyen Thanh) and its backbone, DINOv2.
