"""The adaptive detection interval: how long a camera's tracks can go without a detection pass."""

import numpy as np

from crosscam.core.boxes import Floats, shared_area
from crosscam.tracking import kalman

SHORT_INTERVAL_S = 0.12
"""Something is fast, or so new that it may be."""
DEFAULT_INTERVAL_S = 0.24
"""On MOT17, HOTA is about one point lower than at half this interval, and falls faster beyond 0.3 s."""
LONG_INTERVAL_S = 0.36
"""Walkers who are not about to cross cannot be confused."""
CALM_S = 10.0
"""It is not used this soon after anything fast, since more may follow."""
CROSSING_SPEED = 0.25
FAST_SPEED = 1.5
"""Both in box sizes a second. A walker makes about 0.8."""


def speed(state: Floats) -> Floats:
    """In box sizes a second."""
    return np.hypot(*state[kalman.VELOCITY, :2]) / kalman.size(state[kalman.POSITION])


def may_cross(state: Floats) -> bool:
    """Whether any two tracks that do not move together will overlap within the long interval."""
    velocity = state[kalman.VELOCITY, :2].T
    now = kalman.xyxy(state)
    later = now + np.tile(velocity, 2) * LONG_INTERVAL_S
    swept = np.hstack([np.minimum(now, later)[:, :2], np.maximum(now, later)[:, 2:]])
    relative = np.linalg.norm(velocity[:, None] - velocity, axis=2) / kalman.size(state[kalman.POSITION])
    return bool(((shared_area(swept, swept) > 0) & (relative > CROSSING_SPEED)).any())
