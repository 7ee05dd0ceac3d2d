"""The Python interface to search."""

import logging
import math
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crosscam.core.errors import InputError
from crosscam.engines import ModelSource
from crosscam.engines.terms import require_permissive
from crosscam.search.descriptions import Descriptions
from crosscam.search.filters import Moment, Scope
from crosscam.search.hits import Hit, Hits
from crosscam.search.index import Index, Indexes
from crosscam.search.models import KINDS, SearchModels
from crosscam.search.photo import MIN_SCORE, Box, Kind, Subject, choose_subject, is_person_shaped, read_photo
from crosscam.search.probability import Calibrator, Query
from crosscam.search.text import TextScores
from crosscam.search.vectors import Ids, Vectors, stored_vectors
from crosscam.store import Store
from crosscam.store.search_queries import has_crops, has_kind, identities_of
from crosscam.tracking.crops import is_grey

log = logging.getLogger(__name__)

CACHE_FOLDER = "search"
"""Inside a run's folder. All of it can be deleted at any time."""
DEFAULT_TOP = 10
DEFAULT_TIME_LIMIT_S = 10
_SPARE_CANDIDATES = 200
_CALIBRATED_IDENTITIES = 50
"""The rest are too unlike the query to take much of the probability."""
_LEAST_PROMOTED = 0.1
"""Lower probabilities leave the order to the cosine, since they favour crops too poor to rule anyone out."""
_POOLED_SIGHTINGS = 32
"""Of one identity, spread over its time."""
_CALIBRATION_PERIOD_S = 60
"""A live site goes on learning."""


class Filters(TypedDict, total=False):
    cameras: Collection[str]
    since: Moment | None
    until: Moment | None
    top: int


