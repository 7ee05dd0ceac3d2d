"""The sentence half of a text model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crosscam.embedding.crops import unit_length
from crosscam.embedding.words import MAX_WORDS
from crosscam.engines import ModelSource, ensure_built


class TextEncoder:
    """Runs in FP32 on the CPU: a query is one sentence, and a GPU takes longer to start than to encode it."""

    def __init__(self, source: ModelSource) -> None:
        from crosscam.backends.onnxruntime import load_graph

        (built,) = ensure_built(source, ["onnx"])
        self.card = built.signature.card
        self._run = load_graph(built.path)

    def encode(self, sentences: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """A unit vector for each sentence, given as the ids of its words in the card's vocabulary."""
        tokens = np.zeros((len(sentences), MAX_WORDS), np.int64)
        for row, ids in zip(tokens, sentences, strict=True):
            row[: len(ids)] = ids
        lengths = np.array([len(ids) for ids in sentences], np.int64)
        return unit_length(self._run({"tokens": tokens, "lengths": lengths})[0])


def load_text_encoder(model: str | Path = "text") -> TextEncoder:
    return TextEncoder(ModelSource.reid(model, "sentences"))
