"""Matching from the past alone: a track is named within seconds, and later merges are announced."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from crosscam.matching.cleaning import between, is_dropped, without_bad_samples
from crosscam.matching.clustering import Join
from crosscam.matching.conclusions import camera_links, explain, overlapping_cameras
from crosscam.matching.gallery import Gallery
from crosscam.matching.knowledge import SiteKnowledge
from crosscam.matching.memory import recall, remember
from crosscam.matching.model import SiteModel
from crosscam.matching.numbering import assign_numbers
from crosscam.matching.offline import match_offline
from crosscam.matching.records import (
    Anchor,
    AnchoredLink,
    Constraint,
    Matching,
    Merge,
    Piece,
    Revision,
    TrackKey,
    Tracklet,
)
from crosscam.matching.site import Cue, Site

NAMING_S = 2.0
"""A track is named at its first update after this age, or when it ends."""
UPDATE_S = 1.0
HELD_TRACKS = 2048


@dataclass(frozen=True, slots=True)
class Named:
    """A track's first identity. `join` says why, if that identity was already known."""

    camera: str
    track: int
    identity: int
    join: Join | None


class OnlineMatcher:
    """Provisional: matches all that it holds again whenever something is due."""

    def __init__(
        self,
        knowledge: SiteKnowledge,
        learned: Mapping[str, Any] | None = None,
        without: Collection[Cue] = (),
        next_identity: int = 1,
    ) -> None:
        self._knowledge, self._prior, self._without = knowledge, learned, without
        self.next_identity = next_identity
        self._last = Matching(learned=dict(learned or {}))
        self._held: dict[TrackKey, Tracklet] = {}
        self._changed: dict[TrackKey, bool] = {}
        self._pieces: dict[TrackKey, list[Piece]] = {}
        self._restored: dict[TrackKey, list[Piece]] = {}
        self._matched_s = float("-inf")

    def __len__(self) -> int:
        return len(self._held)

    def observe(self, tracklet: Tracklet, ended: bool) -> None:
        self._held[tracklet.camera, tracklet.track] = tracklet
        self._changed[tracklet.camera, tracklet.track] = ended

    def restore(self, tracklets: Iterable[Tracklet], pieces: Iterable[Piece], now_s: float) -> None:
        self._held = {(each.camera, each.track): each for each in tracklets}
        for piece in pieces:
            self._pieces.setdefault((piece.camera, piece.track), []).append(piece)
        self._restored = dict(self._pieces)

    def constrain(self, constraints: Iterable[Constraint]) -> None:
        pass

    def forget(self, identities: Collection[int]) -> None:
        for key, pieces in list(self._pieces.items()):
            if all(piece.identity in identities for piece in pieces):
                del self._pieces[key], self._held[key]
                self._changed.pop(key, None)

    def learned(self) -> dict[str, Any]:
        return self._last.learned

    def overlapping(self) -> set[frozenset[str]]:
        return {frozenset((c.from_camera, c.to_camera)) for c in self._last.camera_links if c.overlapping}

    def _parts(self, whole: Tracklet) -> list[Tracklet]:
        pieces = self._restored.get((whole.camera, whole.track), [])
        return [between(whole, p.start_s, p.end_s) for p in pieces] if len(pieces) > 1 else [whole]

    def match(self, now_s: float, final: bool = False) -> Revision:
        def age_s(key: TrackKey) -> float:
            return now_s - self._held[key].start_s - self._knowledge.camera(key[0]).clock_offset_s

        ripe = {key for key, ended in self._changed.items() if ended or age_s(key) >= NAMING_S - 1e-6}
        urgent = any(self._changed[key] or key not in self._pieces for key in ripe)
        if not (final or urgent or (ripe and now_s >= self._matched_s + 3)):
            return Revision()
        self._matched_s = now_s
        self._changed = {key: ended for key, ended in self._changed.items() if key not in ripe}
        held = [each for key, each in self._held.items() if key not in self._changed]
        held = [part for each in held for part in self._parts(each)]
        self._last = found = match_offline(held, self._knowledge, self._prior, self._without)
        overlap: dict[tuple[int, int], float] = defaultdict(float)
        for new in found.pieces:
            for old in self._pieces.get((new.camera, new.track), ()):
                if (shared_s := min(old.end_s, new.end_s) - max(old.start_s, new.start_s)) >= 0:
                    overlap[old.identity, new.identity] += shared_s + 1e-3
        numbers, aliases = assign_numbers(overlap, (p.identity for p in found.pieces), self.next_identity)
        self.next_identity = max([self.next_identity - 1, *numbers.values()]) + 1
        tracks: dict[TrackKey, list[Piece]] = defaultdict(list)
        for piece in found.pieces:
            tracks[piece.camera, piece.track].append(replace(piece, identity=numbers[piece.identity]))
        self._pieces |= tracks
        anchors = [Anchor(p.camera, p.track, p.start_s) for p in found.pieces]
        return Revision(
            [Merge(old, new, 0.9) for old, new in aliases.items()],
            dict(tracks),
            [
                AnchoredLink(anchors[k.earlier], anchors[k.later], k.confidence, k.reasons)
                for k in found.links
            ],
            dict.fromkeys(numbers.values(), True),
        )


