"""Horizontal stripe pooling of a transformer's patch tokens, as in PCB (Sun et al. 2018)."""

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from crosscam.core.validation import StrictModel


class StripeSettings(StrictModel):
    count: PositiveInt
    blocks: tuple[PositiveInt, ...] = Field(min_length=1)
    """Those whose tokens are pooled, from 1. Early ones keep the colours that later ones learn to ignore."""
    width: PositiveInt
    """Of one stripe's feature."""


class StripeHead(nn.Module):
    """One projection serves all stripes, so that what it learns of coats also holds for trousers."""

    pooling: Tensor

    def __init__(self, settings: StripeSettings, grid_hw: tuple[int, int], width: int) -> None:
        super().__init__()
        rows = functional.adaptive_avg_pool1d(torch.eye(grid_hw[0]), settings.count).T
        # The sides of a crop are mostly background.
        columns = torch.hann_window(2 * grid_hw[1])[1::2]
        self.register_buffer(
            "pooling", torch.kron(rows.contiguous(), columns / columns.sum()), persistent=False
        )
        # RandomState's stream is frozen, so every machine makes the same untrained model.
        inputs = len(settings.blocks) * width
        random = np.random.RandomState(0).standard_normal((inputs, settings.width)) / inputs**0.5
        self.projection = nn.Parameter(torch.from_numpy(random).float())
        self.whitening = nn.Parameter(torch.eye(settings.count * settings.width))
        self.offset = nn.Parameter(torch.zeros(settings.count * settings.width))
        self.norm = nn.LayerNorm(width, elementwise_affine=False)

    def pool(self, outputs: list[Tensor]) -> Tensor:
        """From the tokens of each chosen block to (batch, stripes, channels of all those blocks)."""
        return torch.cat([self.pooling @ self.norm(tokens[:, 1:]) for tokens in outputs], 2)

    def forward(self, stripes: Tensor) -> Tensor:
        return (stripes @ self.projection).flatten(1) @ self.whitening + self.offset
