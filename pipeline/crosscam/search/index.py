"""A compact copy of every sighting's vector, which picks the few that are worth scoring exactly."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crosscam.outputs.files import replacing
from crosscam.search.filters import Scope
from crosscam.search.vectors import Ids, Vectors
from crosscam.store import Store

VectorSource = Callable[[Ids], tuple[Ids, Vectors]]

DIRECTIONS = 192
"""The scan costs this many multiplications a sighting, whatever the model's own width."""
SIGHTINGS_PER_IDENTITY = 4
_CHUNK = 4096
_ROW_DTYPE = np.dtype(
    [("id", "<i8"), ("identity", "<i8"), ("camera", "<i4"), ("start_s", "<f8"), ("end_s", "<f8")]
)


@dataclass(frozen=True)
class Index:
    version: str
    """Names the state of the store, and the model, that this was made from."""
    cameras: NDArray[np.str_]
    rows: NDArray[np.void]
    """The sightings, by identity."""
    basis: Vectors
    """The directions in which the site's vectors vary most, as columns."""
    projected: Vectors

    @classmethod
    def build(
        cls, store: Store, kind: str, source: VectorSource, version: str, earlier: Self | None = None
    ) -> Self:
        """`earlier`, of the same matching, spares reading the sightings that have not changed since."""
        cameras: dict[str, int] = {}
        query = "SELECT id, identity, camera, start_s, end_s FROM sightings WHERE kind = ? ORDER BY id"
        rows = np.fromiter(
            (
                (id_, identity, cameras.setdefault(camera, len(cameras)), start_s, end_s)
                for id_, identity, camera, start_s, end_s in store.db.execute(query, (kind,))
            ),
            _ROW_DTYPE,
        )
        basis = None
        projected = np.zeros((len(rows), DIRECTIONS), np.float32)
        has_vector = np.zeros(len(rows), bool)
        if earlier and len(earlier.rows) >= _CHUNK:  # Fewer would have given poor directions.
            places = np.searchsorted(rows["id"], earlier.rows["id"]).clip(max=len(rows) - 1)
            same = rows[places][["id", "end_s"]] == earlier.rows[["id", "end_s"]]
            basis, has_vector[places[same]] = earlier.basis, True
            projected[places[same], : basis.shape[1]] = earlier.projected[same]
        missing = rows["id"][~has_vector]
        # Each chunk is spread over the whole run, so the first is a fair sample to take the directions from.
        chunks = -(-len(missing) // _CHUNK)
        for chunk in range(chunks):
            ids, vectors = source(missing[chunk::chunks])
            if len(ids):
                basis = _main_directions(vectors) if basis is None else basis
                places = np.searchsorted(rows["id"], ids)
                projected[places, : basis.shape[1]], has_vector[places] = vectors @ basis, True
        basis = np.empty((0, 0), np.float32) if basis is None else basis
        order = np.flatnonzero(has_vector)[np.argsort(rows["identity"][has_vector], kind="stable")]
        return cls(
            version, np.array(list(cameras), np.str_), rows[order], basis, projected[order, : basis.shape[1]]
        )

    @classmethod
    def load(cls, path: Path, matching: str) -> Self | None:
        """None if the file is absent, of another matching, or damaged, which its checksums reveal."""
        # A spoilt header can raise nearly anything.
        with suppress(Exception), zipfile.ZipFile(path) as archive:
            if (version := archive.read("version").decode()).startswith(matching):
                names = ("cameras", "rows", "basis", "projected")
                return cls(version, *(np.lib.format.read_array(archive.open(name)) for name in names))
        return None

    def save(self, path: Path) -> None:
        """Where the folder cannot be written, the next search builds the index again."""
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                archive.writestr("version", self.version)
                for name in ("cameras", "rows", "basis", "projected"):
                    with archive.open(name, "w", force_zip64=True) as file:
                        np.lib.format.write_array(file, getattr(self, name))

    def shortlist(self, query: Vectors, scope: Scope, identities: int) -> NDArray[np.void]:
        """The likeliest sightings in scope, of each of the likeliest identities."""
        rows = self.rows
        in_scope = (rows["end_s"] >= scope.since_s) & (rows["start_s"] <= scope.until_s)
        if scope.cameras:
            in_scope &= np.isin(self.cameras, list(scope.cameras))[rows["camera"]]
        if not in_scope.any():
            return rows[:0]
        places = np.flatnonzero(in_scope)
        scores = (self.projected @ (query @ self.basis))[places]
        bounds = np.append(np.flatnonzero(np.diff(rows["identity"][places], prepend=-1)), len(places))
        best = np.maximum.reduceat(scores, bounds[:-1])
        chosen = np.argpartition(-best, min(identities, len(best)) - 1)[:identities]
        picks = [
            start + np.argsort(-scores[start:end])[:SIGHTINGS_PER_IDENTITY]
            for start, end in zip(bounds[chosen], bounds[chosen + 1], strict=True)
        ]
        return rows[places[np.concatenate(picks)]]


def _main_directions(vectors: Vectors) -> Vectors:
    """An orthonormal basis near the leading principal directions, by two rounds of subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((vectors.shape[1], DIRECTIONS), np.float32)
    if len(vectors) <= DIRECTIONS:
        return np.linalg.qr(np.hstack([vectors.T, basis])[:, :DIRECTIONS]).Q
    for _ in range(2):
        basis = np.linalg.qr(vectors.T @ (vectors @ basis)).Q
    return basis
