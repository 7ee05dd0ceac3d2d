"""The run that is being served, as each request sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from crosscam.store import Store
from crosscam.web.overview import OverviewCache
from crosscam.web.searching import SearchThread


@dataclass(frozen=True)
class ServedRun:
    folder: Path
    overview: OverviewCache
    search: SearchThread
    sentences: SearchThread
    """Apart, so that no other search waits while it embeds crops."""

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """One moment of the store. It is opened for each request, so nothing is held against a writer."""
        with Store.reading(self.folder) as store, store.transaction():
            yield store


async def _served(request: Request) -> ServedRun:
    return request.app.state.run


Run = Annotated[ServedRun, Depends(_served)]
