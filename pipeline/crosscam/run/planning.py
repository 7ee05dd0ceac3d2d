"""Checking a run's input, recorded or live, before anything is written."""

import hashlib
import json
import logging
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crosscam.core.config import CameraConfig, SiteConfig, StrPath, site_config
from crosscam.core.errors import InputError
from crosscam.core.streams import Stream, is_stream, parse_stream, split_name
from crosscam.ingest.models import choose_models, model_marks
from crosscam.live.sinks import sink_maker
from crosscam.run.finalising import MatchingSettings
from crosscam.run.folder import (
    LIVE,
    RECORDED,
    check_folder,
    default_folder,
    earlier_folders,
    has_store,
    refuse_other_job,
)
from crosscam.run.placing import fingerprints
from crosscam.run.sources import site_recordings
from crosscam.store import Store
from crosscam.store.state import Job
from crosscam.video.listing import describe
from crosscam.video.live import describe_streams
from crosscam.video.recording import Recording

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Plan:
    """A run whose input has been checked. Making one writes nothing."""

    recordings: list[Recording]
    streams: list[Stream]
    """At least one of these two is empty. Both are where all footage of a site has since been deleted."""
    site: SiteConfig
    folder: Path
    job: Job
    matching: MatchingSettings
    duration_s: float | None
    video: bool
    ray: str | None
    origin: str | None
    replan: Callable[[], "Plan"]
    """Reads the config again, for the same folder."""

    def describe(self) -> str:
        """The cameras with their times and gaps, and the folder."""
        cameras = (
            describe_streams(self.streams) if self.streams else describe(self.recordings, self.site.zone)
        )
        return f"{cameras}\nWould {'resume' if has_store(self.folder) else 'write to'} {self.folder}"


def plan_run(
    sources: Sequence[StrPath] = (),
    *,
    config: SiteConfig | StrPath | None = None,
    out: StrPath | None = None,
    detector: StrPath | None = None,
    person_model: StrPath | None = None,
    vehicle_model: StrPath | None = None,
    permissive: bool = False,
    backend: str | None = None,
    every_frame: bool = False,
    video: bool = False,
    duration_s: float | None = None,
    learned_from: StrPath | None = None,
    metrics_port: int | None = None,
    sinks: Sequence[str] = (),
    ray: str | None = None,
    online: bool = False,
) -> Plan:
    """Check a run's input. An argument overrides the config; sources are added to the config's.

    Args:
        sources: Each a video, an RTSP address or a folder of cameras; after `NAME=`, a folder is one camera.
        out: By default a folder in `runs`, named after the sources and models.
        permissive: Use only models that a company may use, and refuse any other.
        video: Also write each camera's footage with the identities drawn on it.
        duration_s: Read only this much of the footage. A longer run on the same folder carries on from there.
        learned_from: The folder of an earlier run on this site. Matching starts from what it learned.
        metrics_port: Where a live run serves its health and metrics, on loopback.
        sinks: Webhooks and plugins that get live events, as do those in the config.
        ray: The address of a Ray cluster, whose workers then read the cameras.
        online: Plan recordings for the online matcher. Live cameras always get it.
    """
    options = dict(locals())
    if duration_s is not None and not 0 < duration_s < math.inf:
        raise InputError(f"--duration is {duration_s:g}. Give a number of seconds above 0.")
    site = choose_models(
        site_config(config), permissive, detector=detector, person=person_model, vehicle=vehicle_model
    )
    site = site.model_copy(
        update={
            "backend": backend or site.backend,
            "every_frame": every_frame or site.every_frame,
            "metrics_port": site.metrics_port if metrics_port is None else metrics_port,
            "sinks": tuple(dict.fromkeys([*site.sinks, *([sinks] if isinstance(sinks, str) else sinks)])),
        }
    )
    sources = [sources] if isinstance(sources, StrPath) else sources
    streams = site.streams(sources)
    if streams and video:
        raise InputError("--video needs recordings: a live run keeps no footage. `crosscam serve` shows it.")
    if sinks and not (streams or online):
        raise InputError("--sink needs live cameras: recordings are matched at the end, with no events.")
    if ray is not None and online and not streams:
        raise InputError("`watch` reads recordings on this machine only. Use `run` with `ray`.")
    for name in site.sinks if streams or online else ():
        sink_maker(name)
    if site.retention_days and not streams:
        log.warning("`retention_days` applies to live cameras only. Nothing of these recordings will expire.")
    job: Job = {
        "models": model_marks(site),
        "settings": site.model_dump(include={"every_frame", "detector_size", "classes"}),
    }
    origin = None if out else _origin(sources, config)

    def plan_for(folder: Path | None) -> Plan:
        if folder:
            check_folder(folder)
        with Store.reading(folder) if folder and has_store(folder) else nullcontext() as store:
            recordings = [] if streams else site_recordings(sources, site, store)
            marks = {stream.camera: LIVE for stream in streams}
            marks |= {recording.camera: RECORDED + " online" * online for recording in recordings}
            pictures = _pictures(recordings, site)
            own = {"sources": marks} | job | ({"pictures": pictures} if pictures else {})
            folder = folder or default_folder(own | _default_marks(recordings, streams, online))
            matching = MatchingSettings.of(site if config else None, learned_from, folder)
            if store:
                refuse_other_job(store, own)
                matching = matching.keeping(store.state, set(store.state.cameras) - set(marks))
        options["out"] = folder
        replan = partial(plan_run, **options)
        return Plan(recordings, streams, site, folder, own, matching, duration_s, video, ray, origin, replan)

    if out:
        return plan_for(Path(out))
    for folder in earlier_folders(origin or ""):
        with suppress(InputError), Store.reading(folder) as store:
            if set((plan := plan_for(folder)).job["sources"]).intersection(store.state.cameras):
                return plan
    plan = plan_for(None)
    check_folder(plan.folder)
    return plan_for(plan.folder) if has_store(plan.folder) else plan


def _pictures(recordings: Sequence[Recording], site: SiteConfig) -> dict[str, Any]:
    """How each camera's files are read, where that is not as usual."""
    cameras = {each.camera: site.cameras.get(each.camera, CameraConfig()) for each in recordings}
    given = {
        name: c.model_dump(include={"rotate", "speed"}, exclude_defaults=True) for name, c in cameras.items()
    }
    return {name: keys for name, keys in given.items() if keys}


def _origin(sources: Sequence[StrPath], config: SiteConfig | StrPath | None) -> str:
    """A digest of what was typed. A camera's login and path, which may hold secrets, are left out."""
    typed = [split_name(str(source)) for source in sources]
    if isinstance(config, SiteConfig):
        typed += map(split_name, config.sources)
        typed += [(name, camera.source) for name, camera in config.cameras.items() if camera.source]
    places = [(name, parse_stream(place).address if is_stream(place) else place) for name, place in typed]
    path = None if isinstance(config, SiteConfig) else config
    return hashlib.sha256(json.dumps([places, path], default=str).encode()).hexdigest()[:16]


def _default_marks(recordings: Sequence[Recording], streams: Sequence[Stream], online: bool) -> Job:
    """Other footage, or cameras at other addresses, get another default folder."""
    if streams:
        addresses = {stream.camera: stream.address for stream in streams}
        return {"sources": dict.fromkeys(addresses, LIVE), "addresses": addresses}
    return {
        "sources": {each.camera: list(fingerprints(each))[-1] + " online" * online for each in recordings}
    }
