"""Measuring any re-ID model on a dataset."""

import functools
import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crosscam.backends import Backend, open_backend
from crosscam.embedding import AnyEmbedder, load_embedder
from crosscam.engines.sources import ModelSource, is_onnx
from crosscam_export.datasets import Record, read_dataset
from crosscam_export.models import load_source
from crosscam_export.training.devices import choose_device
from crosscam_export.training.images import open_image
from crosscam_export.training.retrieval import CHUNK, evaluate_model, evaluate_pictures

log = logging.getLogger(__name__)


def evaluate(
    model: str, data: Path, attributes: Path | None = None, unseen_cameras: bool = False, device: str = "auto"
) -> None:
    """Print the scores as one JSON object."""
    source, dataset = ModelSource.reid(model), read_dataset(data, attributes)
    log.info(
        "Measuring %s on %s, whose gallery has %d pictures.", source.name, dataset.name, len(dataset.gallery)
    )
    if source.is_plugin or is_onnx(source.location):
        backend = open_backend("auto", [model])
        embed = functools.partial(_embed_on_backend, load_embedder(model, backend), backend)
        scores = evaluate_pictures(embed, dataset)
    else:
        loaded = load_source(source)
        loaded.network.to(choose_device(device))
        scores = evaluate_model(loaded, dataset, unseen_cameras)
    print(json.dumps(scores))


def _embed_on_backend(embedder: AnyEmbedder, backend: Backend, records: Sequence[Record]) -> Tensor:
    vectors = []
    for start in range(0, len(records), CHUNK):
        pictures = [open_image(record.path) for record in records[start : start + CHUNK]]
        images = [backend.upload(np.array(picture)) for picture in pictures]
        vectors.append(embedder.embed(images, [(0, 0, *picture.size) for picture in pictures]))
    return torch.from_numpy(np.concatenate(vectors)).nan_to_num()
