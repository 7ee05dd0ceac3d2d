"""Showing what a search found: as text, as JSON, and as a page of pictures."""

import hashlib
import logging
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from crosscam.outputs import display
from crosscam.search.hits import Hit, Hits
from crosscam.search.searcher import Searcher
from crosscam.store import Sighting

log = logging.getLogger(__name__)

PAGE = "results.html"
MAX_PAGE_HITS = 100


def as_table(searcher: Searcher, hits: Hits) -> str:
    moment = partial(display.moment, dated=searcher.store.state.dated, timezone=searcher.store.state.timezone)
    rows = [("Identity", "Score", "Probability", "Best match", "First seen", "Last seen", "Cameras")] + [
        (
            f"{hit.identity.label} {hit.identity.id}{'' if hit.identity.counted else ' (fragment)'}",
            f"{hit.score:.3f}",
            "" if hit.probability is None else f"{min(int(100 * hit.probability), 99)}%",
            f"{hit.best.camera} at {moment(hit.best.start_s)}",
            moment(hit.identity.first_s),
            moment(hit.identity.last_s),
            ", ".join(hit.cameras),
        )
        for hit in hits
    ]
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = ([cell.ljust(max(map(len, column))) for cell in column] for column in columns)
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return "\n".join(["No likely match. The nearest:"] * hits.no_likely_match + lines)


def as_records(searcher: Searcher, hits: Hits) -> list[dict[str, Any]]:
    """Plain data for JSON. Each thumbnail is written to a file, named by its content."""
    thumbnails = _saved(searcher, {_picture_name(hit): hit.thumbnail for hit in hits if hit.thumbnail})
    return [
        {
            "identity": hit.identity.id,
            "score": round(hit.score, 4),
            "probability": None if hit.probability is None else round(hit.probability, 4),
            "searched": hits.searched or None,
            "label": hit.identity.label,
            "counted": hit.identity.counted,
            "cameras": hit.cameras,
            "start_s": hit.identity.first_s,
            "end_s": hit.identity.last_s,
            "thumbnail": str(thumbnails / _picture_name(hit)) if thumbnails and hit.thumbnail else None,
            "best": _place(hit.best),
            "sightings": list(map(_place, hit.sightings)),
        }
        for hit in hits
    ]


def write_page(searcher: Searcher, hits: Hits, query: str) -> Path | None:
    """The hits with their routes, as the report shows them. Each search replaces the page."""
    from crosscam.outputs.report import route, templates  # JSON output is spared these slow imports.

    store = searcher.store
    template = templates(store).from_string(files(__package__).joinpath(PAGE).read_text(encoding="utf-8"))
    shown = [(hit, route(store, hit.identity)) for hit in hits[:MAX_PAGE_HITS]]
    page = template.render(title=query, shown=shown, hits=hits)
    folder = _saved(searcher, {PAGE: page.encode(errors="replace")})
    return folder and folder / PAGE


def _place(sighting: Sighting) -> dict[str, Any]:
    return {field: getattr(sighting, field) for field in ("camera", "track", "source", "start_s", "end_s")}


def _picture_name(hit: Hit) -> str:
    return f"{hashlib.sha256(hit.thumbnail or b'').hexdigest()[:16]}.jpg"


def _saved(searcher: Searcher, contents: dict[str, bytes]) -> Path | None:
    """The folder into which the files went. Results are still worth showing where it is read-only."""
    folder = searcher.cache_folder.absolute()
    try:
        folder.mkdir(exist_ok=True)
        for name, content in contents.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        log.warning("No pictures were written to %s: %s.", folder, error.strerror)
        return None
    return folder
