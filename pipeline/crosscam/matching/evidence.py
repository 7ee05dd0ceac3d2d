"""The one scoring model: the log-odds that two groups of pieces are one identity, cue by cue."""

import numpy as np

from crosscam.matching import transits
from crosscam.matching.appearance import Looks
from crosscam.matching.arrays import Flags, Floats, Ints, expand_ranges, first_of_runs
from crosscam.matching.cleaning import CUT_S
from crosscam.matching.model import SiteModel
from crosscam.matching.motion import LONGEST_HIDDEN_S
from crosscam.matching.overlap import overlap_log_odds
from crosscam.matching.pieces import Pieces
from crosscam.matching.site import Site
from crosscam.matching.transits import MOTION, PRIOR, TRANSIT

REASONS = ("appearance", *transits.REASONS, "overlap")
SAME_TRACK_LOG_ODDS = 3.0
"""That the tracker was right where a track was cut: about 19 times in 20."""
JUMP_LOG_ODDS = SAME_TRACK_LOG_ODDS / 2
"""Against each of the two joins that undo a swap of two tracks."""
FLATTERY = 0.75
"""The best of many meetings flatters a pair, by this much for each e-fold in the smaller group's size."""


class Evidence:
    """Answers questions about one grouping of pieces, at a cost set by the smaller group of each pair."""

    def __init__(self, pieces: Pieces, group: Ints, looks: Looks, model: SiteModel, site: Site) -> None:
        """`looks` has a row for each group."""
        self._pieces, self._looks, self._model, self._site = pieces, looks, model, site
        self._members = members = group.argsort(kind="stable")
        self.sizes = np.bincount(group, minlength=len(looks.weight))
        self._stop = self.sizes.cumsum()
        self._begin = self._stop - self.sizes
        # Groups are laid end to end on one time axis, so that one search serves them all.
        self._near_s = max(LONGEST_HIDDEN_S, site.longest_min_s)
        origin_s = pieces["start_s"][0]
        self._start_s, self._end_s = pieces["start_s"] - origin_s, pieces["end_s"] - origin_s
        self._stride_s = self._end_s.max() + 2 * self._near_s + 1
        shift_s = group[members] * self._stride_s
        self._starts = self._start_s[members] + shift_s
        ends = self._end_s[members] + shift_s
        self._last_ends = np.maximum.accumulate(ends)
        self._last_seen = np.maximum.accumulate(np.arange(len(ends)) * (ends == self._last_ends))

    def span_s(self, groups: Ints) -> tuple[Floats, Floats]:
        first, last = (
            self._members[self._begin[groups]],
            self._members[self._last_seen[self._stop[groups] - 1]],
        )
        return self._start_s[first], self._end_s[last]

    def reasons(self, one: Ints, other: Ints) -> Floats:
        """A column for each of `REASONS`. The prior of a pair that is ruled out is minus infinity."""
        pieces, model, pairs = self._pieces, self._model, len(one)
        pair, first, second, gap_s = self._neighbours(one, other)
        left, entered = pieces["camera"][first], pieces["camera"][second]
        same_track = pieces["track"][first] == pieces["track"][second]
        across_cut = same_track & (gap_s < 2 * CUT_S)
        unproven, apart = model.routes.log_odds(pieces, first, second)

        # Time and place are scored for each meeting of two pieces, and the groups get the best of them.
        meetings = model.transits.reasons(pieces, first, second, self._site)
        flattery = FLATTERY * np.log(np.minimum(self.sizes[one], self.sizes[other]))[pair]
        meetings[:, TRANSIT] -= np.minimum(flattery, np.maximum(meetings[:, TRANSIT], 0))
        meetings[:, TRANSIT] += unproven
        meetings[across_cut] = 0
        meetings[across_cut, MOTION] = SAME_TRACK_LOG_ODDS
        meetings[self._site.too_late(left, entered, gap_s), PRIOR] = -np.inf
        best = meetings[np.lexsort((-meetings.sum(axis=1), pair))[first_of_runs(pair)]]
        best[pair[self._site.too_soon(left, entered, gap_s)], PRIOR] = -np.inf

        # Each further cut that the join heals is evidence of its own.
        best[:, MOTION] += JUMP_LOG_ODDS * np.maximum(np.bincount(pair, across_cut, pairs) - 1, 0)
        # Two tracks that one camera shows at once can share an object only if the tracker jumped.
        tracks_s = pieces["track_s"][[first, second]]
        at_once = tracks_s[..., 0].max(axis=0) < tracks_s[..., 1].min(axis=0)
        jumped = (left == entered) & ~same_track & at_once
        best[:, MOTION] -= JUMP_LOG_ODDS * (np.bincount(pair, jumped, pairs) > 0)

        overlap = np.zeros(pairs)
        np.minimum.at(overlap, pair, apart)
        overlap += np.bincount(pair, overlap_log_odds(model.overlaps, pieces, first, second), pairs)
        appearance = model.calibration.log_odds(self._looks, one, other)
        return np.column_stack([appearance, best, overlap]).astype(np.float32)

    def exclusive(self, one: Ints, other: Ints) -> Flags:
        """Whether each pair is certainly two identities."""
        pair, first, second, gap_s = self._neighbours(one, other)
        camera = self._pieces["camera"]
        return np.bincount(pair, self._site.too_soon(camera[first], camera[second], gap_s), len(one)) > 0

    def _neighbours(self, one: Ints, other: Ints) -> tuple[Ints, Ints, Ints, Floats]:
        """For each piece of the smaller group, the other's pieces that are near it in time, and one more
        on each side: (the pair of groups, the earlier piece, the later piece, the gap between them)."""
        small, large = np.where(self.sizes[one] <= self.sizes[other], (one, other), (other, one))
        pair, at = expand_ranges(self._begin[small], self._stop[small])
        piece, large = self._members[at], large[pair]
        shift_s = large * self._stride_s
        low = self._last_ends.searchsorted(shift_s + self._start_s[piece] - self._near_s)
        high = self._starts.searchsorted(shift_s + self._end_s[piece] + self._near_s, "right")
        owner, at = expand_ranges(
            np.maximum(low - 1, self._begin[large]), np.minimum(high + 1, self._stop[large])
        )
        piece, neighbour = piece[owner], self._members[np.where(at < low[owner], self._last_seen[at], at)]
        first, second = np.minimum(piece, neighbour), np.maximum(piece, neighbour)
        return pair[owner], first, second, self._pieces["start_s"][second] - self._pieces["end_s"][first]
