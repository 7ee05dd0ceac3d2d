"""Regions of a picture, each at its own scale, packed into one small input for the detector."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from crosscam.core.boxes import area, shared_area
from crosscam.core.detections import Detections

CANVASES_HW = (
    *((128, 128), (128, 192), (160, 256), (224, 256), (288, 256), (256, 320), (224, 384), (288, 384)),
    *((384, 320), (320, 448), (256, 640), (384, 448), (448, 512), (448, 640), (640, 896)),
)
"""In order of area. More would waste fewer pixels, but a runtime compiles a model for each size."""
SHRINK_FACTORS = (1.0, 0.9)
"""Regions are shrunk this much before the next canvas is tried."""
GUTTER_PX = 4
GUTTER_GREY = 114
CUT_PX = 2
"""A box that comes this near to a tile's edge may go on beyond it."""


class Region(NamedTuple):
    x1: int
    y1: int
    x2: int
    y2: int
    scale: float

    def overlaps(self, other: "Region") -> bool:
        return self.x1 < other.x2 and other.x1 < self.x2 and self.y1 < other.y2 and other.y1 < self.y2

    def holds(self, other: "Region") -> bool:
        return self.x1 <= other.x1 and self.y1 <= other.y1 and other.x2 <= self.x2 and other.y2 <= self.y2

    def joined(self, other: "Region") -> "Region":
        top_left = min(self.x1, other.x1), min(self.y1, other.y1)
        return Region(*top_left, max(self.x2, other.x2), max(self.y2, other.y2), max(self.scale, other.scale))


def merged(regions: Iterable[Region]) -> list[Region]:
    """Regions that do not overlap and cover these, each at the greatest scale among its parts."""
    apart: list[Region] = []
    for region in regions:
        while other := next(filter(region.overlaps, apart), None):
            apart.remove(other)
            region = region.joined(other)
        apart.append(region)
    return apart


@dataclass(frozen=True, slots=True)
class Mosaic:
    hw: tuple[int, int]
    regions: NDArray[np.intp]
    """Boxes in the picture."""
    tiles: NDArray[np.intp]
    """Where each is on the canvas."""

    @classmethod
    def of(cls, regions: list[Region], max_pixels: float) -> Self | None:
        """On the smallest canvas that takes them, if there is one within `max_pixels`."""
        regions = sorted(regions, key=lambda each: (each.y1 - each.y2) * each.scale)
        sizes = [((x2 - x1) * scale, (y2 - y1) * scale) for x1, y1, x2, y2, scale in regions]
        min_pixels = min(SHRINK_FACTORS) ** 2 * sum(width * height for width, height in sizes)
        for hw in CANVASES_HW:
            for shrink in SHRINK_FACTORS if min_pixels <= hw[0] * hw[1] <= max_pixels else ():
                if tiles := _pack([(int(w * shrink) + 1, int(h * shrink) + 1) for w, h in sizes], hw):
                    return cls(hw, np.array([region[:4] for region in regions]), np.array(tiles))
        return None

    def draw(self, rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
        canvas = np.full((*self.hw, 3), GUTTER_GREY, np.uint8)
        for (x1, y1, x2, y2), tile in zip(self.regions.tolist(), self.tiles.tolist(), strict=True):
            left, top, right, bottom = tile
            canvas[top:bottom, left:right] = cv2.resize(rgb[y1:y2, x1:x2], (right - left, bottom - top))
        return canvas

    def locate(self, found: Detections, picture_wh: tuple[int, int]) -> tuple[Detections, NDArray[np.bool_]]:
        """The canvas's detections in the picture, and whether each is truncated by its region."""
        shared = shared_area(found.xyxy, self.tiles.astype(np.float32))
        on_a_tile = shared.max(axis=1) > area(found.xyxy) / 2
        found, own = found[on_a_tile], shared[on_a_tile].argmax(axis=1)
        tiles, regions = self.tiles[own], self.regions[own]
        near_edge = (found.xyxy - tiles) * (1, 1, -1, -1) < CUT_PX
        cut = (near_edge & (regions != (0, 0, *picture_wh))).any(axis=1)
        start, end = [0, 1, 0, 1], [2, 3, 2, 3]
        share = ((found.xyxy - tiles[:, start]) / (tiles[:, end] - tiles[:, start])).clip(0, 1)
        xyxy = regions[:, start] + share * (regions[:, end] - regions[:, start])
        return replace(found, xyxy=xyxy.astype(np.float32)), cut


def _pack(sizes_wh: list[tuple[int, int]], hw: tuple[int, int]) -> list[tuple[int, int, int, int]]:
    """Guillotine packing, tallest first: a place for each size, or none at all."""
    spaces, tiles = [(0, 0, hw[1], hw[0])], []
    for width, height in sizes_wh:
        space = next((s for s in spaces if s[0] + width <= s[2] and s[1] + height <= s[3]), None)
        if space is None:
            return []
        left, top, right, bottom = space
        tiles.append((left, top, left + width, top + height))
        beside, below = left + width + GUTTER_PX, top + height + GUTTER_PX
        spaces.remove(space)
        if bottom - below > right - beside:
            spaces[:0] = [(beside, top, right, top + height), (left, below, right, bottom)]
        else:
            spaces[:0] = [(left, below, left + width, bottom), (beside, top, right, bottom)]
    return tiles
