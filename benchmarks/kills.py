"""Kill a live site at random moments, and measure what each kill loses. Needs MediaMTX and FFmpeg.

    python -m benchmarks.kills [--kills 20]

Two cameras show someone at all times, so the loss is the time from a camera's last stored box to the kill.
Every fifth kill comes during start-up, while the site takes up what the kill before left.
"""

import argparse
import random
import signal
import tempfile
import time
from pathlib import Path

from tests.live.runs import LiveRun, check_folder, write_busy_clip
from tests.rtsp import RtspServer
from tests.standins import write_standins
from tests.store.sites import read_events

MOST_LOST_S = 2.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    dice, losses_s = random.Random(arguments.seed), []
    with tempfile.TemporaryDirectory() as scratch, RtspServer(folder := Path(scratch)) as server:
        standins, out = write_standins(folder), folder / "site"
        url = server.publish("busy", write_busy_clip(folder / "busy.mp4"))
        cameras = [f"gate={url}", f"yard={url}"]
        for kill in range(1, arguments.kills + 1):
            with LiveRun(out, cameras, standins) as run:
                if is_early := kill % 5 == 0:
                    run.wait_for(lambda: "Backend" in run.log())
                else:
                    run.wait_for_tracks(len(cameras))
                time.sleep(dice.uniform(0, 0.5 if is_early else 4))
                killed_s = run.kill()
            lost_s = killed_s - min(check_folder(out).values())
            losses_s += [] if is_early else [lost_s]
            print(
                f"kill {kill}: sound, " + ("during start-up" if is_early else f"{lost_s:.2f} s lost"),
                flush=True,
            )
        with LiveRun(out, cameras, standins) as run:
            run.wait_for_tracks(len(cameras))
            run.process.send_signal(signal.SIGTERM)
            assert run.process.wait() == 0, run.log()
        check_folder(out)
        kinds = [event.type for event in read_events(out)]
        assert kinds.count("track_started") == kinds.count("track_ended")
    print(
        f"{len(kinds)} events, all in the store; no number reused. Lost in a kill: "
        f"{sum(losses_s) / len(losses_s):.2f} s on average, {max(losses_s):.2f} s at most."
    )
    raise SystemExit(max(losses_s) > MOST_LOST_S)


if __name__ == "__main__":
    main()
