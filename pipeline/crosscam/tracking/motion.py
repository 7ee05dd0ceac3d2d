"""A Kalman filter over many boxes at once, in continuous time.

A box is (centre x, top, width, height): when legs are hidden, only its height is wrong. The four
are filtered apart, so a covariance is three numbers and no matrix is inverted. A state is an array
of (5, 4, boxes): position, velocity, their variances and their covariance. Noise scales with the
box, so that nothing depends on the resolution.
"""

import numpy as np

from crosscam.tracking.boxes import Floats

POSITION, VELOCITY, POSITION_VARIANCE, COVARIANCE, VELOCITY_VARIANCE = range(5)

MEASUREMENT_NOISE = np.array([[0.02], [0.015], [0.035], [0.03]])
ACCELERATION_NOISE = np.array([[0.3], [0.1], [0.05], [0.08]])
DRIFT_NOISE = np.array([[0.05], [0.04], [0.08], [0.04]])
SPEED_SHARE = np.array([[1.0], [0.5], [0.2], [0.2]])
DAMPING_PER_S = np.array([[0.1], [0.3], [2.0], [0.5]])
TAIL = 4.0
DOUBT = 2.0
SPEED_NOISE = 0.2

_FROM_XYXY = np.array([[0.5, 0, 0.5, 0], [0, 1, 0, 0], [-1, 0, 1, 0], [0, -1, 0, 1]])
_TO_XYXY = np.linalg.inv(_FROM_XYXY).T


def measure(xyxy: Floats) -> Floats:
    return _FROM_XYXY @ xyxy.T


def to_xyxy(state: Floats) -> Floats:
    return state[POSITION].T @ _TO_XYXY


def size(box: Floats) -> Floats:
    return np.maximum(box[2], box[3])


def measurement_variance(box: Floats, score: Floats) -> Floats:
    return (MEASUREMENT_NOISE * (size(box) * (1 + DOUBT * (1 - score)))) ** 2


def start(box: Floats, variance: Floats, speed: Floats) -> Floats:
    state = np.zeros((5, *box.shape))
    state[POSITION] = box
    state[POSITION_VARIANCE] = variance
    state[VELOCITY_VARIANCE] = (SPEED_SHARE * (speed * size(box))) ** 2
    return state


def predict(state: Floats, step_s: float) -> None:
    position, velocity, position_variance, covariance, velocity_variance = state
    scale = size(position) ** 2
    acceleration = ACCELERATION_NOISE**2 * scale + (SPEED_NOISE * SPEED_SHARE) ** 2 * (
        velocity[0] ** 2 + velocity[1] ** 2
    )
    kept = np.exp(-DAMPING_PER_S * step_s)
    reach = (1 - kept) / DAMPING_PER_S
    position += reach * velocity
    np.maximum(position[2:], 1, out=position[2:])
    velocity *= kept
    position_variance += (
        reach * (2 * covariance + reach * velocity_variance)
        + acceleration * (step_s**3 / 3)
        + (DRIFT_NOISE**2 * step_s) * scale
    )
    covariance[:] = kept * (covariance + reach * velocity_variance) + acceleration * (step_s**2 / 2)
    velocity_variance[:] = kept**2 * velocity_variance + acceleration * step_s


def log_likelihood(state: Floats, box: Floats, variance: Floats) -> Floats:
    spread = state[POSITION_VARIANCE][:, :, None] + variance[:, None]
    misfit = 1 + (box[:, None] - state[POSITION][:, :, None]) ** 2 / (TAIL * spread)
    return -(TAIL + 1) / 2 * np.log(misfit.prod(0)) - np.log(spread.prod(0)) / 2 + 4 * np.log(size(box))


ROBUST = 4.0


def correct(state: Floats, box: Floats, variance: Floats) -> Floats:
    position, velocity, position_variance, covariance, velocity_variance = state
    residual = box - position
    spread = position_variance + variance
    spread = spread + variance * np.maximum(residual**2 / (ROBUST * spread) - 1, 0)
    position_gain, velocity_gain = position_variance / spread, covariance / spread
    position += position_gain * residual
    velocity += velocity_gain * residual
    velocity_variance -= velocity_gain * covariance
    covariance *= 1 - position_gain
    position_variance *= 1 - position_gain
    return state
