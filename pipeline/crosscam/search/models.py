"""The models that a search needs, each loaded when it is first used."""

import logging
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crosscam.backends import Backend, open_backend
from crosscam.core.config import PERMISSIVE_DETECTOR
from crosscam.core.errors import CrosscamError, InputError
from crosscam.detection import AnyDetector, load_detector
from crosscam.embedding import AnyEmbedder, Embedder, TextEncoder, load_embedder, load_text_encoder
from crosscam.embedding.text import siglip_source
from crosscam.engines import ModelSource
from crosscam.engines.cache import built_path
from crosscam.engines.terms import require_permissive
from crosscam.search.photo import Kind, Subject
from crosscam.search.vectors import Vectors
from crosscam.store import Store

log = logging.getLogger(__name__)

KINDS: tuple[Kind, ...] = ("person", "vehicle")


class SearchModels:
    """The text models, and the run's own detector and re-ID models. `given` overrides their places."""

    def __init__(self, store: Store, backend: str, given: dict[str, str | Path | None]) -> None:
        self._store, self._backend_name, self._given = store, backend, given
        self._embedders: dict[str, AnyEmbedder] = {}

    @cached_property
    def ssan(self) -> TextEncoder:
        return load_text_encoder(self._given["text"] or "text")

    @cached_property
    def siglip(self) -> TextEncoder | CrosscamError:
        """Or why it cannot be had, which is found out once."""
        source = siglip_source("sentences")
        if not built_path(source, "onnx").exists():
            log.info("Search by sentence uses SigLIP, an 813 MB download. See --no-open-vocabulary.")
        try:
            return TextEncoder(source)
        except CrosscamError as error:
            return error

    def detect(self, rgb: NDArray[np.uint8]) -> list[Subject]:
        (found,) = self._detector.detect([self._backend.upload(np.ascontiguousarray(rgb))])
        subjects = [
            Subject(self._detector.kinds[label], tuple(np.rint(xyxy).astype(int).tolist()), float(score))
            for xyxy, score, label in zip(found.xyxy, found.score, found.label, strict=True)
        ]
        return [subject for subject in subjects if subject.kind in KINDS and subject.area]

    def embed(self, role: str, crops: list[NDArray[np.uint8]]) -> Vectors:
        """`role` is a kind, or `SSAN` or `SigLIP` for the picture half of that model."""
        if role not in self._embedders:
            self._embedders[role] = self._load_embedder(role)
        images = [self._backend.upload(np.ascontiguousarray(crop)) for crop in crops]
        return self._embedders[role].embed(images, [(0, 0, crop.shape[1], crop.shape[0]) for crop in crops])

    @cached_property
    def _backend(self) -> Backend:
        recorded = {role: model["name"] for role, model in self._store.state.models.items()}
        given = {role: name for role, name in self._given.items() if name}
        return open_backend(self._backend_name, (recorded | given).values())

    @cached_property
    def _detector(self) -> AnyDetector:
        # A host that pushed its own boxes leaves re-ID models on record, and no detector.
        models = self._store.state.models
        own = {} if models and "detector" not in models else self._recorded("detector")
        name = self._given["detector"] or own.get("name")
        if self._store.state.permissive:
            require_permissive(ModelSource.detector(name := name or PERMISSIVE_DETECTOR))
        try:
            return load_detector(name, self._backend, self._store.state.classes if own else None)
        except InputError as error:
            raise InputError(f"{error} To search a photo, name a detector with --detector.") from None

    def _load_embedder(self, role: str) -> AnyEmbedder:
        if role == "SigLIP":
            return Embedder(siglip_source("embedder"), self._backend)
        if role == "SSAN":
            return load_embedder(self._given["text"] or "text", self._backend)
        recorded = self._recorded(role)
        name = self._given[role] or recorded["name"]
        remedy = f"Give the run's own model with --{role}-model, or run the footage again."
        try:
            embedder = load_embedder(name, self._backend)
        except InputError as error:
            raise InputError(f"{error} {remedy}") from None
        if embedder.card.content_hash != recorded["hash"]:
            raise InputError(
                f"The model '{name}' is not the one that made the vectors in {self._store.folder}, "
                f"so they cannot be compared. {remedy}"
            )
        return embedder

    def _recorded(self, role: str) -> dict[str, str]:
        if recorded := self._store.state.models.get(role):
            return recorded
        raise InputError(
            f"{self._store.folder} was linked from tracklets made elsewhere, so it has no model "
            "to read a photo with. Search a folder that `crosscam run` wrote."
        )
