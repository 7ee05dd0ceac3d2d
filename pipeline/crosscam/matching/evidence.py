"""The one scoring model: the log-odds that two groups of segments are one identity, cue by cue."""

import numpy as np

from crosscam.matching.arrays import Flags, Floats, Ints, expand_ranges, first_of_runs, pair_keys
from crosscam.matching.features import PooledFeatures
from crosscam.matching.model import SiteModel
from crosscam.matching.motion import LONGEST_HIDDEN_S, motion_log_ratio
from crosscam.matching.network import INSTANT_S, CameraNetwork
from crosscam.matching.overlap import overlap_log_ratio
from crosscam.matching.segments import Segments

SAME_TRACK_LOG_ODDS = 3.0
"""That the tracker was right where a track was cut: about 19 times in 20."""
MULTIPLE_COMPARISON_PENALTY = 0.75
"""For each e-fold in the smaller group's size, since its pairs of segments are not independent chances."""


def pair_reasons(
    segments: Segments, first: Ints, second: Ints, model: SiteModel, network: CameraNetwork
) -> dict[str, Floats]:
    """What time and place say of pairs of segments, in log-odds. `first` starts no later than `second`."""
    transit, view, at_once = model.topology.log_odds(segments, first, second)
    return {
        "transit": transit,
        "view": view,
        "motion": motion_log_ratio(segments, first, second, network),
        "overlap": overlap_log_ratio(model.overlaps, segments, first, second),
        "at once": at_once,
    }


