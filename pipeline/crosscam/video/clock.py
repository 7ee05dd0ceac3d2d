"""The time of a live site, and of each frame in it."""

import math
import threading
import time
from collections import deque

from crosscam.video.timing import JITTER_S, LEAST_STEP_S

_SLOWED_RATE = 0.95
_WINDOW_S = 5.0
_LONGEST_DELAY_S = 1.0


class SiteClock:
    """Unix time that never runs back. While this machine's clock is behind it, it runs 5% slow."""

    def __init__(self, not_before_s: float | None = None) -> None:
        self._lock = threading.Lock()
        self._time_s = (not_before_s or 0) + LEAST_STEP_S
        self._read_at_s = time.monotonic()

    def now(self) -> float:
        with self._lock:
            before_s, self._read_at_s = self._read_at_s, time.monotonic()
            self._time_s = max(time.time(), self._time_s + _SLOWED_RATE * (self._read_at_s - before_s))
            return self._time_s


class FrameTimes:
    """Puts one camera's timestamps on the site's clock, keeping their spacing.

    The network only ever adds delay, so the frame that came soonest in the last few seconds ties the two
    clocks together. That follows a camera's drift, and needs nothing of its own idea of the date.
    """

    def __init__(self) -> None:
        self._offsets: deque[tuple[float, float]] = deque()
        """Arrivals, and how far each was from its timestamp. Both rise, so the least offset is first."""
        self._stamp_s = self._time_s = -math.inf

    def restart(self) -> None:
        self._offsets.clear()

    def place(self, stamp_s: float | None, arrival_s: float) -> float:
        time_s = arrival_s
        if stamp_s is not None:
            if stamp_s < self._stamp_s - JITTER_S:
                self.restart()
            self._stamp_s, offset_s = stamp_s, arrival_s - stamp_s
            while self._offsets and self._offsets[-1][1] >= offset_s:
                self._offsets.pop()
            self._offsets.append((arrival_s, offset_s))
            while self._offsets[0][0] < arrival_s - _WINDOW_S:
                self._offsets.popleft()
            # Timestamps that stall or run slow must not drag the camera into the past.
            time_s = max(stamp_s + self._offsets[0][1], arrival_s - _LONGEST_DELAY_S)
        self._time_s = max(time_s, self._time_s + LEAST_STEP_S)
        return self._time_s
