"""Recordings on a cluster: cutting them into parts, placing those, and storing what comes back in order."""

import logging
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from operator import add

from crosscam.cameras import CameraCounts
from crosscam.cluster.connection import WORKER_CAMERAS, Ending, Workers
from crosscam.cluster.models import WorkerModels
from crosscam.cluster.stints import Stint, read_stints
from crosscam.errors import CrosscamError
from crosscam.jobs.monitor import Monitor
from crosscam.jobs.observing import Recorder
from crosscam.store import Store
from crosscam.video.reader import frames_between
from crosscam.video.recording import GAP_S, Recording, Segment

STINT_S = 300.0
"""Of footage. A lost worker costs about this much work for each camera; tracks break this often."""
MAX_LOSSES = 3
"""In a row, of workers on the same footage: then it is the footage that kills them."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Part:
    """Consecutive segments of one camera."""

    recording: Recording
    after_s: float
    """Its frames up to here have come back."""
    unstored: list[Stint] = field(default_factory=list)
    finished: bool = False


@dataclass(slots=True)
class _Task:
    """Parts of different cameras, which one worker reads together."""

    parts: dict[str, _Part]
    losses: int = 0
    frames_in_hand: int = 0


class _Keeper:
    """Stores each camera's stints in order, numbering frames and tracks on from those before."""

    def __init__(self, store: Store, clock_zero: float) -> None:
        self.queues: dict[str, deque[_Part]] = defaultdict(deque)
        self._counts: dict[str, CameraCounts] = defaultdict(CameraCounts)
        self.recorder = Recorder(store, self._counts, clock_zero)
        self._last_tracks = defaultdict(int, store.observations.last_track_numbers())

    def advance(self, camera: str) -> None:
        queue = self.queues[camera]
        while queue:
            while queue[0].unstored:
                self._store(queue[0].unstored.pop(0))
            if not queue[0].finished:
                return
            queue.popleft()

    def _store(self, stint: Stint) -> None:
        camera, recorder = stint.camera, self.recorder
        before, marks = recorder.latest.get(camera), stint.frames
        shift = (before.last_frame + 1 if before else 0) - (marks[0].index if marks else 0)
        if before and marks and marks[0].time_s - before.end_s > GAP_S:
            marks[0] = marks[0]._replace(after_gap=True)
        for mark in marks:
            recorder.cover(mark._replace(index=mark.index + shift))
        tracks = sorted({update.track for update in stint.updates})
        numbers = {track: number for number, track in enumerate(tracks, self._last_tracks[camera] + 1)}
        self._last_tracks[camera] += len(numbers)
        for update in stint.updates:
            path = update.path.copy()
            path["frame"] += shift
            recorder.updates.append(replace(update, track=numbers[update.track], path=path))
        self._counts[camera] = CameraCounts(*map(add, astuple(self._counts[camera]), astuple(stint.counts)))
        recorder.commit(stint.faults)


def observe_on_cluster(
    recordings: Sequence[Recording],
    duration_s: float | None,
    models: WorkerModels,
    store: Store,
    monitor: Monitor,
    clock_zero: float,
) -> bool:
    """As `jobs.observing.observe`."""
    until_s = min(recording.start_s for recording in recordings) + (duration_s or math.inf)
    keeper, workers = _Keeper(store, clock_zero), Workers[_Task](models.site)
    for recording in recordings:
        done = keeper.recorder.latest.get(recording.camera)
        keeper.queues[recording.camera].extend(_cut(recording, done.end_s if done else -math.inf, until_s))
    parts = [part for queue in keeper.queues.values() for part in queue]
    frames = sum(stretch.frames for stretch in store.observations.coverage())
    total = frames + sum(frames_between(part.recording, part.after_s, until_s) for part in parts)
    waiting = deque(_tasks(parts, min(max(len(recordings) // len(workers.places), 1), WORKER_CAMERAS)))
    begun: list[_Task] = []

    def start(task: _Task) -> None:
        own = [part for part in task.parts.values() if not part.finished]
        after_s = [part.after_s for part in own]
        workers.start(task, _read, models, [part.recording for part in own], after_s, until_s, STINT_S)

    try:
        while (waiting or len(workers)) and not monitor.should_stop:
            # What cannot be stored before an earlier part is in stays in memory, so only so much is begun.
            begun = [task for task in begun if any(p.unstored or not p.finished for p in task.parts.values())]
            while waiting and len(begun) < 2 * len(workers.places):
                begun.append(waiting.popleft())
                start(begun[-1])
            for task, message in workers.listen():
                if isinstance(message, int):
                    task.frames_in_hand += message
                elif isinstance(message, Stint):
                    frames += _take(task, message)
                    keeper.advance(message.camera)
                elif message is Ending.LOST and _needs_new_worker(task):
                    start(task)
            monitor.reading(frames + sum(task.frames_in_hand for task in begun), total)
    finally:
        workers.stop()
    monitor.matching()
    return not any(keeper.queues.values())


def _read(
    models: WorkerModels, recordings: list[Recording], after_s: list[float], until_s: float, stint_s: float
) -> Iterator[Stint | int]:
    return read_stints(models.load().camera_group({}), recordings, after_s, until_s, stint_s)


def _take(task: _Task, stint: Stint) -> int:
    part = task.parts[stint.camera]
    part.unstored.append(stint)
    part.after_s, part.finished = stint.frames[-1].time_s if stint.frames else part.after_s, stint.is_last
    task.losses = 0
    task.frames_in_hand -= len(stint.frames)
    return len(stint.frames)


def _needs_new_worker(task: _Task) -> bool:
    cameras = ", ".join(camera for camera, part in task.parts.items() if not part.finished)
    task.losses, task.frames_in_hand = task.losses + 1, 0
    if cameras and task.losses == MAX_LOSSES:
        raise CrosscamError(
            f"{MAX_LOSSES} Ray workers in a row died on {cameras}. Check the nodes' memory and Ray's logs; "
            "repeating the command resumes the run."
        )
    if cameras:
        log.warning("The worker of %s was lost. Another takes over as soon as one is free.", cameras)
    return bool(cameras)


def _cut(recording: Recording, after_s: float, until_s: float) -> list[_Part]:
    """Segments that overlap stay together, since only decoding both tells which frames repeat."""
    runs: list[list[Segment]] = []
    for segment in recording.segments:
        if segment.end_s + GAP_S < after_s or segment.start_s >= until_s:
            continue
        if not runs or segment.start_s >= max(runs[-1][-1].end_s, runs[-1][0].start_s + STINT_S):
            runs.append([])
        runs[-1].append(segment)
    return [_Part(replace(recording, segments=tuple(run)), after_s) for run in runs]


def _tasks(parts: list[_Part], size: int) -> list[_Task]:
    tasks: list[_Task] = []
    for part in sorted(parts, key=lambda part: part.recording.start_s):
        if not tasks or len(tasks[-1].parts) == size or part.recording.camera in tasks[-1].parts:
            tasks.append(_Task({}))
        tasks[-1].parts[part.recording.camera] = part
    return tasks
