"""Files of one camera that overlap in time: their pictures tell whether one repeats the other."""

import logging
import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crosscam.core.errors import InputError
from crosscam.core.files import printable
from crosscam.video.files import VideoFile
from crosscam.video.recording import Recording, Segment
from crosscam.video.timeline import ROUNDING_S
from crosscam.video.timing import LEAST_STEP_S

SAME_PICTURE_LEVELS = 12
"""No cell of two encodings of one picture differs by more. One with a distant walker in it does."""
SAME_VIEW_LEVELS = 16
"""Half of the cells of two pictures from one camera, moments apart, differ by less."""
SLOWEST_PLAY = 0.4
"""A file that states too low a frame rate is sped up to fit, down to this share of its length."""
_CELLS_WH = 64, 48
_COMPARED_FRAMES, _COMPARED_S = 64, 60.0
"""So many, spread over the first so much of the overlap."""

log = logging.getLogger(__name__)


class _Thumbnails(NamedTuple):
    times_s: NDArray[np.float64]
    """Since the start of the file."""
    cells: NDArray[np.uint8]


class _Verdict(NamedTuple):
    offset_s: float | None
    """How far into the earlier file the later one starts, if it repeats it."""
    is_same_view: bool


def resolved(recording: Recording, stored: Mapping[Path, Segment]) -> Recording:
    """With repeats marked and aligned, and files that play too slowly fitted. `stored` ones stay."""
    segments, pairs, reach = list(recording.segments), [], 0
    for index, segment in enumerate(segments):
        if known := stored.get(segment.path):
            segments[index] = segment = segment.as_stored(known)
        elif index and segment.start_s < segments[reach].end_s - LEAST_STEP_S:
            pairs.append((reach, index))
        reach = index if segment.end_s > segments[reach].end_s else reach
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(lambda pair: _compare(segments[pair[0]], segments[pair[1]]), pairs))
    for (first, second), (offset_s, is_same_view) in zip(pairs, verdicts, strict=True):
        earlier, later = segments[first], segments[second]
        if offset_s is not None:
            later = later.moved(max(earlier.start_s + offset_s, segments[second - 1].start_s + LEAST_STEP_S))
            is_within = later.end_s <= earlier.end_s + 2 * LEAST_STEP_S
            segments[second] = replace(
                later, repeated_s=math.inf if is_within else max(earlier.end_s - later.start_s, 0)
            )
            continue
        share = (later.start_s - earlier.start_s) / (earlier.end_s - earlier.start_s)
        if not is_same_view or share < SLOWEST_PLAY or later.end_s <= earlier.end_s:
            raise InputError(
                f"{earlier.path} and {later.path} are both taken for camera {recording.camera} and cover "
                "the same time, but show different things. If they are two cameras, name each: NAME=FOLDER."
            )
        if earlier.path not in stored:
            segments[first] = earlier.at_speed(earlier.speed * share)
    if fitted := [
        new
        for new, old in zip(segments, recording.segments, strict=True)
        if new.speed != old.speed and new.path not in stored
    ]:
        log.warning(
            "%d files of %s, such as %s, play for longer than the time until the next, which does not "
            "repeat them. They are fitted into it. If their frame rate is wrong, set `speed: %.2g`.",
            *(len(fitted), recording.camera, printable(fitted[0].path), fitted[0].speed),
        )
    return replace(recording, segments=tuple(segments))


def _compare(earlier: Segment, later: Segment) -> _Verdict:
    """Names give whole seconds, so every alignment that near to theirs is tried."""
    named_s, end_s = (
        later.start_s - earlier.start_s,
        min(earlier.end_s, later.end_s, later.start_s + _COMPARED_S),
    )
    old = _thumbnails(earlier, named_s - ROUNDING_S, end_s - earlier.start_s + ROUNDING_S)
    new = _thumbnails(later, 0, end_s - later.start_s + ROUNDING_S)
    if not (len(old.times_s) and len(new.times_s)):
        return _Verdict(None, True)
    fits, midpoints_s = [], (old.times_s[1:] + old.times_s[:-1]) / 2
    for offset_s in old.times_s[old.times_s <= named_s + ROUNDING_S + new.times_s[0]] - new.times_s[0]:
        shared = np.flatnonzero(new.times_s + offset_s <= old.times_s[-1] + LEAST_STEP_S)
        shared = shared[:: math.ceil(len(shared) / _COMPARED_FRAMES)]
        nearest = old.cells[midpoints_s.searchsorted(new.times_s[shared] + offset_s)]
        levels = np.abs(nearest.astype(np.int16) - new.cells[shared]).max(axis=1)
        if levels.max() <= SAME_PICTURE_LEVELS:
            fits.append((round(levels.mean()), abs(offset_s - named_s), float(offset_s)))
    view_levels = np.median(np.abs(old.cells[-1].astype(np.int16) - new.cells[0]))
    return _Verdict(min(fits)[2] if fits else None, bool(view_levels < SAME_VIEW_LEVELS))


def _thumbnails(segment: Segment, since_s: float, until_s: float) -> _Thumbnails:
    times_s, cells = [], []
    with VideoFile(segment.path) as video:
        pictures = (
            (time_s * segment.speed, stamped.item)
            for time_s, stamped in video.pictures(since_s=since_s / segment.speed)
        )
        for time_s, picture in takewhile(
            lambda p: p[0] <= until_s, dropwhile(lambda p: p[0] < since_s - LEAST_STEP_S, pictures)
        ):
            if picture is not None:
                small = picture.reformat(*_CELLS_WH, "rgb24", "ITU601", interpolation="AREA", threads=1)
                times_s.append(time_s)
                cells.append(small.to_ndarray().flatten())
    return _Thumbnails(np.array(times_s), np.array(cells, np.uint8))
