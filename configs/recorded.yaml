# Recorded footage from three cameras:  crosscam run --config configs/recorded.yaml --out runs/monday
# Every key is optional. Relative paths start from this file's folder; command-line options win.

timezone: Europe/Paris              # of `start` and of dates in file names; default: this machine's

cameras:
  gate:
    source: footage/gate.mp4
    start: 2025-03-17 08:00:00      # needed only where the path holds no date
  yard:
    source: footage/yard            # a folder: one camera, recorded in segments with dates in their names
    clock_offset_s: -42             # this recorder's clock was 42 s fast
  tower:
    source: footage/tower.mkv
    start: 2025-03-17 08:05:30
    moving: true                    # it pans, so positions in its picture say nothing

# sources: [footage/export]         # videos and folders whose cameras are named after their files

models:
  # detector: yolo11s               # an Ultralytics name or checkpoint, or a Hugging Face model
  person: person                    # the shipped model; or a checkpoint or ONNX file
  vehicle: vehicle

backend: auto                       # or tensorrt, torch, openvino, onnxruntime
every_frame: false
# detector_size: 1280               # for small, distant people; four times the work of the usual 640

classes:                            # persons and road vehicles are mapped already
  # bicycle: track                  # followed within each camera, never matched
  bus: ignore

# learned_from: ../runs/sunday      # start from the transit times and overlaps that an earlier run learned
