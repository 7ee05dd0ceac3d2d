"""Opening a folder for an online session, and writing its outputs when the session ends."""

import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from crosscam.config import SiteConfig, StrPath
from crosscam.jobs.concluding import matching_notes, refuse_own_lessons
from crosscam.jobs.folder import Job, check_folder, claim
from crosscam.jobs.forgetting import finish_forgetting
from crosscam.live.events import EventSink
from crosscam.live.session import Session
from crosscam.live.sinks import configured_sinks
from crosscam.outputs.writing import write_current
from crosscam.store import Store


@contextmanager
def open_session(
    folder: StrPath | None = None,
    site: SiteConfig | None = None,
    *,
    job: Job | None = None,
    sinks: Iterable[EventSink] = (),
    learned_from: StrPath | None = None,
    by_day: bool = True,
) -> Iterator[Session]:
    """Begin a site, or carry one on. Leaving the block ends its tracks and writes its outputs.

    Args:
        folder: With none, the store is temporary and no outputs are written.
        job: What the folder is for. A folder that belongs to another job is refused.
        sinks: Get the events, as do those in the config. They are closed with the session.
        by_day: Where times are Unix times, file each finished day and apply the retention period.
    """
    site = site or SiteConfig()
    notes = matching_notes(site, learned_from)
    with ExitStack() as stack:
        path = Path(folder or stack.enter_context(tempfile.TemporaryDirectory(prefix="crosscam-")))
        check_folder(path)
        refuse_own_lessons(notes, path)
        store = stack.enter_context(Store.writing(path))
        if job:
            claim(store, job)
        finish_forgetting(store)
        with store.transaction():
            store.conclusions.replace_clocks({name: c.clock_offset_s for name, c in site.cameras.items()})
            store.set_notes(
                **notes,
                online=True,
                live=by_day,
                status="running",
                classes=site.classes,
                cameras=store.note("cameras") or [],
                matching_id=store.note("matching_id") or uuid.uuid4().hex,
                seconds=store.note("seconds") or 0,
            )
        session = Session(store, site, by_day, is_temporary=not folder)
        clock_zero, ending = time.monotonic() - store.note("seconds"), "interrupted"
        try:
            with session.running([*sinks, *configured_sinks(site)]):
                yield session
                ending = "finished"
        finally:
            if folder and not session.has_failed:
                if store.note("status") == "running":
                    store.set_notes(status=ending)
                write_current(store, clock_zero)
