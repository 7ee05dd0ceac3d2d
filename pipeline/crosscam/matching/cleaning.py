"""Dropping junk, and cutting tracks wherever they may have jumped to another object.

Cuts are made freely. The matcher joins the two sides again unless the evidence is against it.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from crosscam.matching.arrays import Flags, Floats, simultaneous, unit
from crosscam.matching.knowledge import CameraKnowledge, SiteKnowledge
from crosscam.matching.pieces import feet_of
from crosscam.matching.records import Tracklet
from crosscam.matching.site import Cue

JUNK_S = 1.0
JUNK_SCORE = 0.5
"""A track that is both briefer and less certain than these is junk."""
ENCOUNTER_IOU = 0.15
HIDDEN_S = 0.5
"""A track may have jumped where its box overlaps another by more, or where it went undetected for longer."""
CHANGE_RATIO = 2.0
"""Samples this much further from each other across a moment than on either side of it mark a change."""
SHORTEST_PIECE_S = 1.0
CUT_S = 1e-5
"""Between the two sides of a cut, so that every row belongs to just one."""

Doubt = tuple[float, float]
"""A moment at which a track may have jumped: (its rank among nearby doubts, its time)."""
_HANDOVER, _HIDDEN, _CHANGE = 3.0, 2.0, 0.0  # An encounter ranks by its IoU.


def is_dropped(tracklet: Tracklet, knowledge: SiteKnowledge, without: Collection[Cue]) -> bool:
    junk = Cue.JUNK not in without and _is_junk(tracklet)
    return junk or _is_ignored(tracklet, knowledge.camera(tracklet.camera))


def _is_junk(tracklet: Tracklet) -> bool:
    brief = len(tracklet.path) > 0 and tracklet.end_s - tracklet.start_s < JUNK_S
    return brief and bool(tracklet.path["score"].mean() < JUNK_SCORE)


def _is_ignored(tracklet: Tracklet, camera: CameraKnowledge) -> bool:
    if not camera.ignore:
        return False
    ends = [xy for xy in (tracklet.entry_xy, tracklet.exit_xy) if xy]
    feet = feet_of(tracklet.path)[1:3].T if len(tracklet.path) else np.reshape(ends, (-1, 2))
    inside = np.any([_inside(feet, np.array(polygon)) for polygon in camera.ignore], axis=0)
    return bool(2 * inside.sum() > len(feet))


def without_bad_samples(tracklet: Tracklet) -> Tracklet:
    """One vector that is not finite would spoil every mean that it entered."""
    length = np.vecdot(tracklet.embeddings, tracklet.embeddings)
    good = (length > 0) & (length < np.inf)
    return tracklet if good.all() else _with_samples(tracklet, good)


def split(tracklets: Sequence[Tracklet]) -> list[list[Tracklet]]:
    """The pieces of each of these tracklets, which are in order of start."""
    doubts: dict[int, list[Doubt]] = defaultdict(list)
    cameras = defaultdict(list)
    for row, tracklet in enumerate(tracklets):
        if len(tracklet.path) > 1:
            cameras[tracklet.camera].append(row)
            doubts[row] += _reappearances(tracklet.path["time_s"]) + _changes(tracklet)
    for rows in cameras.values():
        start_s, end_s = np.array([(tracklets[row].start_s, tracklets[row].end_s) for row in rows]).T
        for first, second in zip(*simultaneous(start_s, end_s), strict=True):
            encounters = _encounters(tracklets[rows[first]], tracklets[rows[second]])
            doubts[rows[first]] += encounters
            doubts[rows[second]] += encounters
    return [_cut(tracklet, doubts.get(row, [])) for row, tracklet in enumerate(tracklets)]


def between(tracklet: Tracklet, start_s: float, end_s: float) -> Tracklet:
    """A stretch of a tracklet that has a path. It keeps one row of the path even if it spans none."""
    time_s = tracklet.path["time_s"]
    low = min(int(time_s.searchsorted(start_s)), len(time_s) - 1)
    path = tracklet.path[low : max(int(time_s.searchsorted(end_s, "right")), low + 1)]
    samples = (tracklet.sample_time_s >= start_s) & (tracklet.sample_time_s <= end_s)
    return replace(_with_samples(tracklet, samples), start_s=start_s, end_s=end_s, path=path)


def _with_samples(tracklet: Tracklet, kept: Flags) -> Tracklet:
    return replace(
        tracklet,
        embeddings=tracklet.embeddings[kept],
        sample_time_s=tracklet.sample_time_s[kept],
        heading=tracklet.heading[kept],
        quality=tracklet.quality[kept],
        monochrome=tracklet.monochrome[kept],
    )


def _inside(xy: Floats, polygon: Floats) -> Flags:
    """Whether a ray from each point crosses an odd number of edges."""
    (x1, y1), (x2, y2), (x, y) = polygon.T, np.roll(polygon, 1, axis=0).T, xy.T[..., None]
    left_of_edge = ((x - x1) * (y2 - y1) < (x2 - x1) * (y - y1)) == (y2 > y1)
    return (((y1 > y) != (y2 > y)) & left_of_edge).sum(axis=1) % 2 == 1


def _reappearances(time_s: Floats) -> list[Doubt]:
    steps_s = np.diff(time_s)
    return [
        (_HIDDEN, back_s - CUT_S)
        for back_s in time_s[1:][steps_s > max(HIDDEN_S, 2 * float(np.median(steps_s)))]
    ]


def _changes(tracklet: Tracklet) -> list[Doubt]:
    """Moments at which two samples agree, the next two agree, and the pairs do not."""
    if len(tracklet.embeddings) < 4:
        return []
    vectors = unit(tracklet.embeddings)
    steps = 1 - np.vecdot(vectors[:-1], vectors[1:])
    across = 1 - np.vecdot(vectors[:-3] + vectors[1:-2], vectors[2:-1] + vectors[3:]) / 4
    before = 1 + np.flatnonzero(across > CHANGE_RATIO * (steps[:-2] + steps[2:]) / 2 + 1e-3)
    return [(_CHANGE, tracklet.sample_time_s[at : at + 2].mean()) for at in before]


def _encounters(first: Tracklet, second: Tracklet) -> list[Doubt]:
    """The height of each spell of overlap, and the start or end of either track if it falls in one."""
    path = second.path[: second.path["time_s"].searchsorted(first.end_s, "right")]
    time_s, one = path["time_s"], path["xyxy"]
    low, high = first.path["time_s"].searchsorted([second.start_s, second.end_s])
    beside = first.path[max(low - 1, 0) : high + 1]
    other = np.array([np.interp(time_s, beside["time_s"], side) for side in beside["xyxy"].T]).T
    shared = (
        (np.minimum(one[:, 2:], other[:, 2:]) - np.maximum(one[:, :2], other[:, :2])).clip(0).prod(axis=1)
    )
    if not shared.any():
        return []
    areas = (one[:, 2:] - one[:, :2]).prod(axis=1) + (other[:, 2:] - other[:, :2]).prod(axis=1)
    iou = shared / (areas - shared + 1e-9)
    doubts = []
    edges = np.flatnonzero(np.diff(iou > ENCOUNTER_IOU, prepend=False, append=False))
    for begin, stop in edges.reshape(-1, 2):
        doubts.append((iou[begin:stop].max(), time_s[begin + iou[begin:stop].argmax()]))
        if begin == 0:
            doubts.append((_HANDOVER, second.start_s - CUT_S))
        if stop == len(iou):
            doubts.append((_HANDOVER, min(first.end_s, second.end_s)))
    return doubts


def _cut(tracklet: Tracklet, doubts: list[Doubt]) -> list[Tracklet]:
    bounds = [tracklet.start_s, tracklet.end_s]
    for _, time_s in sorted(doubts, reverse=True):
        at = bisect(bounds, time_s)
        if 0 < at < len(bounds) and min(time_s - bounds[at - 1], bounds[at] - time_s) >= SHORTEST_PIECE_S:
            bounds.insert(at, float(time_s))
    if len(bounds) == 2:
        return [tracklet]
    starts = [bounds[0], *(bound + CUT_S / 2 for bound in bounds[1:-1])]
    return [between(tracklet, start_s, end_s) for start_s, end_s in zip(starts, bounds[1:], strict=True)]
