"""Quiet archives: their speed beside an older checkout, who is missed, and what a cut costs.

    python -m benchmarks.quiet speed OLDER_CHECKOUT [ARCHIVES]
    python -m benchmarks.quiet misses
    python -m benchmarks.quiet cuts

Needs ffmpeg and the reference data in CROSSCAM_DATA; `speed` needs an idle machine too.
ARCHIVES is what the reference data's tools/quiet.py makes. Footage that is made is kept in runs/bench.
"""

import csv
import json
import os
import resource
import statistics
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import quiet_footage
from benchmarks.footage import MADE
from benchmarks.programs import python, run_arguments, score
from benchmarks.quiet_footage import Visit
from benchmarks.reference import CHECKOUT, DATA, DETECTOR, scene, videos
from crosscam import run
from crosscam.core.boxes import iou
from crosscam.ingest.writer import Writer
from crosscam.video import stillness
from crosscam.video.decoding import read_frames
from crosscam.video.recording import Position
from crosscam.video.sources import find_recordings

# Older releases give PyAV an argument that it no longer takes.
COMMAND = """
import av
av_open = av.open
av.open = lambda *arguments, metadata_errors=None, **options: av_open(*arguments, **options)
from crosscam.cli import main
main()
"""
REPEATS = 3


def people(out):
    """Each identity's boxes by frame."""
    found = defaultdict(dict)
    with Path(out, "tracks.csv").open() as file:
        for row in csv.DictReader(file):
            if row["label"] == "person":
                found[row["identity"]][row["frame"]] = [float(row[side]) for side in ("x1", "y1", "x2", "y2")]
    return list(found.values())


def is_among(person, others):
    """Whether one of the others has the same boxes, for half of the time of the shorter of the two."""
    return any(
        sum(iou(np.array([person[f]]), np.array([other[f]])).item() > 0.5 for f in person.keys() & other)
        >= min(len(person), len(other)) / 2
        for other in others
    )


def timed(checkout, folder):
    """Seconds from the first frame to the last output, of the whole command, and of CPU; and the people."""
    settings = {"PYTHONPATH": f"{checkout}/pipeline{os.pathsep}{checkout}/export"}
    if checkout != CHECKOUT:
        settings["CROSSCAM_ENGINES"] = str(MADE / f"engines-{checkout.name}")
    with tempfile.TemporaryDirectory() as out, patch.dict(os.environ, settings):
        before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        whole_s = python("-c", COMMAND, *run_arguments(folder, out))[1]
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s
        return (json.loads(Path(out, "run.json").read_bytes())["seconds"], whole_s, cpu_s), people(out)


def speed(older, archives=MADE / "quiet"):
    if not Path(archives, "cbr/quiet.mp4").exists():
        python(DATA / "tools/quiet.py", archives)
    print(
        "| Rate | Seconds | Older | Ratio | Whole command | Older | CPU s | Older | People | Older | Lost |"
    )
    print("|---" * 11 + "|")
    for rate in ("vbr", "cbr"):
        checkouts, folder = (CHECKOUT, Path(older).resolve()), Path(archives, rate)
        # The first turn builds and compiles the models.
        _, *turns = [[timed(checkout, folder) for checkout in checkouts] for _ in range(1 + REPEATS)]
        ours, theirs = np.median([[seconds for seconds, _ in turn] for turn in turns], axis=0)
        (_, found), (_, expected) = turns[-1]
        seconds = [f"{each:.2f}" for pair in zip(ours, theirs, strict=True) for each in pair]
        seconds.insert(2, f"{theirs[0] / ours[0]:.2f}x")
        lost = sum(not is_among(person, found) for person in expected)
        print(f"| {rate} | {' | '.join(seconds)} | {len(found)} | {len(expected)} | {lost} |", flush=True)


def misses():
    """Against the same run with every frame decoded. Each visit comes after a time of stillness."""
    visits = {
        "crosses": Visit(12.5, 13.5, 0.2, 0.35, 0.5),
        "small, crosses": Visit(20.5, 21.5, 0.08, 0.6, 0.635),
        "distant": Visit(28.5, 33.5, 0.06, 0.7, 0.8, 0.4),
        "creeps": Visit(40, 54, 0.2, 0.0, 0.02),
    }
    x264 = "-c:v libx264 -preset veryfast -sc_threshold 0"
    x265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none:scenecut=0"
    encoders = {
        "h264.mp4": f"{x264} -bf 0 -g 50",
        "h264-b-frames-long.ts": f"{x264} -bf 3 -g 100",
        "h265.ts": f"{x265}:bframes=0 -g 25",
        "h265-b-frames.mp4": f"{x265} -g 50",
    }
    rates = {"variable": "-crf 26", "constant": "-b:v 1M -minrate 1M -maxrate 1M -bufsize 1M"}
    print(f"| Footage | Frames skipped | {' | '.join(visits)} |\n{'|---' * (2 + len(visits))}|")
    for name, rate in ((name, rate) for rate in rates for name in encoders):
        path = MADE / f"visits/{rate}-{name}"
        quiet_footage.write(path, visits.values(), 54, (960, 540), f"{encoders[name]} {rates[rate]}")
        frames, skipped, picture = read_frames(find_recordings([str(path)])[0], print, skip=True), [], None
        for frame in frames:
            skipped.append(frame.decoded and frame.original is picture)
            picture = frame.original
        counts = []
        for share in (stillness.MOST_FRAME_SHARE, 0):
            with tempfile.TemporaryDirectory() as out, patch("os.cpu_count", lambda: 1):
                with patch.object(stillness, "MOST_FRAME_SHARE", share):
                    run(path, out=out, detector=DETECTOR)
                times_s = np.array([int(f) for person in people(out) for f in person]) / quiet_footage.FPS
            counts.append([((v.start_s <= times_s) & (times_s < v.end_s)).sum() for v in visits.values()])
        rows = " | ".join(f"{ours} of {all_decoded}" for ours, all_decoded in zip(*counts, strict=True))
        print(f"| {rate} {name} | {statistics.mean(skipped):.0%} | {rows} |", flush=True)


def idf1_alone(video, cores, late_frames=0):
    """Of one camera of a scene. A late start shifts the frames on which the detector runs."""
    header, *truth = video.with_name("truth.csv").read_text().splitlines()
    late = Position(late_frames - 1, (late_frames - 1) / find_recordings([str(video)])[0].segments[0].fps)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("os.cpu_count", lambda: cores),
        patch.object(
            Writer, "continuing", lambda _, part: replace(part, after=late) if late_frames else part
        ),
    ):
        own = [row for row in truth if row.startswith(f"{video.stem},")]
        Path(folder, "truth.csv").write_text("\n".join([header, *own]))
        run(video, out=Path(folder, "run"), detector=DETECTOR)
        return score(Path(folder), Path(folder, "run"))["idf1"]


def cuts():
    print("| Camera | IDF1 in one pass | Begun 3 frames late | In parts of 30 s |\n|---|---|---|---|")
    for name in ("terrace", "pets-apart", "pets-two"):
        for video in videos(scene(name)):
            scores = (f"{idf1_alone(video, *how):.1f}" for how in [(1, 0), (1, 3), (4, 0)])
            print(f"| {name}, {video.stem} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    command, *arguments = sys.argv[1:] or [""]
    {"speed": speed, "misses": misses, "cuts": cuts}.get(command, lambda *_: sys.exit(__doc__))(*arguments)
