"""The permissive set: IDF1 on the second half of each scene, before and after `adapt` on the first.

    python -m benchmarks.permissive [--detector yolo11n|detr] [--swapped]

YOLO11n is no part of the set, and is here for comparison. DETR takes about ten minutes on two cores.
"""

import argparse
import csv
import tempfile
from itertools import product
from pathlib import Path

import av

import crosscam
from benchmarks import programs
from benchmarks.accuracy import FOOTAGE, header, row
from benchmarks.footage import MADE, X264, ffmpeg
from benchmarks.reference import DETECTOR, scene, videos
from crosscam.core.config import PERMISSIVE_PERSON

DETECTORS = {"yolo11n": {"detector": DETECTOR}, "detr": {"permissive": True}}


def half(name, index):
    """The folder of a scene's first (0) or second (1) half, with its truth."""
    folder, spans = MADE / f"{name}-half{index + 1}", {}
    for video in videos(scene(name)):
        with av.open(video) as file:
            frames = file.streams.video[0].frames
        span = spans[video.stem] = (range(frames // 2), range(frames // 2, frames))[index]
        trim = f"trim=start_frame={span.start}:end_frame={span.stop},setpts=PTS-STARTPTS"
        ffmpeg(folder / video.name, "-i", video, "-vf", trim, *X264, "-crf", 18)
    with (scene(name) / "truth.csv").open(newline="") as file:
        names, *boxes = csv.reader(file)
    own = [
        (camera, int(frame) - spans[camera].start, *rest)
        for camera, frame, *rest in boxes
        if int(frame) in spans[camera]
    ]
    with (folder / "truth.csv").open("w", newline="") as file:
        csv.writer(file).writerows([names, *own])
    return folder


def run(folder, out, model, options):
    crosscam.run(videos(folder), out=out, person_model=model, **options)
    return programs.score(folder, out)


def measure(seen, unseen, options, work):
    """IDF1 on `unseen` before and after adapting on `seen`, and its ceiling."""
    run(seen, work / "seen", PERMISSIVE_PERSON, options)
    programs.python("-m", "crosscam", "adapt", work / "seen")
    before = run(unseen, work / "before", PERMISSIVE_PERSON, options)
    after = run(unseen, work / "after", work / "seen/adapted-person.safetensors", options)
    return before["idf1"], after["idf1"], after["ceiling"]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--detector", choices=DETECTORS)
    parser.add_argument("--swapped", action="store_true")
    arguments = parser.parse_args()
    header("Detector", "Scene", "Before", "After", "Ceiling")
    for detector, name in product([arguments.detector] if arguments.detector else DETECTORS, FOOTAGE):
        halves = half(name, int(arguments.swapped)), half(name, int(not arguments.swapped))
        with tempfile.TemporaryDirectory() as work:
            row(detector, name, *measure(*halves, DETECTORS[detector], Path(work)))


if __name__ == "__main__":
    main()
