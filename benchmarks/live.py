"""`crosscam run` on scenes played over RTSP in real time. It needs MediaMTX and FFmpeg, and Linux.

    python -m benchmarks.live scenes [--scene NAME]...   # accuracy, lag and time to a first identity
    python -m benchmarks.live load [--cameras 14] [--minutes 5] [--scene NAME]   # many busy cameras
    python -m benchmarks.live soak [--minutes 30]        # memory, threads and descriptors through restarts

Other options go to `crosscam run`. The server and its publishers share the machine's cores.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.footage import BUSY_S, footage_busy_720p, rotated
from benchmarks.programs import crosscam, score
from benchmarks.reference import DATA, DETECTOR, SCENES, videos
from benchmarks.rematching import Run
from tests.programs import free_port, need, wait_until
from tests.rtsp import RtspServer

LEAD_IN_S = 6
SOAK_FPS = 2
RESTART_PERIOD_S = 120
WARM_UP_SHARE = 1 / 6


@dataclass(frozen=True)
class Site:
    process: subprocess.Popen[bytes]
    out: Path
    port: int

    def events(self, of_type: str) -> list[dict[str, Any]]:
        lines = [
            line for path in self.out.rglob("events.jsonl") for line in path.read_text().splitlines(True)
        ]
        events = (json.loads(line) for line in lines if line.endswith("\n"))
        return [event for event in events if event["type"] == of_type]

    def metrics(self) -> Counter[tuple[str, str | None]]:
        """By name and bucket, summed over the cameras."""
        totals: Counter[tuple[str, str | None]] = Counter()
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}/metrics") as page:
            for family in text_string_to_metric_families(page.read().decode()):
                for sample in family.samples:
                    totals[sample.name.removeprefix("crosscam_"), sample.labels.get("le")] += sample.value
        return totals

    def resources(self) -> tuple[float, int, int]:
        """Resident megabytes, threads and descriptors."""
        folder = Path(f"/proc/{self.process.pid}")
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        return (
            int(status["VmRSS"].split()[0]) / 1024,
            int(status["Threads"]),
            len([*(folder / "fd").iterdir()]),
        )

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
        if self.process.poll() is not None:
            sys.exit(f"crosscam stopped with status {self.process.returncode}.")


@contextmanager
def running(urls: dict[str, str], out: Path, options: list[str]) -> Iterator[Site]:
    port, sources = free_port(), [f"{camera}={url}" for camera, url in urls.items()]
    command = ["run", *sources, "--out", out, "--detector", DETECTOR, "--metrics-port", port]
    with subprocess.Popen(
        [sys.executable, "-m", "crosscam", *map(str, command), *options], stdout=2
    ) as process:
        try:
            yield Site(process, out, port)
        finally:
            process.send_signal(signal.SIGTERM)


def as_a_camera_sends(video: Path, folder: Path, filters: str, keyframes: str) -> Path:
    """With no B-frames, and keyframes where FFmpeg's expression says."""
    clip = folder / video.name
    encoding = f"-vf {filters} -force_key_frames expr:{keyframes} -crf 18 -preset veryfast -bf 0 -g 9999"
    command = [need("ffmpeg"), "-v", "error", "-i", video, *encoding.split(), "-sc_threshold", "0", clip]
    subprocess.run(command, check=True)
    return clip


def lag_percentile_s(metrics: Counter[tuple[str, str | None]], share: float) -> float:
    """The first edge of the histogram that so many frames were under."""
    buckets = {float(edge): n for (name, edge), n in metrics.items() if edge and name.startswith("frame_lag")}
    return min(edge for edge, count in buckets.items() if count >= share * buckets[np.inf])


def play(scene: Path, server: RtspServer, site: Site, folder: Path) -> None:
    """Once through, to a site whose cameras are waiting for it."""
    cameras = [video.stem for video in videos(scene)]

    def downs() -> int:
        return sum(event["camera"] in cameras for event in site.events("camera_down"))

    while downs() < len(cameras):
        site.sleep(0.1)
    for camera in cameras:
        server.publish(
            camera, folder / f"{camera}.mp4", False, ["-bsf:v", r"noise=drop=eq(n\,0)"], wait=False
        )
    while downs() < 2 * len(cameras):
        site.sleep(2)


def with_lead_in(scene: Path, folder: Path) -> list[str]:
    """The lead-in gives the cameras time to connect. It has no keyframe, so numbering starts after it."""
    filters, keyframes = f"tpad=start_duration={LEAD_IN_S}", f"gte(t+0.001,{LEAD_IN_S}+n_forced)"
    return [as_a_camera_sends(video, folder, filters, keyframes).stem for video in videos(scene)]


def left_out(metrics: Counter[tuple[str, str | None]]) -> list[str]:
    """The shares of frames that were skipped and dropped."""
    counts = [metrics[f"camera{kind}_frames_total", None] for kind in ("_skipped", "_dropped", "")]
    return [f"{count / sum(counts):.1%}" for count in counts[:2]]


def measure_scene(scene: Path, folder: Path, options: list[str]) -> str:
    cameras = with_lead_in(scene, folder)
    with (
        RtspServer(folder) as server,
        running({camera: server.url(camera) for camera in cameras}, folder / "live", options) as site,
    ):
        play(scene, server, site, folder)
        metrics = site.metrics()
    live = score(scene, site.out)
    recorded = crosscam(scene, *options)
    waits_s = [event["time_s"] - event["start_s"] for event in site.events("identity_assigned")]
    figures = (
        scene.name,
        f"{live['idf1']:.1f}",
        f"{recorded['idf1']:.1f}",
        *(f"under {lag_percentile_s(metrics, share):g} s" for share in (0.5, 0.95)),
        left_out(metrics)[1],
        ", ".join(f"{wait_s:.1f} s" for wait_s in np.percentile(waits_s, [50, 95, 100])),
    )
    return f"| {' | '.join(figures)} |"


