"""Whether viewing slows a live run: `terrace` over RTSP, left alone and then viewed without a pause.

    python -m benchmarks.viewer_live [--seconds 60]

The visitor keeps the cameras' page open, and every five seconds loads the gallery with its pictures, a route,
the map and "more like this". It needs what benchmarks/live.py needs.
"""

import argparse
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import httpx

from benchmarks.live import as_a_camera_sends, lag_percentile_s, running
from benchmarks.reference import DATA
from benchmarks.viewer import serving
from tests.programs import wait_until
from tests.rtsp import RtspServer

BROWSING_PERIOD_S = 5


def visit(client: httpx.Client, second: int) -> int:
    """One second of a visit. Gives the number of live pictures shown."""
    if second % BROWSING_PERIOD_S == 0 and (tiles := client.get("/api/identities").json()["identities"]):
        number = tiles[0]["identity"]["id"]
        pages = ["/identities", f"/identities/{number}", "/map", f"/search?like={number}"]
        for path in [*pages, *filter(None, (tile["picture"] for tile in tiles))]:
            client.get(path, follow_redirects=True).raise_for_status()
    return client.get("/").raise_for_status().text.count("data:image/jpeg")


def measure(clips: list[Path], out: Path, seconds: int, is_viewed: bool) -> str:
    with (
        RtspServer(out.parent) as server,
        running({clip.stem: server.publish(clip.stem, clip) for clip in clips}, out, []) as site,
    ):
        wait_until(lambda: site.sleep(1) or site.events("identity_assigned"), 600)
        before, began_s, pictures = site.metrics(), time.monotonic(), 0
        with serving(out) if is_viewed else nullcontext() as client:
            for second in range(seconds):
                pictures += visit(client, second) if client else 0
                site.sleep(max(0, began_s + second + 1 - time.monotonic()))
            spent, elapsed_s = site.metrics() - before, time.monotonic() - began_s
    figures = (
        "Viewed" if is_viewed else "Alone",
        f"{spent['camera_frames_total', None] / elapsed_s:.1f}",
        f"{spent['camera_dropped_frames_total', None]:.0f}",
        f"{1000 * spent['frame_lag_seconds_sum', None] / spent['frame_lag_seconds_count', None]:.0f} ms",
        f"under {lag_percentile_s(spent, 0.95):g} s",
        f"{spent['process_cpu_seconds_total', None] / elapsed_s:.2f}",
        str(pictures),
    )
    return f"| {' | '.join(figures)} |"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    print("| Run | Frames a second | Dropped | Mean lag | p95 lag | The run's cores | Pictures shown |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        videos, folder = sorted((DATA / "scenes/terrace").glob("*.mp4")), Path(scratch)
        filters = f"trim=duration={seconds + 30}"
        clips = [as_a_camera_sends(video, folder, filters, "gte(t,n_forced)") for video in videos]
        for name, is_viewed in (("alone", False), ("viewed", True)):
            print(measure(clips, folder / name, seconds, is_viewed), flush=True)


if __name__ == "__main__":
    main()
