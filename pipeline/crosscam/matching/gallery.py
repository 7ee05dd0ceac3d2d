"""What the online matcher remembers of one population, and how it keeps learning from it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from crosscam.matching.appearance import Looks
from crosscam.matching.arrays import Ints
from crosscam.matching.clustering import Join, cluster
from crosscam.matching.learning import learn
from crosscam.matching.model import SiteModel
from crosscam.matching.pieces import PIECE_DTYPE, tabulate
from crosscam.matching.records import Tracklet
from crosscam.matching.site import Site

LEARNING_PIECES = 2048
"""So many tracks are kept for learning even when they are past the horizon, and never matched."""
GROWTH = 0.25
"""The model is learned again whenever this share of the samples held is new."""
YOUNG_PIECES = 200
"""Until it has seen so many, the model starts afresh each time rather than build on a poor start."""
FAMILIAR_TRACKS = 24
RECENT = 48
CANDIDATES = 6
LEVELS = (0.0,)


class Gallery:
    def __init__(self, site: Site, model: SiteModel | None) -> None:
        self.site, self.model = site, model
        self._seed_pieces = model.pieces if model else 0
        self._pieces = np.empty(0, PIECE_DTYPE)
        self._identity = np.empty(0, np.int64)
        self._looks = Looks.blank(0, 0)
        """These three have a row for each of `_size` tracks, and room for more."""
        self._size = 0
        self._tracks = 0
        self._open: dict[tuple[str, int], int] = {}
        self._samples_held = self._samples_new = 0
        self._seen: Counter[tuple[str, bool]] = Counter()
        self._seen_at_learning = self._seen.copy()

    def __len__(self) -> int:
        return self._size

    def observe(self, tracklet: Tracklet, identity: int, ended: bool, now_s: float) -> list[Join]:
        """Take in a track as it now stands. The joins are between identities, and keep the older."""
        key = tracklet.camera, tracklet.track
        is_new = key not in self._open
        if is_new:
            self._tracks += 1
        row = self._open.setdefault(key, self._size)
        new_samples = len(tracklet.embeddings) - (
            0 if is_new else len(self._pieces["tracklet"][row].embeddings)
        )
        piece = tabulate([tracklet], [self._tracks if is_new else self._pieces["track"][row]], self.site)
        self._size += is_new
        self._samples_new += new_samples
        stale = (
            self.model is None or row == len(self._pieces) or self._samples_new > GROWTH * self._samples_held
        )
        if row == len(self._pieces):
            self._pieces, self._identity = np.append(self._pieces, piece), np.append(self._identity, 0)
        self._pieces[row], self._identity[row] = piece[0], identity
        if new_samples:
            stale |= self._is_unfamiliar(tracklet, is_new)
        if self.model is None or stale or not self.model.knows_cameras(piece):
            model = self._learn_again(now_s)
            row = self._open[key]
        else:
            model = self.model
            self._looks.put(slice(row, row + 1), model.space.looks(piece, self.site))
        if ended:
            del self._open[key]
        # A track that is hidden may yet come back, so it counts as present until it has ended.
        present = list(self._open.values())
        self._pieces["end_s"][present] = np.maximum(self._pieces["end_s"][present], now_s)
        return self._match(row, model) if new_samples or ended else []

    def _is_unfamiliar(self, tracklet: Tracklet, is_new: bool) -> bool:
        """Whether a camera, by day or by night, has shown much more than the model was learned from."""
        scene = tracklet.camera, bool(tracklet.monochrome[-1])
        self._seen[scene] += is_new or not self._seen[scene]
        return (
            self._seen_at_learning[scene] < FAMILIAR_TRACKS
            and self._seen[scene] > 1.5 * self._seen_at_learning[scene]
        )

    def _match(self, row: int, model: SiteModel) -> list[Join]:
        pieces, identity = self._pieces[: self._size], self._identity[: self._size]
        partners = self._candidates(row)
        if not len(partners):
            return []
        names = np.unique(np.append(identity[partners], identity[row]))
        place = np.minimum(names.searchsorted(identity), len(names) - 1)
        rows = np.flatnonzero(names[place] == identity)
        rows = rows[pieces["start_s"][rows].argsort(kind="stable")]
        group = place[rows]
        one_of_each = np.unique(group, return_index=True)[1]
        pairs = np.full(len(names), one_of_each[place[row]]), one_of_each
        _, joins = cluster(pieces[rows], self._looks.take(rows), group, pairs, model, self.site, LEVELS)

        merges = []
        for join in joins:
            older, younger = sorted(names[[join.kept, join.absorbed]].tolist())
            names[join.kept] = older
            identity[identity == younger] = older
            merges.append(join._replace(kept=older, absorbed=younger))
        return merges

    def _candidates(self, row: int) -> Ints:
        """The most similar tracks of other identities, among the most recent and among all in the horizon."""
        pieces, identity = self._pieces[: self._size], self._identity[: self._size]
        gap_s = pieces["start_s"][row] - pieces["end_s"]
        rows = np.flatnonzero((gap_s <= self.site.knowledge.horizon_s) & (identity != identity[row]))
        if len(rows) <= 2 * CANDIDATES:
            return rows
        vectors = self._looks.vectors[rows[0] : self._size]
        own = np.tile(self._looks.vectors[row].sum(axis=0), 2)
        unlikeness = -(vectors.reshape(len(vectors), -1) @ own)[rows - rows[0]]
        recent = gap_s[rows].argpartition(min(RECENT, len(rows) - 1))[:RECENT]
        nearest = (
            unlikeness.argpartition(CANDIDATES)[:CANDIDATES],
            recent[unlikeness[recent].argsort()[:CANDIDATES]],
        )
        return rows[np.concatenate(nearest)]

    def _learn_again(self, now_s: float) -> SiteModel:
        """Forget what is past the horizon, learn from the rest, and make room for what comes before next time."""
        kept = self._pieces["end_s"][: self._size] >= now_s - self.site.knowledge.horizon_s
        kept[-LEARNING_PIECES:] = kept[list(self._open.values())] = True
        rows = np.flatnonzero(kept)
        self._open = {key: int(rows.searchsorted(row)) for key, row in self._open.items()}
        pieces, self._size = self._pieces[rows], len(rows)

        ordered = pieces[pieces["start_s"].argsort(kind="stable")]
        if len(pieces) < min(self._seed_pieces, LEARNING_PIECES):
            self.model = learn(ordered, self.site, self.model, rounds=1)
        elif self.model is None or len(pieces) < YOUNG_PIECES:
            self.model = learn(ordered, self.site, None, rounds=3)
        else:
            self.model = learn(ordered, self.site, replace(self.model, pieces=0), rounds=1)
        self._samples_held, self._samples_new = sum(len(t.embeddings) for t in pieces["tracklet"]), 0

        self._seen_at_learning = self._seen.copy()
        capacity = int(len(rows) * (1 + GROWTH)) + 1
        looks = self.model.space.looks(pieces, self.site)
        self._pieces, self._identity = np.resize(pieces, capacity), np.resize(self._identity[rows], capacity)
        self._looks = looks.take(np.arange(capacity) % len(rows))
        return self.model
