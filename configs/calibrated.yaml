# A site about which something is known. None of this is needed: the matcher learns what it is not told.
#   crosscam run hall.mp4 lobby.mp4 street.mp4 --config configs/calibrated.yaml --out runs/site
# To try other values without reading the footage again:
#   crosscam link runs/site --config configs/calibrated.yaml

cameras:
  hall:
    homography:                     # from pixels to a ground plane that the cameras share, in any unit
      - [0.021, 0.004, -3.2]
      - [0.0, 0.048, -5.1]
      - [0.0, 0.0019, 1.0]
  lobby:
    points:                         # or four or more places on that plane, no three on a line
      - {pixel: [112, 640], ground: [0, 0]}
      - {pixel: [1180, 655], ground: [8, 0]}
      - {pixel: [960, 270], ground: [8, 12]}
      - {pixel: [335, 262], ground: [0, 12]}
  street:
    clock_offset_s: 1.5             # added to this camera's times
    ignore:                         # polygons in pixels; a track whose feet stay inside is dropped
      - [[0, 0], [1280, 0], [1280, 90], [0, 90]]

links:                              # limits on the time from leaving one camera to reaching the other
  - {cameras: [lobby, street], min_s: 4, max_s: 120}

apart:                              # no two cameras of a group can see one object at the same time
  - [hall, street]

horizon_s: 43200                    # someone who is unseen for longer gets a new identity
