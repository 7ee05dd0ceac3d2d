"""Searches, each kind run one at a time in a thread of its own: models and the store belong to one thread."""

import asyncio
import io
import logging
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from crosscam.search.hits import Hits
from crosscam.search.photo import Box, Kind, choose_subject, decode_photo, is_person_shaped
from crosscam.search.searcher import Filters, Searcher
from crosscam.store import Store
from crosscam.store.search_queries import interrupt_when, reporting_interruption
from crosscam.web import schemas
from crosscam.web.identities import crop_url, find, tile

Search = Callable[[Searcher], schemas.Found]

_PREPARING_WAIT_S = 5


class SearchThread:
    def __init__(self, folder: Path, models: Mapping[str, Any], is_stopping: Callable[[], bool]) -> None:
        self._folder, self._models, self._is_stopping = folder, models, is_stopping
        self._thread = ThreadPoolExecutor(1, "search")
        self._opened = ExitStack()
        self._searcher: Searcher | None = None
        self._site_id = ""

    def prepare(self) -> None:
        """Make the indexes ready. What is not done in a few seconds goes on in the background."""
        # A failure is not raised here: the first search meets it again, and reports it.
        wait([self._thread.submit(lambda: self._current_searcher().prepare())], _PREPARING_WAIT_S)

    async def run(self, search: Search) -> schemas.Found:
        return await asyncio.wrap_future(self._thread.submit(self._run, search))

    def close(self) -> None:
        self._thread.submit(self._opened.close)
        self._thread.shutdown()

    def _current_searcher(self) -> Searcher:
        with Store.reading(self._folder) as store:
            site_id = store.state.site_id
        if self._searcher is None or site_id != self._site_id:  # The folder was deleted, and run again.
            self._opened.close()
            self._searcher = self._opened.enter_context(Searcher.open(self._folder, **self._models))
            self._site_id = site_id
            # A search by sentence can take minutes, and Ctrl-C must not wait for it.
            interrupt_when(self._searcher.store, self._is_stopping)
        return self._searcher

    def _run(self, search: Search) -> schemas.Found:
        log, warnings = logging.getLogger("crosscam.search"), BufferingHandler(capacity=100)
        warnings.setLevel(logging.WARNING)
        thread = threading.get_ident()
        warnings.addFilter(lambda record: record.thread == thread)
        log.addHandler(warnings)
        try:
            with reporting_interruption():
                found = search(self._current_searcher())
        finally:
            log.removeHandler(warnings)
        found.notices = [without_options(record.getMessage()) for record in warnings.buffer]
        return found


def without_options(message: str) -> str:
    """A message for the command line, as it applies to a form."""
    message = re.sub(r" See --[a-z -]+\.", "", message)
    return re.sub(r"--(since|until|box)\b", lambda option: option[1].capitalize(), message)


def by_sentence(
    sentence: str, kind: Kind | None, time_limit_s: float, filters: Filters, searcher: Searcher
) -> schemas.Found:
    hits = searcher.by_text(sentence, kind, time_limit_s, **filters)
    return _found(searcher, hits, unknown_words=searcher.unknown_words(sentence))


def by_photo(
    photo: bytes, kind: Kind | None, box: Box | None, filters: Filters, searcher: Searcher
) -> schemas.Found:
    rgb = decode_photo(io.BytesIO(photo), "The file")
    detected = [] if is_person_shaped(rgb) else searcher.detect(rgb)
    detected.sort(key=lambda subject: -subject.area)  # So that no box is drawn over a smaller one.
    if detected and not box:
        subject = choose_subject(rgb, lambda _: detected, kind, None)
        kind, box = subject.kind, subject.xyxy  # type: ignore[assignment]
    return _found(
        searcher,
        searcher.by_photo(rgb, kind, box, **filters),
        photo_wh=(rgb.shape[1], rgb.shape[0]),
        subjects=[schemas.Subject(kind=s.kind, box=s.xyxy, chosen=s.xyxy == box) for s in detected],
    )


def by_identity(number: int, filters: Filters, searcher: Searcher) -> schemas.Found:
    identity = find(searcher.store, number)
    return _found(searcher, searcher.by_identity(identity.id, **filters), like=tile(searcher.store, identity))


def _found(searcher: Searcher, hits: Hits, **more: Any) -> schemas.Found:
    shown = [
        {
            "identity": hit.identity,
            "picture": crop_url(searcher.store, "sighting", hit.best.id),
            "score": hit.score,
            "probability": hit.probability,
            "best": hit.best,
        }
        for hit in hits
    ]
    return schemas.Found.model_validate(
        {"hits": shown, "no_likely_match": hits.no_likely_match, "searched": hits.searched or None, **more}
    )
