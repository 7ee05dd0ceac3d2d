"""Detections in, tracks out, for one camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crosscam.detection.detections import Detections
from crosscam.tracking import association, motion
from crosscam.tracking.association import Indices
from crosscam.tracking.boxes import Floats, area, shared_area

MIN_SCORE = 0.1
"""Fainter detections are ignored. Up to `BIRTH_SCORE` they can only continue a track."""
BIRTH_SCORE = 0.25
BIRTH_OVERLAP = 0.5
"""A doubtful box that lies this much within a better one, or around it, starts no track."""

SURE_SCORE = 0.75
"""Confirms a track at its second detection. A fainter one has to move, or to last."""
MOVED_SIZES = 0.5
STEADY_SCORE = 0.4
STEADY_S = 1.5

SCORE_MEMORY_S = 1.0
LOST_S = 1.5
TENTATIVE_LOST_S = 0.3

# The evidence for a pairing, in natural log-odds, is GATE less the misfit and these costs.
GATE = 10.5
SCORE_WEIGHT = 2.5
FADING_WEIGHT = 3.5
DUPLICATE_COST = 4.0
"""Times the detection's IoU with a better one."""
MISSED_COST = 1.0
MISSED_COST_PER_S = 6.0
TENTATIVE_COST = 2.0

CUT_ODDS = 1.5
"""A track whose odds of a swap reached this is cut, once they are back under `CLEAR_ODDS`."""
CLEAR_ODDS = 0.05

PERSON_SPEED = 0.7
OTHER_CALM = -0.2
OTHER_SPEED = 6.0
"""What a new track's speed may be, in box sizes a second."""

_TRACK = np.dtype(
    [
        ("key", "i8"),
        ("kind", "i8"),
        ("born_s", "f8"),
        ("born_xy", "f8", 2),
        ("seen_s", "f8"),
        ("score", "f8"),
        ("swap_odds", "f8"),
        ("confirmed", "?"),
    ],
    align=True,
)


@dataclass(frozen=True, slots=True)
class Step:
    """The tracks that were seen in one frame, as parallel arrays, and those that are over."""

    key: NDArray[np.int64]
    """Names a track. One tracker never gives a key to a second track."""
    detection: Indices
    """Indexes the frame's detections."""
    xyxy: Floats
    """The filtered box."""
    velocity_xy: Floats
    """Of the box's centre, in pixels a second."""
    confirmed: NDArray[np.bool_]
    """False while the track may still turn out to be the detector's mistake."""
    ended: list[int]