class _GreedyMatcher:
    """Holds the tracks of the last `horizon_s` seconds, and a bounded number more to learn from."""

    def __init__(
        self,
        knowledge: SiteKnowledge,
        learned: Mapping[str, Any] | None = None,
        without: Collection[Cue] = (),
        next_identity: int = 1,
    ) -> None:
        self._knowledge, self._learned, self._without = knowledge, learned, without
        self._galleries: dict[str, Gallery] = {}
        self._open: dict[tuple[str, int], int] = {}  # The identity of each named track that has not ended.
        self._next_identity = next_identity

    def __len__(self) -> int:
        """How many tracks are held."""
        return sum(map(len, self._galleries.values()))

    def observe(self, tracklet: Tracklet, ended: bool, now_s: float) -> tuple[Named | None, list[Join]]:
        """Take in all that is known so far of one track, at a time on the site's clock.

        Gives the track's name if it gets one now, and any merges of identities that were named before.
        """
        key = tracklet.camera, tracklet.track
        is_new = key not in self._open
        if is_new:
            age_s = now_s - tracklet.start_s - self._knowledge.camera(tracklet.camera).clock_offset_s
            too_young = not ended and age_s < NAMING_S - 1e-6
            if too_young or is_dropped(tracklet, self._knowledge, self._without):
                return None, []
        identity = self._open.setdefault(key, self._next_identity)

        tracklet = without_bad_samples(tracklet)
        merges = []
        if population := tracklet.population:
            merges = self._gallery(population).observe(tracklet, identity, ended, now_s)
        for merge in merges:
            self._open.update(
                {track: merge.kept for track, held in self._open.items() if held == merge.absorbed}
            )

        named = None
        if is_new:
            # A number that is merged away before anyone hears of it is used again.
            join = next((merge for merge in merges if merge.absorbed == identity), None)
            named = Named(*key, self._open[key], join)
            merges = [merge for merge in merges if merge is not join]
            self._next_identity += join is None
        if ended:
            del self._open[key]
        return named, merges

    def restore(self, named: Iterable[tuple[Tracklet, int]], now_s: float) -> None:
        """Before the first `observe`, take back the ended tracks of an earlier run with their identities."""
        populations = defaultdict(list)
        for tracklet, identity in sorted(named, key=lambda pair: pair[0].start_s):
            self._next_identity = max(self._next_identity, identity + 1)
            tracklet = without_bad_samples(tracklet)
            if population := tracklet.population:
                populations[population].append((tracklet, identity))
        for population, members in populations.items():
            tracklets, identities = zip(*members, strict=True)
            self._gallery(population).restore(tracklets, identities, now_s)

    def forget(self, identities: Collection[int]) -> None:
        """Drop their tracks. One that is still open is named afresh at its next update."""
        self._open = {track: identity for track, identity in self._open.items() if identity not in identities}
        for gallery in self._galleries.values():
            gallery.forget(identities)

    def learned(self) -> dict[str, Any]:
        """What a later run can start from, as JSON data."""
        return remember(self._learned, self.models())

    def models(self) -> dict[str, tuple[Site, SiteModel]]:
        return {
            name: (gallery.site, gallery.model) for name, gallery in self._galleries.items() if gallery.model
        }

    def _gallery(self, population: str) -> Gallery:
        if population not in self._galleries:
            self._galleries[population] = Gallery(
                *recall(self._learned, population, self._knowledge, self._without)
            )
        return self._galleries[population]


def match_online(
    tracklets: Iterable[Tracklet],
    knowledge: SiteKnowledge,
    learned: Mapping[str, Any] | None = None,
    without: Collection[Cue] = (),
    constraints: Iterable[Constraint] = (),
) -> Matching:
    """Replay tracklets through an `OnlineMatcher` as they would have arrived. See `match_offline`."""
    ordered = sorted(
        tracklets, key=lambda t: (t.start_s + knowledge.camera(t.camera).clock_offset_s, t.track, t.camera)
    )
    matcher = _GreedyMatcher(knowledge, learned, without)
    first_identity: dict[int, int] = {}
    groups: dict[int, int] = {}
    joins: list[Join] = []
    for now_s, row, so_far, ended in _replay(ordered, knowledge):
        named, merges = matcher.observe(so_far, ended, now_s)
        if named:
            first_identity[row] = groups[row] = named.identity
            if named.join:
                groups[row] = -1 - row  # It never had an identity of its own.
                joins.append(named.join._replace(absorbed=groups[row]))
        joins += merges

    aliases: dict[int, int] = {}
    for join in reversed(joins):
        if join.absorbed > 0:
            aliases[join.absorbed] = aliases.get(join.kept, join.kept)
    rows = sorted(first_identity)
    pieces = [
        Piece(t.camera, t.track, t.start_s, t.end_s, aliases.get(first, first), first)
        for t, first in ((ordered[row], first_identity[row]) for row in rows)
    ]
    links = explain(pieces, [groups[row] for row in rows], joins)
    return Matching(
        pieces,
        links,
        aliases,
        camera_links(pieces, links, overlapping_cameras(matcher.models().values()), knowledge),
        matcher.learned(),
    )


def _replay(ordered: list[Tracklet], knowledge: SiteKnowledge) -> Iterator[tuple[float, int, Tracklet, bool]]:
    """(site time, row, the tracklet so far, whether it has ended), in time order.

    A tracklet made elsewhere has no path to unfold, and arrives whole when it starts.
    """
    offsets_s = [knowledge.camera(tracklet.camera).clock_offset_s for tracklet in ordered]
    due = [
        (offset_s + (min(t.start_s + NAMING_S, t.end_s) if len(t.path) else t.start_s), row)
        for row, (t, offset_s) in enumerate(zip(ordered, offsets_s, strict=True))
    ]
    heapq.heapify(due)
    while due:
        now_s, row = heapq.heappop(due)
        tracklet, offset_s = ordered[row], offsets_s[row]
        if not len(tracklet.path) or now_s >= tracklet.end_s + offset_s:
            yield now_s, row, tracklet, True
        else:
            yield now_s, row, between(tracklet, tracklet.start_s, now_s - offset_s), False
            heapq.heappush(due, (min(now_s + UPDATE_S, tracklet.end_s + offset_s), row))
