"""What detectors and embedders ask of a runtime."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from crosscam.cards import ModelCard
from crosscam.engines import Built, Form

Array = Any
"""An array on the backend's device: NumPy's on the host, torch's on a GPU."""

Runner = Callable[[Mapping[str, Array]], list[Array]]
"""From named inputs, of one row up to the model's `max_batch`, to float32 outputs that the caller owns."""

MIN_SCORE = 0.1  # Weak boxes start no track, but they carry one through an occlusion.
NMS_OVERLAP = 0.7


class Selection(NamedTuple):
    """The boxes kept from a batch, on the host, the best of each image first."""

    image: NDArray[np.intp]
    xyxy: NDArray[np.float32]
    score: NDArray[np.float32]
    label: NDArray[np.intp]


class Backend(Protocol):
    name: str
    description: str
    """The name, with the device and precision really in use."""
    form: Form

    def load(self, built: Built) -> Runner: ...

    def upload(self, array: NDArray[Any]) -> Array:
        """An array, usually an (H, W, 3) uint8 RGB frame, on the device."""

    def download(self, parts: Sequence[Array]) -> NDArray[np.float32]:
        """Outputs joined along the batch, on the host."""

    def frame_batch(self, images: Sequence[Array], hw: tuple[int, int], card: ModelCard) -> Array:
        """Frames as a normalised NCHW batch, by plain bilinear resizing, as detectors are trained."""

    def crop_batch(self, crops: Sequence[Array], hw: tuple[int, int], card: ModelCard) -> Array:
        """Crops as a normalised NCHW batch, by antialiased bilinear resizing, as re-ID is trained."""

    def select(self, xyxy: Array, scores: Array, classes: list[int], groups: list[int]) -> Selection:
        """Threshold (B, 4, N) boxes on their best of (B, C, N) scores, and suppress overlaps in each group.

        Only `classes` count. A label indexes `classes`, and `groups` is parallel to it.
        """
