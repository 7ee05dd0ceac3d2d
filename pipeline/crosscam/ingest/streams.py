"""Update batches from RTSP cameras."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from crosscam.core.streams import Stream
from crosscam.ingest.batches import BatchBuilder, UpdateBatch
from crosscam.ingest.models import LoadedModels
from crosscam.tracking.camera import Seen
from crosscam.video.frame import Frame
from crosscam.video.live import TICK_S, LiveReader
from crosscam.video.logins import LoginGate

Wanted = Callable[[], Sequence[Stream]]
"""Gives the cameras to watch now. With none, watching ends."""
Show = Callable[[Frame, Callable[[], list[Seen]]], None]
"""Is offered each frame, with a way to get its boxes."""


@dataclass(slots=True)
class Resumption:
    """Where live cameras carry on, so that no time, frame number or track number comes twice."""

    time_s: float
    next_index: dict[str, int]
    last_tracks: dict[str, int]


def read_streams(
    wanted: Wanted,
    models: LoadedModels,
    resumption: Resumption,
    show: Show = lambda *_: None,
    logins: LoginGate | None = None,
) -> Generator[UpdateBatch, None, None]:
    """A batch whenever there is news, and a few a second regardless. The last ends every track."""
    group, due_s, streams = models.camera_group(resumption.last_tracks), 0.0, wanted()
    threads = group.plan_threads(max(len(streams), 2))  # A reload may add cameras.
    group.warm_up()
    tallied: dict[str, Counter[str]] = defaultdict(Counter)
    with (
        ThreadPoolExecutor(threads, "track") if threads else nullcontext() as pool,
        LiveReader(
            streams, resumption.time_s, resumption.next_index, group.hardware_decoder(), logins
        ) as reader,
    ):
        builder = BatchBuilder(group, pool)

        def flush() -> UpdateBatch:
            began_s, batch = reader.now(), builder.flush()
            batch.time_s, batch.status = reader.now(), reader.status()
            batch.lags_s = [(camera, lag_s + batch.time_s - began_s) for camera, lag_s in batch.lags_s]
            for camera, each in batch.status.items():
                totals = Counter(
                    skipped_frames=each.skipped,
                    dropped_frames=each.dropped,
                    damaged_frames=each.damaged,
                    reconnects=each.reconnects,
                )
                batch.tallies[camera].update(totals)
                batch.tallies[camera].subtract(tallied[camera])
                tallied[camera] = totals
            return batch

        for frames in reader:
            builder.add(frames)
            builder.batch.notices += frames.notices
            for frame in frames.frames:
                builder.batch.lags_s.append((frame.camera, reader.now() - frame.time_s))
                show(frame, partial(group.seen, frame.camera))
            is_changed = streams and (latest := wanted()) != streams
            if is_changed or builder.drafts or frames.notices or reader.now() >= due_s:
                due_s = reader.now() + TICK_S / 2
                yield flush()
            if is_changed:
                streams = latest
                for camera in reader.set_streams(streams, "reconfigured" if streams else "stopped"):
                    del tallied[camera]
