"""The speed of `crosscam run` beside the reference pipeline, its start-up time and its memory.

    python -m benchmarks.speed [ROW]...

Needs ffmpeg, the `bench` extra, the reference data in CROSSCAM_DATA, and an idle machine.
docs/benchmarks.md gives the method.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import av

from benchmarks.footage import MADE, footage_1080p, footage_crowd, footage_mall, footage_still, repeated
from benchmarks.programs import crosscam, peer, python, run_arguments
from benchmarks.reference import SCENES, scene, videos

UNTIL_FIRST_FRAME = """
import os
from crosscam.ingest.cameras import CameraGroup
from crosscam.cli import main
track = CameraGroup.track
CameraGroup.track = lambda group, frames: (track(group, frames), frames and os._exit(0))[0]
main()
"""


def decoding(folder):
    """Every frame decoded and nothing else, with a thread for each file."""

    def count(video):
        with av.open(video) as container:
            container.streams.video[0].thread_count = 1
            return sum(1 for _ in container.decode(video=0))

    started = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        return {"fps": sum(pool.map(count, videos(folder))) / (time.perf_counter() - started)}


def compare(work, folder, other, *options):
    if "--every-frame" in options:
        crosscam(folder, *options, "--duration", 5)
    else:
        crosscam(folder, "--duration", 1e6)  # Builds and compiles the models, as the peer does untimed.
    ours = crosscam(folder, *options)
    speeds = f"{ours['fps']:.0f} | {other['fps']:.0f} | {ours['fps'] / other['fps']:.2f}x"
    scores = (
        f"{each[key]:.1f}" if key in each else "" for key in ("idf1", "ceiling") for each in (ours, other)
    )
    print(f"| {work} | {speeds} | {' | '.join(scores)} | {ours['seconds']:.1f} s |", flush=True)


def still():
    for b_frames, name in [(3, "still 1080p25"), (0, "still 1080p25 with no B-frames")]:
        folder = footage_still(b_frames)
        compare(f"{name}, against decoding alone", folder, decoding(folder))


def strides():
    for name in SCENES:
        for stride in (2, 5):
            compare(f"{name}, peer at --stride {stride}", scene(name), peer(scene(name), "--stride", stride))


def start_up():
    def first_frame_s():
        with tempfile.TemporaryDirectory() as out:
            return python("-c", UNTIL_FIRST_FRAME, *run_arguments(scene("terrace"), out))[1]

    first_s = statistics.median(first_frame_s() for _ in range(5))
    help_s = statistics.median(python("-m", "crosscam", "--help")[1] for _ in range(5))
    print(f"\nThe first frame is processed after {first_s:.2f} s; --help answers in {help_s:.2f} s.")


def memory():
    folder = MADE / "1080p-long"
    for video in videos(footage_1080p()):
        repeated(video, 5, folder / video.name)
    crosscam(folder, "--duration", 6)
    short, long = (crosscam(folder, "--duration", seconds)["peak_gb"] for seconds in (20, 200))
    print(f"\nFour 1080p cameras need {short:.2f} GB for 20 s, and {long:.2f} GB for 200 s.")


ROWS = {
    **{
        name: lambda name=name: compare(name, scene(name), peer(scene(name)))
        for name in (*SCENES, "pets-two")
    },
    "mall": lambda: compare("mall", footage_mall(), peer(footage_mall())),
    "crowd": lambda: compare("A crowd at 25 frames/s", footage_crowd(), peer(footage_crowd())),
    "1080p": lambda: compare("4 cameras of 1080p25", footage_1080p(), peer(footage_1080p())),
    "every-frame": lambda: compare(
        "terrace, --every-frame", scene("terrace"), peer(scene("terrace")), "--every-frame"
    ),
    "still": still,
    "strides": strides,
    "start-up": start_up,
    "memory": memory,
}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; all by default")
    rows = parser.parse_args().rows or list(ROWS)
    if unknown := set(rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}; choose from {', '.join(ROWS)}")
    print("| Work | Frames/s | Peer's | Ratio | IDF1 | Peer's | Ceiling | Peer's | Whole command |")
    print("|---" * 9 + "|", flush=True)
    for row in rows:
        ROWS[row]()


if __name__ == "__main__":
    main()
