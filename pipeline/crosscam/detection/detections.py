"""What a detector found in one frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Detections:
    """Parallel arrays, one entry an object."""

    xyxy: NDArray[np.float32]
    """In pixels of the upright source."""
    score: NDArray[np.float32]
    label: NDArray[np.intp]
    """Indexes the detector's `labels` and `kinds`."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.intp))

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(self.xyxy[chosen], self.score[chosen], self.label[chosen])
