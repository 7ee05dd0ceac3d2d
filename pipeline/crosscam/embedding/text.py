"""The sentence half of a text model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crosscam.embedding.crops import unit_length
from crosscam.embedding.words import MAX_WORDS, Subwords, Vocabulary, padded
from crosscam.engines import ModelSource, ensure_built
from crosscam.engines.sources import Role

SIGLIP = "google/siglip-base-patch16-224"
"""The open-vocabulary model, by its name on the Hugging Face hub."""


class TextEncoder:
    """Runs in FP32 on the CPU: a query is one sentence, and a GPU takes longer to start than to encode it."""

    def __init__(self, source: ModelSource) -> None:
        from crosscam.backends.onnxruntime import load_graph

        (built,) = ensure_built(source, ["onnx"])
        self.card = card = built.signature.card
        self.max_tokens: int = card.settings.get("max_tokens", MAX_WORDS)
        unigram = card.settings.get("log_probabilities")
        self.vocabulary = Subwords(card.vocabulary, unigram) if unigram else Vocabulary(card.vocabulary)
        self._run = load_graph(built.path, prepacking=False)

    def encode(self, sentences: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """A unit vector for each sentence, given as the ids that `vocabulary` makes of it."""
        tokens, lengths = padded(sentences)
        return unit_length(self._run({"tokens": tokens, "lengths": lengths})[0])


def load_text_encoder(model: str | Path = "text") -> TextEncoder:
    return TextEncoder(ModelSource.reid(model, "sentences"))


def siglip_source(role: Role) -> ModelSource:
    return ModelSource.download(role, SIGLIP)
