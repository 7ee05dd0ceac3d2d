"""The graphs of SigLIP (Zhai et al. 2023), the open-vocabulary model of search by sentence.

Some crops score well with any sentence. As in CSLS (Conneau et al. 2018), a crop's hubness, its mean cosine
to the nearest of a bank of sentences, is taken off its score. It travels as a last component of the crop's
vector, against a negative constant in the sentence's, so that a score is still one dot product.
"""

import json
import random
from functools import partial
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from torch import Tensor, nn
from torch.nn import functional

from crosscam.core.cards import ModelCard
from crosscam.core.errors import DownloadError
from crosscam.embedding.words import Subwords, padded
from crosscam.engines import ModelSource, Signature
from crosscam_export.building.torch_graph import TorchGraph

_MAX_BATCH = 32
_BANK_ROUNDS = 10
_NEIGHBOURS = 4
_HUBNESS_WEIGHT = 0.5
"""As in CSLS."""
_WIDTH = 768
_TOKENS = 64
_END = 1
"""The id that ends a sentence, and pads it."""


def siglip_graph(source: ModelSource) -> TorchGraph:
    try:
        folder = Path(snapshot_download(source.location, allow_patterns=["*.json", "*.safetensors"]))
        from transformers import SiglipModel  # It takes seconds, which a failed download is spared.

        # Fused attention exports with a NaN guard that TensorRT fails to compile.
        model = SiglipModel.from_pretrained(folder, attn_implementation="eager")
        pieces, log_probabilities = zip(
            *json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"][1:], strict=True
        )
    except Exception as error:  # Networks, proxies and damaged files fail in any way.
        raise DownloadError(
            f"{source.location} could not be downloaded ({type(error).__name__}). "
            "Check that this machine reaches the Hugging Face hub."
        ) from None
    card = ModelCard(
        architecture="siglip",
        input_hw=(224, 224),
        mean=(0.5, 0.5, 0.5),
        std=(0.5, 0.5, 0.5),
        training_data="WebLI: pictures from the web with their English captions, by Google",
        terms="Apache-2.0",
        content_hash=source.content_hash,
    )
    sentences = _Sentences(model.text_model.eval().requires_grad_(False))
    signature = partial(Signature, dimensions=_WIDTH + 1, max_batch=_MAX_BATCH)
    if source.role == "sentences":
        settings = {"max_tokens": _TOKENS - 1, "log_probabilities": log_probabilities}
        card = card.model_copy(update={"vocabulary": pieces, "settings": settings})
        return TorchGraph(sentences, signature(card=card, inputs=("tokens", "lengths")))
    vocabulary = Subwords(pieces, log_probabilities)
    ids = [vocabulary.encode(sentence)[0] for sentence in _bank_sentences()]
    (bank,) = sentences(*map(torch.from_numpy, padded(ids)))
    return TorchGraph(_Images(model.vision_model, bank[:, :-1]), signature(card=card, inputs=("images",)))


def _bank_sentences() -> list[str]:
    """Ordinary descriptions, terse and full, in the commonest colours. They come from no caption set."""
    pick = random.Random(0).choice
    plain = ["black", "white", "grey", "blue"]
    colours = 2 * plain + ["red", "green", "yellow", "brown", "pink", "purple", "orange", "beige"]
    tops, bottoms = ["shirt", "jacket", "top", "coat"], ["trousers", "shorts", "jeans", "skirt"]
    doing = "walking", "carrying a bag", "wearing a backpack", "holding something"
    sentences = []
    for _ in range(_BANK_ROUNDS):
        for who, pronoun in ("man", "he"), ("woman", "she"):
            terse, full = (
                f"a {pick(colours)} {pick(tops)} and {pick(colours)} {pick(bottoms)}" for _ in range(2)
            )
            hair = f"{pick(['short', 'long'])} {pick(['dark', 'black', 'brown', 'fair'])} hair"
            sentences += [
                f"a {who} in {terse}",
                f"the {who} has {hair} and wears {full} with {pick(plain)} shoes. {pronoun} is {pick(doing)}",
            ]
        sentences.append(f"a {pick(colours)} {pick(['car', 'van', 'truck', 'bus', 'motorcycle', 'SUV'])}")
    return sentences


class _Images(nn.Module):
    def __init__(self, tower: nn.Module, bank: Tensor) -> None:
        super().__init__()
        self.tower, self.bank = tower, nn.Buffer(bank.T.contiguous())

    def forward(self, images: Tensor) -> tuple[Tensor]:
        vectors = functional.normalize(self.tower(pixel_values=images).pooler_output)
        hubness = (vectors @ self.bank).topk(_NEIGHBOURS).values.mean(1, keepdim=True)
        return (torch.cat([vectors, hubness], 1),)


class _Sentences(nn.Module):
    """Takes what SSAN takes. The tower reads a fixed number of ids, of which the last must be an end."""

    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor]:
        is_padding = torch.arange(_TOKENS) >= lengths.clamp(max=_TOKENS - 1)[:, None]
        vectors = self.tower(input_ids=tokens[:, :_TOKENS].masked_fill(is_padding, _END)).pooler_output
        return (functional.pad(functional.normalize(vectors), (0, 1), value=-_HUBNESS_WEIGHT),)
