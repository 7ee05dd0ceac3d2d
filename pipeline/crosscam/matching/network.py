"""The site's cameras as numbers, with the configured limits on travel between them."""

from collections.abc import Iterable
from enum import StrEnum
from itertools import permutations

import numpy as np

from crosscam.core.knowledge import SiteKnowledge
from crosscam.matching.arrays import Flags, Floats, Ints

INSTANT_S = 1e-5
"""Shorter than any frame."""


class Cue(StrEnum):
    """What can be switched off, to measure what it earns."""

    CAMERA = "camera"
    VIEW = "view"
    WHITENING = "whitening"
    COHORT = "cohort"
    MONOCHROME = "monochrome"
    TRANSIT = "transit"
    MOTION = "motion"
    OVERLAP = "overlap"
    TIES = "ties"
    SPLITTING = "splitting"


class CameraNetwork:
    """Numbers cameras from 0, beginning with `cameras`, in the order in which they are first asked for."""

    def __init__(
        self, knowledge: SiteKnowledge, cameras: Iterable[str] = (), without: Iterable[Cue] = ()
    ) -> None:
        self.knowledge = knowledge
        self.cues = set(Cue).difference(without)
        self.numbers = {name: number for number, name in enumerate(cameras)}

        limits = [(link.cameras, link.min_s, link.max_s) for link in knowledge.links]
        limits += [(pair, INSTANT_S, None) for group in knowledge.apart for pair in permutations(group, 2)]
        numbered = [(list(map(self.number, pair)), low, high) for pair, low, high in limits]
        # The last row and column stand for every camera that has no limits.
        size = len(self.numbers) + 1 if limits else 1
        self._min_s, self._max_s = np.full((size, size), -np.inf), np.full((size, size), knowledge.horizon_s)
        for pair, low, high in numbered:
            both_ways = pair, pair[::-1]
            np.maximum.at(self._min_s, both_ways, -np.inf if low is None else low)
            np.minimum.at(self._max_s, both_ways, np.inf if high is None else high)
        self.has_limits = bool(limits)
        self.longest_min_s = max(0.0, float(self._min_s.max()))

    def number(self, camera: str) -> int:
        return self.numbers.setdefault(camera, len(self.numbers))

    def too_soon(self, left: Ints, entered: Ints, gap_s: Floats) -> Flags:
        """Whether nothing can leave one camera and enter the other after this gap."""
        return ((left == entered) & (gap_s <= 0)) | (gap_s < by_route(self._min_s, left, entered))

    def too_late(self, left: Ints, entered: Ints, gap_s: Floats) -> Flags:
        return gap_s > by_route(self._max_s, left, entered)


def by_route(table: Floats, left: Ints, entered: Ints) -> Floats:
    """Look up pairs of cameras in a table whose last row and column serve all that it lacks."""
    last = len(table) - 1
    return table.take(np.minimum(left, last) * len(table) + np.minimum(entered, last))
