"""The speed of `crosscam run` beside the reference pipeline, its start-up time and its memory.

    python -m benchmarks.speed [ROW]...

Needs ffmpeg, the `bench` extra, the reference data in CROSSCAM_DATA, and an idle machine.
docs/benchmarks.md gives the method. The footage that it makes is kept in runs/bench.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av

CHECKOUT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CROSSCAM_DATA", CHECKOUT.parent / "shared")).resolve()
DETECTOR = DATA / "weights/yolo11n.pt"
MADE = CHECKOUT / "runs/bench"
SCENES = ("terrace", "pets-apart")
TO_1080P = "scale=1920:1080:force_original_aspect_ratio=increase,crop=1920:1080,setsar=1"
X264 = ("-c:v", "libx264", "-preset", "veryfast", "-pix_fmt", "yuv420p")

UNTIL_FIRST_FRAME = """
import os
from crosscam.cameras import CameraGroup
from crosscam.cli import main
follow = CameraGroup.follow
CameraGroup.follow = lambda group, frames: (follow(group, frames), frames and os._exit(0))[0]
main()
"""


def python(*arguments):
    """Run a program. Gives the last line that it printed, its seconds, and its peak memory in GB."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        lines = process.stdout.read().splitlines() or [""]
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read())
    return lines[-1], time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def videos(folder):
    return sorted(folder.glob("*.mp4"))


def scene(name):
    return DATA / "scenes" / name


def ffmpeg(path, *arguments):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        subprocess.run(
            ["ffmpeg", "-v", "error", "-y", *map(str, arguments), "-f", "mp4", partial], check=True
        )
        partial.replace(path)
    return path


def footage_1080p():
    """40 s from each of the scenes' four cameras, enlarged to fill the picture."""
    for video in (video for name in SCENES for video in videos(scene(name))):
        ffmpeg(
            MADE / "1080p" / video.name, "-ss", 30, "-t", 40, "-i", video, "-vf", f"{TO_1080P},fps=25", *X264
        )
    return MADE / "1080p"


def repeated(video, times, path):
    return ffmpeg(path, "-stream_loop", times - 1, "-i", video, "-c", "copy")


def footage_still(b_frames):
    """Two minutes of one moment from each terrace camera, people included, with a sensor's noise."""
    folder = MADE / f"still-{b_frames}"
    frozen = f"trim=end_frame=1,{TO_1080P},loop=99:1,setpts=N/25/TB,noise=c0s=4:c0f=t"
    for video in videos(scene("terrace")):
        options = "-vf", frozen, *X264, "-bf", b_frames, "-b:v", "4M"
        clip = ffmpeg(folder / "clips" / video.name, "-ss", 30, "-i", video, *options)
        repeated(clip, 30, folder / video.name)
    return folder


def run_arguments(folder, out):
    return "run", *videos(folder), "--out", out, "--detector", DETECTOR


@functools.cache
def crosscam(folder, *options):
    with tempfile.TemporaryDirectory() as out:
        _, seconds, peak_gb = python("-m", "crosscam", *run_arguments(folder, out), *options)
        summary = json.loads(Path(out, "run.json").read_bytes())
        figures = {"fps": summary["frames"] / summary["seconds"], "seconds": seconds, "peak_gb": peak_gb}
        if (folder / "truth.csv").exists():
            scores = python(DATA / "tools/score.py", folder / "truth.csv", Path(out, "tracks.csv"))[0]
            figures |= json.loads(scores)
    return figures


@functools.cache
def peer(folder, *options):
    with tempfile.TemporaryDirectory() as out:
        return json.loads(python(DATA / "tools/baseline.py", folder, out, *options)[0])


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
    crosscam(folder, *options, "--duration", 15)  # Builds and compiles the models, as the peer does untimed.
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
    **{name: lambda name=name: compare(name, scene(name), peer(scene(name))) for name in SCENES},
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
    if not (DATA / "tools/baseline.py").is_file():
        sys.exit(f"There is no reference data in {DATA}. Set CROSSCAM_DATA.")
    print("| Work | Frames/s | Peer's | Ratio | IDF1 | Peer's | Ceiling | Peer's | Whole command |")
    print("|---" * 9 + "|", flush=True)
    for row in rows:
        ROWS[row]()


if __name__ == "__main__":
    main()
