"""Roughly how many people each camera saw. Bias does no harm within a camera, so raw vectors can tell."""

from typing import NamedTuple, Self

import numpy as np

from crosscam.matching.appearance import PIECES_TO_LEARN_FROM, Space, share_removed
from crosscam.matching.arrays import Floats, Ints, WeightedPairs, join_pairs, sample_group_pairs
from crosscam.matching.calibration import PAIRS, Calibration, seen_together
from crosscam.matching.pieces import Pieces
from crosscam.matching.site import Cue, Site

UNPROVEN_WEIGHT = 0.1
"""Of a pair of supposed strangers that were never seen together."""
STRETCHES = 50
"""A long recording is sampled in so many stretches, which keeps those seen together."""


class Census(NamedTuple):
    people: Floats
    """(cameras + 1, 2), in colour and in monochrome."""
    rows: Ints
    """The pieces that were looked at."""
    strangers: WeightedPairs
    """Among those rows."""

    @classmethod
    def of(cls, pieces: Pieces, site: Site) -> Self:
        rows = np.arange(len(pieces))
        rows = rows[rows % max(len(rows) // STRETCHES, 1) < PIECES_TO_LEARN_FROM // STRETCHES]
        pieces = pieces[rows]
        raw = Space.raw(max(t.embeddings.shape[1] for t in pieces["tracklet"])).looks(pieces, site)
        together = seen_together(pieces)
        proven = *together, np.ones(len(together[0]))

        # Pairs are drawn within a camera and a mode, and counted as one person if they look alike.
        cell, seen = pieces["camera"] * 2 + raw.weight.argmax(axis=1), raw.weight.sum(axis=1) > 0
        first, second, count = sample_group_pairs(cell, PAIRS)
        count = count * seen[first] * seen[second]
        alike = Calibration.assumed(np.zeros(2)).fitted(raw, proven).log_odds(raw, first, second) > 0
        alike &= pieces["start_s"][second] > pieces["end_s"][first]
        # One over the chance that two pieces drawn at random show the same person.
        cells = 2 * (len(site.cameras.names) + 1)
        sizes = np.bincount(cell, seen, cells)
        people = sizes**2 / np.maximum(sizes + 2 * np.bincount(cell[first], count * alike, cells), 1)

        unlike = first[~alike], second[~alike], np.full((~alike).sum(), UNPROVEN_WEIGHT)
        return cls(people.reshape(-1, 2), rows, join_pairs(proven, unlike))

    def assumed(self, site: Site) -> Calibration:
        removed = share_removed(self.people.max(axis=0))
        return Calibration.assumed(removed * (Cue.CAMERA in site.cues), float(self.people.max()))
