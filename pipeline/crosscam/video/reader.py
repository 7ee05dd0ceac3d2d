"""Many cameras' frames in time order, decoded ahead in background threads."""

import heapq
import os
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter
from typing import Self

from crosscam.core.updates import Fault
from crosscam.video.decoding import read_frames
from crosscam.video.frame import Frame, HardwareDecoder
from crosscam.video.recording import Recording

LARGEST_BATCH = 32
# A thread decodes a few pictures at a go; a camera has one such group in use and one on the way.
_MOST_AT_A_GO = 8
_PICTURES_AHEAD = 32
_MOST_FRAMES_A_PICTURE = 64


@dataclass(slots=True)
class FrameBatch:
    frames: list[Frame] = field(default_factory=list)
    """In time order, at most one for each camera; possibly none."""
    ended: list[str] = field(default_factory=list)
    """The cameras that have nothing more after these frames."""


class Reader:
    """Iterate over it once, inside `with`. No frame is dropped, however slowly they are taken.

    With `skip`, some non-reference frames of large pictures come undecoded; and, unless on `hardware`, the
    frames of a GOP in which nothing moves all have its keyframe's picture.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        skip: bool = False,
        hardware: HardwareDecoder | None = None,
    ) -> None:
        self.errors: list[Fault] = []
        """Grows as files turn out to be damaged."""
        self._recordings = recordings
        self._streams = [read_frames(r, self.errors.append, skip, hardware) for r in recordings]
        self._pool = ThreadPoolExecutor(os.cpu_count(), "decode")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        for stream in self._streams:
            stream.close()

    def __iter__(self) -> Iterator[FrameBatch]:
        return self.lane(0, 1)

    def lane(self, number: int, lanes: int) -> Iterator[FrameBatch]:
        """One share of the cameras. Each share may be read by a thread of its own, at its own pace."""
        batch, cameras = FrameBatch(), set[str]()
        events = map(self._events, self._recordings[number::lanes], self._streams[number::lanes])
        for _, event in heapq.merge(*events, key=itemgetter(0)):
            if isinstance(event, Frame):
                if event.camera in cameras or len(cameras) == LARGEST_BATCH:
                    yield batch
                    batch, cameras = FrameBatch(), set()
                batch.frames.append(event)
                cameras.add(event.camera)
            elif event is not None:
                batch.ended.append(event)
        yield batch

    def _events(
        self, recording: Recording, frames: Generator[Frame, None, None]
    ) -> Iterator[tuple[float, Frame | str | None]]:
        """With times: None, so that no file opens before it is due; the frames; then the camera's name."""
        time_s = recording.start_s + recording.clock_offset_s
        yield time_s, None
        size = max(1, min(_MOST_AT_A_GO, _PICTURES_AHEAD // len(self._recordings)))
        coming = self._pool.submit(_take, frames, size)
        while group := coming.result():
            coming = self._pool.submit(_take, frames, size)
            for frame in group:
                time_s = frame.time_s + recording.clock_offset_s
                yield time_s, frame
        yield time_s, recording.camera


def _take(frames: Iterator[Frame], pictures: int) -> list[Frame]:
    """Frames that share a picture cost no memory, so they count as one."""
    taken: list[Frame] = []
    for frame in islice(frames, pictures * _MOST_FRAMES_A_PICTURE):
        pictures -= not taken or frame.original is not taken[-1].original
        taken.append(frame)
        if not pictures:
            break
    return taken
