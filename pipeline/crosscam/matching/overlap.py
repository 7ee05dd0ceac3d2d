"""Cameras that see the same ground: finding them, and asking whether two pieces stood in one place."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from crosscam.matching.arrays import Flags, Floats, Ints, simultaneous
from crosscam.matching.motion import nearness_log_odds
from crosscam.matching.pieces import Pieces
from crosscam.matching.planes import fit_homography, project
from crosscam.matching.site import Site

ROUTE_BASE = 1 << 14
"""A pair of cameras is coded as one number of two digits in this base."""
MOMENTS = 8
"""Two pieces are compared at so many moments of the time that they share."""
SHORTEST_S = 1.0
"""Pieces that share less time teach nothing."""
PAIRS_TO_FIT = 1500
TRIALS = 60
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
    stranger_median: float
    """The usual distances between two views of one object, and of two, in units of their size."""


class _Together(NamedTuple):
    """Where pairs of pieces stood at a few moments that both saw: (pairs, MOMENTS, 3) of x, y and size."""

    here: Floats
    there: Floats
    duration_s: Floats

    def take(self, rows: Ints) -> "_Together":
        return _Together(self.here[rows], self.there[rows], self.duration_s[rows])

    def distances(self, homography: Floats) -> Floats:
        """In units of the object's size, averaged over both pictures. NaN where feet are out of sight."""
        ways = (homography, self.here, self.there), (np.linalg.pinv(homography), self.there, self.here)
        forth, back = (
            np.linalg.norm(project(mapping, source[..., :2]) - target[..., :2], axis=-1) / target[..., 2]
            for mapping, source, target in ways
        )
        return (forth + back) / 2

    def fit(self, chosen: Flags) -> Floats:
        return fit_homography(self.here[chosen][:, :2], self.there[chosen][:, :2])


def overlap_log_odds(overlaps: tuple[Overlap, ...], pieces: Pieces, first: Ints, second: Ints) -> Floats:
    """`first` starts no later than `second`."""
    log_odds = np.zeros(len(first))
    if not overlaps:
        return log_odds
    asked, here, there, route = _across_cameras(pieces, first, second, 0.0)
    for overlap in overlaps:
        rows = np.flatnonzero(route == _route(*overlap.cameras))
        if len(rows):
            together = _together(pieces, here[rows], there[rows])
            distances = together.distances(overlap.homography)
            each = np.nan_to_num(nearness_log_odds(distances, overlap.match_median, overlap.stranger_median))
            moments = together.duration_s / INDEPENDENT_S
            log_odds[asked[rows]] = each.mean(axis=1) * moments / np.sqrt(1 + moments)
    return log_odds


def learn_overlaps(
    pieces: Pieces, identity: Ints, site: Site, earlier: tuple[Overlap, ...]
) -> tuple[Overlap, ...]:
    """Try each pair of cameras that has a given or earlier mapping, or showed several identities at once."""
    fixed = np.flatnonzero(~np.isnan(pieces["frame_size"]))
    first, second = (fixed[rows] for rows in simultaneous(pieces["start_s"][fixed], pieces["end_s"][fixed]))
    _, here, there, route = _across_cameras(pieces, first, second, SHORTEST_S)
    matched = identity[here] == identity[there]
    routes, matches = np.unique(route[matched], return_counts=True)

    given = _given(site)
    guesses = {overlap.cameras: overlap.homography for overlap in earlier} | given
    overlaps = []
    for cameras in sorted({divmod(int(r), ROUTE_BASE) for r in routes[matches >= 3]} | guesses.keys()):
        rows = np.flatnonzero(route == _route(*cameras))[-PAIRS_TO_FIT:]
        if len(rows) < 2 * FEWEST_AGREEING:
            # Too little to check a mapping against, so one that was given or learned before stands.
            if cameras in guesses:
                overlaps.append(Overlap(cameras, guesses[cameras], AGREEING_SIZES, 6 * AGREEING_SIZES))
            continue
        together = _together(pieces, here[rows], there[rows])
        mapping = _search(together, np.flatnonzero(matched[rows]), guesses.get(cameras))
        if mapping is not None and (overlap := _verified(cameras, mapping, together, matched[rows])):
            overlaps.append(overlap)
    return tuple(overlaps)


def _route(low: Any, high: Any) -> Any:
    return low * ROUTE_BASE + high


def _given(site: Site) -> dict[tuple[int, int], Floats]:
    planes = [
        (n, site.knowledge.camera(name).ground_from_pixels()) for n, name in enumerate(site.cameras.names)
    ]
    known = [(n, plane) for n, plane in planes if plane is not None]
    return {(a, b): np.linalg.solve(to_b, to_a) for (a, to_a), (b, to_b) in combinations(known, 2)}


