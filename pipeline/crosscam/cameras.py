"""Frames in, track updates out, with the models' work batched across cameras."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crosscam.backends import Backend
from crosscam.detection import Detector
from crosscam.embedding import Embedder
from crosscam.tracking.camera import CameraTracks, Draft, Seen
from crosscam.tracking.crops import Crop
from crosscam.updates import TrackUpdate
from crosscam.video.frame import Frame

DETECTION_PERIOD_S = 0.12
"""About 8 Hz: every third frame at 25 frames a second."""
_CLOCK_SLACK_S = 0.002
"""Containers round times to the millisecond, which must not push a frame into the period before."""


@dataclass(slots=True)
class CameraCounts:
    frames: int = 0
    detected_frames: int = 0
    tracks: int = 0
    samples: int = 0
    rejected_embeddings: int = 0


@dataclass(slots=True)
class _Stretch:
    """Footage from one camera with no gap in it."""

    tracks: CameraTracks
    period: float | None = None
    """The detection period in which the detector last ran."""
    waiting: Frame | None = None
    """The latest frame, if the detector has not seen it. It does if the stretch ends there."""


class CameraGroup:
    """Cameras that share a detector and embedders. A camera joins with its first frame.

    Args:
        embedders: By kind. A kind with none is tracked and gets pictures, but no embeddings.
        every_frame: Detect in every frame, not once in each `DETECTION_PERIOD_S`.
        first_tracks: The number of each camera's first track, where that is not 1.
    """

    def __init__(
        self,
        backend: Backend,
        detector: Detector,
        embedders: Mapping[str, Embedder],
        every_frame: bool = False,
        first_tracks: Mapping[str, int] | None = None,
    ) -> None:
        self.counts: dict[str, CameraCounts] = defaultdict(CameraCounts)
        self._backend, self._detector, self._embedders = backend, detector, embedders
        self._every_frame = every_frame
        self._first_tracks = dict(first_tracks or {})
        self._stretches: dict[str, _Stretch] = {}

    def process(self, frames: Sequence[Frame]) -> list[TrackUpdate]:
        """Take the next frame of some cameras, at most one of each."""
        updates, due = [], []
        for frame in frames:
            stretch = self._stretches.get(frame.camera)
            if stretch is None or not stretch.tracks.continues_with(frame):
                updates += self.end(frame.camera)
                stretch = self._begin(frame)
            self.counts[frame.camera].frames += 1
            if stretch.waiting is not None:
                stretch.tracks.skip(stretch.waiting)
            # Periods lie on one grid, so that cameras with the same clock fill the same batch.
            period = (frame.time_s + _CLOCK_SLACK_S) // DETECTION_PERIOD_S
            if self._every_frame or frame.found is not None or period != stretch.period:
                stretch.period, stretch.waiting = period, None
                due.append(frame)
            else:
                stretch.waiting = frame
        return updates + self._complete(self._detect(due))

    def end(self, camera: str) -> list[TrackUpdate]:
        """End all of a camera's tracks. It may send frames again later."""
        if camera not in self._stretches:
            return []
        waiting = self._stretches[camera].waiting
        drafts = self._detect([waiting] if waiting else [])
        tracks = self._stretches.pop(camera).tracks
        self._first_tracks[camera] = tracks.next_number
        return self._complete(drafts + tracks.end())

    def seen(self, camera: str) -> list[Seen]:
        """The camera's tracks in the frame that was last looked at."""
        return self._stretches[camera].tracks.seen if camera in self._stretches else []

    def _begin(self, frame: Frame) -> _Stretch:
        first_track = self._first_tracks.get(frame.camera, 1)
        numbered = frame.found is not None and frame.found.track is not None
        tracks = CameraTracks(frame, self._detector.labels, self._detector.kinds, first_track, numbered)
        self._stretches[frame.camera] = _Stretch(tracks)
        return self._stretches[frame.camera]

    def _detect(self, frames: list[Frame]) -> list[Draft]:
        if not frames:
            return []
        pictures = [self._stretches[frame.camera].tracks.picture(frame) for frame in frames]
        unsearched = [rgb for frame, rgb in zip(frames, pictures, strict=True) if frame.found is None]
        detected = iter(self._detector.detect([self._backend.upload(rgb) for rgb in unsearched]))
        found = [next(detected) if frame.found is None else frame.found for frame in frames]
        drafts = []
        for frame, rgb, detections in zip(frames, pictures, found, strict=True):
            self.counts[frame.camera].detected_frames += 1
            drafts += self._stretches[frame.camera].tracks.observe(frame, rgb, detections)
        return drafts

    def _complete(self, drafts: list[Draft]) -> list[TrackUpdate]:
        """Turn each draft's crop into a sample, with one batch for each kind."""
        updates = [update for update, _ in drafts]
        by_kind: dict[str, dict[int, Crop]] = defaultdict(dict)
        for position, (update, crop) in enumerate(drafts):
            self.counts[update.camera].tracks += update.sequence == 0
            if crop is not None:
                by_kind[update.kind][position] = crop
        for kind, crops in by_kind.items():
            model_hash, vectors = "", [None] * len(crops)
            if kind in self._embedders:
                embedder = self._embedders[kind]
                model_hash = embedder.card.content_hash
                vectors = list(
                    embedder.embed(
                        [self._backend.upload(crop.rgb) for crop in crops.values()],
                        [np.array([[0, 0, *crop.rgb.shape[1::-1]]], np.float32) for crop in crops.values()],
                        [updates[position].camera for position in crops],
                        [np.array([crop.heading]) for crop in crops.values()],
                    )
                )
            for (position, crop), vector in zip(crops.items(), vectors, strict=True):
                counts = self.counts[updates[position].camera]
                if vector is not None and not np.isfinite(vector).all():
                    counts.rejected_embeddings += 1
                    continue
                counts.samples += 1
                updates[position] = replace(
                    updates[position], samples=(crop.to_sample(vector),), model_hash=model_hash
                )
        return updates
