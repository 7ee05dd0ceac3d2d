"""What a similarity says about identity, found without labels for whichever model made the vectors.

A vector is taken to be an identity, plus how it looks to one camera, plus how it looks from one side, plus
the noise of one crop. That fixes the similarity to expect of a match, for any two pools of crops. Strangers
follow a heavy-tailed distribution, since some do look alike. Similarities are Fisher's z, whose spread
depends little on its mean.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crosscam.matching.appearance import Looks
from crosscam.matching.arrays import NO_PAIRS, Floats, Ints, WeightedPairs, simultaneous, weighted_quantile
from crosscam.matching.pieces import Pieces

PAIRS = 30_000
"""The sample size for statistics that compare vectors."""
PRIOR_PAIRS = 4.0
"""What is assumed of a model counts as much as this many observed pairs."""
RAW_STRANGER_COSINES = np.array([0.5, 0.5, 0.7])
"""What is assumed of a model that has shown no two people at once, with 0, 1 and 2 monochrome sides."""
PRIOR_SPREAD = 0.2
LEAST_SPREAD = 0.02
SPREAD_BY_PEOPLE = 0.6
"""Strangers' spread is at least this, divided by the number of people."""
LEAST_MATCH_SPREAD = 0.2
"""The matches that were found are the more alike ones, so their spread understates the true one."""
PRIOR_NOISES = (0.7, 0.5, 0.1)
"""The variances of a crop, a camera and a side, relative to that between identities."""
CAMERA = 1
"""The index of the camera among those three."""
BEST_AGREEMENT = 0.98
"""The correlation of two looks of one identity that have no noise left."""
STRANGER_FREEDOM = 5
"""Of Student's t, which has the tail that strangers show under the models tried."""
STRANGER_PEAK, STRANGER_90TH = 0.38, 1.476
"""Its density at 0 and its 90th percentile."""
MATCH_85TH = 1.73
"""The 85th percentile of the logistic distribution, which matches follow."""
CLEAR_WEIGHT = 0.3
"""A comparison counts in proportion while either look has less weight than this."""
CLEAR_MONOCHROME_WEIGHT = 2.0
"""Without colour, one crop often looks just like a stranger, so it takes several."""
STEADY_SPREAD = 0.3
"""The share of strangers' spread that no amount of noise takes away."""
_FACTORS = np.exp(np.linspace(-3.6, 2.4, 31))
"""The multiples of an assumed noise that a fit tries."""


class Comparison(NamedTuple):
    """Of pairs of looks. Like is compared with like where that is possible, and colour is preferred."""

    z: Floats
    modes: Ints
    """How many of the two vectors are monochrome."""
    trust: Floats
    """From 0 to 1: how far the comparison counts."""
    own: Floats
    """(2, 3, n): how much of each noise is left in each vector after pooling."""
    shared: Floats
    """(3, n): how much of each noise the two have in common."""

    @classmethod
    def of(cls, looks: Looks, first: Ints, second: Ints) -> Self:
        weight_1, weight_2 = looks.weight[first], looks.weight[second]
        shared = np.minimum(np.minimum(weight_1, weight_2), 1)
        alike = shared.any(axis=1)
        mode_1 = np.where(alike, shared.argmax(axis=1), weight_1.argmax(axis=1))
        mode_2 = np.where(alike, mode_1, weight_2.argmax(axis=1))
        cosine = np.vecdot(looks.vectors[first, mode_1], looks.vectors[second, mode_2])
        weight = np.array([looks.weight[first, mode_1], looks.weight[second, mode_2]])
        total = np.array([weight_1.sum(axis=1), weight_2.sum(axis=1)])[..., None] + 1e-9
        cameras, sides = looks.cameras[[first, second]] / total, looks.sides[[first, second]] / total
        lighter = weight.min(axis=0)
        trust = np.minimum(lighter / CLEAR_WEIGHT, 1)
        trust *= np.where(mode_1 + mode_2 > 0, np.minimum(lighter / CLEAR_MONOCHROME_WEIGHT, 1), 1)
        return cls(
            np.arctanh(np.minimum(np.maximum(cosine, -0.99), 0.99)),
            mode_1 + mode_2,
            trust,
            np.stack([1 / (weight + 1e-9), np.vecdot(cameras, cameras), np.vecdot(sides, sides)], axis=1),
            np.array([np.zeros_like(cosine), np.vecdot(*cameras), np.vecdot(*sides)]),
        )

    def centre(self, stranger_z: Floats) -> Floats:
        """The similarity to expect of strangers, who share whatever is left of a camera's bias."""
        return stranger_z[0] + (stranger_z[1] - stranger_z[0]) * self.shared[CAMERA]

    def agreement(self, noises: Floats) -> Floats:
        """The correlation to expect of one identity. `noises` broadcasts against `shared`."""
        power_1, power_2 = (1 + (noises * own).sum(axis=-2) for own in self.own)
        return BEST_AGREEMENT * (1 + (noises * self.shared).sum(axis=-2)) / np.sqrt(power_1 * power_2)


def seen_together(pieces: Pieces) -> tuple[Ints, Ints]:
    """Pairs that one camera shows at once, and so are certainly strangers."""
    order = pieces["camera"].argsort(kind="stable")
    start_s, end_s = (pieces[name][order] - pieces["start_s"][0] for name in ("start_s", "end_s"))
    apart_s = pieces["camera"][order] * (end_s.max() + 1)
    first, second = simultaneous(start_s + apart_s, end_s + apart_s - 1e-3)
    return order[first], order[second]


