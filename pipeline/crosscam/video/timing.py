"""From a file's timestamps, which may be missing, wrap or restart, to times that only rise."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")

MPEG_WRAP_S = 2**33 / 90_000
LEAST_STEP_S = 0.001
JITTER_S = 0.5
"""A clock that goes back by more than this has restarted."""


class Stamped(NamedTuple, Generic[Item]):
    stamp_s: float | None
    period_s: float
    """How long the frame is meant to be shown."""
    item: Item


def rising_times(frames: Iterable[Stamped[Item]], wraps: bool) -> Iterator[tuple[float, Stamped[Item]]]:
    """Each frame with its time since the first. A jump forward is kept: footage is missing there."""

    def since_origin(frame: Stamped[Item] | None) -> float:
        if frame is None or frame.stamp_s is None or origin_s is None:
            return math.nan
        time_s = frame.stamp_s - origin_s
        return time_s - MPEG_WRAP_S * round((time_s - last_s) / MPEG_WRAP_S) if wraps else time_s

    origin_s: float | None = None
    last_s, due_s = -LEAST_STEP_S, 0.0
    for frame, following in pairwise(chain(frames, [None])):
        assert frame is not None
        time_s, following_s = since_origin(frame), since_origin(following)
        # One damaged timestamp must not move the rest of the file.
        stray = following_s > last_s and not last_s - JITTER_S < time_s < following_s + JITTER_S
        if frame.stamp_s is None or stray:
            time_s = due_s
        elif origin_s is None or time_s < last_s - JITTER_S:
            origin_s, time_s = frame.stamp_s - due_s, due_s
        last_s = max(time_s, last_s + LEAST_STEP_S)
        due_s = last_s + frame.period_s
        yield last_s, frame
