"""Accuracy and speed of `crosscam run` beside the reference pipeline, on each footage scene.

    python benchmarks/scenes.py [--scene NAME]... [--peer "OPTIONS"] [OPTIONS FOR crosscam run]

Both get the same detector weights and cores, one after the other. The peer times only its tracking and
embedding; crosscam's time runs from the first frame read to the last output written.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(os.environ.get("CROSSCAM_DATA", Path(__file__).resolve().parents[2] / "shared"))
SCENES = ("terrace", "pets-apart")


def python(*arguments: object) -> str:
    """The last line that a Python program prints."""
    finished = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    return finished.stdout.splitlines()[-1]


def measure_crosscam(scene: Path, out: Path, options: list[str]) -> dict[str, float]:
    videos = sorted(scene.glob("*.mp4"))
    python(
        "-m", "crosscam", "run", *videos, "--out", out, "--detector", DATA / "weights/yolo11n.pt", *options
    )
    summary = json.loads((out / "run.json").read_bytes())
    scores = json.loads(python(DATA / "tools/score.py", scene / "truth.csv", out / "tracks.csv"))
    return {**scores, "fps": summary["frames"] / summary["seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("--scene", action="append", choices=SCENES)
    parser.add_argument("--peer", default="", help='options for the peer, such as "--stride 2"')
    arguments, options = parser.parse_known_args()
    if not (DATA / "tools/baseline.py").is_file():
        sys.exit(f"There is no reference data in {DATA}. Set CROSSCAM_DATA.")
    print("| Scene | IDF1 | Peer's | Ceiling | Peer's | Frames/s | Peer's | Ratio |\n" + "|---" * 8 + "|")
    for name in arguments.scene or SCENES:
        scene = DATA / "scenes" / name
        with tempfile.TemporaryDirectory() as folder:
            ours = measure_crosscam(scene, Path(folder, "crosscam"), options)
            peer_command = (
                DATA / "tools/baseline.py",
                scene,
                Path(folder, "peer"),
                *shlex.split(arguments.peer),
            )
            peer = json.loads(python(*peer_command))
        figures = " | ".join(
            f"{each[key]:.1f}" for key in ("idf1", "ceiling", "fps") for each in (ours, peer)
        )
        print(f"| {name} | {figures} | {ours['fps'] / peer['fps']:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
