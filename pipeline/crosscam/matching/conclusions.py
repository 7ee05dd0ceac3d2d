"""From segments with identities to the pieces of each track, and the links that explain each identity."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import median

import numpy as np
from scipy.special import expit

from crosscam.matching.arrays import CHUNK, Ints
from crosscam.matching.evidence import pair_reasons
from crosscam.matching.knowledge import SiteKnowledge
from crosscam.matching.model import SiteModel
from crosscam.matching.network import INSTANT_S, CameraNetwork
from crosscam.matching.records import CameraLink, Link, Piece
from crosscam.matching.segments import JOIN_TERMS, Segments


class Pieces:
    """The runs of a track's segments that have one identity, in order of start."""

    def __init__(self, segments: Segments) -> None:
        self._segments = segments
        rows = segments["track"].argsort(kind="stable")
        track, identity = segments["track"][rows], segments["identity"][rows]
        goes_on = (track[1:] == track[:-1]) & (identity[1:] == identity[:-1])
        goes_on &= segments["start_s"][rows[1:]] - segments["end_s"][rows[:-1]] < INSTANT_S
        begins = np.append(True, ~goes_on)
        order = rows[begins].argsort()
        self.first, self.last = rows[begins][order], rows[np.append(~goes_on, True)][order]
        """Rows of segments."""
        self._members = np.sort(order.argsort()[begins.cumsum() - 1] * len(rows) + rows)

        identity = segments["identity"][self.first]
        order = identity.argsort(kind="stable")
        self.earlier = np.full(len(order), -1)
        """The piece before each in its identity, or -1."""
        self.earlier[order[1:]] = np.where(identity[order[1:]] == identity[order[:-1]], order[:-1], -1)

    def followed_tracks(self) -> Ints:
        """The track of the piece before each, or -1."""
        return np.where(self.earlier < 0, -1, self._segments["track"][self.first[self.earlier]])

    def records(self, pieces: Ints | list[int] | slice) -> list[Piece]:
        tracklets, first = self._segments["tracklet"], self.first[pieces]
        ends = zip(
            tracklets[first],
            tracklets[self.last[pieces]],
            self._segments["identity"][first].tolist(),
            strict=True,
        )
        return [
            Piece(start.camera, start.track, start.start_s, end.end_s, identity)
            for start, end, identity in ends
        ]

    def links(self, pieces: Ints, model: SiteModel, network: CameraNetwork, offset: int = 0) -> list[Link]:
        """Into those of these pieces that have an earlier one. `offset` is added to their positions.

        Time and place are those of the two pieces themselves. What other sightings add stands apart.
        """
        segments, pieces = self._segments, pieces[self.earlier[pieces] >= 0]
        links: list[Link] = []
        for later in (pieces[start : start + CHUNK] for start in range(0, len(pieces), CHUNK)):
            earlier, second = self.earlier[later], self.first[later]
            first = self._members[self._members.searchsorted(earlier * len(segments) + second) - 1] % len(
                segments
            )
            log_odds, terms = segments["log_odds"][second], segments["terms"][second]
            reasons = dict(zip(JOIN_TERMS, terms.T, strict=True))
            own = pair_reasons(segments, first, second, model, network)
            own["transit"] += own.pop("at once")
            reasons |= {name: values * (reasons["correction"] == 0) for name, values in own.items()}
            reasons["other sightings"] = log_odds - sum(reasons.values())
            table = np.column_stack(list(reasons.values())).astype(float).round(2).tolist()
            shown = (
                {name: value for name, value in zip(reasons, row, strict=True) if value} for row in table
            )
            links += map(
                Link,
                (earlier + offset).tolist(),
                (later + offset).tolist(),
                expit(log_odds.astype(float)).tolist(),
                shown,
            )
        return links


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