class Searcher:
    """Ranks a run's identities. It keeps its models and indexes, so queries after the first are quick."""

    def __init__(self, store: Store, models: SearchModels, permissive: bool, open_vocabulary: bool) -> None:
        self.store = store
        self.cache_folder = folder = store.folder / CACHE_FOLDER
        self._models, self._indexes = models, Indexes(store, folder)
        self._descriptions = Descriptions(store, folder, models, ssan=not permissive, siglip=open_vocabulary)
        self._calibrators: dict[str, tuple[object, Calibrator | None]] = {}

    @classmethod
    @contextmanager
    def open(
        cls,
        folder: Path | str,
        *,
        backend: str = "auto",
        detector: str | Path | None = None,
        person_model: str | Path | None = None,
        vehicle_model: str | Path | None = None,
        text_model: str | Path | None = None,
        open_vocabulary: bool = True,
        permissive: bool = False,
    ) -> Iterator[Self]:
        """Open a run's folder. Name the run's detector and re-ID models only if they have moved.

        Args:
            open_vocabulary: Read sentences with SigLIP too, which is downloaded when it is first needed.
            permissive: Read them without the shipped SSAN, which is for research only. A run that was
                permissive is always searched so.
        """
        given = {"detector": detector, "person": person_model, "vehicle": vehicle_model, "text": text_model}
        with Store.reading(Path(folder)) as store:
            permissive = permissive or store.state.permissive
            if permissive and text_model:
                require_permissive(ModelSource.reid(text_model))
            models = SearchModels(store, backend, given)
            with closing(cls(store, models, permissive and not text_model, open_vocabulary)) as self:
                yield self

    def close(self) -> None:
        self._descriptions.close()

    def by_photo(
        self,
        photo: Path | str | NDArray[np.uint8],
        kind: Kind | None = None,
        box: Box | None = None,
        **filters: Unpack[Filters],
    ) -> Hits:
        """`photo` is a file or RGB pixels, of a crop or a whole scene. `box` picks one object in it."""
        scope, top = self._checked(**filters)
        rgb = photo if isinstance(photo, np.ndarray) else read_photo(Path(photo))
        if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
            raise InputError(f"The photo is {rgb.dtype} of shape {rgb.shape}. Give uint8 RGB, as (h, w, 3).")
        if kind is None and box is None and is_person_shaped(rgb) and not has_kind(self.store, "vehicle"):
            kind = "person"  # No detector need be loaded to say so.
        subject = choose_subject(rgb, self._models.detect, kind, box)
        if not has_kind(self.store, subject.kind):
            log.warning("The picture is taken as a %s, and this run saw none. See --kind.", subject.kind)
            return Hits()
        x1, y1, x2, y2 = subject.xyxy
        (vector,) = self._models.embed(subject.kind, [rgb[y1:y2, x1:x2]])
        return self._rank(Query(vector, is_grey(rgb)), subject.kind, scope, top)

    def by_vector(self, embedding: ArrayLike, kind: Kind = "person", **filters: Unpack[Filters]) -> Hits:
        """`embedding` comes from the model that made the run's own, such as that of a stored sample."""
        return self._rank(Query(np.asarray(embedding, np.float32)), kind, *self._checked(**filters))

    def by_identity(self, number: int, **filters: Unpack[Filters]) -> Hits:
        """Other identities that look like this one."""
        scope, top = self._checked(**filters)
        with self.store.transaction():
            if (identity := self.store.conclusions.identity(number)) is None:
                raise InputError(f"This run has no identity {number}. See identities.csv.")
            rows = self._index(identity.kind).rows
            own, vectors = stored_vectors(self.store, _spread(rows["id"][rows["identity"] == identity.id]))
            if not len(own):
                raise InputError(
                    f"No appearance was kept of {identity.label} {identity.id}, so none can be like it."
                )
        return self._rank(Query(vectors.mean(axis=0), False, identity.id, own), identity.kind, scope, top)

    def by_text(
        self,
        sentence: str,
        kind: Kind | None = None,
        time_limit_s: float = DEFAULT_TIME_LIMIT_S,
        **filters: Unpack[Filters],
    ) -> Hits:
        """Persons or vehicles that fit an English description. By default the sentence says which.

        Crops that no earlier search has embedded are embedded, likeliest first, for about `time_limit_s`.
        """
        scope, top = self._checked(**filters)
        if not time_limit_s >= 0:
            raise InputError(f"--time-limit is {time_limit_s}. Give seconds from 0, or inf.")
        if not has_crops(self.store) and any(has_kind(self.store, each) for each in KINDS):
            raise InputError(
                f"{self.store.folder} holds no pictures. Search a folder that `crosscam run` wrote."
            )
        kind, queries = self._descriptions.read(sentence, kind)
        if not has_kind(self.store, kind):
            log.warning("The sentence is taken to be about a %s, and this run saw none. See --kind.", kind)
            return Hits()
        with self.store.transaction():
            index, embedded = self._index(kind), self._descriptions.embedded
            if not len(index.rows):  # The kind was only tracked, so nothing tells its sightings apart.
                index = self._indexes.get(
                    f"{kind}-tracked", kind, lambda ids: (ids, np.ones((len(ids), 1), "f4"))
                )
            scores = TextScores(self._indexes, kind, index, index.in_scope(scope), queries)
            scores.read(time_limit_s)
            best = self._best(*scores.of_likeliest(top + _SPARE_CANDIDATES))
            hits = Hits((self._hit(each, *best[each]) for each in list(best)[:top]), scores.searched)
            if min(hits.searched.values()) < 1:
                shares = (
                    f"{math.floor(1000 * s) / 10:g}% with {model}" for model, s in hits.searched.items()
                )
                log.warning(
                    "Of the sightings, searched so far: %s, likeliest first. Search again to go further. "
                    "See --time-limit.",
                    " and ".join(shares),
                )
            elif self._descriptions.embedded > embedded:
                self._descriptions.embed_small_kinds()
            return hits

    def prepare(self) -> None:
        """Load or build the indexes of `by_photo` and `by_vector` now, to spare the first query."""
        with self.store.transaction():
            for kind in filter(partial(has_kind, self.store), KINDS):
                self._index(kind)

    def detect(self, rgb: NDArray[np.uint8]) -> list[Subject]:
        """The persons and vehicles in a photo, from which a caller may pick a `kind` and `box`."""
        return [subject for subject in self._models.detect(rgb) if subject.score >= MIN_SCORE]

    def unknown_words(self, sentence: str) -> list[str]:
        """The words of a sentence that a search ignores."""
        return self._descriptions.unknown_words(sentence)

    def _checked(
        self,
        cameras: Collection[str] = (),
        since: Moment | None = None,
        until: Moment | None = None,
        top: int = DEFAULT_TOP,
    ) -> tuple[Scope, int]:
        if top < 1:
            raise InputError(f"--top is {top}. Give 1 or more.")
        names = [cameras] if isinstance(cameras, str) else cameras
        return Scope.checked(self.store, names, since, until), top

    def _index(self, kind: str) -> Index:
        return self._indexes.get(kind, kind, partial(stored_vectors, self.store))

    def _rank(self, query: Query, kind: str, scope: Scope, top: int) -> Hits:
        vector = query.vector
        if not 0 < (length := np.linalg.norm(vector)) < np.inf:
            raise InputError("The query's vector is zero or not finite. Try another picture.")
        with self.store.transaction():
            index = self._index(kind)
            if len(index.rows) and vector.shape != index.basis.shape[:1]:
                raise InputError(
                    f"The query has shape {vector.shape}; this run's vectors have {len(index.basis)}."
                )
            places = index.in_scope(scope)
            if query.identity:
                places = places[index.rows["identity"][places] != query.identity]
            candidates = index.shortlist(places, index.scores(vector)[places], top + _SPARE_CANDIDATES)
            sightings, vectors = stored_vectors(self.store, candidates)
            if not len(sightings):
                return Hits()
            best = self._best(sightings, vectors @ (vector / length))
            ranked, probabilities = list(best)[: max(top, _CALIBRATED_IDENTITIES)], {}
            if calibrator := self._calibrator(kind, index):
                owners = index.rows["identity"][places]
                spans = zip(owners.searchsorted(ranked), owners.searchsorted(ranked, "right"), strict=True)
                pooled = index.rows["id"][np.concatenate([_spread(places[a:b]) for a, b in spans])]
                identities = 1 + int(np.count_nonzero(np.diff(owners)))
                probabilities = calibrator.probabilities(query, pooled, identities)
                ranked.sort(key=lambda each: -max(probabilities[each], _LEAST_PROMOTED))
            return Hits(self._hit(each, *best[each], probabilities.get(each)) for each in ranked[:top])

    def _calibrator(self, kind: str, index: Index) -> Calibrator | None:
        key = index.version.matching, time.monotonic() // _CALIBRATION_PERIOD_S
        if kind not in self._calibrators or self._calibrators[kind][0] != key:
            self._calibrators[kind] = key, Calibrator.of(self.store, kind, index)
        return self._calibrators[kind][1]

    def _best(self, sightings: Ids, scores: Vectors) -> dict[int, tuple[int, float]]:
        """Each identity's best sighting and its score, best first."""
        identity_of = identities_of(self.store, sightings.tolist())
        best: dict[int, tuple[int, float]] = {}
        for place in np.argsort(-scores, kind="stable"):
            best.setdefault(identity_of[sightings[place]], (int(sightings[place]), float(scores[place])))
        return best

    def _hit(self, identity: int, sighting: int, score: float, probability: float | None = None) -> Hit:
        conclusions = self.store.conclusions
        summary = conclusions.identity(identity)
        assert summary
        sightings = list(conclusions.sightings(identity))
        best = next(each for each in sightings if each.id == sighting)
        return Hit(summary, score, best, sightings, conclusions.thumbnail(sighting), probability)


def _spread(sightings: Ids) -> Ids:
    return sightings[:: 1 + len(sightings) // _POOLED_SIGHTINGS]
