"""The numbers that were merged away, each anchored to a moment of a track so that it follows its object."""

import sqlite3

from crosscam.matching.records import Anchor
from crosscam.store.observations import Observations

_FOLLOW = """UPDATE aliases SET identity = coalesce((
    SELECT identity FROM pieces WHERE track_id = aliases.track_id AND start_s <= time_s
    ORDER BY start_s DESC LIMIT 1
), identity)"""


class Aliases:
    """One with no anchor stays with the identity that it leads to. Write inside `Store.transaction`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, announced: int, identity: int, anchor: Anchor | None) -> None:
        """The numbers that led to `announced` now lead to `identity` too."""
        announced, identity = int(announced), int(identity)
        track_id = anchor and Observations(self._db).track_id(anchor.camera, anchor.track)
        time_s = float(anchor.time_s) if anchor and track_id else None
        self._db.execute("UPDATE aliases SET identity = ? WHERE identity = ?", (identity, announced))
        self._db.execute("REPLACE INTO aliases VALUES (?, ?, ?, ?)", (announced, identity, track_id, time_s))

    def identities(self) -> dict[int, int]:
        """What each number leads to."""
        return dict(self._db.execute("SELECT announced, identity FROM aliases"))

    def anchors(self) -> dict[int, Anchor]:
        rows = self._db.execute(
            "SELECT announced, camera, number, time_s FROM aliases JOIN tracks ON id = track_id"
        )
        return {announced: Anchor(*anchor) for announced, *anchor in rows}

    def follow_anchors(self, track_id: int | None = None) -> None:
        """Lead the aliases that are anchored in one track, or in any, to whoever is there now."""
        if track_id is None:
            self._db.execute(_FOLLOW)
        else:
            self._db.execute(f"{_FOLLOW} WHERE track_id = ?", (track_id,))

    def erase_anchors(self, track_id: int, since_s: float, until_s: float) -> None:
        self._db.execute(
            "UPDATE aliases SET track_id = NULL, time_s = NULL WHERE track_id = ? AND time_s BETWEEN ? AND ?",
            (track_id, since_s, until_s),
        )
