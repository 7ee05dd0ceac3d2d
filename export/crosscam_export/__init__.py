"""What makes models: networks, training, ONNX export and TensorRT builds."""

import os

# Ultralytics reads these on import. Only this package loads it, so a host's own use of it is left alone.
os.environ.setdefault("YOLO_OFFLINE", "true")
os.environ.setdefault("YOLO_AUTOINSTALL", "false")
