"""Best-shot selection: which views of a track are worth the cost of an embedding."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from crosscam.core.updates import UNKNOWN_HEADING
from crosscam.tracking.crops import Crop

MAX_OCCLUSION = 0.2
"""A crop with more of other objects in it is not clean."""
SHORTEST_GAP_S = 0.6
"""Bounds what one track can cost."""
MOVING_GAP_S = 1.5
GAP_GROWTH = 1.3
"""While nothing occludes a track each sample adds less, so the gap grows, up to the stationary one."""
STATIONARY_GAP_S = 4.0
"""Doubles with each sample for as long as the object stays where it is."""
PATIENCE_S = 2.0
"""A new track waits this long for a clean view, then settles for its best."""
MOVED_SIZES = 0.25
BETTER_QUALITY = 0.15
CROPS_PER_PASS, CROPS_PER_BOX = 0.35, 0.05
"""A camera's budget, which keeps embedding in step with detection at any frame rate and under overload."""
MAX_CREDIT = 20.0


class View(NamedTuple):
    """One detection of a track."""

    time_s: float
    xyxy: list[float]
    heading: int
    quality: float
    occlusion: float


class CropSelector:
    """Holds the best crop since a track's last sample, and gives it up once it would add something."""

    def __init__(self, start_s: float) -> None:
        self._start_s = self._previous_s = start_s
        self._held: tuple[View, Crop] | None = None
        self._last: View | None = None
        self._interrupted_s = -math.inf
        self._headings = {UNKNOWN_HEADING}
        self._best_quality = 0.0
        self._sure_samples = 0
        """Those since the last interruption, which are known to show this object."""
        self._moving_gap_s, self._stationary_gap_s = MOVING_GAP_S / GAP_GROWTH, STATIONARY_GAP_S

    def interrupt(self, time_s: float) -> None:
        """Note a moment at which the track may have had an ID switch."""
        self._interrupted_s, self._moving_gap_s, self._sure_samples = time_s, MOVING_GAP_S / GAP_GROWTH, 0

    def offer(self, view: View, cut: Callable[[View], Crop]) -> None:
        if view.occlusion > MAX_OCCLUSION:
            self.interrupt(view.time_s)
        if self._held and self._held[0].time_s == self._previous_s == self._start_s:
            # One detection shows no motion, so the first view takes its heading from the second.
            first, crop = self._held
            self._held = first._replace(heading=view.heading), replace(crop, heading=view.heading)
        self._previous_s = view.time_s
        if self._adds_something(view) and (self._held is None or _rank(view) > _rank(self._held[0])):
            self._held = view, cut(view)

    def worth(self, time_s: float, ended: bool) -> float:
        """What embedding the held crop now would add: 0 for nothing, under 1 unless it is the first."""
        if self._held is None:
            return 0
        view = self._held[0]
        # The first views of a track often show only the part that has come into the frame.
        wait_s = PATIENCE_S if view.occlusion > MAX_OCCLUSION else SHORTEST_GAP_S
        may_clear = view.occlusion > 0 and view.time_s == time_s and self._last is not None
        if not ended and (may_clear or time_s - self._start_s < wait_s):
            return 0
        return math.inf if self._last is None else view.quality / (1 + self._sure_samples)

    def take(self) -> Crop:
        assert self._held
        view, crop = self._held
        self._sure_samples += view.time_s >= self._interrupted_s
        self._stationary_gap_s = STATIONARY_GAP_S if self._has_moved(view) else 2 * self._stationary_gap_s
        self._moving_gap_s = min(self._moving_gap_s * GAP_GROWTH, STATIONARY_GAP_S)
        self._held, self._last = None, view
        self._headings.add(view.heading)
        self._best_quality = max(self._best_quality, view.quality)
        return crop

    def _adds_something(self, view: View) -> bool:
        if self._last is None:
            return True
        elapsed_s = view.time_s - self._last.time_s
        if view.occlusion > MAX_OCCLUSION or elapsed_s < SHORTEST_GAP_S:
            return False
        if view.quality > self._best_quality + BETTER_QUALITY or elapsed_s >= self._stationary_gap_s:
            return True
        return self._has_moved(view) and (
            elapsed_s >= self._moving_gap_s
            or self._interrupted_s > self._last.time_s
            or view.heading not in self._headings
        )

    def _has_moved(self, view: View) -> bool:
        if self._last is None:
            return True
        x1, y1, x2, y2 = self._last.xyxy
        shift = math.hypot(view.xyxy[0] + view.xyxy[2] - x1 - x2, view.xyxy[1] + view.xyxy[3] - y1 - y2) / 2
        return shift > MOVED_SIZES * max(x2 - x1, y2 - y1)


class CropBudget:
    """A token bucket for one camera: the emptier it is, the more a crop must be worth."""

    def __init__(self) -> None:
        self._credit = MAX_CREDIT

    def note_pass(self, boxes: int) -> None:
        self._credit = min(self._credit + CROPS_PER_PASS + CROPS_PER_BOX * boxes, MAX_CREDIT)

    def take(self, selectors: Sequence[CropSelector], time_s: float, ended: bool) -> list[Crop | None]:
        """The crop to embed now, if any, of each."""
        worths = [selector.worth(time_s, ended) for selector in selectors]
        crops: list[Crop | None] = [None] * len(selectors)
        for index in sorted(range(len(worths)), key=worths.__getitem__, reverse=True):
            if worths[index] > 1 - self._credit / MAX_CREDIT:
                crops[index], self._credit = selectors[index].take(), max(self._credit - 1, 0)
        return crops


def _rank(view: View) -> tuple[bool, float]:
    return view.occlusion <= MAX_OCCLUSION, view.quality