class Evidence:
    """Answers questions about one grouping of segments, at a cost set by the smaller group of each pair.

    A group is named by one of its rows, and `features` holds its pooled features there.
    """

    def __init__(
        self,
        segments: Segments,
        group: Ints,
        features: PooledFeatures,
        cannot_link: Ints,
        model: SiteModel,
        network: CameraNetwork,
    ) -> None:
        self._segments, self._features, self._model, self._network = segments, features, model, network
        self._cannot_link = pair_keys(*group[cannot_link]) if cannot_link.size else None
        self.constrained = group[cannot_link.ravel()]
        self._members = members = group.argsort(kind="stable")
        self.sizes = np.bincount(group, minlength=len(group))
        self.tracks = np.bincount(group, segments["start_s"] == segments["track_s"][:, 0], len(group))
        self._stop = self.sizes.cumsum()
        self._begin = self._stop - self.sizes
        self._place = np.empty_like(members)
        self._place[members] = np.arange(len(members))
        self._group = group
        # Groups are laid end to end on one time axis, so that one search serves them all.
        self._near_s = max(LONGEST_HIDDEN_S, network.longest_min_s)
        origin_s = segments["start_s"][0]
        self._start_s, self._end_s = segments["start_s"] - origin_s, segments["end_s"] - origin_s
        self._stride_s = self._end_s.max() + 2 * self._near_s + 1
        shift_s = group[members] * self._stride_s
        self._starts = self._start_s[members] + shift_s
        ends = self._end_s[members] + shift_s
        self._last_ends = np.maximum.accumulate(ends)
        self._last_seen = np.maximum.accumulate(np.arange(len(ends)) * (ends == self._last_ends))

    def span_s(self, groups: Ints) -> tuple[Floats, Floats]:
        last = self._members[self._last_seen[self._stop[groups] - 1]]
        return self._start_s[self._members[self._begin[groups]]], self._end_s[last]

    def score(self, one: Ints, other: Ints) -> Floats:
        """Rows of log-odds: in all, of appearance, and of the groups' sizes. Minus infinity if ruled out."""
        segments, pairs = self._segments, len(one)
        pair, first, second, gap_s = self._neighbours(one, other)
        starts = np.flatnonzero(first_of_runs(pair))
        reasons = pair_reasons(segments, first, second, self._model, self._network)

        # Each meeting of two segments is a chance for the groups to be one.
        odds = np.add.reduceat(np.exp(reasons["transit"] + reasons["view"] + reasons["motion"]), starts)
        smaller = np.minimum(self.sizes[one], self.sizes[other])
        total = np.log(odds) - MULTIPLE_COMPARISON_PENALTY * np.log(smaller)
        prior = self._model.size_log_odds(self.tracks[one], self.tracks[other])

        # The tracker's word replaces that. Each further cut that the join heals is evidence of its own.
        same_track = segments["track"][first] == segments["track"][second]
        healed = np.bincount(pair, same_track & (gap_s < INSTANT_S), pairs)
        prior[healed > 0] = 0
        total = np.where(healed > 0, SAME_TRACK_LOG_ODDS * (1 + healed) / 2, total + prior)
        # Two tracks that one camera shows at once can share an object only if the tracker jumped.
        left, entered = segments["camera"][first], segments["camera"][second]
        tracks_s = segments["track_s"][first], segments["track_s"][second]
        at_once = (tracks_s[0][:, 0] < tracks_s[1][:, 1]) & (tracks_s[1][:, 0] < tracks_s[0][:, 1])
        total -= (
            SAME_TRACK_LOG_ODDS
            / 2
            * np.logical_or.reduceat((left == entered) & ~same_track & at_once, starts)
        )

        appearance = self._model.calibration.log_ratio(self._features, one, other)
        total += appearance + np.add.reduceat(reasons["overlap"], starts)
        total += np.minimum.reduceat(reasons["at once"], starts)
        # Two who are both seen again and again would have taken such a route more than once.
        are_regulars = np.minimum(self.tracks[one], self.tracks[other]) > 1
        total += are_regulars * np.minimum.reduceat(self._model.topology.route_penalty(left, entered), starts)
        late = np.flatnonzero(self._network.too_late(left, entered, gap_s))
        total[pair[late[self._consecutive(first[late], second[late])]]] = -np.inf
        total[self._exclusive(one, other, pair, self._network.too_soon(left, entered, gap_s))] = -np.inf
        return np.array([total, appearance, prior], np.float32)

    def compatibility(self, group: Ints, partner: Ints, rival: Ints) -> Floats:
        """From 0 to 1: the share of its odds with a rival that a group keeps once it has joined a partner."""
        # Many groups hesitate between the same two large ones.
        keys, which = np.unique(pair_keys(partner, rival), return_inverse=True)
        one, other = np.divmod(keys, 1 << 32)
        pair, first, second, gap_s = self._neighbours(one, other)
        camera, tracks, sizes = self._segments["camera"], self.tracks, self._model.size_log_odds
        too_soon = self._network.too_soon(camera[first], camera[second], gap_s)
        exclusive = self._exclusive(one, other, pair, too_soon)[which]
        loss = sizes(tracks[group] + tracks[partner], tracks[rival]) - sizes(tracks[group], tracks[rival])
        return ~exclusive * np.exp(np.minimum(loss, 0))

    def _exclusive(self, one: Ints, other: Ints, pair: Ints, too_soon: Flags) -> Flags:
        exclusive = np.bincount(pair, too_soon, len(one)) > 0
        if self._cannot_link is not None:
            exclusive |= np.isin(pair_keys(one, other), self._cannot_link)
        return exclusive

    def _consecutive(self, first: Ints, second: Ints) -> Flags:
        """Whether neither segment's group has anything between the two."""
        members, group = self._members, self._group
        after, before = members[(self._place[first] + 1) % len(members)], members[self._place[second] - 1]
        between = (group[after] == group[first]) & (first < after) & (after < second)
        between |= (group[before] == group[second]) & (first < before) & (before < second)
        return ~between & (self._last_seen[self._place[first]] == self._place[first])

    def _neighbours(self, one: Ints, other: Ints) -> tuple[Ints, Ints, Ints, Floats]:
        """For each segment of the smaller group, the other's segments that are near it in time, and one more
        on each side: (the pair of groups, the earlier segment, the later segment, the gap between them)."""
        small, large = np.where(self.sizes[one] <= self.sizes[other], (one, other), (other, one))
        pair, at = expand_ranges(self._begin[small], self._stop[small])
        segment, large = self._members[at], large[pair]
        shift_s = large * self._stride_s
        low = self._last_ends.searchsorted(shift_s + self._start_s[segment] - self._near_s)
        high = self._starts.searchsorted(shift_s + self._end_s[segment] + self._near_s, "right")
        owner, at = expand_ranges(
            np.maximum(low - 1, self._begin[large]), np.minimum(high + 1, self._stop[large])
        )
        segment, neighbour = segment[owner], self._members[np.where(at < low[owner], self._last_seen[at], at)]
        first, second = np.minimum(segment, neighbour), np.maximum(segment, neighbour)
        return pair[owner], first, second, self._segments["start_s"][second] - self._segments["end_s"][first]
