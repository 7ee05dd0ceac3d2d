"""Reading one span of a store as if it held nothing else, so that a day's outputs cost only that day."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crosscam.store.conclusions import summaries
from crosscam.store.database import Store

_FAR_S = 1e18


@contextmanager
def reading_period(folder: Path, since_s: float, until_s: float) -> Iterator[Store]:
    """A snapshot of the sightings that touch the span, and of the chunks of paths that begin in it."""
    since, until = float(max(since_s, -_FAR_S)), float(min(until_s, _FAR_S))

    def frame_at(time_s: float) -> str:
        share = f"({time_s} - start_s) / (end_s - start_s)"
        return f"first_frame + CAST({share} * (last_frame - first_frame) AS INTEGER)"

    with Store.reading(folder) as store:
        store.period = since_s, until_s
        # SQLite looks a name up among the temporary tables first.
        store.db.executescript(f"""
            PRAGMA temp_store = MEMORY;
            BEGIN;
            CREATE TEMP VIEW tracks AS SELECT * FROM main.tracks WHERE end_s >= {since} AND start_s < {until};
            CREATE TEMP VIEW path_chunks AS
                SELECT * FROM main.path_chunks WHERE start_s >= {since} AND start_s < {until};
            CREATE TEMP VIEW coverage (camera, first_frame, last_frame, start_s, end_s) AS
                SELECT camera, iif(start_s < {since}, {frame_at(since)} + 1, first_frame),
                       iif(end_s > {until}, {frame_at(until)}, last_frame),
                       max(start_s, {since}), min(end_s, {until})
                FROM main.coverage WHERE end_s > {since} AND start_s < {until};
            CREATE TEMP VIEW notes AS
                SELECT name, json FROM main.notes WHERE name != 'seconds' UNION ALL
                SELECT 'seconds', CAST(coalesce(max(end_s) - min(start_s), 0) AS TEXT) FROM coverage;
            CREATE TEMP TABLE sightings AS
                SELECT * FROM main.sightings WHERE track_id IN (SELECT id FROM tracks);
            CREATE INDEX temp.sightings_of_identity ON sightings (identity);
            CREATE TEMP TABLE identities AS SELECT * FROM main.identities WHERE false;
            INSERT INTO identities {summaries("sightings")};
        """)
        yield store
