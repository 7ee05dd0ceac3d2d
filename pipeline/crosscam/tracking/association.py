"""Which detection continues which track, and how sure that is. Tracks are rows and detections columns."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from crosscam.tracking.boxes import Floats

VAGUENESS_WEIGHT = 1.2
TEMPERATURE = 1.5
"""Softens log-likelihoods into odds, because successive errors of a detector are not independent."""

_FAR = 1e3
_LAST_RESORT = 1e-3

Indices = NDArray[np.intp]


def gains(evidence: Floats, vagueness: Floats) -> Floats:
    """What each pairing is worth; zero where its `evidence` is not positive.

    A vague prediction gives way to a sharper one, but is not held against a track with no rival.
    So the gate is the same at any frame rate, and for a new vehicle whose speed is anyone's guess.
    """
    allowed = evidence > 0
    sharpest = vagueness.min(axis=0, where=allowed, initial=_FAR)
    return np.maximum(evidence - VAGUENESS_WEIGHT * (vagueness - sharpest), _LAST_RESORT) * allowed


def assign(gain: Floats) -> tuple[Indices, Indices]:
    rows, columns = linear_sum_assignment(gain, maximize=True)
    paired = gain[rows, columns] > 0
    return rows[paired], columns[paired]


def swap_odds(gain: Floats, rows: Indices, columns: Indices, rivals: NDArray[np.bool_]) -> Floats:
    """For each pairing, the odds that its detection belongs to one of the `rivals` instead."""
    pairs = np.arange(len(rows))
    claims = gain[:, columns]
    own = claims[rows, pairs]
    advantage = claims - own
    # A rival that has a detection would have to give it in exchange.
    advantage[rows] += claims[rows].T - own[:, None]
    contested = (claims > 0) & rivals[:, None]
    contested[rows, pairs] = False
    return np.exp(advantage / TEMPERATURE).sum(axis=0, where=contested)
