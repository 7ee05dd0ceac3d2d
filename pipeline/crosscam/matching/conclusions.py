"""From pieces and the joins between them to the links that explain each identity."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import median

from crosscam.matching.clustering import Join
from crosscam.matching.knowledge import SiteKnowledge
from crosscam.matching.model import SiteModel
from crosscam.matching.records import CameraLink, Link, Piece
from crosscam.matching.site import Site


def explain(pieces: Sequence[Piece], groups: Sequence[int], joins: Sequence[Join]) -> list[Link]:
    """A link from each piece to the one before it in its identity, carrying the join that united them.

    `pieces` are in order of start, and `groups` holds the group in which each began.
    """
    absorbed_at = {join.absorbed: at for at, join in enumerate(joins)}
    links = []
    latest: dict[int, int] = {}
    for later, piece in enumerate(pieces):
        if (earlier := latest.get(piece.identity)) is not None:
            one, other, at = groups[earlier], groups[later], 0
            while one != other:
                if absorbed_at.get(other, math.inf) < absorbed_at.get(one, math.inf):
                    one, other = other, one
                at = absorbed_at[one]
                one = joins[at].kept
            links.append(Link(earlier, later, *joins[at].explained()))
        latest[piece.identity] = later
    return links


def overlapping_cameras(models: Iterable[tuple[Site, SiteModel]]) -> set[frozenset[str]]:
    return {
        frozenset(site.cameras.names[camera] for camera in overlap.cameras)
        for site, model in models
        for overlap in model.overlaps
    }


def camera_links(
    pieces: Sequence[Piece],
    links: Iterable[Link],
    overlapping: Collection[frozenset[str]],
    knowledge: SiteKnowledge,
) -> list[CameraLink]:
    gaps_s = defaultdict(list)
    for link in links:
        left, entered = pieces[link.earlier], pieces[link.later]
        if left.camera != entered.camera:
            gaps_s[left.camera, entered.camera].append(entered.start_s - left.end_s)
    return [
        CameraLink(
            left,
            entered,
            frozenset((left, entered)) in overlapping,
            len(gaps),
            median(gaps) + knowledge.camera(entered).clock_offset_s - knowledge.camera(left).clock_offset_s,
        )
        for (left, entered), gaps in sorted(gaps_s.items())
    ]
