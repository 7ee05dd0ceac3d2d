"""From a model's embeddings to vectors in which cameras, night and pose count for as little as possible."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from crosscam.matching.arrays import Floats, Ints, length, sum_by, unit
from crosscam.matching.pieces import Pieces
from crosscam.matching.site import Cue, Site
from crosscam.updates import HEADINGS

VIEWS = HEADINGS + 1
MAX_WIDTH = 512
"""Wider embeddings are first projected at random, which keeps their angles and bounds the cost."""
KEPT_DIRECTIONS = 64
PIECES_TO_REDUCE = 512
"""Fewer pieces do not show which directions matter."""
PIECES_TO_LEARN_FROM = 20_000
PEOPLE_FOR_HALF_BIAS = 2.0
"""A mean over a few people is mostly those people, so only part of it is taken for bias."""
CAMERA_SLOTS = 16
"""On a larger site cameras share slots, which only makes the matcher a little more demanding."""
CHUNK = 8192
VIEWS_FOR_HALF_BIAS = 5.0
SURE_REPEATS = 2.0, 1
LINKED_REPEATS = 4.0, 2
"""Repeated views a direction at which whitening is at half strength, and how steeply it sets in."""
FLATTENING = 2.0
"""Damps the directions in which most people vary, along which crowds of look-alikes gather."""

_SIDES_OF_VIEW = np.vstack(
    [
        np.full(4, 0.25),
        (np.eye(4)[np.arange(HEADINGS) // 2] + np.eye(4)[np.arange(1, HEADINGS + 1) // 2 % 4]) / 2,
    ]
)
"""How much an unknown heading, and each known one, shows of an object's four sides."""


class Looks(NamedTuple):
    """What some pieces or identities look like, in colour and in monochrome."""

    vectors: Floats
    """(n, 2, directions), each of unit length or zero."""
    weight: Floats
    """(n, 2): how many independent good views lie behind each vector."""
    cameras: Floats
    """(n, CAMERA_SLOTS): how much of that weight each camera gave."""
    sides: Floats
    """(n, 4): how much of it shows each side."""

    def pooled(self, group: Ints, groups: int) -> "Looks":
        cell = (2 * group[:, None] + (0, 1)).ravel()
        vectors = sum_by(cell, self.vectors.reshape(len(cell), -1), 2 * groups, self.weight.ravel())
        vectors /= length(vectors)  # In place, since this is a large site's largest table.
        return Looks(vectors.reshape(groups, 2, -1), *(sum_by(group, column, groups) for column in self[1:]))

    def take(self, rows: Ints | slice) -> "Looks":
        return Looks(*(column[rows] for column in self))

    def put(self, rows: Ints | slice, looks: "Looks") -> None:
        for column, values in zip(self, looks, strict=True):
            column[rows] = values

    @classmethod
    def blank(cls, rows: int, directions: int) -> Self:
        shapes = (2, directions), (2,), (CAMERA_SLOTS,), (4,)
        return cls(*(np.zeros((rows, *shape), np.float32) for shape in shapes))


class Samples(NamedTuple):
    """The embeddings of some pieces, as one table."""

    vectors: Floats
    piece: Ints
    camera: Ints
    mode: Ints
    """0 for colour and 1 for monochrome."""
    view: Ints
    """0 for an unknown heading, and from 1 for the known ones."""
    weight: Floats

    @classmethod
    def of(cls, pieces: Pieces, site: Site) -> Self:
        tracklets = pieces["tracklet"]
        piece = np.arange(len(pieces)).repeat([len(t.embeddings) for t in tracklets])
        vectors = _narrowed([t.embeddings for t in tracklets if len(t.embeddings)])
        mode = np.concatenate([t.monochrome for t in tracklets], dtype=np.int64)
        view = np.concatenate([t.heading for t in tracklets], dtype=np.int64) + 1
        mode *= Cue.MONOCHROME in site.cues
        view *= Cue.VIEW in site.cues
        quality = np.concatenate([t.quality for t in tracklets]) + 1e-3
        # Crops from one side repeat each other, so many of them count for little more than one.
        side = (piece * 2 + mode) * VIEWS + view
        weight = quality / np.maximum(np.bincount(side, quality)[side], 1) ** 0.5
        # The one vector of a tracklet made elsewhere is a mean, which is the better the longer the tracklet.
        is_mean = np.array([len(t.embeddings) == 1 and not len(t.path) for t in tracklets])
        weight *= (1 + 0.3 * is_mean * np.log1p(pieces["end_s"] - pieces["start_s"]))[piece]
        return cls(vectors, piece, pieces["camera"][piece], mode, view, weight)


