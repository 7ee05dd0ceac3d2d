"""The main job: recorded footage in, identities out."""

import math
import time
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from crosscam.jobs.concluding import (
    Result,
    conclude,
    is_up_to_date,
)
from crosscam.jobs.folder import claim, has_store
from crosscam.jobs.forgetting import finish_forgetting
from crosscam.jobs.models import LoadedModels, open_models
from crosscam.jobs.monitor import Monitor
from crosscam.jobs.observing import observe
from crosscam.jobs.planning import Plan
from crosscam.outputs.summary import write_summary
from crosscam.outputs.videos import write_videos
from crosscam.store import Store

if TYPE_CHECKING:
    from crosscam.cluster.models import WorkerModels


def carry_out_recorded(plan: Plan, monitor: Monitor) -> Result:
    with ExitStack() as stack:
        models = cache(lambda: stack.enter_context(open_models(plan.site, plan.ray)))
        if not has_store(plan.folder):
            models()  # They come first, so that one which fails to load leaves no folder behind.
        store = stack.enter_context(Store.writing(plan.folder))
        with store.transaction():
            claim(store, plan.job)
        finish_forgetting(store)
        if not _is_read(store, plan.duration_s):
            _read_footage(plan, store, models(), monitor)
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


def _read_footage(plan: Plan, store: Store, models: "LoadedModels | WorkerModels", monitor: Monitor) -> None:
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
    with monitor:
        clock_zero = time.monotonic() - (store.note("seconds") or 0)
        if isinstance(models, LoadedModels):
            group = models.camera_group(store.observations.last_track_numbers())
            finished = observe(plan.recordings, plan.duration_s, group, store, monitor, clock_zero)
        else:
            from crosscam.cluster.recorded import observe_on_cluster

            finished = observe_on_cluster(
                plan.recordings, plan.duration_s, models, store, monitor, clock_zero
            )
        if finished:
            store.set_notes(status="finished")
        conclude(store, {}, clock_zero)


def _is_read(store: Store, duration_s: float | None) -> bool:
    read_s = store.note("duration_s") or math.inf
    return store.note("status") == "finished" and read_s >= (duration_s or math.inf)
