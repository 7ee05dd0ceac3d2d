"""What every embedder does before and after its model."""

import numpy as np
from numpy.typing import ArrayLike

from crosscam.backends import Array


def unit_length(vectors: Array) -> Array:
    with np.errstate(all="ignore"):
        lengths = (vectors * vectors).sum(1)[:, None] ** 0.5
        return vectors / (lengths + 0 * lengths)  # An infinite length becomes NaN, and so does its whole row.


def cut(image: Array, xyxy: ArrayLike) -> list[Array]:
    """Views of the boxes, each inside the image and of at least one pixel."""
    size = np.array([image.shape[1], image.shape[0]])
    boxes = np.rint(np.reshape(xyxy, (-1, 4))).astype(np.intp)
    starts = boxes[:, :2].clip(0, size - 1)
    ends = boxes[:, 2:].clip(starts + 1, size)
    return [image[y1:y2, x1:x2] for x1, y1, x2, y2 in np.hstack([starts, ends]).tolist()]