class Tracker:
    """Follows boxes by their motion alone. It holds only the tracks seen in the last `LOST_S`.

    Args:
        kinds: The kind of each of the detector's labels. A track never changes its kind.
    """

    def __init__(self, kinds: Sequence[str], frame_wh: tuple[int, int]) -> None:
        self._frame_wh = np.array(frame_wh)
        self.kind_of_label = np.unique(kinds, return_inverse=True)[1]
        self._is_person = np.unique(kinds) == "person"
        self._tracks = np.empty(0, _TRACK)
        self._state: Floats = np.empty((5, 4, 0))
        self._time_s = -np.inf
        self._next_key = 0

    def update(self, detections: Detections, time_s: float) -> Step:
        """Take the detections of a later frame, however much later."""
        sides = detections.xyxy[:, 2:] - detections.xyxy[:, :2]
        usable = np.flatnonzero((detections.score >= MIN_SCORE) & (sides.min(axis=1) >= 1))
        found = detections[usable]
        box, variance = motion.measure(found.xyxy, found.score)
        kind = self.kind_of_label[found.label]
        duplicate, nested = _overlap_with_better(found, kind)

        ended = self._advance(time_s) if len(self._tracks) else []
        misfit, vagueness = motion.compare(self._state, box, variance)
        support = GATE + SCORE_WEIGHT * np.log(found.score) - DUPLICATE_COST * duplicate
        fading = np.maximum(np.log(self._tracks["score"])[:, None] - np.log(found.score), 0)
        evidence = (support - self._track_costs()[:, None] - FADING_WEIGHT * fading - misfit) * (
            self._tracks["kind"][:, None] == kind
        )
        gain = association.gains(evidence, vagueness)
        rows, columns = association.assign(gain)

        state = self._state[:, :, rows]
        motion.correct(state, box[:, columns], variance[:, columns])
        self._state[:, :, rows] = state
        ended += self._cut(rows, association.swap_odds(gain, rows, columns, self._tracks["confirmed"]))
        self._confirm(rows, box[:, columns], found.score[columns], time_s)
        usual = self._tracks["score"][rows]
        self._tracks["score"][rows] = usual + (found.score[columns] - usual) * -np.expm1(
            (self._time_s - time_s) / SCORE_MEMORY_S
        )

        is_new = (found.score >= SURE_SCORE) | ((found.score >= BIRTH_SCORE) & (nested < BIRTH_OVERLAP))
        is_new[columns] = False
        if is_new.any():
            rows = np.concatenate([rows, self._start(found[is_new], time_s)])
            columns = np.concatenate([columns, np.flatnonzero(is_new)])
            state = self._state[:, :, rows]

        self._tracks["seen_s"][rows] = self._time_s = time_s
        keys, confirmed = self._tracks["key"][rows], self._tracks["confirmed"][rows]
        return Step(keys, usable[columns], motion.xyxy(state), motion.velocity_xy(state), confirmed, ended)

    def _advance(self, time_s: float) -> list[int]:
        """Predict, and drop the tracks that are lost. They must have been missed: one long step ends none."""
        calm_speed = np.where(self._is_person[self._tracks["kind"]], PERSON_SPEED, OTHER_CALM)
        motion.predict(self._state, time_s - self._time_s, calm_speed)
        xyxy = motion.xyxy(self._state)
        # Whatever comes in where a track has just gone out is something else.
        gone = (np.abs(xyxy[:, :2] + xyxy[:, 2:] - self._frame_wh) > self._frame_wh).any(axis=1)
        seen_s, patience_s = (
            self._tracks["seen_s"],
            np.where(self._tracks["confirmed"], LOST_S, TENTATIVE_LOST_S),
        )
        lost = (seen_s < self._time_s) & (gone | (time_s - seen_s > patience_s))
        keys = self._tracks["key"][lost].tolist()
        if keys:
            self._tracks, self._state = self._tracks[~lost], self._state[:, :, ~lost]
        return keys

    def _track_costs(self) -> Floats:
        missed_s = self._time_s - self._tracks["seen_s"]
        return (
            MISSED_COST * (missed_s > 0)
            + MISSED_COST_PER_S * missed_s
            + TENTATIVE_COST * ~self._tracks["confirmed"]
        )

    def _cut(self, rows: Indices, odds: Floats) -> list[int]:
        """Give new keys to the tracks that come out of a near-tie. The matcher rejoins what belongs."""
        tracks = self._tracks
        worst, clear = np.maximum(tracks["swap_odds"][rows], odds), odds < CLEAR_ODDS
        tracks["swap_odds"][rows] = worst * ~clear
        cut = rows[clear & (worst > CUT_ODDS) & tracks["confirmed"][rows]]
        keys = tracks["key"][cut].tolist()
        if keys:
            tracks["key"][cut] = self._new_keys(len(cut))
        return keys

    def _confirm(self, rows: Indices, box: Floats, score: Floats, time_s: float) -> None:
        young = ~self._tracks["confirmed"][rows]
        if not young.any():
            return
        rows, box, score = rows[young], box[:, young], score[young]
        tracks = self._tracks[rows]
        sure = np.maximum(score, tracks["score"]) >= SURE_SCORE
        moved = np.hypot(*(box[:2] - tracks["born_xy"].T)) > MOVED_SIZES * motion.size(box)
        steady = (time_s - tracks["born_s"] >= STEADY_S) & (tracks["score"] >= STEADY_SCORE)
        tracks["confirmed"] = sure | steady | (moved & (tracks["score"] >= BIRTH_SCORE))
        self._tracks[rows] = tracks

    def _start(self, found: Detections, time_s: float) -> Indices:
        box, variance = motion.measure(found.xyxy, found.score)
        new = np.zeros(len(found), _TRACK)
        new["key"], new["kind"] = self._new_keys(len(new)), self.kind_of_label[found.label]
        new["born_s"], new["born_xy"], new["score"] = time_s, box[:2].T, found.score
        # What is plain to see in the very first frame was there before it.
        new["confirmed"] = (found.score >= SURE_SCORE) & (self._time_s == -np.inf)
        state = motion.start(box, variance, np.where(self._is_person[new["kind"]], PERSON_SPEED, OTHER_SPEED))
        self._tracks, self._state = np.concatenate([self._tracks, new]), np.dstack([self._state, state])
        return np.arange(len(self._tracks) - len(new), len(self._tracks))

    def _new_keys(self, count: int) -> NDArray[np.int64]:
        self._next_key += count
        return np.arange(self._next_key - count, self._next_key)


def _overlap_with_better(found: Detections, kind: Indices) -> tuple[Floats, Floats]:
    """Each detection's greatest overlap with a better one of its kind: as IoU, and as a share of the smaller."""
    better = (found.score > found.score[:, None]) & (kind == kind[:, None])
    shared, areas = shared_area(found.xyxy, found.xyxy) * better, area(found.xyxy)
    iou, nested = shared / (areas[:, None] + areas - shared), shared / np.minimum(areas[:, None], areas)
    return iou.max(axis=1, initial=0), nested.max(axis=1, initial=0)
