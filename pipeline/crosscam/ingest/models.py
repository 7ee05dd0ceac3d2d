"""The models of a run: known by content before anything is built, and recorded in the store once loaded."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from crosscam.backends import Backend, open_backend
from crosscam.core.config import (
    MODEL_NAMES,
    PERMISSIVE_DETECTOR,
    PERMISSIVE_PERSON,
    ModelsConfig,
    SiteConfig,
    StrPath,
)
from crosscam.core.errors import InputError
from crosscam.detection import AnyDetector, load_detector
from crosscam.detection.loading import DEFAULT_DETECTOR, FALLBACK_DETECTOR
from crosscam.embedding import AnyEmbedder, load_embedder
from crosscam.engines import ModelSource
from crosscam.engines.terms import UNKNOWN_TERMS, model_terms, require_permissive
from crosscam.ingest.cameras import CameraGroup
from crosscam.store import Store

log = logging.getLogger(__name__)

ModelNotes = dict[str, Any]
"""The run state's `models` and `backend`."""


def choose_models(site: SiteConfig, permissive: bool = False, **named: StrPath | None) -> SiteConfig:
    """The config with the models that are named by role. If permissive, with those defaults, and checked."""
    given = *site.models.model_dump(exclude_unset=True).items(), *named.items()
    models = {role: str(name) for role, name in given if name}
    if permissive := permissive or site.permissive:
        models = {"detector": PERMISSIVE_DETECTOR, "person": PERMISSIVE_PERSON} | models
    site = site.model_copy(update={"models": ModelsConfig(**models), "permissive": permissive})
    for source in _sources(site.models).values() if permissive else ():
        require_permissive(source)
    return site


def model_marks(site: SiteConfig) -> dict[str, str]:
    """A hash for each model. One that does not exist is refused."""
    marks = {role: source.content_hash for role, source in _sources(site.models).items()}
    return {"detector": "default"} | marks | ({"permissive": "yes"} if site.permissive else {})


def _sources(models: ModelsConfig) -> dict[str, ModelSource]:
    return {role: _source(role, name) for role, name in models if name}


def _source(role: str, name: str) -> ModelSource:
    return ModelSource.detector(name) if role == "detector" else ModelSource.reid(name)


def keeping_detector(site: SiteConfig, recorded: Mapping[str, Any]) -> SiteConfig:
    """The config for a folder with these recorded models. Its default detector stays what it first was."""
    name = recorded.get("detector", {}).get("name")
    if site.models.detector or name not in (DEFAULT_DETECTOR, FALLBACK_DETECTOR):
        return site
    if name == FALLBACK_DETECTOR:
        log.info("The run keeps the detector that it began with, %s.", name)
    return site.model_copy(update={"models": site.models.model_copy(update={"detector": name})})


@dataclass(frozen=True, slots=True)
class LoadedModels:
    site: SiteConfig
    backend: Backend
    detector: AnyDetector
    embedders: dict[str, AnyEmbedder]

    @classmethod
    def load(cls, site: SiteConfig) -> Self:
        """Builds the engines that are missing. A kind that the detector never gives needs no model."""
        site = choose_models(site)  # A Ray worker's files may not be the ones that were checked.
        backend = open_backend(site.backend, [name for _, name in site.models])
        detector = load_detector(site.models.detector, backend, site.classes, site.detector_size)
        embedders = {
            kind: load_embedder(name, backend) for kind, name in site.models if kind in detector.kinds
        }
        return cls(site, backend, detector, embedders)

    def camera_group(self, last_tracks: Mapping[str, int]) -> CameraGroup:
        return CameraGroup(
            self.backend,
            self.detector,
            self.embedders,
            self.site.every_frame,
            last_tracks,
            self.site.hardware_decoding,
        )

    def notes(self) -> ModelNotes:
        return model_notes(self.site, self.backend, self.detector, self.embedders)


def model_notes(
    site: SiteConfig, backend: Backend, detector: AnyDetector | None, embedders: Mapping[str, AnyEmbedder]
) -> ModelNotes:
    names, models = lasting_names(site.models), {}

    def described(role: str, model: AnyDetector | AnyEmbedder) -> dict[str, str]:
        name = getattr(names, role) or model.name
        terms = model_terms(_source(role, name), model.card.terms or UNKNOWN_TERMS)
        return {"name": name, "hash": model.card.content_hash, "terms": terms}

    if detector:
        models["detector"] = described("detector", detector)
        if detector.note:
            models["detector"]["note"] = detector.note
    models |= {kind: described(kind, embedder) for kind, embedder in embedders.items()}
    return {"models": models, "backend": {"name": backend.name, "device": backend.description}}


def merged_models(recorded: Mapping[str, Any], notes: ModelNotes) -> dict[str, Any]:
    """A kept detector is loaded by name, and so without the note of why it was chosen."""
    return {**recorded} | {role: recorded.get(role, {}) | model for role, model in notes["models"].items()}


def record_models(store: Store, site: SiteConfig, notes: ModelNotes) -> None:
    # Another process may have begun the folder while these models were loading.
    earlier, now = (
        models["detector"]["name"] for models in (store.state.models or notes["models"], notes["models"])
    )
    if not site.models.detector and earlier != now:
        raise InputError(
            f"{store.folder} was begun with the detector {earlier}, and the default is now {now}. "
            "Choose another --out."
        )
    state = store.state
    state.models, state.backend = merged_models(state.models, notes), notes["backend"]
    state.permissive = site.permissive
    state.every_frame, state.detector_size, state.classes = site.every_frame, site.detector_size, site.classes


def lasting_names(models: ModelsConfig) -> ModelsConfig:
    """Each model under a name that loads it from any working folder."""

    def reid(name: str) -> str:
        if name in MODEL_NAMES:
            return name
        source = ModelSource.reid(name)
        return ":".join(filter(None, [source.location, source.preset]))

    detector = models.detector and ModelSource.detector(models.detector).location
    return ModelsConfig(detector=detector, person=reid(models.person), vehicle=reid(models.vehicle))
