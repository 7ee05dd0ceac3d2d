"""Matching without video: tracklets that were made elsewhere, or a run's own once more."""

import logging
import time
from pathlib import Path

from crosscam.cards import content_hash
from crosscam.config import SiteConfig, StrPath, site_config
from crosscam.errors import InputError
from crosscam.jobs.concluding import Result, conclude, matching_notes, refuse_own_lessons
from crosscam.jobs.folder import Job, check_folder, claim, default_folder, has_store
from crosscam.jobs.forgetting import finish_forgetting
from crosscam.jobs.tracklet_file import read_tracklets
from crosscam.outputs import files
from crosscam.outputs.days import EARLIEST_DATE_S
from crosscam.store import FILE_NAME, Store
from crosscam.video.names import printable

log = logging.getLogger(__name__)


def link(
    source: StrPath,
    *,
    out: StrPath | None = None,
    config: SiteConfig | StrPath | None = None,
    online: bool = False,
    learned_from: StrPath | None = None,
) -> Result:
    """Give identities to the tracklets in a JSON Lines file, or match a run's folder again.

    With `online`, each track is named from the past alone, as on a live site. Without a `config`, a folder
    keeps the one that it was last matched with.
    """
    source, site = Path(source), site_config(config)
    notes = matching_notes(site if config else None, learned_from) | {"online": online}
    if source.is_dir():
        if out and Path(out).resolve() != source.resolve():
            raise InputError(
                f"A run is matched again in place. To keep {source} as it is, link a copy of it."
            )
        return _match_again(source, site, notes)
    if not source.is_file():
        raise InputError(f"{source}: no such file or folder. Give a tracklets file, or the folder of a run.")
    return _link_file(source, Path(out) if out else None, site, notes)


def _match_again(folder: Path, site: SiteConfig, notes: dict[str, object]) -> Result:
    if not has_store(folder):
        raise InputError(
            f"{folder} holds no {FILE_NAME}. Give the --out folder of a run, or a tracklets file."
        )
    check_folder(folder)
    refuse_own_lessons(notes, folder)
    with Store.writing(folder) as store:
        if store.note("cameras") is None:
            raise InputError(f"The run in {folder} never began. Repeat its command.")
        site.check_names(store.note("cameras"))
        finish_forgetting(store)
        conclude(store, notes)
        if (folder / files.VIDEOS).is_dir():
            log.warning(
                "The videos show the old identities. Repeat `crosscam run --video` to draw them again."
            )
        return Result.of(store)


def _link_file(path: Path, out: Path | None, site: SiteConfig, notes: dict[str, object]) -> Result:
    started = time.monotonic()
    job: Job = {"sources": {"tracklets": content_hash(path)}, "classes": site.classes}
    folder = out or default_folder(job)
    check_folder(folder)
    refuse_own_lessons(notes, folder)
    tracklets = list(read_tracklets(path, site.classes))
    if not tracklets:
        log.warning("%s holds no tracklets.", path)
    cameras = sorted({tracklet.camera for tracklet, _ in tracklets})
    site.check_names(cameras)
    with Store.writing(folder) as store:
        with store.transaction():
            claim(store, job)
            if store.note("status") is None:
                source = printable(path.absolute())
                for tracklet, given_name in tracklets:
                    store.observations.add_tracklet(tracklet, source, given_name)
                dated = min((tracklet.start_s for tracklet, _ in tracklets), default=0) > EARLIEST_DATE_S
                store.set_notes(cameras=cameras, dated=dated, classes=site.classes, status="finished")
        tracklets.clear()  # Matching reads them from the store, and a large site has no room for both.
        finish_forgetting(store)
        conclude(store, notes, started)
        return Result.of(store)
