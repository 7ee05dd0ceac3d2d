"""A camera's boxes with their identities, frame by frame, in memory that does not grow with the recording."""

import heapq
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from crosscam.store import Store

_LIVE_TRACKS = 4096


class Box(NamedTuple):
    frame: int
    track: int
    time_s: float
    """Site time."""
    identity: int
    label: str
    score: float
    xyxy: list[float]


def boxes_in_order(store: Store, camera: str) -> Iterator[Box]:
    """By frame and then by track. Junk, which lies in no piece, is left out."""
    offset_s = store.conclusions.clock_offsets_s().get(camera, 0.0)
    pieces_of = lru_cache(_LIVE_TRACKS)(store.conclusions.pieces)
    waiting: list[Box] = []
    for track_id, path in store.observations.path_chunks(camera):
        # Chunks come by first frame, so the frames before this one are complete.
        first_frame = int(path["frame"][0])
        while waiting and waiting[0].frame < first_frame:
            yield heapq.heappop(waiting)
        pieces = pieces_of(track_id)
        columns = [path[name].tolist() for name in ("frame", "time_s", "score", "xyxy")]
        for frame, time_s, score, xyxy in zip(*columns, strict=True):
            for start_s, end_s, track, identity, label in pieces:
                if start_s <= time_s <= end_s:
                    heapq.heappush(
                        waiting, Box(frame, track, time_s + offset_s, identity, label, score, xyxy)
                    )
                    break
    yield from sorted(waiting)