def score_among(scene: Path, out: Path, cameras: list[str], folder: Path) -> str:
    """The busy cameras all show one clip's people at once, which misleads matching whatever the load."""
    with (out / "tracks.csv").open() as rows:
        own = [row for number, row in enumerate(rows) if not number or row.split(",")[0] in cameras]
    (folder / "tracks.csv").write_text("".join(own))
    run = Run(scene, out)
    run.tracklets, run.cameras = [t for t in run.tracklets if t.camera in cameras], cameras
    among = "{idf1} (ceiling {ceiling})".format(**score(scene, folder))
    return f"{among}; {run.idf1(run.pieces()):.1f} with its tracks matched alone"


def load(count: int, minutes: float, scene: Path | None, folder: Path, options: list[str]) -> None:
    """Each busy camera starts at another moment of one clip. A scene is played among them, and scored."""
    busy = footage_busy_720p()
    played = with_lead_in(scene, folder) if scene else []
    with RtspServer(folder) as server:
        urls = {camera: server.url(camera) for camera in played}
        for number in range(count):
            clip = rotated(busy, 2 * round(BUSY_S * number / count / 2), folder / f"busy{number}.mp4")
            urls[clip.stem] = server.publish(clip.stem, clip)
        with running(urls, folder / "live", options) as site:
            wait_until(lambda: site.sleep(1) or len(site.events("camera_up")) >= count, 600)
            began_s, before = time.monotonic(), site.metrics()
            if scene:
                play(scene, server, site, folder)
            site.sleep(max(0, began_s + 60 * minutes - time.monotonic()))
            metrics, seconds = site.metrics(), time.monotonic() - began_s
    metrics.subtract(before)
    tallies = json.loads((site.out / "run.json").read_bytes())["cameras"]
    tracks = Counter(event["camera"] for event in site.events("track_started"))
    figures = {
        "Cameras": len(urls),
        "Seconds": round(seconds),
        "Cores used": round(metrics["process_cpu_seconds_total", None] / seconds, 2),
        "Skipped, dropped": ", ".join(left_out(metrics)),
        "p95 lag": f"under {lag_percentile_s(metrics, 0.95):g} s",
        "Passes a second": "{:.1f} to {:.1f}".format(
            *np.percentile(
                [15 * tallies[c]["detected_frames"] / tallies[c]["frames"] for c in urls if c not in played],
                [0, 100],
            )
        ),
        "Fewest tracks": min(tracks[camera] for camera in urls),
    }
    if scene:
        figures[f"IDF1 of {scene.name}"] = score_among(scene, site.out, played, folder)
    print(*(f"{name}: {value}" for name, value in figures.items()), sep="\n")


def soak(minutes: float, folder: Path, options: list[str]) -> None:
    footage = [video for scene in SCENES for video in videos(DATA / "scenes" / scene)]
    clips = [as_a_camera_sends(video, folder, f"fps={SOAK_FPS}", "gte(t,n_forced)") for video in footage]
    with RtspServer(folder) as server:
        urls = {clip.stem: server.publish(clip.stem, clip) for clip in clips}
        with running(urls, folder / "live", options) as site:
            wait_until(lambda: site.sleep(1) or site.events("camera_up"), 600)
            began_s, restarts, samples = time.monotonic(), 0, []
            while (elapsed_s := time.monotonic() - began_s) < minutes * 60:
                if elapsed_s > (restarts + 0.5) * RESTART_PERIOD_S:
                    server.restart()
                    restarts += 1
                    print(f"{elapsed_s / 60:.0f} minutes: {samples[-1]}", file=sys.stderr, flush=True)
                site.sleep(1)
                samples.append(site.resources())
            metrics = site.metrics()
    print(
        f"{len(clips)} cameras, {restarts} server restarts, {metrics['camera_reconnects_total', None]:.0f} "
        f"reconnections, {metrics['camera_frames_total', None]:,.0f} frames, "
        f"{len(site.events('track_started')):,} tracks\n\n| | After warm-up | At the end | Growth |\n"
        + "|---" * 4
        + "|"
    )
    warm = round(len(samples) * WARM_UP_SHARE)
    before, after = np.median(samples[warm : warm + 30], axis=0), np.median(samples[-30:], axis=0)
    for name, first, last in zip(("Memory (MB)", "Threads", "Descriptors"), before, after, strict=True):
        print(f"| {name} | {first:.0f} | {last:.0f} | {last / first - 1:+.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("measure", choices=["scenes", "load", "soak"])
    parser.add_argument("--scene", action="append", choices=SCENES)
    parser.add_argument("--cameras", type=int, default=14)
    parser.add_argument("--minutes", type=float)
    arguments, options = parser.parse_known_args()
    if not (DATA / "scenes").is_dir():
        sys.exit(f"There is no reference data in {DATA}. Set CROSSCAM_DATA.")
    if arguments.measure == "soak":
        with tempfile.TemporaryDirectory() as folder:
            return soak(arguments.minutes or 30, Path(folder), options)
    if arguments.measure == "load":
        scene = arguments.scene and DATA / "scenes" / arguments.scene[0]
        with tempfile.TemporaryDirectory() as folder:
            return load(arguments.cameras, arguments.minutes or 5, scene, Path(folder), options)
    print("| Scene | IDF1 live | Recorded | Median lag | p95 lag | Dropped | To a name: median, p95, most |")
    print("|---" * 7 + "|")
    for name in arguments.scene or SCENES:
        with tempfile.TemporaryDirectory() as folder:
            print(measure_scene(DATA / "scenes" / name, Path(folder), options), flush=True)


if __name__ == "__main__":
    main()
