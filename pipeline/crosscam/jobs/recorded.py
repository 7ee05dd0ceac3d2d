"""The main job: recorded footage in, identities out."""

import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crosscam.config import SiteConfig
from crosscam.errors import InputError
from crosscam.jobs.concluding import (
    Result,
    StrPath,
    conclude,
    is_up_to_date,
    matching_notes,
    refuse_own_lessons,
    site_config,
)
from crosscam.jobs.folder import Job, check_folder, claim, default_folder, has_store, refuse_other_job
from crosscam.jobs.models import LoadedModels, model_marks
from crosscam.jobs.monitor import Monitor
from crosscam.jobs.observing import observe
from crosscam.outputs.summary import write_summary
from crosscam.outputs.videos import write_videos
from crosscam.store import Store
from crosscam.video.listing import describe
from crosscam.video.recording import Recording
from crosscam.video.sources import find_recordings

_MARKED_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class Plan:
    """A run whose input has been checked. Making one writes nothing."""

    recordings: list[Recording]
    site: SiteConfig
    folder: Path
    job: Job
    matching: dict[str, Any]
    duration_s: float | None
    video: bool

    def describe(self) -> str:
        """The cameras with their times and gaps, and the folder. One that another job has is refused."""
        action = "write to"
        if has_store(self.folder):
            action = "resume"
            with Store.reading(self.folder) as store:
                refuse_other_job(store, self.job)
        return f"{describe(self.recordings, self.site.zone)}\nWould {action} {self.folder}"


def plan_run(
    sources: Sequence[StrPath] = (),
    *,
    config: SiteConfig | StrPath | None = None,
    out: StrPath | None = None,
    detector: StrPath | None = None,
    person_model: StrPath | None = None,
    vehicle_model: StrPath | None = None,
    backend: str | None = None,
    every_frame: bool = False,
    video: bool = False,
    duration_s: float | None = None,
    learned_from: StrPath | None = None,
) -> Plan:
    """Check a run's input. An argument overrides the config; sources are added to the config's.

    Args:
        sources: Each a video, a folder of cameras, or `NAME=` and a video or a folder of its segments.
        out: By default a folder in `runs`, named after the sources and models.
        video: Also write each camera's footage with the identities drawn on it.
        duration_s: Read only this much of the footage. A longer run on the same folder carries on from there.
        learned_from: The folder of an earlier run on this site, from whose lessons matching starts.
    """
    if duration_s is not None and not 0 < duration_s < math.inf:
        raise InputError(f"--duration is {duration_s:g}. Give a number of seconds above 0.")
    site = site_config(config)
    named = {"detector": detector, "person": person_model, "vehicle": vehicle_model}
    models = site.models.model_copy(update={role: str(name) for role, name in named.items() if name})
    site = site.model_copy(
        update={
            "models": models,
            "backend": backend or site.backend,
            "every_frame": every_frame or site.every_frame,
        }
    )
    recordings = _find_recordings([sources] if isinstance(sources, StrPath) else sources, site)
    job: Job = {
        "sources": {recording.camera: _mark(recording) for recording in recordings},
        "models": model_marks(models),
        "settings": site.model_dump(include={"every_frame", "detector_size", "classes"}),
    }
    folder = Path(out) if out else default_folder(job)
    check_folder(folder)
    matching = matching_notes(site if config else None, learned_from)
    refuse_own_lessons(matching, folder)
    return Plan(recordings, site, folder, job, matching, duration_s, video)


def run(sources: Sequence[StrPath] = (), **options: Any) -> Result:
    """Give everyone in recorded footage one identity across its cameras. The options are `plan_run`'s.

    Repeating a run resumes it. A file that fails midway is in the result's `faults`, and stops no other.
    """
    return carry_out(plan_run(sources, **options), Monitor())


def carry_out(plan: Plan, monitor: Monitor) -> Result:
    # For a new run the models come first, so that one which fails to load leaves no folder behind.
    models = None if has_store(plan.folder) else LoadedModels.load(plan.site)
    with Store.writing(plan.folder) as store:
        with store.transaction():
            claim(store, plan.job)
        if not _is_read(store, plan.duration_s):
            _read_footage(plan, store, models or LoadedModels.load(plan.site), monitor)
            changed = True
        elif changed := not is_up_to_date(store, plan.matching):
            conclude(store, plan.matching)
        if plan.video and store.note("status") == "finished":
            clock_zero = time.monotonic() - store.note("seconds")
            if write_videos(store, plan.recordings):
                store.set_notes(seconds=time.monotonic() - clock_zero)
                write_summary(store)
                changed = True
        return Result.of(store, changed)


def _read_footage(plan: Plan, store: Store, models: LoadedModels, monitor: Monitor) -> None:
    with store.transaction():
        models.record(store)
        store.observations.end_open_tracks()
        store.set_notes(
            cameras=[recording.camera for recording in plan.recordings],
            dated=plan.recordings[0].dated,
            **plan.job["settings"],
            duration_s=plan.duration_s,
            online=False,
            status="interrupted",
            outputs_written=False,
            **plan.matching,
        )
    group = models.camera_group(store.observations.last_track_numbers())
    with monitor:
        clock_zero = time.monotonic() - (store.note("seconds") or 0)
        if observe(plan.recordings, plan.duration_s, group, store, monitor, clock_zero):
            store.set_notes(status="finished")
        conclude(store, {}, clock_zero)


def _is_read(store: Store, duration_s: float | None) -> bool:
    read_s = store.note("duration_s") or math.inf
    return store.note("status") == "finished" and read_s >= (duration_s or math.inf)


def _find_recordings(sources: Sequence[StrPath], site: SiteConfig) -> list[Recording]:
    named = [(name, Path(camera.source)) for name, camera in site.cameras.items() if camera.source]
    everything: list[str | tuple[str, Path]] = [*map(str, sources), *site.sources, *named]
    if not everything:
        raise InputError(
            "No source was given. Name a video or a folder, or a --config whose cameras have a source."
        )
    starts = {name: camera.start for name, camera in site.cameras.items() if camera.start}
    recordings = find_recordings(everything, starts, site.zone)
    site.check_names([recording.camera for recording in recordings])
    return recordings


def _mark(recording: Recording) -> str:
    """Tells footage apart without reading it all, and stays the same when its files are moved."""
    digest = hashlib.sha256()
    for segment in recording.segments:
        size = segment.path.stat().st_size
        digest.update(f"{size} {segment.start_s:.3f}".encode())
        with segment.path.open("rb") as file:
            for position in (0, size // 2):
                file.seek(position)
                digest.update(file.read(_MARKED_BYTES))
    return digest.hexdigest()
