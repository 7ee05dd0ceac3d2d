"""How many cameras one core holds, by resolution and activity, recorded and live.

    python -m benchmarks.sizing

Each figure is seconds of footage for a second of CPU time, with start-up left out. It takes about 6 minutes,
and needs what `benchmarks.live` does.
"""

import tempfile
import time
from itertools import product
from pathlib import Path

import crosscam
from benchmarks.footage import MADE, as_camera, footage_crowd, repeated
from benchmarks.live import running
from benchmarks.reference import DETECTOR, scene, videos
from tests.programs import wait_until
from tests.rtsp import RtspServer

FORMATS = ((360, 15), (720, 15), (1080, 25))
CLIP_S, LIVE_CAMERAS, SETTLING_S = 16, 3, 4
STILL = "trim=end_frame=1,loop=-1:1,noise=c0s=4:c0f=t"


def clip(activity, height, fps):
    source = footage_crowd() if activity == "Crowd" else scene("pets-two")
    path, filters = MADE / f"sizing/{activity}-{height}.mp4", STILL if activity == "Still" else "null"
    return as_camera(videos(source)[0], path, height, fps, "-t", CLIP_S, filters=filters)


def recorded(video, fps, folder):
    longer = repeated(video, 4, folder / video.name)
    crosscam.run(video, out=folder / "warm", detector=DETECTOR)
    began_s = time.process_time()
    result = crosscam.run(longer, out=folder / "recorded", detector=DETECTOR)
    return result.frames / fps / (time.process_time() - began_s)


def live(video, folder):
    with RtspServer(folder) as server:
        urls = {f"camera{n}": server.publish(f"camera{n}", video) for n in range(LIVE_CAMERAS)}
        with running(urls, folder / "live", []) as site:
            wait_until(lambda: site.sleep(0.5) or len(site.events("camera_up")) == LIVE_CAMERAS, 600)
            site.sleep(SETTLING_S)
            before = site.metrics()
            site.sleep(CLIP_S)
            return LIVE_CAMERAS * CLIP_S / (site.metrics() - before)["process_cpu_seconds_total", None]


def main():
    activities, cells = ("Still", "Busy", "Crowd"), {}
    for (height, fps), activity in product(FORMATS, activities):
        with tempfile.TemporaryDirectory() as folder:
            video = clip(activity, height, fps)
            figures = live(video, Path(folder)), recorded(video, fps, Path(folder))
            cells.setdefault(f"{height}p{fps}", []).append("{:.0f} / {:.0f}".format(*figures))
    print(f"| Live / recorded | {' | '.join(activities)} |\n" + "|---" * 4 + "|")
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
