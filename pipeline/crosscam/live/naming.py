"""Summing a track's updates for the online matcher, and storing the identities that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crosscam.live.events import Event
from crosscam.matching import OnlineMatcher, SiteKnowledge, Tracklet
from crosscam.matching.clustering import Join
from crosscam.matching.conclusions import camera_links
from crosscam.matching.gallery import LEARNING_PIECES
from crosscam.matching.online import Named
from crosscam.matching.records import thin_path
from crosscam.store import Store
from crosscam.store.ledger import Ledger, TrackKey
from crosscam.updates import TrackUpdate

# A parked car is one track for weeks. The matcher gets the two ends of it; the store keeps it all.
MAX_PATH_ROWS = 1200
MAX_SAMPLES = 128
_COUNTED_LINKS = 5000
"""The travel times between cameras are those of the latest so many links."""

Verdict = tuple[Named | None, list[Join]]
"""The identity that the matcher has just given a track, if any, and the identities that it merged."""


@dataclass(slots=True)
class OpenTrack:
    """The sum so far of a track's updates, without its pictures."""

    heard_s: float
    total: TrackUpdate
    ended: bool = False
    changed: bool = True
    """Since the matcher last saw it."""
    is_overdue: bool = False
    """It has been offered to the matcher for its age alone."""

    @classmethod
    def empty(cls, first: TrackUpdate, now_s: float) -> Self:
        return cls(now_s, replace(first, path=first.path[:0], samples=()))

    def add(self, update: TrackUpdate, now_s: float) -> None:
        earlier = self.total
        path = np.concatenate([earlier.path, update.path])
        path = thin_path(path[path["time_s"].argsort(kind="stable")])
        samples = [*earlier.samples, *(replace(sample, jpeg=b"") for sample in update.samples)]
        samples.sort(key=lambda sample: sample.time_s)
        del samples[MAX_SAMPLES // 2 : -MAX_SAMPLES // 2]
        self.total = replace(
            max(earlier, update, key=lambda each: each.sequence),
            path=np.delete(path, slice(MAX_PATH_ROWS // 2, -MAX_PATH_ROWS // 2)),
            samples=tuple(samples),
            model_hash=max(earlier.model_hash, update.model_hash),
        )
        self.heard_s, self.changed = now_s, True
        self.ended |= update.ended

    def tracklet(self) -> Tracklet | None:
        return Tracklet.from_updates([self.total]) if len(self.total.path) else None


class Namer:
    """The matcher of a store. It carries on from the stored identities and from what was learned."""

    def __init__(self, store: Store, knowledge: SiteKnowledge, now_s: float) -> None:
        self._store, self._ledger, self._knowledge = store, Ledger(store.db), knowledge
        self._next_identity = store.note("next_identity") or 1
        learned = store.note("learned") or store.note("prior")
        self.matcher = OnlineMatcher(knowledge, learned, next_identity=self._next_identity)
        named = self._ledger.recent(now_s - knowledge.horizon_s, LEARNING_PIECES)
        tracklets = store.observations.tracklets(named)
        self.matcher.restore(((each, named[each.camera, each.track]) for each in tracklets), now_s)
        self._saved_models: list[object] = []

    def write(self, key: TrackKey, verdict: Verdict, ended: bool) -> Iterator[Event]:
        """Put what the matcher said of a track in the store, and give the events that announce it."""
        named, merges = verdict
        # A name already allows for the merges that come with it.
        for merge in merges:
            why = merge.explained()
            self._ledger.merge(merge.absorbed, merge.kept, why)
            yield Event(
                "identities_merged", identity=merge.kept, merged=merge.absorbed, confidence=round(why[0], 3)
            )
        if named:
            explanation = named.join.explained() if named.join else None
            self._ledger.name(key, named.identity, explanation)
            if facts := self._ledger.facts(key):
                confidence = explanation and round(explanation[0], 3)
                yield Event(
                    "identity_assigned", confidence=confidence, **facts._replace(end_s=None)._asdict()
                )
        used = [*(merge.absorbed for merge in merges), named.identity if named else 0]
        if max(used) >= self._next_identity:
            self._next_identity = max(used) + 1
            self._store.set_notes(next_identity=self._next_identity)
        if ended:
            self._ledger.settle(key)
            if facts := self._ledger.facts(key):
                yield Event("track_ended", **facts._asdict())

    def save_learned(self) -> None:
        models = self.matcher.models().values()
        pieces, links = self._ledger.latest_links(_COUNTED_LINKS)
        self._store.conclusions.replace_camera_links(camera_links(pieces, links, models, self._knowledge))
        current: list[object] = [model for _, model in models]
        # What was learned takes megabytes, so it is written only when a model has been replaced.
        if list(map(id, current)) != list(map(id, self._saved_models)):
            self._store.set_notes(learned=self.matcher.learned())
            self._saved_models = current
