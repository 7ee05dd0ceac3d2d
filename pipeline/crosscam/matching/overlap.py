"""Cameras that see the same ground: finding them, and asking whether two segments stood in one place."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from crosscam.core.homography import adjugate, fit_homography, project
from crosscam.matching.arrays import Flags, Floats, Ints, length, simultaneous
from crosscam.matching.motion import nearness_log_ratio
from crosscam.matching.network import CameraNetwork, Cue
from crosscam.matching.segments import Segments

ROUTE_BASE = 1 << 14
"""A pair of cameras is coded as one number of two digits in this base."""
MOMENTS = 8
"""Two segments are compared at so many moments of the time that they share."""
SHORTEST_S = 1.0
"""Segments that share less time teach nothing."""
PAIRS_TO_FIT = 1500
TRIALS = 60
NEW_PARTNERS = 3
"""So many cameras are tried for an overlap with each one in a round of learning."""
AGREEING_SIZES = 0.25
"""Two views agree on a place if they put it this close, in units of the object's size."""
FEWEST_AGREEING = 6
INDEPENDENT_S = 2.0
"""Positions closer in time than this repeat each other."""
STALE_S = 0.5
"""Further than this from a path's end, its position is unknown."""


@dataclass(frozen=True)
class Overlap:
    cameras: tuple[int, int]
    """The lower number first."""
    homography: Floats
    """From the first camera's pixels to the second's."""
    match_median: float
    negative_median: float
    """The usual distances between two views of one object, and of two, in units of their size."""
    borrowed: bool = False
    """It was shown by another kind of object on the same ground."""


class _Together(NamedTuple):
    """Where pairs of segments stood at a few moments that both saw: (pairs, MOMENTS, 3) of x, y and size."""

    here: Floats
    there: Floats
    duration_s: Floats

    def take(self, rows: Ints) -> "_Together":
        return _Together(self.here[rows], self.there[rows], self.duration_s[rows])

    def distances(self, homography: Floats) -> Floats:
        """In units of the object's size, averaged over both pictures. NaN where feet are out of sight.

        Leading axes of `homography` lead the result.
        """
        ways = (homography, self.here, self.there), (adjugate(homography), self.there, self.here)
        forth, back = (
            length(project(mapping, source[..., :2].reshape(-1, 2)) - target[..., :2].reshape(-1, 2))
            / target[..., 2].reshape(-1, 1)
            for mapping, source, target in ways
        )
        return ((forth + back) / 2).reshape(*homography.shape[:-2], -1, MOMENTS)

    def support(self, homography: Floats) -> Floats:
        closeness = np.nan_to_num(1 / (1 + (self.distances(homography) / AGREEING_SIZES) ** 4))
        return closeness.mean(axis=-1) ** 2 @ np.sqrt(self.duration_s)

    def fit(self, chosen: Flags) -> Floats:
        return fit_homography(self.here[chosen][:, :2], self.there[chosen][:, :2])


def overlap_log_ratio(overlaps: tuple[Overlap, ...], segments: Segments, first: Ints, second: Ints) -> Floats:
    """`first` starts no later than `second`."""
    log_odds = np.zeros(len(first))
    if not overlaps:
        return log_odds
    asked, here, there, route = _across_cameras(segments, first, second, 0.0)
    for overlap in overlaps:
        rows = np.flatnonzero(route == _route(*overlap.cameras))
        if len(rows):
            together = _together(segments, here[rows], there[rows])
            distances = together.distances(overlap.homography)
            each = nearness_log_ratio(distances, overlap.match_median, overlap.negative_median)
            each[np.isnan(each)] = 0
            moments = together.duration_s / INDEPENDENT_S
            log_odds[asked[rows]] = each.mean(axis=1) * moments / np.sqrt(1 + moments)
    return log_odds


