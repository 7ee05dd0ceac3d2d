"""Tracking by detection in one camera, after SORT: a Kalman filter and a linear assignment.

As in ByteTrack, a detection with a low score can continue a track but not start one. Unlike ByteTrack,
there is one association stage, in which the score is part of the cost, beside motion and colour.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from crosscam.core.boxes import Floats, intersection_over_smaller, occluded_share
from crosscam.core.detections import Detections
from crosscam.tracking import association, colours, interval, kalman
from crosscam.tracking.association import Indices, Mask
from crosscam.tracking.crops import STATIONARY_SPEED
from crosscam.tracking.scores import ScoreCalibration

MIN_SCORE = 0.1
"""Lower scores are ignored. Up to `BIRTH_SCORE` they can only continue a track."""
BIRTH_SCORE = 0.25
BIRTH_OVERLAP = 0.5
"""A box below `HIGH_SCORE` that lies this much within a better one, or around it, starts no track."""
HIGH_SCORE = 0.75
"""Confirms a track at its second detection. With a lower score it has to move, or to last."""
MOVED_SIZES = 0.5
STEADY_SCORE = 0.5
STEADY_S = 1.5

MAX_AGE_S = 2.0
TENTATIVE_MAX_AGE_S = 0.3
COAST_S = 1.0
"""A missed track is still shown for this long. Later, its predicted box is more often wrong than right."""
SCORE_MEMORY_S = 1.0
COLOUR_MEMORY_S = 2.0

OCCLUDER_SCORE_SHARE = 0.7
"""A box with a much lower score is more likely a duplicate than an occluder."""
MIN_OCCLUSION = 0.05
SWITCH_RISK_S = 1.0
"""For this long after it was overlapped or missed, a track is at risk of an ID switch."""

PERSON_SPEED = 0.5
OTHER_SPEED = 6.0
"""What a new track's speed may be, in box sizes a second."""
OTHER_BASE_SPEED = -0.2
"""Even at rest, a vehicle is less predictable than a walker."""

_TRACK = np.dtype(
    [
        ("key", "i8"),
        ("kind", "i8"),
        ("born_s", "f8"),
        ("born_box", "f8", 4),
        ("seen_s", "f8"),
        ("occluded_s", "f8"),
        ("score", "f8"),
        ("colours", "f4", colours.WIDTH),
        ("confirmed", "?"),
    ],
    align=True,
)


@dataclass(frozen=True, slots=True)
class Step:
    """The tracks that were seen in one frame, as parallel arrays, and those that are over."""

    key: NDArray[np.int64]
    """Identifies a track. One tracker never gives a key to a second track."""
    detection: Indices
    """Indexes the frame's detections."""
    xyxy: Floats
    """The filtered box."""
    velocity_xy: Floats
    """Of the middle of the box's foot, in pixels a second."""
    confirmed: Mask
    """False while the track is tentative, and may be a false positive."""
    ended: list[int]


