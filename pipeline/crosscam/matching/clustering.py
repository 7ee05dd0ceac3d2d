"""Joining pieces into identities, the surest joins first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from crosscam.matching.appearance import Looks
from crosscam.matching.arrays import Flags, Floats, Ints, first_of_runs
from crosscam.matching.evidence import REASONS, Evidence
from crosscam.matching.model import SiteModel
from crosscam.matching.pieces import Pieces
from crosscam.matching.site import Cue, Site

LEVELS = (8.0, 6.0, 4.0, 3.0, 2.0, 1.0, 0.0)
"""Joins above each log-odds are made before any below it."""
HOPELESS = -7.0
"""A pair of groups that scores below this is forgotten."""
NEAR_TIE = 0.6
"""A group waits while rivals that exclude its best partner have this share of that partner's odds."""
CHUNK = 16_384
RIVALS = 3
RIVAL_REACH = 4.0
"""So many next best partners count as rivals, if their log-odds are this near to the best one's."""
LARGE_GROUP = 16
SLOT_S = 30.0
BRIEF_SLOTS = 8
"""A group of `LARGE_GROUP` pieces may take in several at once, if each spans fewer time slots than this."""
_RANK_PAIRS = np.triu_indices(RIVALS + 1, 1)


class Join(NamedTuple):
    kept: int
    absorbed: int
    """Both are groups."""
    log_odds: float
    reasons: Floats
    """A value for each of `REASONS`."""

    def explained(self) -> tuple[float, dict[str, float]]:
        """The confidence, and the reasons that played a part."""
        reasons = dict(zip(REASONS, self.reasons.tolist(), strict=True))
        reasons["rivals"] = self.log_odds - sum(reasons.values())
        shown = {reason: round(value, 2) for reason, value in reasons.items() if abs(value) >= 0.005}
        return float(expit(self.log_odds)), shown


def cluster(
    pieces: Pieces,
    looks: Looks,
    group: Ints,
    pairs: tuple[Ints, Ints],
    model: SiteModel,
    site: Site,
    levels: Sequence[float] = LEVELS,
) -> tuple[Ints, list[Join]]:
    """Each piece's group after joining some that `pairs` of pieces connect, and the joins in order."""
    groups = int(group.max()) + 1
    pooled = looks.pooled(group, groups)
    one, other, reasons = group[:0], group[:0], np.empty((0, len(REASONS)), np.float32)
    unscored = _pair_keys(group[pairs[0]], group[pairs[1]], groups)
    joins: list[Join] = []
    remaining = list(levels)
    while True:
        evidence = Evidence(pieces, group, pooled, model, site)
        one, other, reasons = map(
            np.concatenate, zip((one, other, reasons), *_hopeful(unscored, groups, evidence), strict=True)
        )
        chosen: list[Join] = []
        while remaining and not (chosen := _choose(one, other, reasons, remaining[0], evidence, site)):
            remaining.pop(0)
        if not chosen:
            return group, joins
        joins += chosen
        kept, absorbed = np.array([join[:2] for join in chosen]).T
        becomes = np.arange(groups)
        becomes[absorbed] = kept
        changed = np.zeros(groups, bool)
        changed[kept] = changed[absorbed] = True
        group = becomes[group]
        rows = np.flatnonzero(changed[group])
        grown, within = np.unique(group[rows], return_inverse=True)
        pooled.put(grown, looks.take(rows).pooled(within, len(grown)))
        stale = changed[one] | changed[other]
        unscored = _pair_keys(becomes[one[stale]], becomes[other[stale]], groups)
        one, other, reasons = one[~stale], other[~stale], reasons[~stale]


def _pair_keys(one: Ints, other: Ints, groups: int) -> Ints:
    """One number for each distinct pair of two different groups."""
    keys = np.sort((np.minimum(one, other) * groups + np.maximum(one, other))[one != other])
    return keys[first_of_runs(keys)]


def _hopeful(keys: Ints, groups: int, evidence: Evidence) -> Iterator[tuple[Ints, Ints, Floats]]:
    """In chunks, the pairs that are not hopeless, and their reasons."""
    for start in range(0, len(keys), CHUNK):
        one, other = np.divmod(keys[start : start + CHUNK], groups)
        reasons = evidence.reasons(one, other)
        kept = reasons.sum(axis=1) > HOPELESS
        yield one[kept], other[kept], reasons[kept]


