"""The run state: typed facts about a site as a whole, each a row of JSON in the table `notes`."""

import json
import sqlite3
from copy import copy
from typing import Any, Generic, Literal, TypeVar

Value = TypeVar("Value")
Json = dict[str, Any]
Job = dict[str, Json]
"""What decides a run's observations: for each topic, such as `models`, its named parts."""
Tallies = dict[str, dict[str, int]]
"""For each camera, the counts that `run.json` shows."""


class Field(Generic[Value]):
    """Reads and writes the row of its name. Renaming one changes the stored format."""

    def __init__(self, default: Value) -> None:
        self._default = default

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, state: "RunState", _: type) -> Value:
        row = state.db.execute("SELECT json FROM notes WHERE name = ?", (self._name,)).fetchone()
        value = row and json.loads(row[0])
        return copy(self._default) if value is None else value

    def __set__(self, state: "RunState", value: Value) -> None:
        state.db.execute("REPLACE INTO notes VALUES (?, ?)", (self._name, json.dumps(value)))


class RunState:
    """A value is a copy: to change part of one, assign the whole."""

    __slots__ = ("db",)

    site_id = Field[str]("")
    job = Field[Job]({})
    origin = Field[str | None](None)
    """A digest of the sources and config of a run that chose its own folder, by which a repeat finds it."""
    status = Field[Literal["running", "interrupted", "finished"] | None](None)
    cameras = Field[list[str]]([])
    dated = Field[bool](False)
    """Whether times are Unix times."""
    seconds = Field[float](0)
    tallies = Field[Tallies]({})

    earlier_faults = Field[list[list[str]]]([])
    """Those that were reported before footage was last added."""

    models = Field[dict[str, dict[str, str]]]({})
    permissive = Field[bool](False)
    """Whether the run, and whatever reads its folder, may load only models whose terms are permissive."""
    backend = Field[dict[str, str] | None](None)
    every_frame = Field[bool | None](None)
    detector_size = Field[int | None](None)
    classes = Field[dict[str, Any] | None](None)
    duration_s = Field[float | None](None)

    knowledge = Field[Json | None](None)
    timezone = Field[str | None](None)
    online = Field[bool | None](None)
    live = Field[bool | None](None)
    """Whether the latest online session filed days. None if there never was a session."""
    learned_from = Field[str | None](None)
    prior = Field[Json | None](None)
    """The learned model of the run in `learned_from`."""
    learned = Field[Json | None](None)
    matching_id = Field[str | None](None)
    """Changes with every change of identities that the table `revisions` does not show."""
    matched_tracks = Field[int](0)
    """The highest row id among the tracks that a recorded run has matched."""

    next_identity = Field[int](1)
    """No number from this one on was ever given, even to someone since erased."""
    next_split_number = Field[int | None](None)
    last_tracks = Field[dict[str, int]]({})
    """Each camera's highest erased track number."""

    outputs_written = Field[bool](False)
    tracks_csv = Field[Json | None](None)
    """Where rows lie in that file; see `outputs.tracks_file`."""
    videos = Field[dict[str, str | None]]({})
    """For each camera, what its annotated video was drawn from."""
    forgetting = Field[list[float] | None](None)
    """The span of time whose files have yet to be cleared of what was erased."""
    archived_s = Field[float](0)
    """What is earlier has gone to the days' folders."""
    filed_revision = Field[int](0)
    """The days' folders show all revisions up to this one."""
    sinks = Field[dict[str, int]]({})
    """For each sink, the position of the last event that it has had."""
    expired_s = Field[float](0)

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
