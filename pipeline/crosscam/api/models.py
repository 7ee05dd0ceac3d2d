"""The models of a site that a host pushes to, and the cameras that share them."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from crosscam.backends import Array, Backend, open_backend
from crosscam.core.cards import ModelCard
from crosscam.core.classes import DEFAULT_USES, kinds_by_class
from crosscam.core.config import SiteConfig
from crosscam.core.errors import InputError
from crosscam.detection import AnyDetector, Detections, load_detector
from crosscam.detection.converters import Boxes
from crosscam.embedding import AnyEmbedder, load_embedder
from crosscam.ingest.cameras import CameraGroup
from crosscam.ingest.models import keeping_detector, merged_models, model_notes
from crosscam.live.session import Session


class _HostDetector:
    """Stands for the host's own, whose detections come with every frame."""

    name, note, card = "the host", "", ModelCard()
    score_power: float | None = None
    takes_mosaics = is_thread_safe = False

    def __init__(self, labels: tuple[str, ...], kinds: tuple[str, ...]) -> None:
        self.labels, self.kinds = labels, kinds

    def input_hw(self, frame_hw: tuple[int, int], doubled: bool = False) -> None:
        return None

    def detect(
        self, images: Sequence[Array], *, resize: bool = True, doubled: bool = False
    ) -> list[Detections]:
        raise AssertionError("A frame that brings its own detections is never searched.")


class LazyModels:
    """Each is loaded when it is first needed: a host with its own detector never loads ours."""

    def __init__(self, site: SiteConfig, session: Session) -> None:
        self._site, self._session = site, session
        with session.writing() as store:
            store.state.permissive = site.permissive
        self._embedders: dict[str, AnyEmbedder] = {}
        names = list(DEFAULT_USES | {name.casefold(): use for name, use in site.classes.items()})
        kinds = kinds_by_class(names, site.classes, "the host")
        self._classes = _HostDetector(tuple(names[index] for index in kinds), tuple(kinds.values()))

    @cached_property
    def detecting(self) -> CameraGroup:
        """For the cameras whose frames come without detections."""
        with self._session.writing() as store:
            site = keeping_detector(self._site, store.state.models)
        detector = load_detector(site.models.detector, self._backend, site.classes, site.detector_size)
        self._load_embedders(detector.kinds, detector)
        return self._group(detector)

    @cached_property
    def following(self) -> CameraGroup:
        """For the cameras whose frames come with the host's detections."""
        return self._group(self._classes)

    def detections(self, boxes: Boxes, is_numbered: bool) -> tuple[Detections, list[int]]:
        """The boxes that are to be tracked, and the position of each among all."""
        labels = self._classes.labels
        if boxes.classes and not any(name.casefold() in labels for name in boxes.classes):
            raise InputError(
                f"The detections' classes are {', '.join(boxes.classes[:20])}. Expected one of "
                f"{', '.join(labels)}; or map yours under `classes` in the config."
            )
        label = boxes.label_among(labels)
        tracks = boxes.tracks if boxes.tracks is not None and len(label) else None
        if is_numbered and tracks is None:  # Trackers give no numbers while they have confirmed no track.
            tracks = np.full(len(label), -1)
        used = np.flatnonzero((label >= 0) & (True if tracks is None else tracks >= 0))
        found = Detections(boxes.xyxy, boxes.score, label, tracks)[used]
        kinds = [self._classes.kinds[each] for each in found.label]
        if found.track is not None and len(set(zip(found.track.tolist(), kinds, strict=True))) < len(found):
            raise InputError(f"The tracks are {found.track.tolist()}. Expected each number once in a frame.")
        self._load_embedders(kinds)
        return found, used.tolist()

    @cached_property
    def _backend(self) -> Backend:
        return open_backend(self._site.backend, [name for _, name in self._site.models])

    def _group(self, detector: AnyDetector) -> CameraGroup:
        last_tracks = self._session.last_tracks()
        return CameraGroup(self._backend, detector, self._embedders, self._site.every_frame, last_tracks)

    def _load_embedders(self, kinds: Iterable[str], detector: AnyDetector | None = None) -> None:
        missing = {"person", "vehicle"}.intersection(kinds) - set(self._embedders)
        if missing or detector:
            self._embedders |= {
                kind: load_embedder(getattr(self._site.models, kind), self._backend) for kind in missing
            }
            notes = model_notes(self._site, self._backend, detector, self._embedders)
            with self._session.writing() as store:
                store.state.models, store.state.backend = (
                    merged_models(store.state.models, notes),
                    notes["backend"],
                )
