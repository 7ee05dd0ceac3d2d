"""How long a camera's tracks can go without a look."""

import numpy as np

from crosscam.tracking import motion
from crosscam.tracking.association import Mask
from crosscam.tracking.boxes import Floats, shared_area
from crosscam.tracking.crops import RESTING_SPEED

HURRIED_S = 0.14
"""Something is fast, or so new that it may be: every third frame at 25 frames a second."""
CROWDED_S = 0.21
"""Tracks that are close could change hands."""
CALM_S = 0.3
"""Short enough to catch a vehicle that crosses the picture in a second."""
FAST_SPEED = 1.5
"""In box sizes a second. A walker makes about 0.8."""
NEAR_SIZES = 0.15


def speed(state: Floats) -> Floats:
    """In box sizes a second."""
    return np.hypot(*state[motion.VELOCITY, :2]) / motion.size(state[motion.POSITION])


def longest_step_s(state: Floats, may_be_fast: Mask) -> float:
    speeds = speed(state)
    if (may_be_fast | (speeds > FAST_SPEED)).any():
        return HURRIED_S
    margins = NEAR_SIZES * motion.size(state[motion.POSITION])
    around = motion.xyxy(state) + margins[:, None] * (-1, -1, 1, 1)
    neighbours = np.count_nonzero(shared_area(around[speeds > RESTING_SPEED], around), axis=1) - 1
    return CROWDED_S if neighbours.any() else CALM_S
