"""The steps that overflow or round badly in 16 bits."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn


def without_autocast(tensor: Tensor) -> AbstractContextManager[object]:
    # Entering autocast needlessly would leave a wrapper around the step in an exported graph.
    kind = tensor.device.type
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext()


class FullPrecision(nn.Module):
    """A step with no weights that runs in FP32 whatever surrounds it, in training and in exported graphs."""

    def forward(self, *inputs: Tensor) -> Tensor:
        with without_autocast(inputs[0]):
            return self.compute(*(tensor.float() for tensor in inputs)).to(inputs[0].dtype)

    def compute(self, *inputs: Tensor) -> Tensor:
        raise NotImplementedError


class Affinity(FullPrecision):
    """softmax(scale * queries @ keys^T) over the keys. The products can pass FP16's largest number."""

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale

    def compute(self, *inputs: Tensor) -> Tensor:
        queries, keys = inputs
        return (queries @ keys.mT * self.scale).softmax(-1)


class UnitLength(FullPrecision):
    def compute(self, *inputs: Tensor) -> Tensor:
        (vectors,) = inputs
        return vectors / (torch.linalg.vector_norm(vectors, dim=-1, keepdim=True) + 1e-8)
