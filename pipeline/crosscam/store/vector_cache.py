"""A file of vectors by sample, apart from `site.db` so that a reader may write it and anyone delete it."""

import json
import sqlite3
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

from crosscam.store.full_disk import is_disk_full
from crosscam.store.search_queries import AMONG

SUFFIX = ".db"
JOURNAL_SUFFIX = f"{SUFFIX}-journal"

CachedVector = tuple[int, bytes, int]
"""A sample's id, its packed vector, and a checksum."""


class VectorCache:
    """A damaged file is started afresh. Memory stands in for one that cannot be written.

    Args:
        on_unwritable: Is told the cause when that happens.
    """

    def __init__(self, path: Path, on_unwritable: Callable[[object], None]) -> None:
        self._path, self._on_unwritable = path, on_unwritable
        self._db: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def get(self, samples: list[int]) -> list[CachedVector]:
        """Those that it holds. The caller verifies the checksums."""
        rows = self._run(f"SELECT * FROM vectors WHERE sample {AMONG}", [(json.dumps(samples),)])
        return [row for row in rows if isinstance(row[1], bytes)]

    def is_empty(self) -> bool:
        return not self._run("SELECT 1 FROM vectors LIMIT 1", [()])

    def put(self, vectors: Sequence[CachedVector]) -> None:
        self._run("REPLACE INTO vectors VALUES (?, ?, ?)", vectors)

    def keep_only(self, samples: Container[int]) -> None:
        gone = [row for row in self._run("SELECT sample FROM vectors", [()]) if row[0] not in samples]
        self._run("DELETE FROM vectors WHERE sample = ?", gone)

    def _run(self, statement: str, parameters: Sequence[tuple]) -> list[Any]:
        try:
            return self._execute(statement, parameters)
        except (sqlite3.DatabaseError, OSError) as error:
            self.close()
            try:
                if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                    raise
                self._path.unlink(missing_ok=True)
                return self._execute(statement, parameters)
            except (sqlite3.DatabaseError, OSError):
                self._on_unwritable("the disk is full" if is_disk_full(error, self._path.parent) else error)
                self.close()
                self._db = _open(":memory:")
                return self._execute(statement, parameters)

    def _execute(self, statement: str, parameters: Sequence[tuple]) -> list[Any]:
        if self._db is None:
            self._path.parent.mkdir(exist_ok=True)
            self._db = _open(self._path)
        with self._db:
            return [row for values in parameters for row in self._db.execute(statement, values)]


def _open(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=30)
    try:
        # Checksums find what a power cut spoils, so nothing waits for the disk.
        db.executescript("""
            PRAGMA synchronous = OFF;
            PRAGMA secure_delete = ON;
            CREATE TABLE IF NOT EXISTS vectors (sample INTEGER PRIMARY KEY, vector BLOB, checksum INTEGER);
        """)
    except sqlite3.DatabaseError:
        db.close()
        raise
    return db
