"""The update batch, and the one way from frames to it."""

import time
from collections import Counter, defaultdict
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Self

from crosscam.core.tracklets import Tracklet
from crosscam.core.updates import Fault, TrackUpdate
from crosscam.ingest.cameras import CameraGroup
from crosscam.tracking.camera import Draft
from crosscam.video.live import CameraStatus, Notice
from crosscam.video.reader import FrameBatch


class FrameSpan(NamedTuple):
    """Frames of one camera with no gap among them. Both ends are included."""

    first_frame: int
    last_frame: int
    start_s: float
    end_s: float
    after_gap: bool


@dataclass(slots=True)
class UpdateBatch:
    """What is new from some cameras since their last batch. It holds no frame, and can be pickled."""

    updates: list[TrackUpdate] = field(default_factory=list)
    tracklets: list[Tracklet] = field(default_factory=list)
    """Whole ones that a host has made."""
    coverage: dict[str, list[FrameSpan]] = field(default_factory=dict)
    ended: list[str] = field(default_factory=list)
    """The cameras that are left with no open track."""
    faults: list[Fault] = field(default_factory=list)
    tallies: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    progress: int = 0
    """How many more frames have been read."""
    stages_s: list[tuple[str, float]] = field(default_factory=list)

    time_s: float | None = None
    """The clock that stamps live frames. The fields from here on are for live cameras only."""
    notices: list[Notice] = field(default_factory=list)
    status: dict[str, CameraStatus] = field(default_factory=dict)
    lags_s: list[tuple[str, float]] = field(default_factory=list)
    """For each frame, its camera and its age once processed."""

    def cover(self, camera: str, span: FrameSpan) -> None:
        spans = self.coverage.setdefault(camera, [])
        if spans and not span.after_gap:
            spans[-1] = spans[-1]._replace(last_frame=span.last_frame, end_s=span.end_s)
        else:
            spans.append(span)

    def extend(self, later: Self) -> None:
        """Take in what a later batch has for the store."""
        self.updates += later.updates
        self.tracklets += later.tracklets
        self.ended += later.ended
        self.faults += later.faults
        self.notices += later.notices
        self.progress += later.progress
        self.time_s = max(filter(None, (self.time_s, later.time_s)), default=None)
        for camera, spans in later.coverage.items():
            for span in spans:
                self.cover(camera, span)
        for camera, counts in later.tallies.items():
            self.tallies[camera].update(counts)


class BatchBuilder:
    """Detects and tracks in frames as they are added, and embeds their crops together at `flush`.

    With a `pool`, frames that come together are tracked side by side, and not as one batch.
    """

    def __init__(self, group: CameraGroup, pool: Executor | None = None) -> None:
        self.batch = UpdateBatch()
        self.drafts: list[Draft] = []
        self._group, self._pool = group, pool

    def add(self, frames: FrameBatch) -> None:
        batch, began = self.batch, time.perf_counter()
        if self._pool and len(frames.frames) > 1:
            self.drafts += chain(*self._pool.map(self._group.track, zip(frames.frames)))
        else:
            self.drafts += self._group.track(frames.frames)
        for camera in frames.ended:
            self.drafts += self._group.end(camera)
        if frames.frames:
            batch.stages_s.append(("detect_and_track", time.perf_counter() - began))
        for each in frames.frames:
            batch.cover(
                each.camera, FrameSpan(each.index, each.index, each.time_s, each.time_s, each.after_gap)
            )
        for camera in (*(each.camera for each in frames.frames), *frames.ended):
            if counts := self._group.tallies.pop(camera, None):
                batch.tallies[camera].update(counts)
        batch.ended += frames.ended
        batch.progress += len(frames.frames)

    def extend(self, later: Self) -> None:
        self.batch.extend(later.batch)
        self.drafts += later.drafts

    def flush(self) -> UpdateBatch:
        batch, drafts, began = self.batch, self.drafts, time.perf_counter()
        self.batch, self.drafts = UpdateBatch(), []
        batch.updates = self._group.embed(drafts)
        for (_, crop), update in zip(drafts, batch.updates, strict=True):
            if crop is not None:
                batch.tallies[update.camera]["samples" if update.samples else "rejected_embeddings"] += 1
        if drafts:
            batch.stages_s.append(("embed", time.perf_counter() - began))
        return batch