def _across_cameras(
    pieces: Pieces, first: Ints, second: Ints, shortest_s: float
) -> tuple[Ints, Ints, Ints, Ints]:
    """Which pairs two fixed cameras show at once; those pairs, lower camera first; and their routes."""
    camera, end_s = pieces["camera"], pieces["end_s"]
    shared_s = np.minimum(end_s[first], end_s[second]) - pieces["start_s"][second]
    fixed = ~np.isnan(pieces["frame_size"][first] + pieces["frame_size"][second])
    asked = np.flatnonzero((camera[first] != camera[second]) & (shared_s > shortest_s) & fixed)
    first, second = first[asked], second[asked]
    here, there = np.where(camera[first] < camera[second], (first, second), (second, first))
    return asked, here, there, _route(camera[here], camera[there])


def _together(pieces: Pieces, here: Ints, there: Ints) -> _Together:
    start_s = np.maximum(pieces["start_s"][here], pieces["start_s"][there])
    duration_s = np.minimum(pieces["end_s"][here], pieces["end_s"][there]) - start_s
    time_s = start_s[:, None] + duration_s[:, None] * (np.arange(MOMENTS) + 0.5) / MOMENTS
    return _Together(_feet_at(pieces, here, time_s), _feet_at(pieces, there, time_s), duration_s)


def _feet_at(pieces: Pieces, rows: Ints, time_s: Floats) -> Floats:
    """Lays the paths end to end on one time axis, so that one interpolation serves them all."""
    distinct, which = np.unique(rows, return_inverse=True)
    paths = pieces["feet"][distinct]
    first_s, last_s = np.array([(path[0, 0], path[0, -1]) for path in paths]).T
    shift_s = (last_s - first_s + 1).cumsum() - last_s
    feet = np.concatenate(paths, axis=1)
    axis_s = feet[0] + shift_s.repeat([path.shape[1] for path in paths])
    known_s = time_s.clip(first_s[which, None], last_s[which, None])
    places = np.stack(
        [np.interp(known_s + shift_s[which, None], axis_s, values) for values in feet[1:]], axis=-1
    )
    places[np.abs(time_s - known_s) > STALE_S] = np.nan
    return places


def _search(together: _Together, seeds: Ints, guess: Floats | None) -> Floats | None:
    """RANSAC over pairs of pieces that appearance has matched, each good try refitted to all that agree."""
    seen = np.isfinite(together.here[..., 0] + together.there[..., 0])
    seeds = seeds[seen[seeds].sum(axis=1) >= MOMENTS // 2]
    weight = np.sqrt(together.duration_s)
    random = np.random.default_rng(0)
    guesses, tries = [] if guess is None else [guess], []
    for _ in range(TRIALS if len(seeds) >= 3 else 0):
        chosen = np.zeros_like(seen)
        chosen[random.choice(seeds, 3, replace=False, p=weight[seeds] / weight[seeds].sum())] = True
        tries.append(together.fit(chosen & seen))

    def support(mapping: Floats, among: _Together) -> float:
        closeness = np.nan_to_num(1 / (1 + (among.distances(mapping) / AGREEING_SIZES) ** 4))
        return float(closeness.mean(axis=1) ** 2 @ np.sqrt(among.duration_s))

    seeded = together.take(seeds)
    refined = []
    for mapping in guesses + sorted(tries, key=lambda mapping: -support(mapping, seeded))[:3]:
        refined.append(mapping)
        for _ in range(5):
            close = together.distances(mapping) < AGREEING_SIZES
            close &= _mostly(close)[:, None]
            if close.sum() < MOMENTS:
                break
            mapping = together.fit(close)
        refined.append(mapping)
    return max(refined, key=lambda mapping: support(mapping, together), default=None)


def _mostly(close: Flags) -> Flags:
    return close.sum(axis=1) > MOMENTS // 2


def _verified(
    cameras: tuple[int, int], mapping: Floats, together: _Together, matched: Flags
) -> Overlap | None:
    """The overlap, if most of what appearance matched agrees with it, and little else does."""
    distances = together.distances(mapping)
    seen = _mostly(~np.isnan(distances))
    agreeing = _mostly(distances < AGREEING_SIZES)
    duration_s = together.duration_s
    of_matched = duration_s[agreeing & matched].sum() / (duration_s[seen & matched].sum() + 1e-9)
    of_others = duration_s[agreeing & ~matched].sum() / (duration_s[seen & ~matched].sum() + 1e-9)
    if agreeing.sum() < FEWEST_AGREEING or of_matched < max(0.5, 3 * of_others):
        return None
    match_median = max(float(np.nanmedian(distances[agreeing | matched])), 0.05)
    others = distances[seen & ~agreeing]
    stranger_median = float(np.nanmedian(others)) if len(others) else 0.0
    return Overlap(cameras, mapping, match_median, max(stranger_median, 4 * match_median))
