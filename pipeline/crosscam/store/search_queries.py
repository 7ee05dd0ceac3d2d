"""What search reads: sightings for its index, their samples, and what has changed since it last read."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crosscam.core.errors import CrosscamError
from crosscam.store.database import Store

AMONG = "IN (SELECT value FROM json_each(?))"
"""Takes a JSON list, which has no limit on its length as bound parameters have."""
_CHANGED_TRACKS = """
    SELECT track_id FROM path_chunks WHERE rowid > :update
    UNION SELECT track_id FROM revisions WHERE id > :revision
"""
_STEPS_BETWEEN_CHECKS = 500


class ChangeCounters(NamedTuple):
    """Within one matching, sightings change only by an update or a revision. These are the last of each."""

    update: int
    revision: int


def change_counters(store: Store) -> ChangeCounters:
    row = store.db.execute(
        """SELECT coalesce((SELECT max(rowid) FROM path_chunks), 0),
                  coalesce((SELECT max(id) FROM revisions), 0)"""
    ).fetchone()
    return ChangeCounters(*row)


def changed_tracks(store: Store, since: ChangeCounters) -> list[int]:
    """Their row ids."""
    return [track_id for (track_id,) in store.db.execute(_CHANGED_TRACKS, since._asdict())]


def sightings_of_kind(
    store: Store, kind: str, tracks: list[int] | None = None
) -> Iterator[tuple[int, int, int, str, float, float]]:
    """Rows of id, track's row id, identity, camera, start and end, by id: of all tracks, or of some."""
    among, values = ("", ()) if tracks is None else (f"AND track_id {AMONG}", (json.dumps(tracks),))
    return store.db.execute(
        f"""SELECT id, track_id, identity, camera, start_s, end_s FROM sightings
            WHERE kind = ? {among} ORDER BY id""",
        (kind, *values),
    )


def identities_of(store: Store, sightings: list[int]) -> dict[int, int]:
    return dict(
        store.db.execute(f"SELECT id, identity FROM pieces WHERE id {AMONG}", (json.dumps(sightings),))
    )


def embeddings_of(store: Store, sightings: list[int]) -> list[tuple[int, float, bytes]]:
    """Rows of sighting, quality and packed embedding."""
    return store.db.execute(
        f"""SELECT sighting, quality, embedding FROM sighting_samples
            WHERE sighting {AMONG} AND embedding NOTNULL""",
        (json.dumps(sightings),),
    ).fetchall()


def samples_of(store: Store, sightings: list[int]) -> list[tuple]:
    """Rows of sighting, identity, camera, seconds pooled, heading, quality, monochrome and packed embedding.

    Only the one vector of a tracklet made elsewhere is pooled over time.
    """
    return store.db.execute(
        f"""SELECT sighting, samples.identity, samples.camera,
                   (frame_width ISNULL) * (pieces.end_s - pieces.start_s),
                   heading, quality, monochrome, embedding
            FROM sighting_samples AS samples
            JOIN pieces ON pieces.id = sighting JOIN tracks ON tracks.id = track_id
            WHERE sighting {AMONG} AND embedding NOTNULL ORDER BY sighting""",
        (json.dumps(sightings),),
    ).fetchall()


def best_samples_of(store: Store, sightings: list[int], each: int) -> list[tuple[int, int, float]]:
    """Rows of sighting, sample and quality."""
    return store.db.execute(
        f"""SELECT sighting, id, quality FROM (
                SELECT sighting, id, quality,
                       row_number() OVER (PARTITION BY sighting ORDER BY quality DESC, id) AS place
                FROM sighting_samples WHERE sighting {AMONG}
            ) WHERE place <= {each:d}""",
        (json.dumps(sightings),),
    ).fetchall()


def sample_ids(store: Store) -> set[int]:
    return {id_ for (id_,) in store.db.execute("SELECT id FROM samples")}


def cameras_with_tracks(store: Store) -> list[str]:
    return [camera for (camera,) in store.db.execute("SELECT DISTINCT camera FROM tracks ORDER BY 1")]


def has_crops(store: Store) -> bool:
    return bool(store.db.execute("SELECT 1 FROM crops").fetchone())


def has_kind(store: Store, kind: str) -> bool:
    return bool(store.db.execute("SELECT 1 FROM identities WHERE kind = ?", (kind,)).fetchone())


def interrupt_when(store: Store, is_stopping: Callable[[], bool]) -> None:
    """From now on, a query of this store fails as soon as `is_stopping()` is true."""
    store.db.set_progress_handler(is_stopping, _STEPS_BETWEEN_CHECKS)


@contextmanager
def reporting_interruption() -> Iterator[None]:
    """For searches of a store that stays open, where `Store.reading` does not see the failure."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise CrosscamError(f"The search was cut short ({error}). Try it again.") from None
