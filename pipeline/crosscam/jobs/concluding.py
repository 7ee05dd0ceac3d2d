"""The end of every job: match what the store has observed, and write the outputs."""

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from crosscam.config import SiteConfig, StrPath
from crosscam.errors import InputError
from crosscam.matching import SiteKnowledge, match_offline, match_online
from crosscam.outputs import files
from crosscam.outputs.days import Days
from crosscam.outputs.writing import write_current
from crosscam.store import Fault, Store
from crosscam.store.renumbering import renumbered


@dataclass(frozen=True, slots=True)
class Result:
    """How a job ended. The counts include earlier runs on the folder, but not the days in `days/`."""

    folder: Path
    cameras: int
    frames: int
    seconds: float
    identities: dict[str, int]
    """The counted ones, by label."""
    in_several_cameras: int
    faults: list[Fault]
    interrupted: bool
    changed: bool
    """False where the folder was already up to date."""
    identities_by_kind: dict[str, int]
    """The same identities, as `person`, `vehicle` or a class that is only tracked."""
    fragments: int
    """How many more identities there are, which are not counted."""

    @property
    def report(self) -> Path:
        return self.folder / files.REPORT

    @classmethod
    def of(cls, store: Store, changed: bool = True) -> Self:
        counts = store.conclusions.counts()
        return cls(
            store.folder,
            len(store.note("cameras")),
            sum(stretch.frames for stretch in store.observations.coverage()),
            store.note("seconds"),
            counts.identities_by_label,
            counts.in_several_cameras,
            store.observations.faults(),
            store.note("status") != "finished",
            changed,
            counts.identities_by_kind,
            counts.fragments,
        )


def matching_notes(config: SiteConfig | None, learned_from: StrPath | None) -> dict[str, Any]:
    """The store's notes that steer matching. What is not given here stays as it was."""
    notes: dict[str, Any] = {}
    if config:
        notes["knowledge"] = config.knowledge().model_dump(mode="json", exclude_defaults=True)
        if "horizon_s" in config.model_fields_set:  # Even if it is the default, which a release may change.
            notes["knowledge"]["horizon_s"] = config.horizon_s
        if config.timezone:
            notes["timezone"] = config.timezone
    if earlier := learned_from or (config and config.learned_from):
        with Store.reading(Path(earlier)) as store:
            if store.note("learned") is None:
                raise InputError(
                    f"The run in {earlier} holds nothing learned. "
                    f"Let it finish or, after a `forget`, run: crosscam link {earlier}"
                )
            notes |= {"prior": store.note("learned"), "learned_from": str(Path(earlier).resolve())}
    return notes


def refuse_own_lessons(notes: dict[str, Any], folder: Path) -> None:
    if notes.get("learned_from") == str(folder.resolve()):
        raise InputError(
            f"{folder} cannot learn from itself: it would count its evidence twice. Name another run."
        )


def is_up_to_date(store: Store, notes: dict[str, Any]) -> bool:
    """Whether the outputs are all there, made from the latest observations with these notes."""
    return (
        bool(store.note("outputs_written"))
        and all((store.note(name) or None) == (value or None) for name, value in notes.items())
        and all((store.folder / name).is_file() for name in files.ALWAYS_WRITTEN)
    )


def conclude(store: Store, notes: dict[str, Any], clock_zero: float | None = None) -> None:
    """Match again with `notes` in force, and replace the outputs.

    Where `clock_zero` is given, the run's `seconds` becomes the time from then, by `time.monotonic`.
    """
    setting = {name: store.note(name) for name in ("knowledge", "online", "prior")} | notes
    knowledge = SiteKnowledge.model_validate(setting["knowledge"] or {})
    match = match_online if setting["online"] else match_offline
    constraints = list(store.constraints.by_id().values())
    matching = match(
        list(store.observations.tracklets()), knowledge, setting["prior"], constraints=constraints
    )
    with store.transaction():
        offsets_s = {name: camera.clock_offset_s for name, camera in knowledge.cameras.items()}
        matching, alias_anchors = renumbered(store, matching)
        store.conclusions.replace(matching, offsets_s, alias_anchors)
        store.set_notes(
            **notes, learned=matching.learned, matching_id=uuid.uuid4().hex, outputs_written=False
        )
    days = Days.of(store)
    for day in days.filed(store):
        days.write(day)
    write_current(store, clock_zero)
    store.set_notes(outputs_written=True)
