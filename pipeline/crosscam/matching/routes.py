"""What the identities found so far say about each pair of cameras as a whole."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from crosscam.matching.arrays import COUNTED_PAIRS, Flags, Floats, Ints, sample_group_pairs
from crosscam.matching.pieces import Pieces

ROUTE_SHARE = 0.5
ROUTE_PEOPLE = 4
"""A route is fully believed once this share of a camera's people, or this many, took it besides the first."""
OVERLAP_SHARE = 0.5
"""Likewise, of their common people, for two cameras showing someone at once."""
AT_ONCE_S = 1.0
"""Less than this may be a loose clock or a lingering box."""
SLIGHT = 0.1
"""Added to both sides of a ratio of squared counts, so that a route nobody took is not ruled out."""
MOST_DOUBT = np.log(SLIGHT / (ROUTE_PEOPLE**2 + SLIGHT))


@dataclass(frozen=True)
class Routes:
    """Tables of log-odds, never above 0, by camera and camera. The last camera is any unseen one."""

    unproven: Floats
    """Among many strangers some pair looks alike, so it takes several people to show that a route exists."""
    apart: Floats
    """Against being in both cameras at once."""

    @classmethod
    def unknown(cls) -> Self:
        return cls(np.zeros((1, 1)), np.zeros((1, 1)))

    @classmethod
    def learn(cls, pieces: Pieces, identity: Ints, cameras: int) -> Self:
        camera, size = pieces["camera"], cameras + 1
        visited = csr_array((np.ones(len(camera)), (identity, camera)), (identity.max() + 1, size)).sign()
        # The first person on a route is discounted, so that a link is never the evidence for itself.
        shared = np.maximum((visited.T @ visited).toarray() - 1, 0)
        # Everyone in the quieter camera could have crossed; one fewer if both cameras saw equally many.
        people = visited.sum(axis=0)
        fewer, more = np.minimum.outer(people, people), np.maximum.outer(people, people)
        needed = ROUTE_SHARE * np.minimum(fewer, np.maximum(more - 1, 0))

        first, second, _ = sample_group_pairs(identity, COUNTED_PAIRS)
        at_once = _at_once(pieces, first, second)
        low, high = np.sort(camera[[first[at_once], second[at_once]]], axis=0)
        routes = np.unique((identity[first[at_once]] * size + low) * size + high) % size**2
        seen_at_once = np.bincount(routes, minlength=size**2).reshape(size, size)
        seen_at_once = np.maximum(seen_at_once + seen_at_once.T - 1, 0)
        return cls(_shortfall(shared, needed), _shortfall(seen_at_once, OVERLAP_SHARE * shared))

    def doubted(self, factor: float) -> Self:
        """With the log-odds against unproven routes multiplied, up to the most that they ever reach."""
        return replace(self, unproven=np.maximum(factor * self.unproven, MOST_DOUBT))

    def log_odds(self, pieces: Pieces, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """The two tables' entries for these pairs, as far as they apply."""
        left, entered = np.minimum(pieces["camera"][[first, second]], len(self.apart) - 1)
        return self.unproven[left, entered], self.apart[left, entered] * _at_once(pieces, first, second)


def _at_once(pieces: Pieces, first: Ints, second: Ints) -> Flags:
    shared_s = np.minimum(pieces["end_s"][first], pieces["end_s"][second]) - pieces["start_s"][second]
    return (shared_s > AT_ONCE_S) & (pieces["camera"][first] != pieces["camera"][second])


def _shortfall(found: Floats, needed: Floats) -> Floats:
    """Log-odds that are 0 where enough people were found, and fall with the share that is missing."""
    return np.minimum(np.log((found**2 + SLIGHT) / (np.minimum(needed, ROUTE_PEOPLE) ** 2 + SLIGHT)), 0)
