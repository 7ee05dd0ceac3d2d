"""Matching with the whole recording in view."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from crosscam.matching.cleaning import is_dropped, split, without_bad_samples
from crosscam.matching.clustering import Join
from crosscam.matching.conclusions import camera_links, explain, overlapping_cameras
from crosscam.matching.knowledge import SiteKnowledge
from crosscam.matching.learning import learn, link
from crosscam.matching.memory import recall, remember
from crosscam.matching.pieces import Pieces, tabulate
from crosscam.matching.records import Constraint, Matching, Piece, Tracklet
from crosscam.matching.site import Cue, Site

ROUNDS = 5
LARGE_SITE_ROUNDS = 3
LARGE_SITE_PIECES = 20_000


def match_offline(
    tracklets: Iterable[Tracklet],
    knowledge: SiteKnowledge,
    learned: Mapping[str, Any] | None = None,
    without: Collection[Cue] = (),
    constraints: Iterable[Constraint] = (),
) -> Matching:
    """Give every piece of every tracklet an identity. Times go in and come out on each camera's own clock.

    `learned` is an earlier `Matching.learned` to start from. `without` switches cues off, for measuring them.
    """
    populations = defaultdict(list)
    for tracklet in sorted(tracklets, key=lambda t: (t.start_s, t.camera, t.track)):
        if not is_dropped(tracklet, knowledge, without):
            tracklet = without_bad_samples(tracklet)
            populations[tracklet.population].append(tracklet)

    parts = populations.pop("", [])  # With nothing to compare, each is an identity of its own.
    identities = list(range(len(parts)))
    joins: list[Join] = []
    models = {}
    for population, members in sorted(populations.items()):
        site, earlier = recall(learned, population, knowledge, without)
        pieces = _pieces(members, site)
        model = learn(pieces, site, earlier, ROUNDS if len(pieces) < LARGE_SITE_PIECES else LARGE_SITE_ROUNDS)
        models[population] = site, model
        identity, joined = link(pieces, model, site)
        offset = len(parts)
        parts += pieces["tracklet"].tolist()
        identities += (identity + offset).tolist()
        joins += [join._replace(kept=join.kept + offset, absorbed=join.absorbed + offset) for join in joined]

    found, rows = _numbered(parts, identities, knowledge)
    links = explain(found, rows, joins)
    return Matching(
        found,
        links,
        {},
        camera_links(found, links, overlapping_cameras(models.values()), knowledge),
        remember(learned, models),
    )


def _pieces(tracklets: list[Tracklet], site: Site) -> Pieces:
    parts = split(tracklets) if Cue.SPLITTING in site.cues else [[tracklet] for tracklet in tracklets]
    tracks = [track for track, of_track in enumerate(parts) for _ in of_track]
    pieces = tabulate([part for of_track in parts for part in of_track], tracks, site)
    sizes = np.bincount(tracks)
    ends = pieces["start_s"][sizes.cumsum() - sizes], pieces["end_s"][sizes.cumsum() - 1]
    pieces["track_s"] = np.column_stack(ends)[tracks]
    return pieces[pieces["start_s"].argsort(kind="stable")]


def _numbered(
    parts: list[Tracklet], identities: list[int], knowledge: SiteKnowledge
) -> tuple[list[Piece], list[int]]:
    """Pieces in order of start, with needless cuts healed, and the part with which each begins."""
    start_s = [part.start_s + knowledge.camera(part.camera).clock_offset_s for part in parts]
    pieces: list[Piece] = []
    rows = []
    numbers: dict[int, int] = {}
    latest: dict[tuple[str, int], int] = {}
    for row in sorted(range(len(parts)), key=start_s.__getitem__):
        part, identity = parts[row], numbers.setdefault(identities[row], len(numbers) + 1)
        at = latest.get((part.camera, part.track))
        if at is not None and pieces[at].identity == identity:
            pieces[at] = replace(pieces[at], end_s=part.end_s)
        else:
            latest[part.camera, part.track] = len(pieces)
            pieces.append(Piece(part.camera, part.track, part.start_s, part.end_s, identity))
            rows.append(row)
    return pieces, rows
