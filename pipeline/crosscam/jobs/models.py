"""The models of a run: known by content before anything is built, and recorded in the store once loaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from crosscam.backends import Backend, open_backend
from crosscam.cameras import CameraGroup
from crosscam.config import ModelsConfig, SiteConfig
from crosscam.detection import Detector, load_detector
from crosscam.embedding import Embedder, load_embedder
from crosscam.engines import ModelSource
from crosscam.engines.sources import SHIPPED_MODELS
from crosscam.errors import InputError
from crosscam.store import Store


def model_marks(models: ModelsConfig) -> dict[str, str]:
    """A hash for each model. One that does not exist is refused."""
    return {
        "detector": ModelSource.detector(models.detector).content_hash if models.detector else "default",
        "person": ModelSource.reid(models.person).content_hash,
        "vehicle": ModelSource.reid(models.vehicle).content_hash,
    }


@dataclass(frozen=True, slots=True)
class LoadedModels:
    site: SiteConfig
    backend: Backend
    detector: Detector
    embedders: dict[str, Embedder]

    @classmethod
    def load(cls, site: SiteConfig) -> Self:
        """Builds the engines that are missing. A kind that the detector never gives needs no model."""
        backend = open_backend(site.backend, [name for _, name in site.models])
        detector = load_detector(site.models.detector, backend, site.classes, site.detector_size)
        embedders = {
            kind: load_embedder(name, backend) for kind, name in site.models if kind in detector.kinds
        }
        return cls(site, backend, detector, embedders)

    def camera_group(self, last_tracks: Mapping[str, int]) -> CameraGroup:
        first_tracks = {camera: number + 1 for camera, number in last_tracks.items()}
        return CameraGroup(self.backend, self.detector, self.embedders, self.site.every_frame, first_tracks)

    def record(self, store: Store) -> None:
        """Note each model under a name that loads it from any working folder."""
        detector = ModelSource.detector(self.site.models.detector or self.detector.name)
        models = {"detector": {"name": detector.location, "hash": self.detector.card.content_hash}}
        if self.detector.note:
            models["detector"]["note"] = self.detector.note
        for kind, embedder in self.embedders.items():
            name = getattr(self.site.models, kind)
            if name not in SHIPPED_MODELS:
                source = ModelSource.reid(name)
                name = ":".join(filter(None, [source.location, source.preset]))
            models[kind] = {"name": name, "hash": embedder.card.content_hash}
        # The default detector may have a stand-in, so which one it is shows only now.
        earlier = (store.note("models") or models)["detector"]
        if not self.site.models.detector and earlier["name"] != detector.location:
            raise InputError(
                f"{store.folder} was begun with the detector {earlier['name']}, and the default is now "
                f"{detector.location}. Choose another --out."
            )
        store.set_notes(
            models=models, backend={"name": self.backend.name, "device": self.backend.description}
        )