@dataclass(frozen=True)
class Space:
    """The biases to subtract from an embedding, and the projection to apply to what is left."""

    camera_bias: Floats
    """(cameras + 1, 2, width). The last row serves cameras that were not seen."""
    view_bias: Floats
    """(VIEWS, width)"""
    projection: Floats | None

    @classmethod
    def raw(cls, width: int) -> Self:
        width = min(width, MAX_WIDTH)
        return cls(np.zeros((1, 2, width), np.float32), np.zeros((VIEWS, width), np.float32), None)

    @classmethod
    def learn(cls, pieces: Pieces, identity: Ints, people: Floats, site: Site) -> Self:
        """`people` is how many each camera saw in each mode, roughly: (cameras + 1, 2)."""
        # Whole identities are sampled, since it is their repeats that teach.
        chosen = np.random.default_rng(0).random(identity.max() + 1) < PIECES_TO_LEARN_FROM / len(pieces)
        rows = np.flatnonzero(chosen[identity] | (identity == np.bincount(identity).argmax()))
        rows = rows[:: 1 + len(rows) // (2 * PIECES_TO_LEARN_FROM)]
        samples = Samples.of(pieces[rows], site)
        who = np.unique(identity[rows][samples.piece], return_inverse=True)[1]

        camera_bias = _camera_bias(samples, who, people)
        camera_bias *= Cue.CAMERA in site.cues
        vectors = samples.vectors - camera_bias[samples.camera, samples.mode]
        who = who * 2 + samples.mode
        residuals = vectors - _means(who, vectors, samples.weight)[who]
        view_bias = _means(samples.view, residuals, samples.weight, VIEWS, VIEWS_FOR_HALF_BIAS)
        vectors -= view_bias[samples.view]
        projection = _whitening(vectors, samples, who) if Cue.WHITENING in site.cues else None
        if len(rows) >= PIECES_TO_REDUCE and vectors.shape[1] > KEPT_DIRECTIONS:
            projection = _principal(_means(samples.piece, vectors, samples.weight), projection)
        return cls(camera_bias, view_bias, projection)

    def looks(self, pieces: Pieces, site: Site) -> Looks:
        looks = Looks.blank(
            len(pieces), (self.view_bias if self.projection is None else self.projection).shape[1]
        )
        for start in range(0, len(pieces), CHUNK):
            samples = Samples.of(pieces[start : start + CHUNK], site)
            if not len(samples.piece):
                continue
            camera = np.minimum(samples.camera, len(self.camera_bias) - 1)
            vectors = samples.vectors - self.camera_bias[camera, samples.mode] - self.view_bias[samples.view]
            if self.projection is not None:
                vectors = vectors @ self.projection
            chunk = looks.take(slice(start, start + CHUNK))
            pooled = sum_by(samples.piece * 2 + samples.mode, vectors, chunk.weight.size, samples.weight)
            chunk.vectors[:] = unit(pooled).reshape(chunk.vectors.shape)
            slot = samples.camera % CAMERA_SLOTS * (Cue.CAMERA in site.cues)
            np.add.at(chunk.weight, (samples.piece, samples.mode), samples.weight)
            np.add.at(chunk.cameras, (samples.piece, slot), samples.weight)
            np.add.at(chunk.sides, samples.piece, _SIDES_OF_VIEW[samples.view] * samples.weight[:, None])
        return looks


def _narrowed(embeddings: Sequence[Floats]) -> Floats:
    if not embeddings:
        return np.empty((0, 0), np.float32)
    vectors = np.concatenate(embeddings, dtype=np.float32)
    return unit(vectors if vectors.shape[1] <= MAX_WIDTH else vectors @ _random_projection(vectors.shape[1]))


@cache
def _random_projection(width: int) -> Floats:
    # RandomState's stream is frozen, so what was learned stays valid under later NumPy releases.
    return np.linalg.qr(np.random.RandomState(0).standard_normal((width, MAX_WIDTH)))[0].astype(np.float32)


def _means(group: Ints, vectors: Floats, weight: Floats, groups: int = 0, shrink: float = 1e-9) -> Floats:
    total = np.bincount(group, weight, groups) + shrink
    return sum_by(group, vectors, len(total), weight / total[group])


def share_removed(people: Floats) -> Floats:
    """How much of a mean over so many people is taken for bias."""
    others = np.maximum(people - 1, 0)
    # With two people, removing their mean would make one the mirror image of the other, whoever that is.
    return others / (others + PEOPLE_FOR_HALF_BIAS) * np.clip(people - 2, 0, 1)


def _camera_bias(samples: Samples, who: Ints, people: Floats) -> Floats:
    """The site's mean, plus each mode's difference from it, plus each camera's from that."""

    def means(group: Ints, vectors: Floats, groups: int) -> Floats:
        # Someone who is seen again and again still counts once.
        sighting = np.unique(who * groups + group, return_inverse=True)[1]
        weight = samples.weight / np.maximum(np.bincount(sighting, samples.weight), 1)[sighting]
        return _means(group, vectors, weight, groups)

    [site] = means(0 * who, samples.vectors, 1)
    centred = samples.vectors - site
    modes = means(samples.mode, centred, 2) * share_removed(people.max(axis=0))[:, None]
    cells = means(samples.camera * 2 + samples.mode, centred - modes[samples.mode], people.size)
    cells = cells.reshape(*people.shape, -1) * share_removed(people)[..., None]
    return (site * share_removed(people.max()) + modes + cells).astype(np.float32)


def _whitening(vectors: Floats, samples: Samples, who: Ints) -> Floats | None:
    """Shrinks the directions in which one identity varies, the less the fewer repeated views were seen.

    Repeats within a piece are sure. The others rest on links, which a few of them would merely confirm.
    """
    width = vectors.shape[1]
    variation = np.zeros((width, width), np.float32)
    for group, (for_half, power) in (samples.piece * 2 + samples.mode, SURE_REPEATS), (who, LINKED_REPEATS):
        if repeats := len(group) - np.count_nonzero(np.bincount(group)):
            residuals = vectors - _means(group, vectors, samples.weight)[group]
            scatter = (residuals.T * samples.weight.astype(np.float32)) @ residuals
            variation += scatter * (
                width / (scatter.trace() + 1e-6) / (1 + (for_half * width / repeats) ** power)
            )
    if not variation.any():
        return None
    variance, directions = np.linalg.eigh(variation)
    return directions / np.sqrt(1 + variance)


def _principal(vectors: Floats, projection: Floats | None) -> Floats:
    """`projection`, followed by one onto the directions that then vary most."""
    projected = vectors if projection is None else vectors @ projection
    variance, directions = np.linalg.eigh(projected.T @ projected)
    variance = variance[-KEPT_DIRECTIONS:]
    kept = directions[:, -KEPT_DIRECTIONS:] / np.sqrt(1 + FLATTENING * variance / variance.mean())
    return np.ascontiguousarray(kept if projection is None else projection @ kept)
