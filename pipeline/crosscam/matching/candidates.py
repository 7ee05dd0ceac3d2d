"""The few pairs of pieces that are worth scoring, found in time that grows linearly with their number."""

import numpy as np

from crosscam.matching.appearance import Looks
from crosscam.matching.arrays import Floats, Ints, unit
from crosscam.matching.pieces import Pieces

WINDOWS = ((24, 5), (256, 4), (4096, 4))
"""Among so many of the pieces that came last, so many of the most similar are kept."""
BLOCK = 256
SUCCESSORS = 4
_EXCLUDED = -2
"""Below any cosine."""


def candidates(pieces: Pieces, looks: Looks, horizon_s: float) -> tuple[Ints, Ints]:
    """Pairs of rows, the earlier first. Some are repeated."""
    vectors = unit(np.einsum("nmd,nm->nd", looks.vectors, looks.weight))
    rows = np.arange(len(pieces))
    oldest = np.maximum.accumulate(pieces["end_s"]).searchsorted(pieces["start_s"] - horizon_s)
    found = [_most_similar(vectors, rows, oldest, WINDOWS), _successors(pieces)]
    # On a busy site the horizon holds more than the widest window. Pieces are then also sorted into
    # cells of similar looks, within each of which that window reaches all the way back.
    cells = int(np.median(rows - oldest)) * 2 // WINDOWS[-1][0]
    if cells > 1:
        centres = vectors[np.linspace(0, len(rows) - 1, min(cells, 256)).astype(int)]
        cell = np.concatenate(
            [(block @ centres.T).argmax(axis=1) for block in np.array_split(vectors, cells)]
        )
        for members in (rows[cell == number] for number in np.unique(cell)):
            found.append(
                _most_similar(vectors[members], members, members.searchsorted(oldest[members]), ((4096, 2),))
            )
    earlier, later = np.concatenate(found, axis=1)
    return earlier, later


def _most_similar(vectors: Floats, rows: Ints, oldest: Ints, windows: tuple[tuple[int, int], ...]) -> Ints:
    """Each of `rows` with the most similar in each window before it, back to its `oldest`."""
    found = [np.empty((2, 0), np.int64)]
    for start in range(0, len(rows), BLOCK):
        later = np.arange(start, min(start + BLOCK, len(rows)))
        widest = max(oldest[start], start - windows[-1][0])
        similarity = vectors[later] @ vectors[widest : later[-1] + 1].T
        similarity[:, start - widest :][later[:, None] <= later] = _EXCLUDED
        for window, kept in windows:
            low = max(widest, start - window)
            view = similarity[:, low - widest :]
            if window <= BLOCK:
                view = np.where(later[:, None] - np.arange(low, later[-1] + 1) > window, _EXCLUDED, view)
            for _ in range(kept):
                best = view.argmax(axis=1)
                real = view[later - start, best] > _EXCLUDED
                found.append(rows[np.array([best + low, later])[:, real]])
                view[later - start, best] = similarity[later - start, best + low - widest] = _EXCLUDED
    return np.concatenate(found, axis=1)


def _successors(pieces: Pieces) -> Ints:
    """Each piece that has a path, with the next few that its camera shows after it, however they look."""
    found = [np.empty((2, 0), np.int64)]
    with_path = np.flatnonzero(~np.isnan(pieces["frame_size"]))
    for camera in np.unique(pieces["camera"][with_path]):
        rows = with_path[pieces["camera"][with_path] == camera]
        following = pieces["start_s"][rows].searchsorted(pieces["end_s"][rows], "right")
        for step in range(SUCCESSORS):
            found.append(np.array([rows, rows[np.minimum(following + step, len(rows) - 1)]]))
    return np.concatenate(found, axis=1)
