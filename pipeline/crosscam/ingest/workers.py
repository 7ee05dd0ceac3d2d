"""Where the cameras are read: in this process, or on a Ray cluster."""

import math
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from crosscam.core.config import SiteConfig
from crosscam.ingest.batches import UpdateBatch
from crosscam.ingest.models import LoadedModels, ModelNotes
from crosscam.ingest.part_threads import MOST_THREADS, read_parts
from crosscam.ingest.parts import Schedule, long_cameras
from crosscam.ingest.recordings import read_recordings
from crosscam.ingest.streams import Resumption, Show, Wanted, read_streams
from crosscam.video.recording import Recording

Batches = Generator[UpdateBatch, None, None]


class Workers(Protocol):
    notes: ModelNotes

    def read_recordings(
        self, recordings: Sequence[Recording], last_tracks: Mapping[str, int], should_stop: Callable[[], bool]
    ) -> Batches: ...

    def read_streams(self, wanted: Wanted, resumption: Resumption, show: Show) -> Batches: ...


class LocalWorkers:
    def __init__(self, site: SiteConfig, as_live: bool) -> None:
        self._models, self._as_live = LoadedModels.load(site), as_live
        self.notes = self._models.notes()

    def read_recordings(
        self, recordings: Sequence[Recording], last_tracks: Mapping[str, int], should_stop: Callable[[], bool]
    ) -> Batches:
        group = self._models.camera_group(last_tracks)
        cores = min(os.cpu_count() or 1, MOST_THREADS)
        if not self._as_live and group.plan_threads(1) and (parts_s := long_cameras(recordings, cores)):
            return read_parts(
                Schedule(recordings, last_tracks, parts_s, math.inf), self._models, cores, should_stop
            )
        return read_recordings(recordings, group, should_stop, as_live=self._as_live)

    def read_streams(self, wanted: Wanted, resumption: Resumption, show: Show) -> Batches:
        return read_streams(wanted, self._models, resumption, show)


def open_workers(site: SiteConfig, ray: str | None, as_live: bool = False) -> AbstractContextManager[Workers]:
    """Loads the models: here, or on the Ray cluster at that address."""
    if ray is None:
        return nullcontext(LocalWorkers(site, as_live))
    from crosscam.ingest.cluster.workers import on_cluster

    return on_cluster(ray, site)
