"""The odds that two pieces are one identity, from where and when they were seen.

The odds start flat. Tables then refine them in turn, from the gap alone down to the zones of a camera
pair. Each entry is the ratio of the matches found to those expected, shrunk toward 1.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from crosscam.matching.arrays import COUNTED_PAIRS, Floats, Ints, join_pairs, sample_group_pairs, sample_pairs
from crosscam.matching.motion import motion_log_odds
from crosscam.matching.pieces import ENTRY, EXIT, Pieces
from crosscam.matching.site import Cue, Site

ZONES_A_SIDE = 3
PRIOR_MATCHES = 2.0
"""Added to the matches found and to those expected, which is what shrinks their ratio."""
GAP_STEP = 0.33
"""On an axis that is linear near zero and logarithmic beyond two seconds."""
UNDERCOUNT = 1.0
"""The log of how many matching pairs there are for each that was found. It makes confidences come true."""
GOOD_LOG_ODDS = -2.0
"""The flat odds are never raised above this."""
REASONS = ("prior", "transit", "zone", "heading", "class", "motion")
PRIOR, TRANSIT, ZONE, HEADING, CLASS, MOTION = range(len(REASONS))
_TABLE_CUES = (Cue.TRANSIT, Cue.TRANSIT, Cue.TRANSIT, Cue.TRANSIT, Cue.ZONE, Cue.VIEW, Cue.CLASS)
_COLUMNS = (TRANSIT, TRANSIT, TRANSIT, TRANSIT, ZONE, HEADING, CLASS)
"""For each table, in the order of `Transits._keys`: the cue that it needs, and the reason that it adds to."""


@dataclass(frozen=True)
class Transits:
    flat_log_odds: float
    extents: Floats
    """(cameras + 1, 2, 2): the corners of the area in which each camera's tracks begin and end."""
    keys: tuple[Ints, ...] = ()
    log_lifts: tuple[Floats, ...] = ()
    """For each table, its sorted cells and the log-odds that each adds."""

    @classmethod
    def flat(cls, log_odds: float) -> Self:
        return cls(log_odds, np.full((1, 2, 2), np.nan))

    @classmethod
    def learn(cls, pieces: Pieces, identity: Ints, site: Site) -> Self:
        reach = pieces["start_s"].searchsorted(pieces["end_s"] + site.knowledge.horizon_s, "right")
        strangers, matches = sample_pairs(reach, COUNTED_PAIRS), sample_group_pairs(identity, COUNTED_PAIRS)
        first, second, count = join_pairs(strangers, matches)
        matched = np.arange(len(first)) >= len(strangers[0])
        kept = (matched == (identity[first] == identity[second])) & (second < reach[first])
        kept &= pieces["track"][first] != pieces["track"][second]
        first, second, count, matched = first[kept], second[kept], count[kept], matched[kept]

        # An identity of n tracks makes n * n pairs, but holds the evidence of about n.
        tracks = len(np.unique(pieces["track"] << 32 | identity))
        links = tracks - len(np.unique(identity))
        flat = _log_ratio(count[matched].sum(), count[~matched].sum())
        count = count * min(1, (links + 1) / (count[matched].sum() + 1))

        bare = cls(float(flat), _extents(pieces, len(site.cameras.names)))
        log_odds = bare.reasons(pieces, first, second, site).sum(axis=1)
        keys, log_lifts = [], []
        for cue, key in zip(_TABLE_CUES, bare._keys(pieces, first, second), strict=True):
            known = (key >= 0) & (cue in site.cues)
            cells, cell = np.unique(key[known], return_inverse=True)
            weight = count[known]
            total, found = np.bincount(cell, weight), np.bincount(cell, weight * matched[known])
            expected = np.bincount(cell, weight * expit(log_odds[known]))
            # One match is discounted, so that a link is never the evidence for itself.
            found = np.maximum(found - 1, np.minimum(found, expected))
            lift = _log_ratio(found, expected) - _log_ratio(total - found, total - expected)
            log_odds[known] += lift[cell]
            telling = np.abs(lift) > 0.05
            keys.append(cells[telling])
            log_lifts.append(lift[telling])
        return replace(bare, keys=tuple(keys), log_lifts=tuple(log_lifts)).raised(UNDERCOUNT)

    def raised(self, log_odds: float) -> Self:
        """More willing to link, except where people are so few that the odds are already good."""
        room = max(GOOD_LOG_ODDS - self.flat_log_odds, 0)
        return replace(self, flat_log_odds=self.flat_log_odds + min(log_odds, room))

    def reasons(self, pieces: Pieces, first: Ints, second: Ints, site: Site) -> Floats:
        """Log-odds with a column for each of `REASONS`. `first` starts no later than `second`."""
        reasons = np.zeros((len(first), len(REASONS)))
        reasons[:, PRIOR] = self.flat_log_odds
        if self.keys:
            asked = self._keys(pieces, first, second)
            for column, key, keys, log_lifts in zip(_COLUMNS, asked, self.keys, self.log_lifts, strict=True):
                if len(keys):
                    at = np.minimum(keys.searchsorted(key), len(keys) - 1)
                    reasons[:, column] += log_lifts[at] * (keys[at] == key)
        if Cue.MOTION in site.cues:
            reasons[:, MOTION] = motion_log_odds(pieces, first, second)
        return reasons

    def _keys(self, pieces: Pieces, first: Ints, second: Ints) -> list[Ints]:
        """Each pair's cell in each table, or -1. Stored models hold these numbers, which fixes them."""
        end_s = pieces["end_s"]
        gap = np.arcsinh((pieces["start_s"][second] - np.minimum(end_s[first], end_s[second]) - 1e-6) / 2)
        fine = np.floor(gap / GAP_STEP).astype(np.int64) + 128
        coarse = (fine + 1) // 3
        route = (pieces["camera"][first] << 14 | pieces["camera"][second]) << 8
        timed_route = (route | coarse) << 20

        def timed(left: Ints, entered: Ints) -> Ints:
            return np.where((left < 0) | (entered < 0), -1, timed_route | left << 10 | entered)

        zones = timed(self._zones(pieces, first, EXIT), self._zones(pieces, second, ENTRY))
        headings = timed(pieces["heading"][first, EXIT] // 2, pieces["heading"][second, ENTRY] // 2)
        labels = timed(pieces["label"][first], pieces["label"][second])
        return [fine, route, route | coarse, route | fine, zones, headings, labels]

    def _zones(self, pieces: Pieces, rows: Ints, end: int) -> Ints:
        if np.isnan(self.extents).all():
            return np.full(len(rows), -1)
        low, high = self.extents[np.minimum(pieces["camera"][rows], len(self.extents) - 1)].swapaxes(0, 1)
        cell = np.floor((pieces["xy"][rows, end] - low) / (high - low + 1e-6) * ZONES_A_SIDE)
        return np.nan_to_num(cell.clip(0, ZONES_A_SIDE - 1) @ [1, ZONES_A_SIDE], nan=-1).astype(np.int64)


def _log_ratio(count: Floats, other: Floats) -> Floats:
    return np.log((count + PRIOR_MATCHES) / (other + PRIOR_MATCHES))


def _extents(pieces: Pieces, cameras: int) -> Floats:
    extents = np.full((cameras + 1, 2, 2), np.nan)
    if not np.isnan(pieces["xy"]).all():
        for corner, extreme in enumerate((np.fmin, np.fmax)):
            extreme.at(extents[:, corner], pieces["camera"], extreme.reduce(pieces["xy"], axis=1))
    return extents
