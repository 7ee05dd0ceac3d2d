"""The names of a run's files, and replacing one without ever leaving half of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TRACKS = "tracks.csv"
TRACKLETS = "tracklets.csv"
IDENTITIES = "identities.csv"
TRANSITS = "transits.csv"
REPORT = "report.html"
RUN_JSON = "run.json"
VIDEOS = "annotated"
EVENTS = "events.jsonl"
DAYS = "days"
ALWAYS_WRITTEN = (TRACKS, TRACKLETS, IDENTITIES, TRANSITS, REPORT, RUN_JSON)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path, which takes the place of `path` if the block ends well."""
    scratch = path.with_name(f".{path.name}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
