"""Each sighting's vector: the mean of its stored embeddings, or of its crops as a text model sees them."""

import io
import logging
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crosscam.core.errors import InputError
from crosscam.search.photo import decode_photo
from crosscam.store import Store
from crosscam.store.observations import EMBEDDING_DTYPE
from crosscam.store.search_queries import best_samples_of, embeddings_of, sample_ids
from crosscam.store.vector_cache import VectorCache

log = logging.getLogger(__name__)

Vectors = NDArray[np.float32]
Ids = NDArray[np.int64]

_MIN_WEIGHT = 1e-3
_CACHED_DTYPE = np.dtype("<f2")


def stored_vectors(store: Store, sightings: Ids) -> tuple[Ids, Vectors]:
    """Those of the sightings that have embeddings, in ascending order, and their vectors."""
    return _weighted_means(embeddings_of(store, sightings.tolist()), EMBEDDING_DTYPE)


def open_cache(path: Path) -> VectorCache:
    message = "%s cannot be written (%s), so each search embeds the crops again."
    return VectorCache(path, on_unwritable=lambda error: log.warning(message, path, error))


class CropVectors:
    """A text model's vectors of each sighting's best crops. Each is computed once, and kept in a file."""

    def __init__(
        self, store: Store, path: Path, embed: Callable[[list[NDArray[np.uint8]]], Vectors], crops_each: int
    ) -> None:
        self.name, self.embedded = path.stem, 0
        self._store, self._cache, self._embed, self._crops_each = store, open_cache(path), embed, crops_each
        self._site_id = store.state.site_id

    def close(self) -> None:
        self._cache.close()

    def __call__(self, sightings: Ids) -> tuple[Ids, Vectors]:
        """Those of the sightings whose crops have been embedded, in ascending order, and their vectors."""
        return self._vectors(sightings[:0] if self._cache.is_empty() else sightings, embedding=False)

    def embed(self, sightings: Ids) -> tuple[Ids, Vectors]:
        """The same, of all that have crops."""
        return self._vectors(sightings, embedding=True)

    def drop_deleted(self) -> None:
        """Erase the vectors of crops that the store no longer has."""
        self._cache.keep_only(sample_ids(self._store))

    def _vectors(self, sightings: Ids, embedding: bool) -> tuple[Ids, Vectors]:
        samples = best_samples_of(self._store, sightings.tolist(), self._crops_each)
        # The checksum covers the sample too, so another store's vector under the same id is not used.
        seeds = {id_: zlib.crc32(f"{self._site_id} {id_} {quality}".encode()) for _, id_, quality in samples}
        known = {
            id_: vector
            for id_, vector, checksum in self._cache.get(list(seeds))
            if id_ in seeds and zlib.crc32(vector, seeds[id_]) == checksum
        }
        if embedding and (new := self._compute([id_ for id_ in seeds if id_ not in known])):
            self._cache.put([(id_, vector, zlib.crc32(vector, seeds[id_])) for id_, vector in new.items()])
            known |= new
        unfinished = {sighting for sighting, id_, _ in samples if id_ not in known}
        rows = (
            (sighting, quality, known[id_])
            for sighting, id_, quality in samples
            if sighting not in unfinished
        )
        return _weighted_means([row for row in rows if row[2]], _CACHED_DTYPE)

    def _compute(self, samples: list[int]) -> dict[int, bytes]:
        """A crop that is absent or unusable gets an empty vector, so that it is not tried again."""
        crops = {}
        for id_ in samples:
            try:
                crops[id_] = decode_photo(io.BytesIO(self._store.observations.jpeg(id_) or b""), "A crop")
            except InputError:
                continue
        self.embedded += len(crops)
        vectors = zip(crops, self._embed(list(crops.values())) if crops else (), strict=True)
        finite = {id_: row.astype(_CACHED_DTYPE).tobytes() for id_, row in vectors if np.isfinite(row).all()}
        return dict.fromkeys(samples, b"") | finite


def _weighted_means(rows: list[tuple[int, float, bytes]], dtype: np.dtype) -> tuple[Ids, Vectors]:
    """From rows of sighting, quality and packed vector, each sighting's mean at unit length."""
    sums: dict[int, Vectors] = {}
    for sighting, quality, packed in rows:
        weighted = np.frombuffer(packed, dtype) * np.float32(max(quality, _MIN_WEIGHT))
        sums[sighting] = sums[sighting] + weighted if sighting in sums else weighted
    sightings = sorted(sums)
    means = np.array([sums[sighting] for sighting in sightings], np.float32, ndmin=2)[: len(sightings)]
    lengths = np.sqrt(np.einsum("ij,ij->i", means, means))
    return np.array(sightings, np.int64), means / lengths.clip(1e-12)[:, None]