@dataclass(frozen=True)
class Calibration:
    """Each field has an entry for pairs with 0, 1 and 2 monochrome sides."""

    stranger_z: Floats
    """Two values: for strangers in different cameras, and in the same one."""
    stranger_spread: Floats
    noises: Floats
    match_spread: Floats
    least_spread: float = LEAST_SPREAD
    """A few people, however often they are seen, cannot show that strangers vary little."""

    @classmethod
    def assumed(cls, removed: Floats, people: float = np.inf) -> Self:
        """Given the share of the mean that was removed from colour and from monochrome vectors."""
        common = RAW_STRANGER_COSINES * (1 - removed[[0, 0, 1]]) * (1 - removed[[0, 1, 1]])
        stranger_z = np.arctanh(common / (common + 1 - RAW_STRANGER_COSINES))
        spread, noises = np.full(3, PRIOR_SPREAD), np.tile(PRIOR_NOISES, (3, 1))
        least_spread = max(SPREAD_BY_PEOPLE / max(people, 2), LEAST_SPREAD)
        return cls(np.column_stack([stranger_z, stranger_z]), spread, noises, spread, least_spread)

    def fitted(self, looks: Looks, strangers: WeightedPairs, matches: WeightedPairs = NO_PAIRS) -> Self:
        """Moved from what is assumed toward what these pairs show, as far as their weight goes."""
        fitted = []
        for modes in range(3):
            stranger, stranger_weight = _observed(looks, strangers, modes, PAIRS)
            match, match_weight = _observed(looks, matches, modes, PAIRS // 10)
            centre = _blend(stranger.z, stranger_weight, 0.5, self.stranger_z[modes, 0])
            if stranger_weight.any():  # Even one pair of alike strangers outweighs a milder assumption.
                centre = max(centre, weighted_quantile(stranger.z, stranger_weight, 0.5))
            shares = 1 - stranger.shared[CAMERA], stranger.shared[CAMERA]
            centres = np.array([_blend(stranger.z, stranger_weight * share, 0.5, centre) for share in shares])
            noises = _fit_noises(match, match_weight, match.centre(centres), self.noises[modes])
            shortfall = _expected_z(match.centre(centres), match.agreement(noises[:, None])) - match.z
            match_spread = _blend(shortfall, match_weight, 0.85, self.match_spread[modes])
            excess = (stranger.z - stranger.centre(centres)) / _widening(stranger.agreement(noises[:, None]))
            spread = _blend(excess / STRANGER_90TH, stranger_weight, 0.9, self.stranger_spread[modes])
            fitted.append(
                (centres, max(spread, self.least_spread), noises, max(match_spread, LEAST_MATCH_SPREAD))
            )
        stranger_z, spreads, all_noises, match_spreads = map(np.array, zip(*fitted, strict=True))
        return type(self)(stranger_z, spreads, all_noises, match_spreads, self.least_spread)

    def log_odds(self, looks: Looks, first: Ints, second: Ints) -> Floats:
        """The log of how much likelier each pair's similarity is for one identity than for two."""
        pairs = Comparison.of(looks, first, second)
        centre = pairs.centre(self.stranger_z[pairs.modes].T)
        agreement = pairs.agreement(self.noises[pairs.modes].T)
        stranger_scale = self.stranger_spread[pairs.modes] * _widening(agreement)
        match_scale = self.match_spread[pairs.modes] / MATCH_85TH
        # Each density is flat beyond its own centre, so that more similar is never less likely.
        shortfall = np.maximum(_expected_z(centre, agreement) - pairs.z, 0) / match_scale
        excess = np.maximum(pairs.z - centre, 0) / stranger_scale
        as_match = -shortfall - 2 * np.log1p(np.exp(-shortfall)) - np.log(match_scale)
        tail = (STRANGER_FREEDOM + 1) / 2 * np.log1p(excess**2 / STRANGER_FREEDOM)
        return (as_match - np.log(STRANGER_PEAK / stranger_scale) + tail) * pairs.trust


def _fit_noises(match: Comparison, weight: Floats, stranger_z: Floats, assumed: Floats) -> Floats:
    """Least absolute error, one noise at a time, with a penalty for straying from what was assumed."""
    noises = assumed
    for which in [0, 1, 2] * 2 if len(weight) else []:
        tried = np.tile(noises, (len(_FACTORS), 1))
        tried[:, which] = assumed[which] * _FACTORS
        misses = match.z - _expected_z(stranger_z, match.agreement(tried[..., None]))
        cost = np.abs(misses) @ weight / PRIOR_SPREAD + np.log(_FACTORS) ** 2 * PRIOR_PAIRS / 2
        noises = tried[cost.argmin()]
    return noises


def _observed(looks: Looks, pairs: WeightedPairs, modes: int, limit: int) -> tuple[Comparison, Floats]:
    """At most `limit` of the pairs that have so many monochrome sides, compared, and their weights."""
    first, second, weight = pairs
    monochrome = looks.weight.argmax(axis=1)
    rows = np.flatnonzero(monochrome[first] + monochrome[second] == modes)
    step = 1 + len(rows) // limit
    compared = Comparison.of(looks, first[rows[::step]], second[rows[::step]])
    return compared, weight[rows[::step]] * step * compared.trust


def _blend(values: Floats, weight: Floats, share: float, prior: float) -> float:
    """A quantile of the values, shrunk toward the prior."""
    if (total := weight.sum()) < 1e-6:
        return prior
    return float(
        (weighted_quantile(values, weight, share) * total + prior * PRIOR_PAIRS) / (total + PRIOR_PAIRS)
    )


def _widening(agreement: Floats) -> Floats:
    """Noise hides the likeness of strangers as it does that of a match."""
    return STEADY_SPREAD + (1 - STEADY_SPREAD) * agreement / 0.6


def _expected_z(stranger_z: Floats, agreement: Floats) -> Floats:
    stranger = np.tanh(stranger_z)
    return np.arctanh(stranger + (1 - stranger) * agreement)
