"""Motion-gated region detection: which parts of a camera's frames the detector runs on.

Pixels that have not changed would give the detections that they gave before, so those are kept. The rest is
searched: around known objects at the scale that their size needs, and elsewhere at the full one.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crosscam.core.boxes import Floats, area, iou, shared_area
from crosscam.core.detections import Detections
from crosscam.detection.differencing import FrameDifference
from crosscam.detection.mosaic import Mosaic, Region, merged
from crosscam.tracking.tracker import BIRTH_SCORE

FULL_PASS_INTERVAL_S = 3.0
MAX_FULL_PASS_INTERVAL_S = 12.0
"""The interval between full-frame passes doubles, up to this, while nothing changes."""
MIN_PASSES_BETWEEN = 10
"""Where passes are rare, as under overload, full-frame ones would otherwise be most of the work."""
PERSON_PX, OTHER_PX = 52, 96
"""The root of a box's area that is enough for a detector. For a person that is about 90 pixels of height."""
LOW_SCORE, LOW_SCORE_FACTOR = 0.5, 1.4
"""An object that the detector is not sure of gets more pixels."""
SMALL_PX = 30
"""Smaller objects are enlarged toward this. Cut out of their scene, they are otherwise often missed."""
MIN_SCALE, MAX_SCALE = 0.35, 1.5
"""As shares of the full scale. No lower, because something small may be beside something large."""
MARGIN_SIZES = 0.35
MARGIN_PX = 12
"""Around each region, in the detector's pixels: room to move, and context."""
EXPLAINED_AREAS = 4.0
"""Objects account for a blob of change up to this many times their area: where they were, and shadows."""
MAX_BLOBS = 60
MAX_MOSAIC_SHARE = 0.7
"""Beyond these, a full-frame pass costs little more."""
SAME_OBJECT_IOU = 0.6


class MotionGate:
    """For each frame: `needs_pass`, and if so detect in `mosaic` or the full frame, and `take` the result.

    Args:
        input_hw: The size at which the detector sees a whole picture.
        kinds: The kind of each of its labels.
        in_parts: Whether it may be shown a mosaic.
    """

    def __init__(
        self, picture_wh: tuple[int, int], input_hw: tuple[int, int], kinds: Sequence[str], in_parts: bool
    ) -> None:
        self.detections = Detections.empty()
        """What is in the latest frame."""
        self.mosaic: Mosaic | None = None
        """The regions for this detection pass. None for the full frame."""
        self._picture_wh, self._in_parts = picture_wh, in_parts
        self._enough_px = np.where(np.equal(kinds, "person"), PERSON_PX, OTHER_PX)
        self._full_pixels = math.prod(input_hw)
        self._full_scale = math.sqrt(self._full_pixels / math.prod(picture_wh))
        self.difference = FrameDifference(picture_wh, input_hw)
        self._unchanged = self._truncated = Detections.empty()
        self._full_pass_s, self._full_interval_s = -math.inf, FULL_PASS_INTERVAL_S
        self._passes = 0

    def needs_pass(self, rgb: NDArray[np.uint8], time_s: float, expected: Detections) -> bool:
        """`rgb` is the picture at any scale. `expected` objects are searched for, changed or not."""
        quiet = not (self.difference.update(rgb) or len(expected) or len(self._truncated))
        if not quiet:
            self._full_interval_s = FULL_PASS_INTERVAL_S
        self._passes += 1
        wait_s = self._full_interval_s if self._passes >= MIN_PASSES_BETWEEN else MAX_FULL_PASS_INTERVAL_S
        if time_s - self._full_pass_s >= wait_s:
            self._full_interval_s = min(2 * self._full_interval_s, MAX_FULL_PASS_INTERVAL_S)
            self.mosaic = None
        elif quiet:
            return False
        else:
            self.mosaic = self._plan(expected) if self._in_parts else None
        if self.mosaic is None:
            self._full_pass_s, self._passes = time_s, 0
            self.difference.reset()
        return True

    def take(self, found: Detections) -> Detections:
        if self.mosaic is None:
            self.detections, self._truncated = found, Detections.empty()
            return found
        found, cut = self.mosaic.locate(found, self._picture_wh)
        whole = found[~cut] + self._unchanged
        # Regions may overlap each other, and objects that are kept. The first to show an object counts.
        same = iou(whole.xyxy, whole.xyxy) > SAME_OBJECT_IOU
        self.detections = whole[np.flatnonzero(~np.tril(same, -1).any(axis=1))]
        parts = found[cut & (found.score >= BIRTH_SCORE)]
        self._truncated = parts[~_mostly_within(parts, self.detections)]
        return self.detections

    def _plan(self, expected: Detections) -> Mosaic | None:
        blobs, changed_area = self.difference.blobs()
        if len(blobs) > MAX_BLOBS:
            return None
        before = self.detections
        stale = self.difference.within(before.xyxy) | _mostly_within(before, expected)
        self._unchanged = before[~stale]
        objects = before[stale & (before.score >= BIRTH_SCORE)] + expected + self._truncated
        areas = np.maximum(area(objects.xyxy), 1)
        scales = self._scales(objects, np.sqrt(areas))
        touching = shared_area(blobs, objects.xyxy) > 0
        explained = changed_area <= EXPLAINED_AREAS * (touching @ areas)
        blob_scales = (touching * scales).max(axis=1, initial=0)[explained]
        margins = np.maximum(MARGIN_SIZES * np.sqrt(areas), MARGIN_PX / scales)
        known = merged(
            self._regions(objects.xyxy, margins, scales)
            + self._regions(blobs[explained], MARGIN_PX / 2 / blob_scales, blob_scales)
        )
        others = blobs[~explained]
        full = np.full(len(others), self._full_scale)
        new = self._regions(others, MARGIN_PX / full, full)
        new = merged(region for region in new if not any(each.holds(region) for each in known))
        return Mosaic.of(known + new, MAX_MOSAIC_SHARE * self._full_pixels)

    def _scales(self, objects: Detections, sizes: Floats) -> Floats:
        enough_px = self._enough_px[objects.label] * LOW_SCORE_FACTOR ** (objects.score < LOW_SCORE)
        return np.maximum(
            (enough_px / sizes).clip(MIN_SCALE * self._full_scale, self._full_scale),
            np.minimum(SMALL_PX / sizes, MAX_SCALE * self._full_scale),
        )

    def _regions(self, xyxy: Floats, margins: Floats, scales: Floats) -> list[Region]:
        grown = np.rint(xyxy + margins[:, None] * (-1, -1, 1, 1)).clip(0, self._picture_wh * 2).astype(int)
        regions = (Region(*box, scale) for box, scale in zip(grown.tolist(), scales.tolist(), strict=True))  # type: ignore[call-arg]
        return [region for region in regions if region.x1 < region.x2 and region.y1 < region.y2]


def _mostly_within(these: Detections, others: Detections) -> NDArray[np.bool_]:
    return shared_area(these.xyxy, others.xyxy).max(axis=1, initial=0) > area(these.xyxy) / 2
