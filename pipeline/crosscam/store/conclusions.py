"""What the matcher concluded from the observations: who is who, and how the cameras connect."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crosscam.matching.records import CameraLink, Matching
from crosscam.store.observations import EMBEDDING_DTYPE, Observations


class Identity(NamedTuple):
    id: int
    kind: str
    label: str
    """That of its longest sighting."""
    first_s: float
    last_s: float
    cameras: int
    sightings: int


class Sighting(NamedTuple):
    """One stay of an identity in one camera: a row of `tracklets.csv`."""

    id: int
    camera: str
    track: int | str
    identity: int
    first_identity: int | None
    kind: str
    label: str
    source: str
    start_s: float
    end_s: float
    confidence: float | None
    """That it continues its identity. None for the first sighting."""
    identity_label: str


class TrackPiece(NamedTuple):
    """How the rows of a track from `start_s` to `end_s`, in the camera's own clock, are shown."""

    start_s: float
    end_s: float
    track: int
    identity: int
    label: str


class StoredSample(NamedTuple):
    id: int
    """Never reused within a store. `Observations.jpeg` gives its crop."""
    sighting: int
    identity: int
    camera: str
    kind: str
    model_hash: str
    time_s: float
    heading: int
    quality: float
    monochrome: bool
    embedding: NDArray[np.float32] | None


class StoredLink(NamedTuple):
    earlier: int
    later: int
    """Both are ids of sightings."""
    confidence: float
    reasons: dict[str, float]


class Counts(NamedTuple):
    identities_by_label: dict[str, int]
    in_several_cameras: int
    tracks_by_camera: dict[str, int]
    identities_by_camera: dict[str, int]


_SIGHTINGS = f"SELECT {', '.join(Sighting._fields)} FROM sightings"


def summaries(sightings: str) -> str:
    """A query for the rows of `identities`, from a table of sightings."""
    return f"""
        SELECT identity, kind, longest, min(start_s), max(end_s), count(DISTINCT camera), count()
        FROM (SELECT identity, kind, camera, start_s, end_s,
                     first_value(label) OVER (PARTITION BY identity ORDER BY start_s - end_s) longest
              FROM {sightings})
        GROUP BY identity
    """


def summarise(db: sqlite3.Connection, identities: Iterable[int]) -> None:
    """Bring some rows of `identities` up to date with their pieces."""
    rows = [(identity,) for identity in identities]
    db.executemany("DELETE FROM identities WHERE id = ?", rows)
    db.executemany(f"INSERT INTO identities {summaries('sightings WHERE identity = ?')}", rows)


