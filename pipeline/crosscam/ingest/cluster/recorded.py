"""Recordings on a cluster: parts that run side by side, and come back chunk by chunk."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from crosscam.core.errors import CrosscamError, InputError
from crosscam.ingest.batches import UpdateBatch
from crosscam.ingest.cluster.models import RemoteModels
from crosscam.ingest.cluster.supervisor import Supervisor
from crosscam.ingest.parts import LONGEST_PART_S, Part, Schedule, long_cameras
from crosscam.ingest.recordings import read_recordings
from crosscam.video.recording import Position, Recording

CHUNK_S = LONGEST_PART_S
"""Of footage. A lost worker costs about this much work for each camera."""
MAX_TASK_CAMERAS = 16
MAX_LOSSES = 3
"""After this many workers in a row die on the same footage, it is the likely cause and the run stops."""


@dataclass(slots=True)
class _Task:
    """Parts of different cameras, which one worker reads together."""

    models: RemoteModels
    parts: dict[str, Part]
    """Each starts after the chunks that have come back."""
    coming: dict[str, UpdateBatch] = field(default_factory=lambda: defaultdict(UpdateBatch))
    """A chunk has all of its tracks ended, and is stored whole or not at all."""
    losses: int = 0

    def work(self) -> Callable[[], Iterator[UpdateBatch]]:
        return partial(_read, self.models, [part.recording for part in self.parts.values()], CHUNK_S)

    def unfinished(self) -> list[str]:
        return list(self.parts)

    def take(self, message: UpdateBatch | None) -> Iterator[UpdateBatch]:
        for camera, part in self.parts.items():
            if message is None:
                part.finished = True
                continue
            self.coming[camera].extend(_of_camera(message, camera))
            if camera in message.ended:
                part.batches.append(self.coming.pop(camera))
                if spans := part.batches[-1].coverage.get(camera):
                    part.recording = replace(part.recording, after=Position(time_s=spans[-1].end_s))
                    self.losses = 0
        yield UpdateBatch(progress=message.progress if message else 0)

    def lose(self) -> Iterator[UpdateBatch]:
        self.losses += 1
        if self.losses == MAX_LOSSES:
            raise CrosscamError(
                f"{MAX_LOSSES} Ray workers in a row died on {', '.join(self.parts)}. Check the nodes' memory "
                "and Ray's logs; repeating the command resumes the run."
            )
        for camera in list(self.coming):
            spans = self.coming.pop(camera).coverage.get(camera, [])
            yield UpdateBatch(progress=sum(span.first_frame - span.last_frame - 1 for span in spans))


def supervise(
    recordings: Sequence[Recording],
    models: RemoteModels,
    last_tracks: Mapping[str, int],
    should_stop: Callable[[], bool],
) -> Generator[UpdateBatch, None, None]:
    with Supervisor(models.site) as supervisor:
        workers = len(supervisor.places)
        size = min(max(len(recordings) // workers, 1), MAX_TASK_CAMERAS)
        schedule = Schedule(recordings, last_tracks, long_cameras(recordings, workers), CHUNK_S)
        while schedule and not should_stop():
            for parts in schedule.begin(workers, size):
                supervisor.start(_Task(models, {part.recording.camera: part for part in parts}))
            yield from list(supervisor.poll()) or [UpdateBatch()]
            yield from schedule.ready()


def _read(models: RemoteModels, recordings: list[Recording], chunk_s: float) -> Iterator[UpdateBatch]:
    for segment in (segment for recording in recordings for segment in recording.segments):
        if not segment.path.is_file():
            raise InputError(f"{segment.path} is not there. Every node needs the footage at the same path.")
    return read_recordings(recordings, models.load().camera_group({}), chunk_s=chunk_s)


def _of_camera(batch: UpdateBatch, camera: str) -> UpdateBatch:
    return UpdateBatch(
        updates=[update for update in batch.updates if update.camera == camera],
        coverage={camera: batch.coverage.get(camera, [])},
        ended=[camera] * (camera in batch.ended),
        faults=[fault for fault in batch.faults if fault.camera == camera],
        tallies={camera: batch.tallies[camera]},
    )
