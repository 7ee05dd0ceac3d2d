"""Where the reference data is. docs/benchmarks.md says what it holds."""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CROSSCAM_DATA", CHECKOUT.parent / "shared")).resolve()
DETECTOR = DATA / "weights/yolo11n.pt"
SCENES = ("terrace", "pets-apart")


def scene(name):
    if not (folder := DATA / "scenes" / name).is_dir():
        sys.exit(f"There is no scene {name} in {DATA}. Set CROSSCAM_DATA to the reference data's folder.")
    return folder


def videos(folder):
    return sorted(folder.glob("*.mp4"))
