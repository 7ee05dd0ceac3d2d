"""Update batches from recorded footage."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing

from crosscam.ingest.batches import BatchBuilder, UpdateBatch
from crosscam.ingest.cameras import CameraGroup
from crosscam.ingest.threads import side_by_side
from crosscam.video.reader import FrameBatch, Reader
from crosscam.video.recording import Recording

_BATCH_PERIOD_S = 0.5
"""A GPU wants many crops at once, and on a CPU the models evict each other's weights from the cache."""
_MOST_FRAMES_HELD = 25
_AHEAD = 64  # Enough for the cameras to carry on while a re-ID model is compiled.
_EMBEDDING = threading.Lock()
"""Parts of a recording share the embedders, and a plugin's need not be thread-safe."""


def read_recordings(
    recordings: Sequence[Recording],
    group: CameraGroup,
    should_stop: Callable[[], bool] = lambda: False,
    *,
    as_live: bool = False,
    chunk_s: float = math.inf,
    beside: int = 0,
) -> Generator[UpdateBatch, None, None]:
    """No frame is dropped, and the last batch ends every track.

    Args:
        as_live: Keep all cameras in order of time, and hold no update back.
        chunk_s: End each camera's tracks about this often, and the batch with them.
        beside: How many other calls run at once, and share the cores.
    """
    threads = 0 if as_live else min(group.plan_threads(len(recordings) + beside), len(recordings))
    count, pending, flushed_at, faults = max(threads, 1), BatchBuilder(group), time.monotonic(), 0
    with Reader(recordings, not (as_live or group.every_frame), group.hardware_decoder()) as reader:
        lanes = [
            _track(_in_chunks(reader.lane(n, count), recordings[n::count], chunk_s, should_stop), group)
            for n in range(count)
        ]
        with closing(side_by_side(lanes, _AHEAD) if threads else lanes[0]) as builders:
            for builder in builders:
                pending.extend(builder)
                if as_live or pending.batch.ended or time.monotonic() - flushed_at > _BATCH_PERIOD_S:
                    pending.batch.faults = reader.errors[faults:]
                    faults += len(pending.batch.faults)
                    with _EMBEDDING:
                        batch = pending.flush()
                    yield batch
                    flushed_at = time.monotonic()


def _track(batches: Iterable[FrameBatch], group: CameraGroup) -> Generator[BatchBuilder, None, None]:
    builder = BatchBuilder(group)
    for frames in batches:
        builder.add(frames)
        if builder.drafts or frames.ended or builder.batch.progress >= _MOST_FRAMES_HELD:
            yield builder
            builder = BatchBuilder(group)


def _in_chunks(
    batches: Iterable[FrameBatch],
    recordings: Sequence[Recording],
    chunk_s: float,
    should_stop: Callable[[], bool],
) -> Iterator[FrameBatch]:
    """Ends each camera after every chunk, though not just before its end, and all of them at a stop."""
    last_cuts_s = {each.camera: each.span_s[1] - chunk_s / 2 for each in recordings}
    cuts_s: dict[str, float] = {}
    for batch in batches:
        if should_stop():
            yield FrameBatch(ended=list(last_cuts_s))
            return
        for frame in batch.frames:
            cut_s = cuts_s.setdefault(frame.camera, frame.time_s + chunk_s)
            if cut_s <= frame.time_s < last_cuts_s[frame.camera] and frame.decoded:
                del cuts_s[frame.camera]
                batch.ended.append(frame.camera)
        yield batch
