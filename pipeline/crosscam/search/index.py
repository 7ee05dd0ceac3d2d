"""A flat index of the sightings' vectors, reduced by truncated SVD, that shortlists for exact re-ranking."""

import json
import math
import operator
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from crosscam.core.files import replacing
from crosscam.search.filters import Scope
from crosscam.search.vectors import CropVectors, Ids, Vectors
from crosscam.store import Store
from crosscam.store.search_queries import ChangeCounters, change_counters, changed_tracks, sightings_of_kind

VectorSource = Callable[[Ids], tuple[Ids, Vectors]]
Rows = NDArray[np.void]

COMPONENTS = 192
"""The scan costs this many multiplications a sighting, whatever the model's own width."""
SIGHTINGS_PER_IDENTITY = 4
_CHUNK = 4096
_ROW_DTYPE = np.dtype(
    [
        ("id", "<i8"),
        ("track_id", "<i8"),
        ("identity", "<i8"),
        ("camera", "<i4"),
        ("start_s", "<f8"),
        ("end_s", "<f8"),
    ]
)
_ARRAYS = ("cameras", "rows", "basis", "projected")


class Version(NamedTuple):
    """The state of a store."""

    matching: str
    counters: ChangeCounters

    @classmethod
    def of(cls, store: Store) -> Self:
        matching = store.state.site_id, store.state.matching_id, store.conclusions.clock_offsets_s()
        return cls(repr(matching), change_counters(store))


@dataclass(frozen=True)
class Index:
    version: Version
    cameras: NDArray[np.str_]
    rows: Rows
    """The sightings that have a vector."""
    basis: Vectors
    """The leading components of the site's vectors, as columns."""
    blocks: list[Vectors]
    """Each row's vector along those components, cut into blocks so that an update copies only a few."""

    @classmethod
    def build(cls, store: Store, kind: str, source: VectorSource, tracks: list[int] | None = None) -> Self:
        cameras: dict[str, int] = {}
        rows = _read_rows(store, cameras, kind, tracks)
        rows, basis, projected = _project(rows, source, None)
        return cls(Version.of(store), np.array(list(cameras), np.str_), rows, basis, _cut(projected))

    def updated(self, store: Store, kind: str, source: VectorSource, more_tracks: list[int]) -> Self:
        """For a store of the same matching. It reads only those tracks and what a live site changed."""
        version = Version.of(store)
        if any(map(operator.lt, version.counters, self.version.counters)):  # The store was restored.
            return self.build(store, kind, source)
        tracks = changed_tracks(store, self.version.counters) + more_tracks
        if len(self.rows) < _CHUNK:  # So few gave a poor basis, and are quick to read again.
            return self.build(store, kind, source, tracks + self.rows["track_id"].tolist())
        cameras = {name: place for place, name in enumerate(self.cameras.tolist())}
        rows, _, projected = _project(_read_rows(store, cameras, kind, tracks), source, self.basis)
        kept = ~np.isin(self.rows["track_id"], tracks)
        masks = np.split(kept, np.cumsum([len(block) for block in self.blocks[:-1]], dtype=int))
        *blocks, last = (
            block if mask.all() else block[mask] for block, mask in zip(self.blocks, masks, strict=True)
        )
        return type(self)(
            version,
            np.array(list(cameras), np.str_),
            np.concatenate([self.rows[kept], rows]),
            self.basis,
            blocks + _cut(np.concatenate([last, projected])),
        )

    @classmethod
    def load(cls, path: Path, matching: str) -> Self | None:
        """None if the file is absent, of another matching, or damaged, which its checksums reveal."""
        # A damaged header can raise nearly anything.
        with suppress(Exception), zipfile.ZipFile(path) as archive:
            saved_matching, *counters = json.loads(archive.read("version"))
            if saved_matching == matching:
                cameras, rows, basis, projected = map(np.lib.format.read_array, map(archive.open, _ARRAYS))
                return cls(
                    Version(matching, ChangeCounters(*counters)), cameras, rows, basis, _cut(projected)
                )
        return None

    def save(self, path: Path) -> None:
        """Where the folder cannot be written, the next search builds the index again."""
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            with replacing(path, shared=True) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                archive.writestr("version", json.dumps([self.version.matching, *self.version.counters]))
                arrays = self.cameras, self.rows, self.basis, np.concatenate(self.blocks)
                for name, array in zip(_ARRAYS, arrays, strict=True):
                    with archive.open(name, "w", force_zip64=True) as file:
                        np.lib.format.write_array(file, array)

    def in_scope(self, scope: Scope) -> Ids:
        """The places of those rows, by identity."""
        rows = self.rows
        in_scope = (rows["end_s"] >= scope.since_s) & (rows["start_s"] <= scope.until_s)
        if scope.cameras:
            in_scope &= np.isin(self.cameras, list(scope.cameras))[rows["camera"]]
        return self._by_identity[in_scope[self._by_identity]]

    def scores(self, query: Vectors) -> Vectors:
        """Each row's dot product with a full vector, nearly."""
        return self.along(query @ self.basis) if len(self.rows) else query[:0]

    def along(self, reduced: Vectors) -> Vectors:
        return np.concatenate([block @ reduced for block in self.blocks])

    def vectors(self, places: Ids) -> Vectors:
        """The reduced vectors of some rows."""
        starts = np.cumsum([0, *map(len, self.blocks)])
        blocks = starts.searchsorted(places, "right") - 1
        return np.array([self.blocks[n][at] for n, at in zip(blocks, places - starts[blocks], strict=True)])

    def shortlist(self, places: Ids, scores: Vectors, identities: int) -> Ids:
        """Of some rows in order of identity, the likeliest sightings of each of the likeliest identities."""
        rows = self.rows
        if not len(places):
            return rows["id"][:0]
        bounds = np.append(np.flatnonzero(np.diff(rows["identity"][places], prepend=-1)), len(places))
        best = np.maximum.reduceat(scores, bounds[:-1])
        chosen = np.argpartition(-best, min(identities, len(best)) - 1)[:identities]
        picks = [
            start + np.argsort(-scores[start:end])[:SIGHTINGS_PER_IDENTITY]
            for start, end in zip(bounds[chosen], bounds[chosen + 1], strict=True)
        ]
        return rows["id"][places[np.concatenate(picks)]]

    @cached_property
    def _by_identity(self) -> Ids:
        return np.argsort(self.rows["identity"], kind="stable")


