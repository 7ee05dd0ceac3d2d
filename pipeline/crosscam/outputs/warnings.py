"""What a camera's counts say is probably wrong with its footage."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from crosscam.store import Store
from crosscam.video.live import CameraStatus

ENOUGH_FRAMES, EMPTY_SHARE = 10, 0.8
CLEAR_SHARE = 0.2
"""Where only trees move for most of the time, the detector is still clear about the few who pass."""
ENOUGH_BOXES, JUMPED_SHARE = 40, 0.25
LIVE_FRAMES = 2000
"""A live camera is judged after this many detection passes, which is some minutes of motion."""
OVERLOAD_REPEAT_S = 600.0

log = logging.getLogger(__name__)


def camera_warnings(camera: str, tallies: Mapping[str, int]) -> Iterator[str]:
    changed, boxes = tallies.get("changed_frames", 0), tallies.get("person_boxes", 0)
    empty, clear = tallies.get("changed_empty_frames", 0), tallies.get("changed_clear_frames", 0)
    if (
        changed >= ENOUGH_FRAMES
        and empty >= EMPTY_SHARE * changed
        and clear <= CLEAR_SHARE * (changed - empty)
    ):
        yield (
            f"Things moved in {camera}, but little or nothing was detected. If anyone was there, "
            "the picture may be sideways (give the camera `rotate`), seen from straight above or thermal "
            "(name a --detector trained for that), or too dark."
        )
    if boxes >= ENOUGH_BOXES and tallies["jumped_boxes"] >= JUMPED_SHARE * boxes:
        yield (
            f"People in {camera} move too fast to be followed. If it is a time-lapse or sped up, give the "
            "camera `speed`: the seconds of real time in each second of the file."
        )


def site_warnings(store: Store) -> list[str]:
    return [
        text for camera, tallies in store.state.tallies.items() for text in camera_warnings(camera, tallies)
    ]


class Warner:
    """Logs each live camera's warnings once, since its run may not end for months."""

    def __init__(self) -> None:
        self._totals: dict[str, Counter[str]] = defaultdict(Counter)
        self._overload_due_s = -math.inf

    def note_load(self, cameras: Mapping[str, CameraStatus]) -> None:
        rates = [status.fps for status in cameras.values() if status.overloaded]
        if rates and time.monotonic() >= self._overload_due_s:
            self._overload_due_s = time.monotonic() + OVERLOAD_REPEAT_S
            log.warning(
                "This machine is overloaded: on %d of %d cameras, as few as %.1f frames a second reach the "
                "detector, and the boxes between are filled in. Use the cameras' sub-streams, or more cores.",
                *(len(rates), len(cameras), min(rates)),
            )

    def note(self, tallies: Mapping[str, Counter[str]]) -> None:
        for camera, counts in tallies.items():
            if (total := self._totals[camera])["detected_frames"] < LIVE_FRAMES:
                total.update(counts)
                for text in camera_warnings(camera, total) if total["detected_frames"] >= LIVE_FRAMES else ():
                    log.warning(text)
