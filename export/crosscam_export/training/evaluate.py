"""Measuring any re-ID model on a dataset."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crosscam.backends import open_backend
from crosscam.embedding import Embedder
from crosscam.engines.sources import ModelSource, is_onnx
from crosscam_export.datasets import Record, read_dataset
from crosscam_export.models import load_model
from crosscam_export.training.devices import choose_device
from crosscam_export.training.images import open_image
from crosscam_export.training.retrieval import CHUNK, evaluate_model, evaluate_pictures


def evaluate(
    model: str, data: Path, attributes: Path | None = None, unseen_cameras: bool = False, device: str = "auto"
) -> None:
    """Print the scores as one JSON object."""
    source, dataset = ModelSource.reid(model), read_dataset(data, attributes)
    if is_onnx(source.location):
        backend = open_backend("auto", [model])
        embedder = Embedder(source, backend)

        def embed(records: Sequence[Record]) -> Tensor:
            vectors = []
            for start in range(0, len(records), CHUNK):
                pictures = [open_image(record.path) for record in records[start : start + CHUNK]]
                images = [backend.upload(np.array(picture)) for picture in pictures]
                vectors.append(embedder.embed(images, [(0, 0, *picture.size) for picture in pictures]))
            return torch.from_numpy(np.concatenate(vectors)).nan_to_num()

        scores = evaluate_pictures(embed, dataset)
    else:
        loaded = load_model(Path(source.location), source.preset)
        loaded.network.to(choose_device(device))
        scores = evaluate_model(loaded, dataset, unseen_cameras)
    print(json.dumps(scores))