class Conclusions:
    """Times are site times, with the cameras' clock offsets added, unless a record says otherwise."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def replace(self, matching: Matching, clock_offsets_s: Mapping[str, float]) -> None:
        """Put a new matching in place of the old. Call inside `Store.transaction`."""
        db = self._db
        for table in ("links", "pieces", "identities", "aliases"):
            db.execute(f"DELETE FROM {table}")
        self.replace_clocks(clock_offsets_s)
        split_numbers = self._split_numbers(matching)
        db.executemany(
            "INSERT INTO pieces SELECT ?, id, ?, ?, ?, ?, ? FROM tracks WHERE camera = ? AND number = ?",
            (
                (
                    *(index, split_numbers.get(index), float(piece.start_s), float(piece.end_s)),
                    *(int(piece.identity), piece.first_identity and int(piece.first_identity)),
                    *(piece.camera, int(piece.track)),
                )
                for index, piece in enumerate(matching.pieces)
            ),
        )
        db.executemany(
            "REPLACE INTO links VALUES (?, ?, ?, ?)",
            (
                (int(link.later), int(link.earlier), float(link.confidence), json.dumps(link.reasons))
                for link in matching.links
            ),
        )
        db.executemany("INSERT INTO aliases VALUES (?, ?)", matching.aliases.items())
        self.replace_camera_links(matching.camera_links)
        db.execute(f"INSERT INTO identities {summaries('sightings')}")

    def replace_clocks(self, clock_offsets_s: Mapping[str, float]) -> None:
        self._db.execute("DELETE FROM clocks")
        self._db.executemany("INSERT INTO clocks VALUES (?, ?)", clock_offsets_s.items())

    def replace_camera_links(self, links: Iterable[CameraLink]) -> None:
        self._db.execute("DELETE FROM camera_links")
        self._db.executemany("INSERT INTO camera_links VALUES (?, ?, ?, ?, ?)", map(astuple, links))

    def _split_numbers(self, matching: Matching) -> dict[int, int]:
        """A track's first piece keeps its number; the others get numbers that their camera has not used."""
        last_numbers = Observations(self._db).last_track_numbers()
        numbers, seen = {}, set()
        for index, piece in sorted(enumerate(matching.pieces), key=lambda entry: entry[1].start_s):
            if (piece.camera, piece.track) in seen:
                numbers[index] = last_numbers[piece.camera] = last_numbers[piece.camera] + 1
            seen.add((piece.camera, piece.track))
        return numbers

    def clock_offsets_s(self) -> dict[str, float]:
        return dict(self._db.execute("SELECT * FROM clocks"))

    def camera_links(self) -> list[CameraLink]:
        rows = self._db.execute("SELECT * FROM camera_links ORDER BY 1, 2")
        return [CameraLink(start, end, bool(overlapping), *rest) for start, end, overlapping, *rest in rows]

    def most_travelled(self, limit: int) -> list[Identity]:
        """The identities that were seen in the most cameras, those first."""
        rows = self._db.execute("SELECT * FROM identities ORDER BY cameras DESC, id LIMIT ?", (limit,))
        return [Identity(*row) for row in rows]

    def counts(self) -> Counts:
        cameras = self._db.execute(
            "SELECT camera, count(), count(DISTINCT identity) FROM sightings GROUP BY camera"
        ).fetchall()
        return Counts(
            dict(self._db.execute("SELECT label, count() FROM identities GROUP BY label ORDER BY 2 DESC, 1")),
            self._db.execute("SELECT count() FROM identities WHERE cameras > 1").fetchone()[0],
            {camera: tracks for camera, tracks, _ in cameras},
            {camera: identities for camera, _, identities in cameras},
        )

    def span_s(self) -> tuple[float, float] | None:
        """From the first sighting to the last."""
        first_s, last_s = self._db.execute("SELECT min(first_s), max(last_s) FROM identities").fetchone()
        return None if first_s is None else (first_s, last_s)

    def pieces(self, track_id: int) -> list[TrackPiece]:
        rows = self._db.execute(
            """SELECT pieces.start_s, pieces.end_s, coalesce(split_number, number), identity, label
               FROM pieces JOIN tracks ON tracks.id = track_id WHERE track_id = ? ORDER BY 1""",
            (track_id,),
        )
        return [TrackPiece(*row) for row in rows]

    def sightings(self, identity: int | None = None) -> Iterator[Sighting]:
        """Those of one identity or of all, by identity and then by start."""
        where, values = ("", ()) if identity is None else ("WHERE identity = ?", (int(identity),))
        rows = self._db.execute(f"{_SIGHTINGS} {where} ORDER BY identity, start_s, id", values)
        return map(Sighting._make, rows)

    def routes(self) -> Iterator[Sighting]:
        """As `sightings`, and for a store that shows one period, with its identities' other sightings too."""
        rows = self._db.execute(
            f"""SELECT {", ".join(Sighting._fields)} FROM main.sightings
                WHERE identity IN (SELECT id FROM identities) ORDER BY identity, start_s, id"""
        )
        return map(Sighting._make, rows)

    def links(self, identity: int) -> list[StoredLink]:
        rows = self._db.execute(
            """SELECT earlier, later, confidence, reasons FROM pieces JOIN links ON later = id
               WHERE identity = ?""",
            (int(identity),),
        )
        return [StoredLink._make([*fields, json.loads(reasons)]) for *fields, reasons in rows]

    def samples(self, kind: str | None = None, after_id: int = 0) -> Iterator[StoredSample]:
        """The samples of every sighting, by id."""
        rows = self._db.execute(
            "SELECT * FROM sighting_samples WHERE id > ? AND kind = coalesce(?, kind) ORDER BY id",
            (after_id, kind),
        )
        for *fields, monochrome, vector in rows:
            embedding = None if vector is None else np.frombuffer(vector, EMBEDDING_DTYPE)
            yield StoredSample._make([*fields, bool(monochrome), embedding])

    def thumbnail(self, sighting: int) -> bytes | None:
        """A sighting's best crop, as JPEG."""
        row = self._db.execute(
            "SELECT id FROM sighting_samples WHERE sighting = ? ORDER BY quality DESC, id", (int(sighting),)
        ).fetchone()
        return row and Observations(self._db).jpeg(row[0])
