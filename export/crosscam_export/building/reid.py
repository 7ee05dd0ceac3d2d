"""The graphs of the re-ID networks."""

from pathlib import Path

import torch
from torch import Tensor, nn

from crosscam.core.cards import UNKNOWN, ModelCard
from crosscam.core.errors import InputError
from crosscam.engines import ModelSource, Signature
from crosscam_export.building.graph import MAX_CROPS, probe_inputs
from crosscam_export.building.torch_graph import TorchGraph
from crosscam_export.models import load_source
from crosscam_export.networks.precision import FullPrecision


def reid_graph(source: ModelSource) -> TorchGraph:
    path = Path(source.location)
    network, card = load_source(source)
    if path.suffix != ".safetensors":
        # One file gives different vectors under different presets.
        card = card.model_copy(update={"content_hash": source.content_hash})
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, FullPrecision):
                setattr(parent, name, _Marked(child))
    if source.role == "sentences":
        if not card.vocabulary:
            raise InputError(
                f"{path} is a {card.architecture} model, which reads no text. Give an SSAN model."
            )
        return _graph(_Sentences(network), card, ("tokens", "lengths"))
    side_information = ("camera", "view") if card.sie_cameras or card.sie_views else ()
    return _graph(_Images(network), card, ("images", *side_information))


def _graph(module: nn.Module, card: ModelCard, inputs: tuple[str, ...]) -> TorchGraph:
    graph = TorchGraph(module, Signature(card=card, inputs=inputs, max_batch=MAX_CROPS))
    graph.signature.dimensions = graph.reference(probe_inputs(graph.signature, rows=1))[0].shape[1]
    return graph


class _Images(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, *side_information: Tensor) -> tuple[Tensor]:
        unknown = torch.full_like(images[:, 0, 0, 0], UNKNOWN, dtype=torch.int64)
        return (self.network(images, *(side_information or (unknown, unknown))),)


class _Sentences(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor]:
        return (self.network.encode_text(tokens, lengths),)  # type: ignore[operator]


class _Marked(nn.Module):
    """Puts `full_precision` into the names of a step's ONNX nodes, where the FP16 conversion looks for it."""

    def __init__(self, step: FullPrecision) -> None:
        super().__init__()
        self.full_precision = step

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.full_precision(*inputs)