def _choose(
    one: Ints, other: Ints, reasons: Floats, level: float, evidence: Evidence, site: Site
) -> list[Join]:
    """Joins that are above `level`, have no near-tie, and can be made together."""
    score = reasons.sum(axis=1)
    if not (score > level).any():
        return []
    # Every pair is listed from both of its ends; then each group's list is sorted, best first.
    pair = np.flatnonzero(score > level - RIVAL_REACH)
    listed = np.concatenate([(one[pair], other[pair], pair), (other[pair], one[pair], pair)], axis=1)
    group, partner, pair = listed[:, np.lexsort((listed[2], -score[listed[2]], listed[0]))]
    score = score[pair]
    best = np.flatnonzero(first_of_runs(group) & (score > level))
    top, doubt = np.zeros((2, len(evidence.sizes)))
    top[group[best]] = score[best]
    if Cue.TIES in site.cues:
        doubt[group[best]] = _rival_odds(best, group, partner, score, evidence)

    # Each group wishes for its best partner among those that are in no near-tie.
    free = np.flatnonzero((doubt[group] < NEAR_TIE) & (doubt[partner] < NEAR_TIE) & (score > level))
    wishes = free[first_of_runs(group[free])]
    favourite = np.full(len(doubt), -1)
    favourite[group[wishes]] = partner[wishes]
    wishes = wishes[np.argsort(-score[wishes], kind="stable")]
    absorbed, kept, score = group[wishes], partner[wishes], score[wishes]
    rivals = top + np.log(doubt + 1e-300)
    log_odds = score - np.logaddexp(0, np.logaddexp(rivals[absorbed], rivals[kept]))
    viable = np.flatnonzero((evidence.sizes[absorbed] <= evidence.sizes[kept]) & (log_odds > 0))
    made = viable[
        _compatible(kept[viable], absorbed[viable], (favourite[kept] == absorbed)[viable], evidence, site)
    ]
    columns = (column[made].tolist() for column in (kept, absorbed, log_odds))
    return list(map(Join, *columns, reasons[pair[wishes[made]]]))


def _compatible(kept: Ints, absorbed: Ints, mutual: Flags, evidence: Evidence, site: Site) -> list[int]:
    """Which of these joins, best first, can be made at once.

    A group normally makes one join, with a partner that prefers it too. A large one barely changes as it
    grows, so it may take in several brief ones that are apart in time.
    """
    start_s, end_s = evidence.span_s(absorbed)
    first_slot, last_slot = (np.array([start_s - site.longest_min_s, end_s]) // SLOT_S).astype(np.int64)
    brief = (evidence.sizes[kept] >= LARGE_GROUP) & (last_slot - first_slot < BRIEF_SLOTS)
    made, busy = [], set()
    taken: dict[int, set[int]] = defaultdict(set)
    for n in np.flatnonzero(brief | mutual).tolist():
        keeper, joiner, slots = int(kept[n]), int(absorbed[n]), range(first_slot[n], last_slot[n] + 1)
        if keeper in busy or joiner in busy or joiner in taken:
            continue
        if brief[n] and taken[keeper].isdisjoint(slots):
            taken[keeper].update(slots)
        elif keeper not in taken:
            busy.add(keeper)
        else:
            continue
        busy.add(joiner)
        made.append(n)
    return made


def _rival_odds(best: Ints, group: Ints, partner: Ints, score: Floats, evidence: Evidence) -> Floats:
    """The odds, relative to each group's best partner, of its next best that exclude a better one."""
    better, worse = _RANK_PAIRS
    listed = np.minimum(best[:, None] + worse, len(group) - 1)
    real = (listed == best[:, None] + worse) & (group[listed] == group[best, None])
    owner, column = np.nonzero(real & (score[listed] > score[best, None] - RIVAL_REACH))
    if not len(owner):
        return np.zeros(len(best))
    rival = listed[owner, column]
    exclusive = evidence.exclusive(partner[best[owner] + better[column]], partner[rival])
    rival, once = np.unique(rival[exclusive], return_index=True)
    owner = owner[exclusive][once]
    return np.bincount(owner, np.exp(score[rival] - score[best[owner]]), len(best))
