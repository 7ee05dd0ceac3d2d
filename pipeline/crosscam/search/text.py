"""Scoring sightings against a sentence, embedding the likeliest of their crops as far as time allows."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from crosscam.search.index import Index, Indexes
from crosscam.search.vectors import CropVectors, Ids, Vectors

log = logging.getLogger(__name__)

_BATCH = 16
_REORDERING_PERIOD_S = 1
_PROGRESS_PERIOD_S = 5
_REGRESSION_ROWS = 4096
_RIDGE = 1.0


class TextQuery(NamedTuple):
    """A sentence as one text model reads it."""

    model: str
    vector: Vectors
    weight: float
    crops: CropVectors


@dataclass
class _Cosines:
    """One model's, for each sighting in scope."""

    values: Vectors
    """Predicted, or 0, where it has not read the sighting."""
    is_read: NDArray[np.bool_]


class TextScores:
    """The weighted mean of the text models' cosines, for the sightings in scope.

    `places` are theirs in the index of re-ID vectors, `appearance`.
    """

    def __init__(
        self, indexes: Indexes, kind: str, appearance: Index, places: Ids, queries: list[TextQuery]
    ) -> None:
        self._indexes, self._kind, self._appearance, self._places = indexes, kind, appearance, places
        self._queries, self._rows = queries, appearance.rows[places]
        # -1 for a sighting out of scope. The last entry serves any higher id.
        self._place_of_id = np.full(appearance.rows["id"].max(initial=0) + 2, -1)
        self._place_of_id[self._rows["id"]] = np.arange(len(places))
        self._cosines = {}
        for query in queries:
            index = self._index(query)
            self._cosines[query.model] = _Cosines(np.zeros(len(places), "f4"), np.zeros(len(places), bool))
            self._record(query, index.rows["id"], index.scores(query.vector))
            self._predict(query)
        # A sighting with no usable crop leaves this when it is tried, though it is never read.
        self._unread = {model: ~cosines.is_read for model, cosines in self._cosines.items()}

    @property
    def searched(self) -> Mapping[str, float]:
        """The share of the sightings that each model has been through."""
        return {model: 1 - int(unread.sum()) / max(len(unread), 1) for model, unread in self._unread.items()}

    def read(self, time_limit_s: float) -> None:
        """The models take turns, cheapest first, and each leaves the time that it does not need."""
        waiting = [query for query in self._queries if self._unread[query.model].any()]
        left_s = 0.0
        for query in waiting if time_limit_s else ():
            allowed_s = time_limit_s / len(waiting) + left_s
            left_s = max(allowed_s - self._read(query, allowed_s), 0)

    def of_likeliest(self, identities: int) -> tuple[Ids, Vectors]:
        """The likeliest sightings of the likeliest identities, and their scores by the full vectors."""
        is_read = np.any([cosines.is_read for cosines in self._cosines.values()], axis=0)
        sightings = self._appearance.shortlist(self._places[is_read], self._fused()[is_read], identities)
        for query in self._queries:
            self._record(query, *query.crops(sightings))
        return sightings, self._fused()[self._place_of_id[sightings]]

    def _fused(self) -> Vectors:
        values = [cosines.values for cosines in self._cosines.values()]
        return np.average(values, 0, [query.weight for query in self._queries])

    def _index(self, query: TextQuery, more_tracks: Ids | None = None) -> Index:
        crops = query.crops
        return self._indexes.get(f"{crops.name}-{self._kind}", self._kind, crops, more_tracks)

    def _read(self, query: TextQuery, time_limit_s: float) -> float:
        """Gives the time taken. The first batch is not timed, since it loads the model, or builds it."""
        unread, was_read = self._unread[query.model], self._cosines[query.model].is_read.copy()
        shuffled = np.random.default_rng(0).permutation(len(unread))
        order, started, spent_s, ordered_s, told_s = shuffled[:0], None, 0.0, -np.inf, -np.inf
        while unread.any() and spent_s < time_limit_s:
            if spent_s >= ordered_s + _REORDERING_PERIOD_S:
                order = shuffled[unread[shuffled]]
                order, ordered_s = order[np.argsort(-self._fused()[order], kind="stable")], spent_s
            batch, order = np.split(order, [_BATCH])
            embedded = query.crops.embedded
            found, vectors = query.crops.embed(self._rows["id"][batch])
            unread[batch] = False
            started = started or time.monotonic()
            spent_s = time.monotonic() - started
            self._record(query, found, vectors)
            if query.crops.embedded > embedded and spent_s >= told_s + _PROGRESS_PERIOD_S:
                message, told_s = "Embedding crops with %s, which is done once: %s of %s sightings.", spent_s
                log.info(message, query.model, f"{(~unread).sum():,}", f"{len(unread):,}")
            if spent_s >= min(ordered_s + _REORDERING_PERIOD_S, time_limit_s):
                self._predict(query)
        if (is_new := self._cosines[query.model].is_read & ~was_read).any():
            self._index(query, self._rows["track_id"][is_new])
        return spent_s

    def _record(self, query: TextQuery, sightings: Ids, values: Vectors) -> None:
        """`values` are the sightings' cosines, or their vectors."""
        values = values @ query.vector if values.ndim > 1 and len(values) else values.ravel()
        places = self._place_of_id.take(sightings, mode="clip")
        cosines, in_scope = self._cosines[query.model], places >= 0
        cosines.values[places[in_scope]], cosines.is_read[places[in_scope]] = values[in_scope], True

    @threadpool_limits.wrap(limits=1, user_api="blas")  # Its threads would spin on the models' cores.
    def _predict(self, query: TextQuery) -> None:
        """Ridge regression from the re-ID vectors, which every sighting has, to the cosines known so far."""
        cosines = self._cosines[query.model]
        read = np.flatnonzero(cosines.is_read)
        if not 0 < len(read) < len(cosines.is_read):
            return
        read = read[:: 1 + len(read) // _REGRESSION_ROWS]
        x, y = self._appearance.vectors(self._places[read]), cosines.values[read]
        centred = x - x.mean(axis=0)
        slope = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(x.shape[1], dtype="f4"), centred.T @ y)
        predicted = self._appearance.along(slope)[self._places] + y.mean() - x.mean(axis=0) @ slope
        cosines.values = np.where(cosines.is_read, cosines.values, predicted)
