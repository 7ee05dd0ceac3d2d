"""What the online matcher remembers of one population, and how it keeps learning from it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from crosscam.matching.appearance import Looks
from crosscam.matching.arrays import Flags, Ints
from crosscam.matching.clustering import Join, cluster
from crosscam.matching.learning import learn
from crosscam.matching.model import SiteModel
from crosscam.matching.pieces import PIECE_DTYPE, tabulate
from crosscam.matching.records import Tracklet
from crosscam.matching.site import Site

LEARNING_PIECES = 2048
"""So many tracks are kept for learning even when they are past the horizon, and never matched."""
MOST_LEARNING_PIECES = 8192
"""Bounds the pause that learning makes."""
GROWTH = 0.25
"""The model is learned again whenever this share of the samples held is new."""
YOUNG_PIECES = 200
"""Until it has seen so many, the model starts afresh each time rather than build on a poor start."""
FAMILIAR_TRACKS = 24
"""Until a camera has shown so many, the model is learned again each time that their number grows by half."""
RECENT = 48
CANDIDATES = 6
"""So many tracks are scored from among the `RECENT` latest, and as many from the whole horizon."""


class Gallery:
    def __init__(self, site: Site, model: SiteModel | None) -> None:
        self.site, self.model = site, model
        self._seed_pieces = model.pieces if model else 0
        # These three have a row for each of `_size` tracks, and room for more.
        self._pieces = np.empty(0, PIECE_DTYPE)
        self._identity = np.empty(0, np.int64)
        self._looks = Looks.blank(0, 0)
        self._size = 0
        self._tracks = count()
        self._open: dict[tuple[str, int], int] = {}  # The row of each track that has not ended.
        self._samples_held = self._samples_new = 0
        self._seen: Counter[tuple[str, bool]] = Counter()
        self._seen_at_learning = self._seen.copy()

    def __len__(self) -> int:
        return self._size

    @threadpool_limits.wrap(limits=1, user_api="blas")  # The cameras need the other cores.
    def observe(self, tracklet: Tracklet, identity: int, ended: bool, now_s: float) -> list[Join]:
        """Take in a track as it now stands. The joins are between identities, and keep the larger."""
        key = tracklet.camera, tracklet.track
        row = self._open.setdefault(key, self._size)
        is_new = row == self._size
        known_until_s = -np.inf if is_new else self._pieces["tracklet"][row].sample_time_s[-1]
        new_samples = int((tracklet.sample_time_s > known_until_s).sum())
        piece = tabulate(
            [tracklet], [next(self._tracks) if is_new else self._pieces["track"][row]], self.site
        )
        full = row == len(self._pieces)
        if full:
            self._pieces, self._identity = np.append(self._pieces, piece), np.append(self._identity, 0)
        self._pieces[row], self._identity[row] = piece[0], identity
        self._size += is_new
        self._samples_new += new_samples

        unfamiliar = self._count(tracklet, is_new)
        if self.model is None or full or unfamiliar or self._samples_new > GROWTH * self._samples_held:
            self.model = self._learn_again(now_s)
            row = self._open[key]
        elif new_samples:
            self._looks.put(slice(row, row + 1), self.model.space.looks(piece, self.site))
        if ended:
            del self._open[key]
        # A track that is hidden may yet come back, so it counts as present until it has ended.
        present = list(self._open.values())
        self._pieces["end_s"][present] = np.maximum(self._pieces["end_s"][present], now_s)
        return self._match(row, self.model.cautious()) if new_samples or ended else []

    def restore(self, tracklets: Sequence[Tracklet], identities: Sequence[int], now_s: float) -> None:
        """Fill an empty gallery with tracks that have ended, in order of start."""
        self._pieces = tabulate(tracklets, [next(self._tracks) for _ in tracklets], self.site)
        self._identity, self._size = np.array(identities), len(tracklets)
        for tracklet in tracklets:
            self._count(tracklet, is_new=True)
        self.model = self._learn_again(now_s)

    def forget(self, identities: Collection[int]) -> None:
        self._keep(~np.isin(self._identity[: self._size], list(identities)))

    def _keep(self, kept: Flags) -> None:
        """Drop the other tracks. This leaves no room, so the next new track brings on learning."""
        rows = np.flatnonzero(kept)
        self._open = {key: int(rows.searchsorted(row)) for key, row in self._open.items() if kept[row]}
        self._pieces, self._identity, self._size = self._pieces[rows], self._identity[rows], len(rows)
        self._looks = self._looks.take(rows[rows < len(self._looks.weight)])

    def _count(self, tracklet: Tracklet, is_new: bool) -> bool:
        """Whether its camera, by day or by night, has now shown much more than the model was learned from."""
        scene = tracklet.camera, bool(tracklet.monochrome[-1])
        self._seen[scene] += is_new or not self._seen[scene]
        before = self._seen_at_learning[scene]
        return before < FAMILIAR_TRACKS and self._seen[scene] > 1.5 * before

    def _match(self, row: int, model: SiteModel) -> list[Join]:
        """Cluster this track's identity with those of its candidates, each with all of its tracks."""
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
        _, joins = cluster(pieces[rows], self._looks.take(rows), group, pairs, model, self.site, levels=[0.0])

        merges = []
        for join in joins:
            pair = names[[join.kept, join.absorbed]].tolist()
            kept, absorbed = sorted(pair, key=lambda name: (-np.count_nonzero(identity == name), name))
            names[join.kept] = identity[identity == absorbed] = kept
            merges.append(join._replace(kept=kept, absorbed=absorbed))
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
        """Drop what is past the horizon, learn from the rest, and make room for more."""
        kept = self._pieces["end_s"][: self._size] >= now_s - self.site.knowledge.horizon_s
        kept[-LEARNING_PIECES:] = kept[list(self._open.values())] = True
        self._keep(kept)
        pieces = self._pieces

        examples = pieces[pieces["start_s"].argsort(kind="stable")][-MOST_LEARNING_PIECES:]
        if len(examples) < min(self._seed_pieces, LEARNING_PIECES):  # An earlier run's model knows more.
            model = learn(examples, self.site, self.model, rounds=1, online=True)
        elif self.model is None or len(examples) < YOUNG_PIECES:
            model = learn(examples, self.site, None, rounds=3, online=True)
        else:  # Build on the model, even if it has seen more than is still held.
            model = learn(examples, self.site, replace(self.model, pieces=0), rounds=1, online=True)
        self._samples_held, self._samples_new = sum(len(t.embeddings) for t in pieces["tracklet"]), 0
        self._seen_at_learning = self._seen.copy()

        padded = np.arange(int(len(pieces) * (1 + GROWTH)) + 1) % len(pieces)
        self._pieces, self._identity = pieces[padded], self._identity[padded]
        self._looks = model.space.looks(pieces, self.site).take(padded)
        return model
