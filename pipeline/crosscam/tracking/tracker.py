"""Detections in, tracks out, for one camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from crosscam.detection.detections import Detections
from crosscam.tracking import motion
from crosscam.tracking.boxes import Floats, area, shared_area

MIN_SCORE = 0.1
BIRTH_SCORE = 0.25
SURE_SCORE = 0.6
BIRTH_OVERLAP = 0.5
LOST_S = 1.5
TENTATIVE_S = 0.1
GATE = 4.0
SCORE_WEIGHT = 3.0
LOST_PENALTY = 1.0
TENTATIVE_PENALTY = 3.0
MARGIN = 0.0
MOVED = 0.5
PERSON_SPEED = 1.0
OTHER_SPEED = 6.0

_TRACK = np.dtype(
    [
        ("key", "i8"),
        ("kind", "i8"),
        ("seen_s", "f8"),
        ("confirmed", "?"),
        ("best", "f8"),
        ("origin", "f8", 2),
    ],
    align=True,
)


@dataclass(frozen=True, slots=True)
class Step:
    """The tracks that were seen in one frame, as parallel arrays, and those that are over."""

    key: NDArray[np.int64]
    """Names a track. One tracker never uses a key twice."""
    detection: NDArray[np.intp]
    """Indexes the frame's detections."""
    xyxy: Floats
    """The filtered box."""
    velocity_xy: Floats
    """Of the box's centre, in pixels a second."""
    confirmed: NDArray[np.bool_]
    """False while the track may still turn out to be the detector's mistake."""
    ended: list[int]


class Tracker:
    def __init__(self, kinds: Sequence[str]) -> None:
        self._kind_of_label = np.unique(kinds, return_inverse=True)[1]
        self._speed_of_label = np.where(np.array(kinds) == "person", PERSON_SPEED, OTHER_SPEED)
        self._tracks = np.empty(0, _TRACK)
        self._state: Floats = np.empty((5, 4, 0))
        self._time_s = -np.inf
        self._next_key = 0

    def __len__(self) -> int:
        return len(self._tracks)

    def update(self, detections: Detections, time_s: float) -> Step:
        usable = np.flatnonzero(
            (detections.score >= MIN_SCORE) & (detections.xyxy[:, 2:] - detections.xyxy[:, :2] >= 1).all(1)
        )
        found = detections[usable]
        box = motion.measure(found.xyxy)
        variance = motion.measurement_variance(box, found.score)
        kind = self._kind_of_label[found.label]
        tracks = self._tracks
        if len(tracks):
            motion.predict(self._state, time_s - self._time_s)
        missed = tracks["seen_s"] < self._time_s
        over = missed & (time_s - tracks["seen_s"] > np.where(tracks["confirmed"], LOST_S, TENTATIVE_S))
        gain = motion.log_likelihood(self._state, box, variance)
        gain += SCORE_WEIGHT * np.log(found.score) - GATE
        gain -= (LOST_PENALTY * missed + TENTATIVE_PENALTY * ~tracks["confirmed"])[:, None]
        gain *= (gain > 0) & (tracks["kind"][:, None] == kind) & ~over[:, None]
        rows, columns = linear_sum_assignment(gain, maximize=True)
        matched = gain[rows, columns] > 0
        rows, columns = rows[matched], columns[matched]

        self._state[:, :, rows] = motion.correct(
            self._state[:, :, rows], box[:, columns], variance[:, columns]
        )
        tracks["seen_s"][rows] = time_s
        young = ~tracks["confirmed"][rows]
        if young.any():
            r, c = rows[young], columns[young]
            tracks["best"][r] = np.maximum(tracks["best"][r], found.score[c])
            moved = np.hypot(*(box[:2, c] - tracks["origin"][r].T)) > MOVED * motion.size(box[:, c])
            tracks["confirmed"][r] = (tracks["best"][r] >= SURE_SCORE) | moved

        free = found.score >= BIRTH_SCORE
        free[columns] = False
        born = np.flatnonzero(free)
        if len(born):
            taken = np.zeros(len(found), bool)
            taken[columns] = True
            shared = shared_area(found.xyxy[born], found.xyxy)
            areas = area(found.xyxy)
            rival = (taken | (found.score > found.score[born, None])) & (kind == kind[born, None])
            overlap = (shared / np.minimum(areas[born, None], areas) * rival).max(1)
            born = born[(overlap < BIRTH_OVERLAP) | (found.score[born] >= SURE_SCORE)]
        if len(born):
            new = np.zeros(len(born), _TRACK)
            new["key"] = self._next_key + np.arange(len(born))
            new["kind"], new["seen_s"], new["best"], new["origin"] = (
                kind[born],
                time_s,
                found.score[born],
                box[:2, born].T,
            )
            if self._time_s == -np.inf:
                new["confirmed"] = found.score[born] >= SURE_SCORE
            self._next_key += len(born)
            rows = np.concatenate([rows, len(tracks) + np.arange(len(born))])
            columns = np.concatenate([columns, born])
            over = np.concatenate([over, np.zeros(len(born), bool)])
            tracks = np.concatenate([tracks, new])
            self._state = np.concatenate(
                [
                    self._state,
                    motion.start(box[:, born], variance[:, born], self._speed_of_label[found.label[born]]),
                ],
                2,
            )
        seen = self._state[:, :, rows]
        velocity = seen[motion.VELOCITY]
        velocity[1] += velocity[3] / 2
        step = Step(
            tracks["key"][rows],
            usable[columns],
            motion.to_xyxy(seen),
            velocity[:2].T,
            tracks["confirmed"][rows],
            tracks["key"][over].tolist(),
        )
        if step.ended:
            tracks, self._state = tracks[~over], self._state[:, :, ~over]
        self._tracks, self._time_s = tracks, time_s
        return step