class Indexes:
    """A store's indexes by name: kept in memory and in a folder, and brought up to date when asked for."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._indexes: dict[str, Index] = {}

    def get(self, name: str, kind: str, source: VectorSource, more_tracks: Ids | None = None) -> Index:
        """`more_tracks` are those for which the source has gained vectors."""
        # In tracklets made elsewhere a kind can be any text, a path included.
        version, path = Version.of(self._store), self._folder / f"{quote(name, safe='')}.index"
        more = [] if more_tracks is None else more_tracks.tolist()
        index = self._indexes.get(name)
        is_in_memory = index is not None and index.version.matching == version.matching
        if not is_in_memory:
            index = Index.load(path, version.matching)
        if index is None:
            if isinstance(source, CropVectors):
                source.drop_deleted()
            index = Index.build(self._store, kind, source)
            index.save(path)
        elif index.version != version or more:
            index = index.updated(self._store, kind, source, more)
            if (
                more or not is_in_memory
            ):  # On a live site, saving at each query would take longer than the query.
                index.save(path)
        self._indexes[name] = index
        return index


def _read_rows(store: Store, cameras: dict[str, int], kind: str, tracks: list[int] | None) -> Rows:
    """Sightings by id. `cameras` numbers their cameras, and gains the new ones."""
    return np.fromiter(
        (
            (id_, track_id, identity, cameras.setdefault(camera, len(cameras)), start_s, end_s)
            for id_, track_id, identity, camera, start_s, end_s in sightings_of_kind(store, kind, tracks)
        ),
        _ROW_DTYPE,
    )


def _project(rows: Rows, source: VectorSource, basis: Vectors | None) -> tuple[Rows, Vectors, Vectors]:
    """The rows that have a vector, the basis (found here if none is given), and the vectors along it."""
    projected = np.zeros((len(rows), COMPONENTS), np.float32)
    has_vector = np.zeros(len(rows), bool)
    # Each chunk is spread over the whole run, so the first is a fair sample to take the basis from.
    chunks = math.ceil(len(rows) / _CHUNK)
    for chunk in range(chunks):
        ids, vectors = source(rows["id"][chunk::chunks])
        if len(ids):
            basis = _leading_components(vectors) if basis is None else basis
            places = np.searchsorted(rows["id"], ids)
            projected[places, : basis.shape[1]], has_vector[places] = vectors @ basis, True
    basis = np.empty((0, 0), np.float32) if basis is None else basis
    return rows[has_vector], basis, projected[has_vector, : basis.shape[1]]


def _cut(vectors: Vectors) -> list[Vectors]:
    return np.split(vectors, range(_CHUNK, len(vectors), _CHUNK))


@threadpool_limits.wrap(limits=1, user_api="blas")  # On busy cores its threads spin for seconds.
def _leading_components(vectors: Vectors) -> Vectors:
    """An orthonormal basis near the leading singular vectors, by two rounds of subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((vectors.shape[1], COMPONENTS), np.float32)
    if len(vectors) <= COMPONENTS:
        return np.linalg.qr(np.hstack([vectors.T, basis])[:, :COMPONENTS]).Q
    for _ in range(2):
        basis = np.linalg.qr(vectors.T @ (vectors @ basis)).Q
    return basis
