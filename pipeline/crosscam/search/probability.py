"""The probability that a query shows each identity, by the matcher's own calibration."""

from dataclasses import replace
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from crosscam.core.knowledge import SiteKnowledge
from crosscam.core.tracklets import NO_PATH, Tracklet
from crosscam.core.updates import UNKNOWN_HEADING
from crosscam.matching.features import COHORT
from crosscam.matching.model import SiteModel
from crosscam.matching.network import CameraNetwork
from crosscam.matching.segments import Segments, tabulate
from crosscam.matching.serialisation import from_json
from crosscam.search.index import Index
from crosscam.search.vectors import Ids, Vectors
from crosscam.store import Store
from crosscam.store.observations import EMBEDDING_DTYPE
from crosscam.store.search_queries import samples_of

_QUERY = 0
"""In place of an identity's number."""


class Query(NamedTuple):
    """One crop from an unknown camera, or else an identity: its number, some sightings and their mean."""

    vector: Vectors
    monochrome: bool = False
    identity: int | None = None
    sightings: Ids | None = None


class Calibrator:
    """For one kind of object."""

    def __init__(self, store: Store, model: SiteModel, cameras: list[str], cohort: Ids) -> None:
        self._store, self._calibration = store, model.calibration
        self._network = CameraNetwork(SiteKnowledge(), cameras)
        # What is stored of a site leaves out the cohort, which is the vectors of single people.
        segments = self._segments(self._tracklets(cohort))
        self._normalisation = model.normalisation.with_cohort(segments, segments["track"], self._network)

    @classmethod
    def of(cls, store: Store, kind: str, index: Index) -> Self | None:
        """None where the matcher has learned nothing of this kind, as after `forget`."""
        if not (learned := store.state.learned) or not len(index.rows):
            return None
        cameras, models = from_json(learned)
        own = [model for population, model in models.items() if population.rsplit(" ", 2)[0] == kind]
        if len(own) != 1 or not isinstance(own[0], SiteModel):
            return None
        one_each = index.rows["id"][np.unique(index.rows["identity"], return_index=True)[1]]
        return cls(store, own[0], cameras, one_each[:: 1 + len(one_each) // COHORT])

    def probabilities(self, query: Query, sightings: Ids, identities: int) -> dict[int, float]:
        """For the identities of these sightings, which are the likeliest of so many.

        Beforehand the query is as likely as not to show none of them, and as likely to show one as another.
        """
        if query.sightings is None:
            asked = [
                _tracklet([(UNKNOWN_HEADING, 1, query.monochrome, query.vector.astype(EMBEDDING_DTYPE))])
            ]
        else:
            asked = [replace(each, track=_QUERY) for each in self._tracklets(query.sightings)]
        segments = self._segments(asked + self._tracklets(sightings))
        numbers, first, owner = np.unique(segments["track"], return_index=True, return_inverse=True)
        features = self._normalisation.features(segments, self._network)
        later = np.setdiff1d(np.arange(len(segments)), first)
        self._normalisation.pool(features, first[owner[later]], later)
        log_ratio = self._calibration.log_ratio(features, first[:1].repeat(len(first) - 1), first[1:])
        posterior = softmax(np.append(np.log(identities), log_ratio))
        return dict(zip(numbers[1:].tolist(), posterior[1:].tolist(), strict=True))

    def _tracklets(self, sightings: Ids) -> list[Tracklet]:
        """Each has its identity's number for a track number."""
        rows = groupby(samples_of(self._store, sightings.tolist()), lambda row: row[:4])
        return [_tracklet([row[4:] for row in samples], *head[1:]) for head, samples in rows]

    def _segments(self, tracklets: list[Tracklet]) -> Segments:
        return tabulate(((each.track, each, [each]) for each in tracklets), self._network)


def _tracklet(
    samples: list[tuple], identity: int = _QUERY, camera: str = "", pooled_s: float = 0
) -> Tracklet:
    """With no path, its duration is read as that over which its vectors were averaged."""
    heading, quality, monochrome, packed = zip(*samples, strict=True)
    return Tracklet(
        *(camera, identity, "", "", 0, pooled_s, ""),
        embeddings=np.frombuffer(b"".join(packed), EMBEDDING_DTYPE).reshape(len(samples), -1),
        sample_time_s=np.zeros(len(samples)),
        heading=np.array(heading, np.int8),
        quality=np.array(quality, np.float32),
        monochrome=np.array(monochrome, np.bool_),
        path=NO_PATH,
    )