class Tracker:
    """Follows boxes by their motion and colours. It holds only the tracks seen in the last `MAX_AGE_S`.

    Args:
        kinds: The kind of each of the detector's labels. A track never changes its kind.
        score_power: The detector's, for `ScoreCalibration`; None if unknown.
    """

    def __init__(
        self, kinds: Sequence[str], frame_wh: tuple[int, int], score_power: float | None = None
    ) -> None:
        names, self._label_of_kind, self.kind_of_label = np.unique(
            kinds, return_index=True, return_inverse=True
        )
        self._is_person = names == "person"
        self._first_speed = np.where(self._is_person, PERSON_SPEED, OTHER_SPEED)
        self._base_speed = np.where(self._is_person, PERSON_SPEED, OTHER_BASE_SPEED)
        self._frame_wh = np.array(frame_wh)
        self._tracks = np.empty(0, _TRACK)
        self._state: Floats = np.empty((5, 4, 0))
        self._time_s = self._fast_s = -np.inf
        self._next_key = 0
        self._calibration = ScoreCalibration(score_power)

    def update(self, detections: Detections, time_s: float, rgb: NDArray[np.uint8] | None = None) -> Step:
        """Take the detections of a later frame, however much later.

        With `rgb`, the frame at any scale, there are far fewer ID switches at crossings. The boxes must then
        lie inside the frame.
        """
        sides = detections.xyxy[:, 2:] - detections.xyxy[:, :2]
        detections = replace(detections, score=self._calibration.apply(detections.score))
        usable = np.flatnonzero((detections.score >= MIN_SCORE) & (np.minimum(*sides.T) >= 1))
        found = detections[usable]
        box, variance = kalman.measure(found.xyxy, found.score)
        kind = self.kind_of_label[found.label]
        duplicate, nested = association.overlap_with_better(found, kind)

        ended = self._advance(time_s) if len(self._tracks) else []
        tracks = self._tracks
        missed_s = self._time_s - tracks["seen_s"]
        tracks["occluded_s"][missed_s > 0] = time_s
        motion_cost, uncertainty = kalman.association_costs(self._state, box, variance)
        evidence = association.prior_evidence(
            tracks["score"], missed_s, tracks["confirmed"], found.score, duplicate
        )
        if rgb is not None:
            histograms = colours.histograms(rgb, found.xyxy * np.tile(rgb.shape[1::-1] / self._frame_wh, 2))
            occluders = found.score > OCCLUDER_SCORE_SHARE * found.score[:, None]
            occlusion = occluded_share(found.xyxy, kind).sum(axis=1, where=occluders)
            visible = np.maximum(1 - occlusion, 0)
            was_occluded = time_s - tracks["occluded_s"] < SWITCH_RISK_S
            evidence += association.colour_evidence(tracks["colours"], was_occluded, histograms, visible)
        in_reach = kalman.reachable(self._state, box, time_s - self._time_s, missed_s > 0)
        possible = in_reach & (tracks["kind"][:, None] == kind)
        evidence = evidence - motion_cost
        if (eligible := ~self._is_person[tracks["kind"]] & (missed_s == 0)).any():
            predicted = kalman.xyxy(self._state).clip(0, np.tile(self._frame_wh, 2))
            evidence = association.with_iou_fallback(evidence, predicted, found.xyxy, eligible)
        rows, columns = association.assign(evidence * possible, uncertainty)
        self._continue(rows, box.take(columns, 1), variance.take(columns, 1), found.score[columns], time_s)

        is_new = self._births(found, kind, nested, columns)
        if is_new.any():
            rows = np.concatenate([rows, self._start(found[is_new], time_s)])
            columns = np.concatenate([columns, np.flatnonzero(is_new)])
        tracks, state = self._tracks, self._state.take(rows, axis=2)
        if rgb is not None:
            weight = visible[columns, None] ** 2
            kept = 1 - weight * self._ema_weight(time_s, COLOUR_MEMORY_S)
            tracks["colours"][rows] = kept * tracks["colours"][rows] + weight * histograms[columns]
            tracks["occluded_s"][rows[occlusion[columns] > MIN_OCCLUSION]] = time_s
        tracks["seen_s"][rows] = self._time_s = time_s
        keys, confirmed = tracks["key"][rows], tracks["confirmed"][rows]
        return Step(keys, usable[columns], kalman.xyxy(state), kalman.velocity_xy(state), confirmed, ended)

    def detection_interval_s(self) -> float:
        """How long the tracks can wait for the next detection pass."""
        tracks = self._tracks
        new = self._time_s - tracks["born_s"] < TENTATIVE_MAX_AGE_S
        may_be_fast = new & (self._first_speed[tracks["kind"]] > interval.FAST_SPEED)
        if (may_be_fast | (interval.speed(self._state) > interval.FAST_SPEED)).any():
            self._fast_s = self._time_s
            return interval.SHORT_INTERVAL_S
        walkers = tracks["confirmed"] & self._is_person[tracks["kind"]]
        in_doubt = new | (walkers & (tracks["seen_s"] < self._time_s))
        is_calm = walkers.any() and not in_doubt.any() and self._time_s - self._fast_s > interval.CALM_S
        if is_calm and not interval.may_cross(self._state):
            return interval.LONG_INTERVAL_S
        return interval.DEFAULT_INTERVAL_S

    def expected(self, time_s: float) -> Detections:
        """Where the tracks will be that need detecting: moving, just missed, or close to confirmation.

        Each has a label of its kind, and its mean score.
        """
        tracks, state = self._tracks, self._state
        moving = interval.speed(state) > STATIONARY_SPEED
        promising = (tracks["score"] >= STEADY_SCORE) & (time_s - tracks["born_s"] < 2 * STEADY_S)
        wanted = np.where(tracks["confirmed"], moving | (tracks["seen_s"] < self._time_s), promising)
        if not wanted.any():
            return Detections.empty()
        state = state.compress(wanted, axis=2)
        state[kalman.POSITION] += state[kalman.VELOCITY] * (time_s - self._time_s)
        label = self._label_of_kind[tracks["kind"][wanted]]
        return Detections(kalman.xyxy(state).astype(np.float32), tracks["score"][wanted], label)

    def predict(self, time_s: float) -> tuple[NDArray[np.int64], Floats]:
        """The keys and boxes of the tracks that are probably in view at `time_s`. It changes nothing."""
        tracks, state = self._tracks, self._state.copy()
        kalman.predict(state, time_s - self._time_s, self._base_speed[tracks["kind"]])
        xyxy = kalman.xyxy(state)
        # A track that is missed at the frame's edge has more likely left than been occluded.
        inside = np.minimum(xyxy[:, :2], self._frame_wh - xyxy[:, 2:]).min(axis=1) > 0
        in_view = (tracks["seen_s"] == self._time_s) | (inside & (time_s - tracks["seen_s"] <= COAST_S))
        in_view &= ~self._is_half_gone(xyxy)
        return tracks["key"][in_view], xyxy[in_view]

    def _advance(self, time_s: float) -> list[int]:
        """Predict, and drop the tracks that are lost. One long step, with no miss, loses none."""
        tracks = self._tracks
        kalman.predict(self._state, time_s - self._time_s, self._base_speed[tracks["kind"]])
        xyxy = kalman.xyxy(self._state)
        # Whatever comes in where a track has just gone out is something else.
        gone = ((xyxy[:, :2] > self._frame_wh) | (xyxy[:, 2:] < 0)).any(axis=1)
        overdue = time_s - tracks["seen_s"] > np.where(tracks["confirmed"], MAX_AGE_S, TENTATIVE_MAX_AGE_S)
        lost = gone | ((tracks["seen_s"] < self._time_s) & (self._is_half_gone(xyxy) | overdue))
        if not lost.any():
            return []
        self._tracks, self._state = tracks[~lost], self._state.compress(~lost, axis=2)
        return tracks["key"][lost].tolist()

    def _is_half_gone(self, xyxy: Floats) -> Mask:
        return (np.abs(xyxy[:, :2] + xyxy[:, 2:] - self._frame_wh) > self._frame_wh).any(axis=1)

    def _continue(self, rows: Indices, box: Floats, variance: Floats, score: Floats, time_s: float) -> None:
        tracks, state = self._tracks, self._state.take(rows, axis=2)
        kalman.correct(state, box, variance)
        self._state[:, :, rows] = state
        mean_score = tracks["score"][rows]
        tracks["score"][rows] = mean_score + (score - mean_score) * self._ema_weight(time_s, SCORE_MEMORY_S)
        if tracks["confirmed"][rows].all():
            return
        born = tracks["born_box"][rows].T
        moved = np.hypot(*(box[:2] - born[:2])) > MOVED_SIZES * kalman.size(box)
        # A long vehicle may cross a corner of the frame while the centre of its visible part hardly moves.
        moved |= ~self._is_person[tracks["kind"][rows]] & (kalman.side_shift(box, born) > MOVED_SIZES)
        steady = (time_s - tracks["born_s"][rows] >= STEADY_S) & (mean_score >= STEADY_SCORE)
        confident = np.maximum(score, mean_score) >= HIGH_SCORE
        tracks["confirmed"][rows] |= confident | steady | (moved & (mean_score >= BIRTH_SCORE))

    def _births(self, found: Detections, kind: Indices, nested: Floats, taken: Indices) -> Mask:
        """Which detections start a track. `nested` is how far each lies within a better one."""
        if len(vehicles := taken[~self._is_person[kind[taken]]]):
            # Of two boxes on one vehicle, the one that continues its track may have the lower score.
            same_kind = kind[:, None] == kind[vehicles]
            on_tracked = intersection_over_smaller(found.xyxy, found.xyxy[vehicles]) * same_kind
            nested = np.maximum(nested, on_tracked.max(axis=1))
        is_new = (found.score >= HIGH_SCORE) | ((found.score >= BIRTH_SCORE) & (nested < BIRTH_OVERLAP))
        is_new[taken] = False
        return is_new

    def _start(self, found: Detections, time_s: float) -> Indices:
        box, variance = kalman.measure(found.xyxy, found.score)
        new = np.zeros(len(found), _TRACK)
        new["key"], new["kind"] = self._next_key + np.arange(len(new)), self.kind_of_label[found.label]
        new["born_s"], new["born_box"] = time_s, box.T
        new["occluded_s"], new["score"] = -np.inf, found.score
        # A confident detection in the very first frame was there before it.
        new["confirmed"] = (found.score >= HIGH_SCORE) & (self._time_s == -np.inf)
        self._next_key += len(new)
        self._tracks = np.concatenate([self._tracks, new])
        self._state = np.dstack([self._state, kalman.initiate(box, variance, self._first_speed[new["kind"]])])
        return np.arange(len(self._tracks) - len(new), len(self._tracks))

    def _ema_weight(self, time_s: float, memory_s: float) -> float:
        return -math.expm1((self._time_s - time_s) / memory_s)
