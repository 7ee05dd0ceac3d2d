"""The table that the matcher works on: a row for each stretch of a track, in order of start."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crosscam.matching.arrays import Floats
from crosscam.matching.records import Tracklet
from crosscam.matching.site import Site
from crosscam.updates import UNKNOWN_HEADING

VELOCITY_SPAN_S = 1.0
EDGE_SHARE = 0.01
"""A box this near the bottom of the frame has its feet cut off."""

PIECE_DTYPE = np.dtype(
    [
        ("tracklet", object),
        ("feet", object),  # (4, rows): time, x, y and the box's size. None where the ground is not in view.
        ("camera", np.int64),
        ("track", np.int64),  # Unique over all cameras.
        ("label", np.int64),
        ("start_s", np.float64),  # On the site's clock.
        ("end_s", np.float64),
        ("track_s", np.float64, 2),  # The start and end of the whole track that it was cut from, offline.
        ("xy", np.float32, (2, 2)),  # Of the entry and the exit, as are the next three. NaN if unknown.
        ("velocity", np.float32, (2, 2)),
        ("size", np.float32, 2),
        ("heading", np.int64, 2),
        ("frame_size", np.float32),
    ],
    align=True,
)
Pieces = NDArray[np.void]
ENTRY, EXIT = 0, 1

_NOWHERE = (np.nan, np.nan)


def tabulate(tracklets: Sequence[Tracklet], tracks: Sequence[int], site: Site) -> Pieces:
    """A row for each tracklet, in the order given."""
    pieces = np.empty(len(tracklets), PIECE_DTYPE)
    xy: Any
    velocity: Any
    size: Any
    for row, (tracklet, track) in enumerate(zip(tracklets, tracks, strict=True)):
        known = site.knowledge.camera(tracklet.camera)
        feet, xy, velocity, size, frame_size = None, (_NOWHERE,) * 2, (_NOWHERE,) * 2, _NOWHERE, np.nan
        if not known.moving:
            xy = tracklet.entry_xy or _NOWHERE, tracklet.exit_xy or _NOWHERE
            if len(tracklet.path) and tracklet.frame_wh:
                feet = feet_of(tracklet.path)
                xy, velocity, size = zip(_end_state(feet), _end_state(feet[:, ::-1]), strict=True)
                frame_size = max(tracklet.frame_wh)
                feet[0] += known.clock_offset_s
                feet[1:, feet[2] > (1 - EDGE_SHARE) * tracklet.frame_wh[1]] = np.nan
        pieces[row] = (
            tracklet,
            feet,
            site.cameras.number(tracklet.camera),
            track,
            site.labels.number(tracklet.label),
            tracklet.start_s + known.clock_offset_s,
            tracklet.end_s + known.clock_offset_s,
            (np.inf, -np.inf),
            xy,
            velocity,
            size,
            (tracklet.heading[0], tracklet.heading[-1]) if len(tracklet.heading) else UNKNOWN_HEADING,
            frame_size,
        )
    return pieces


def feet_of(path: NDArray[np.void]) -> Floats:
    x1, y1, x2, y2 = path["xyxy"].T
    return np.array([path["time_s"], (x1 + x2) / 2, y2, np.maximum(np.maximum(x2 - x1, y2 - y1), 1)])


def _end_state(feet: Floats) -> tuple[Floats, Floats, float]:
    """Position, velocity and size at the first of these rows."""
    near = feet[:, np.abs(feet[0] - feet[0, 0]) <= VELOCITY_SPAN_S]
    step = near[:, -1] - near[:, 0]
    return near[1:3, 0], step[1:3] * step[0] / max(step[0] ** 2, VELOCITY_SPAN_S**2 / 4), near[3].max()
