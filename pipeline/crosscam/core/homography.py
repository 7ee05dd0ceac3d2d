"""Mappings between pictures of one flat ground."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def project(homography: Floats, xy: Floats) -> Floats:
    mapped = xy @ homography[..., :2].swapaxes(-1, -2) + homography[..., None, :, 2]
    depth = mapped[..., 2:]
    return mapped[..., :2] / np.where(np.abs(depth) < 1e-12, 1e-12, depth)


def adjugate(homography: Floats) -> Floats:
    """The mapping back. It is the inverse but for its scale, and exists even where that does not."""
    grid = homography[..., [1, 2, 0, 1], :][..., [1, 2, 0, 1]]
    return (grid[..., :-1, :-1] * grid[..., 1:, 1:] - grid[..., :-1, 1:] * grid[..., 1:, :-1]).mT


def fit_homography(source: Floats, target: Floats) -> Floats:
    """The least-squares mapping by the normalised direct linear transform (Hartley and Zisserman).

    Leading axes give one mapping each. A point that is NaN in both pictures is left out.
    """
    from_source, from_target = _conditioner(source), _conditioner(target)
    _, vectors = np.linalg.eigh(_normal_matrix(project(from_source, source), project(from_target, target)))
    return np.linalg.inv(from_target) @ vectors[..., 0].reshape(from_source.shape) @ from_source


def spans_a_plane(xy: Floats) -> bool:
    """Whether these points can fix a homography."""
    conditioned = project(_conditioner(xy), xy)
    return bool(np.linalg.matrix_rank(_normal_matrix(conditioned, conditioned), tol=1e-8) == 8)


def _conditioner(xy: Floats) -> Floats:
    spread = np.nanstd(xy, axis=-2).mean(axis=-1)[..., None]
    spread[spread == 0] = 1
    matrix = np.tile(np.eye(3), (*xy.shape[:-2], 1, 1))
    matrix[..., :2, 2] = -np.nanmean(xy, axis=-2)
    matrix[..., :2, :] /= spread[..., None]
    return matrix


def _normal_matrix(source: Floats, target: Floats) -> Floats:
    homogeneous = np.concatenate([source, np.ones_like(source[..., :1])], axis=-1)
    zeros = np.zeros_like(homogeneous)
    equations = np.block(
        [
            [homogeneous, zeros, -target[..., :1] * homogeneous],
            [zeros, homogeneous, -target[..., 1:] * homogeneous],
        ]
    )
    equations[np.isnan(equations).any(axis=-1)] = 0
    return equations.mT @ equations
