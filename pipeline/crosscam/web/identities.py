"""The gallery of identities, and the route of one."""

import csv
import io
from typing import Literal

from fastapi import HTTPException

from crosscam.outputs.tables import as_text
from crosscam.search.filters import Scope
from crosscam.store import Identity, Store
from crosscam.store.conclusions import FRAGMENTS
from crosscam.web import records
from crosscam.web.paging import paged

GALLERY_SIZE = 48
ROUTE_SIZE = 60

Order = Literal["cameras", "latest", "earliest"]
_ORDERS: dict[Order, str] = {
    "cameras": "cameras DESC, id",
    "latest": "last_s DESC, id DESC",
    "earliest": "first_s, id",
}
Show = Literal["counted", "fragments", "all"]
_SHOWN: dict[Show, str] = {
    "counted": f"id NOT IN {FRAGMENTS}",
    "fragments": f"id IN {FRAGMENTS}",
    "all": "true",
}


def crop_url(store: Store, column: Literal["identity", "sighting"], id_: int) -> str | None:
    """The best crop, of the first few hundred: a car may stay parked for weeks."""
    row = store.db.execute(
        f"""SELECT id FROM (SELECT id, quality FROM sighting_samples WHERE {column} = ? LIMIT 200)
            JOIN crops ON sample_id = id ORDER BY quality DESC, id LIMIT 1""",
        (id_,),
    ).fetchone()
    return row and f"/api/crops/{row[0]}"


def tile(store: Store, identity: Identity) -> records.Tile:
    picture = crop_url(store, "identity", identity.id)
    return records.Tile.model_validate({"identity": identity, "picture": picture})


def gallery(
    store: Store, scope: Scope, camera: str, label: str, show: Show, order: Order, page: int
) -> records.Gallery:
    where = f"last_s >= :since_s AND first_s <= :until_s AND :label IN ('', label) AND {_SHOWN[show]}"
    if camera:
        where += """ AND id IN (SELECT identity FROM sightings
                                WHERE camera = :camera AND end_s >= :since_s AND start_s <= :until_s)"""
    values = scope._asdict() | {"label": label, "camera": camera}
    (total,) = store.db.execute(f"SELECT count() FROM identities WHERE {where}", values).fetchone()
    place, shown = paged(total, page, GALLERY_SIZE)
    ids = store.db.execute(
        f"SELECT id FROM identities WHERE {where} ORDER BY {_ORDERS[order]} LIMIT :skipped, :size",
        values | {"skipped": shown.start, "size": GALLERY_SIZE},
    )
    return records.Gallery(**place, identities=[tile(store, find(store, id_)) for (id_,) in ids])


def find(store: Store, number: int) -> Identity:
    """The identity that has this number, or that it was merged into."""
    if (identity := store.conclusions.identity(number)) is None:
        raise HTTPException(404, f"This run has no identity {number}. It may have been erased.")
    return identity


def route(store: Store, number: int, page: int) -> records.Route:
    identity = find(store, number)
    sightings = {seen.id: seen for seen in store.conclusions.sightings(identity.id)}
    links = {link.later: link for link in store.conclusions.links(identity.id)}
    place, shown = paged(len(sightings), page, ROUTE_SIZE)
    stops = [
        {
            "sighting": seen,
            "picture": crop_url(store, "sighting", seen.id),
            "link": (link := links.get(seen.id)),
            "earlier": link and sightings.get(link.earlier),
        }
        for seen in list(sightings.values())[shown]
    ]
    return records.Route.model_validate({**place, "identity": identity, "stops": stops})


def route_csv(store: Store, identity: Identity) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["identity", "label", "camera", "track", "start_s", "end_s", "confidence", "source"])
    writer.writerows(
        (
            *(seen.identity, as_text(seen.label), as_text(seen.camera), as_text(str(seen.track))),
            *(f"{seen.start_s:.3f}", f"{seen.end_s:.3f}"),
            *("" if seen.confidence is None else f"{seen.confidence:.3f}", as_text(seen.source)),
        )
        for seen in store.conclusions.sightings(identity.id)
    )
    return text.getvalue()
