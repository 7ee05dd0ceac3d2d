"""The main job: recorded footage in, identities out."""

import math
import time

from crosscam.jobs.concluding import (
    Result,
    conclude,
    is_up_to_date,
)
from crosscam.jobs.folder import claim, has_store
from crosscam.jobs.forgetting import finish_forgetting
from crosscam.jobs.models import LoadedModels
from crosscam.jobs.monitor import Monitor
from crosscam.jobs.observing import observe
from crosscam.jobs.planning import Plan
from crosscam.outputs.summary import write_summary
from crosscam.outputs.videos import write_videos
from crosscam.store import Store


def carry_out_recorded(plan: Plan, monitor: Monitor) -> Result:
    # For a new run the models come first, so that one which fails to load leaves no folder behind.
    models = None if has_store(plan.folder) else LoadedModels.load(plan.site)
    with Store.writing(plan.folder) as store:
        with store.transaction():
            claim(store, plan.job)
        finish_forgetting(store)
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