def learn_overlaps(
    segments: Segments, identity: Ints, network: CameraNetwork, earlier: tuple[Overlap, ...]
) -> tuple[Overlap, ...]:
    """Try each pair of cameras that has a given or earlier mapping, or showed several identities at once."""
    fixed = np.flatnonzero(~np.isnan(segments["frame_size"]))
    if Cue.OVERLAP not in network.cues or not len(fixed):
        return ()
    first, second = (
        fixed[rows] for rows in simultaneous(segments["start_s"][fixed], segments["end_s"][fixed])
    )
    _, here, there, route = _across_cameras(segments, first, second, SHORTEST_S)
    matched = identity[here] == identity[there]

    given = _given(network)
    guesses = {overlap.cameras: overlap.homography for overlap in earlier if not overlap.borrowed} | given
    overlaps = []
    for cameras in sorted(_promising(route[matched], guesses.keys()) | guesses.keys()):
        rows = np.flatnonzero(route == _route(*cameras))[-PAIRS_TO_FIT:]
        if len(rows) < 2 * FEWEST_AGREEING:
            # Too little to check a mapping against, so one that was given or learned before stands.
            if cameras in guesses:
                overlaps.append(Overlap(cameras, guesses[cameras], AGREEING_SIZES, 6 * AGREEING_SIZES))
            continue
        together, who = _together(segments, here[rows], there[rows]), identity[[here[rows], there[rows]]]
        # One or two people prove nothing: some mapping joins almost any paths.
        known = [guesses[cameras]] if cameras in guesses else []
        for mappings, people in (known, 1), (_ransac(together, matched[rows]), 3):
            mapping = _best_refitted(together, mappings)
            if mapping is not None and (overlap := _verified(cameras, mapping, together, who, people)):
                overlaps.append(overlap)
                break
    borrowed = {overlap.cameras: overlap for overlap in earlier if overlap.borrowed}
    return tuple((borrowed | {overlap.cameras: overlap for overlap in overlaps}).values())


def _promising(matched_routes: Ints, known: Collection[tuple[int, int]]) -> set[tuple[int, int]]:
    """The other pairs of cameras with the most matches. A few for each camera keeps the cost linear."""
    tries, pairs = Counter[int](), set()
    for route, matches in Counter(matched_routes.tolist()).most_common():
        cameras = divmod(route, ROUTE_BASE)
        if matches >= 3 and cameras not in known and min(tries[each] for each in cameras) < NEW_PARTNERS:
            tries.update(cameras)
            pairs.add(cameras)
    return pairs


def _route(low: Any, high: Any) -> Any:
    return low * ROUTE_BASE + high


def _given(network: CameraNetwork) -> dict[tuple[int, int], Floats]:
    to_ground = [
        (n, network.knowledge.camera(name).ground_from_pixels()) for n, name in enumerate(network.numbers)
    ]
    known = [(n, mapping) for n, mapping in to_ground if mapping is not None]
    return {(a, b): np.linalg.solve(to_b, to_a) for (a, to_a), (b, to_b) in combinations(known, 2)}


def _across_cameras(
    segments: Segments, first: Ints, second: Ints, shortest_s: float
) -> tuple[Ints, Ints, Ints, Ints]:
    """Which pairs two fixed cameras show at once; those pairs, lower camera first; and their routes."""
    camera, end_s = segments["camera"], segments["end_s"]
    shared_s = np.minimum(end_s[first], end_s[second]) - segments["start_s"][second]
    fixed = ~np.isnan(segments["frame_size"][first] + segments["frame_size"][second])
    asked = np.flatnonzero((camera[first] != camera[second]) & (shared_s > shortest_s) & fixed)
    first, second = first[asked], second[asked]
    here, there = np.where(camera[first] < camera[second], (first, second), (second, first))
    return asked, here, there, _route(camera[here], camera[there])


def _together(segments: Segments, here: Ints, there: Ints) -> _Together:
    start_s = np.maximum(segments["start_s"][here], segments["start_s"][there])
    duration_s = np.minimum(segments["end_s"][here], segments["end_s"][there]) - start_s
    time_s = start_s[:, None] + duration_s[:, None] * (np.arange(MOMENTS) + 0.5) / MOMENTS
    feet = _feet_at(segments, np.concatenate([here, there]), np.concatenate([time_s, time_s]))
    return _Together(feet[: len(here)], feet[len(here) :], duration_s)


