"""The pieces of tracks: the runs of a track's segments that have one identity."""

import numpy as np

from crosscam.matching.arrays import Ints
from crosscam.matching.network import INSTANT_S
from crosscam.matching.records import Piece
from crosscam.matching.segments import EXIT, Segments


class Pieces:
    """In order of start. `first` and `last` are rows of segments, and `of_row` is each row's piece."""

    def __init__(self, segments: Segments, identity: Ints | None = None) -> None:
        self.segments, self._identity = segments, segments["identity"] if identity is None else identity
        rows = segments["track"].argsort(kind="stable")
        goes_on = (np.diff(segments["track"][rows]) == 0) & (np.diff(self._identity[rows]) == 0)
        goes_on &= segments["start_s"][rows[1:]] - segments["end_s"][rows[:-1]] < INSTANT_S
        begins = np.append(True, ~goes_on)
        order = rows[begins].argsort()
        self.first, self.last = rows[begins][order], rows[np.append(~goes_on, True)][order]
        self.of_row = np.empty_like(rows)
        self.of_row[rows] = order.argsort()[begins.cumsum() - 1]

        identity = self._identity[self.first]
        order = identity.argsort(kind="stable")
        self.earlier = np.full(len(order), -1)
        """The piece before each in its identity, or -1."""
        self.earlier[order[1:]] = np.where(np.diff(identity[order]) == 0, order[:-1], -1)

    def followed_tracks(self) -> Ints:
        """The track of the piece before each, or -1."""
        return np.where(self.earlier < 0, -1, self.segments["track"][self.first[self.earlier]])

    def records(self, pieces: Ints | list[int] | slice) -> list[Piece]:
        tracklets, first = self.segments["tracklet"], self.first[pieces]
        ends = zip(
            tracklets[first], tracklets[self.last[pieces]], self._identity[first].tolist(), strict=True
        )
        return [Piece(one.camera, one.track, one.start_s, last.end_s, number) for one, last, number in ends]

    def as_segments(self) -> Segments:
        """A row for each piece, with its whole time and path."""
        joined, last = self.segments[self.first], self.segments[self.last]
        joined["end_s"] = last["end_s"]
        for name in "xy", "velocity", "size", "heading":
            joined[name][:, EXIT] = last[name][:, EXIT]
        for piece in np.flatnonzero((self.first != self.last) & ~np.isnan(joined["frame_size"])):
            joined["feet"][piece] = np.concatenate(self.segments["feet"][self.of_row == piece], axis=1)
        return joined
