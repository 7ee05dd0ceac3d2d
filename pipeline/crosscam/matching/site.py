"""The user's knowledge in the form that the matcher computes with: cameras and labels as numbers."""

from collections.abc import Iterable
from enum import StrEnum
from itertools import permutations

import numpy as np

from crosscam.matching.arrays import Flags, Floats, Ints
from crosscam.matching.knowledge import SiteKnowledge

AN_INSTANT_S = 1e-9


class Cue(StrEnum):
    """What can be switched off, to measure what it earns."""

    CAMERA = "camera"
    VIEW = "view"
    WHITENING = "whitening"
    MONOCHROME = "monochrome"
    TRANSIT = "transit"
    ROUTES = "routes"
    ZONE = "zone"
    CLASS = "class"
    MOTION = "motion"
    OVERLAP = "overlap"
    EXCLUSION = "exclusion"
    TIES = "ties"
    SPLITTING = "splitting"
    JUNK = "junk"


class Numbering:
    """Gives names numbers from 0, in the order in which they are first asked for."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names: list[str] = []
        self._numbers: dict[str, int] = {}
        for name in names:
            self.number(name)

    def number(self, name: str) -> int:
        if name not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]


class Site:
    def __init__(
        self,
        knowledge: SiteKnowledge,
        cameras: Iterable[str] = (),
        labels: Iterable[str] = (),
        without: Iterable[Cue] = (),
    ) -> None:
        self.knowledge = knowledge
        self.cameras = Numbering(cameras)
        self.labels = Numbering(labels)
        self.cues = set(Cue).difference(without)

        limits = [(link.cameras, link.min_s, link.max_s) for link in knowledge.links]
        limits += [(pair, AN_INSTANT_S, None) for group in knowledge.apart for pair in permutations(group, 2)]
        numbered = [([self.cameras.number(name) for name in pair], low, high) for pair, low, high in limits]
        # The last row and column stand for every camera that has no limits.
        size = len(self.cameras.names) + 1 if limits else 1
        self._min_s, self._max_s = np.full((size, size), -np.inf), np.full((size, size), np.inf)
        for pair, low, high in numbered:
            both_ways = pair, pair[::-1]
            np.maximum.at(self._min_s, both_ways, -np.inf if low is None else low)
            np.minimum.at(self._max_s, both_ways, np.inf if high is None else high)
        self.longest_min_s = max(0.0, float(self._min_s.max()))

    def too_soon(self, left: Ints, entered: Ints, gap_s: Floats) -> Flags:
        """Whether nothing can leave one camera and enter the other after this gap."""
        too_soon = (left == entered) & (gap_s <= 0) & (Cue.EXCLUSION in self.cues)
        if len(self._min_s) > 1:
            too_soon |= gap_s < self._limit(self._min_s, left, entered)
        return too_soon

    def too_late(self, left: Ints, entered: Ints, gap_s: Floats) -> Flags:
        too_late = gap_s > self.knowledge.horizon_s
        if len(self._max_s) > 1:
            too_late |= gap_s > self._limit(self._max_s, left, entered)
        return too_late

    @staticmethod
    def _limit(table: Floats, left: Ints, entered: Ints) -> Floats:
        return table[np.minimum(left, len(table) - 1), np.minimum(entered, len(table) - 1)]