def _feet_at(segments: Segments, rows: Ints, time_s: Floats) -> Floats:
    """Lays the paths end to end on one time axis, so that one interpolation serves them all."""
    distinct, which = np.unique(rows, return_inverse=True)
    paths = segments["feet"][distinct].tolist()
    feet, sizes = np.concatenate(paths, axis=1), np.array([path.shape[1] for path in paths])
    first_s, last_s = feet[0, sizes.cumsum() - sizes], feet[0, sizes.cumsum() - 1]
    shift_s = (last_s - first_s + 1).cumsum() - last_s
    axis_s = feet[0] + shift_s.repeat(sizes)
    known_s = time_s.clip(first_s[which, None], last_s[which, None])
    shifted_s = known_s + shift_s[which, None]
    places = np.stack([np.interp(shifted_s, axis_s, values) for values in feet[1:]], axis=-1)
    places[np.abs(time_s - known_s) > STALE_S] = np.nan
    return places


def _ransac(together: _Together, matched: Flags) -> Iterator[Floats]:
    """The best few mappings through three pairs that appearance has matched. It works only when asked."""
    seen = np.isfinite(together.here[..., 0] + together.there[..., 0])
    seeds = np.flatnonzero(matched & (seen.sum(axis=1) >= MOMENTS // 2))
    if len(seeds) < 3:
        return
    weight = np.sqrt(together.duration_s[seeds])
    random, chances = np.random.default_rng(0), weight / weight.sum()
    chosen = np.array([random.choice(seeds, 3, replace=False, p=chances) for _ in range(TRIALS)])
    tries = fit_homography(
        *(
            np.where(seen[chosen, :, None], feet[chosen, :, :2], np.nan).reshape(TRIALS, -1, 2)
            for feet in (together.here, together.there)
        )
    )
    yield from tries[together.take(seeds).support(tries).argsort(kind="stable")[-3:]]


def _best_refitted(together: _Together, mappings: Iterable[Floats]) -> Floats | None:
    """The best of these mappings, each as it is and refitted to all the pairs that agree with it."""
    tried = []
    for mapping in mappings:
        tried.append(mapping)
        before = None
        for _ in range(5):
            close = together.distances(mapping) < AGREEING_SIZES
            close &= _mostly(close)[:, None]
            if close.sum() < MOMENTS or (close == before).all():
                break
            mapping, before = together.fit(close), close
        tried.append(mapping)
    return tried[together.support(np.array(tried)).argmax()] if tried else None


def _mostly(close: Flags) -> Flags:
    return close.sum(axis=1) > MOMENTS // 2


def _verified(
    cameras: tuple[int, int], mapping: Floats, together: _Together, who: Ints, people: int
) -> Overlap | None:
    """The overlap, if most of what appearance matched agrees with it, and little else does."""
    distances, matched = together.distances(mapping), who[0] == who[1]
    seen = _mostly(~np.isnan(distances))
    agreeing = _mostly(distances < AGREEING_SIZES)
    duration_s = together.duration_s
    of_matched = duration_s[agreeing & matched].sum() / (duration_s[seen & matched].sum() + 1e-9)
    of_others = duration_s[agreeing & ~matched].sum() / (duration_s[seen & ~matched].sum() + 1e-9)
    # Some mapping fits any few places, such as those of parked cars, however long they stay.
    feet = together.here[agreeing][distances[agreeing] < AGREEING_SIZES]
    places = len(np.unique(feet[:, :2] // (np.median(feet[:, 2]) / 2), axis=0)) if len(feet) else 0
    is_enough = (
        min(agreeing.sum(), places) >= FEWEST_AGREEING and len(set(who[0, agreeing & matched])) >= people
    )
    if not is_enough or of_matched < max(0.5, 3 * of_others):
        return None
    match_median = max(float(np.nanmedian(distances[agreeing | matched])), 0.05)
    others = distances[seen & ~agreeing]
    negative_median = float(np.nanmedian(others)) if len(others) else 0.0
    return Overlap(cameras, mapping, match_median, max(negative_median, 4 * match_median))
