"""Frames in, track updates out, with the models' work batched across cameras."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from crosscam.backends import Backend
from crosscam.backends.host import HostArrays
from crosscam.backends.interface import Picture, download_each
from crosscam.core.updates import TrackUpdate
from crosscam.detection import AnyDetector, Detections
from crosscam.detection.checks import PassStatistics, SmallObjectProbe
from crosscam.detection.differencing import FrameDifference
from crosscam.detection.duplicates import DuplicateFrames
from crosscam.detection.gating import MAX_MOSAIC_SHARE, MotionGate
from crosscam.detection.mosaic import CANVASES_HW
from crosscam.embedding import AnyEmbedder
from crosscam.tracking.camera import CameraTracks, Draft, Seen
from crosscam.tracking.crops import Crop
from crosscam.video.frame import Frame, HardwareDecoder

_USUAL_HW = 384, 640

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Sequence:
    """Footage from one camera with no gap in it."""

    tracks: CameraTracks
    gate: MotionGate | None
    """None if the detector is to see the whole of each frame that is due."""
    difference: FrameDifference
    """The gate's own, if there is one."""
    statistics: PassStatistics
    time_s: float
    """Of the latest frame."""
    waiting: Frame | None = None
    """The latest frame, if the tracker has not seen it. It does if the sequence ends there."""
    copied_s: float | None = None
    """When the latest frame's picture first came, if it is a copy."""
    duplicates: DuplicateFrames = field(default_factory=DuplicateFrames)


class CameraGroup:
    """Cameras that share a detector and embedders. A camera joins with its first frame.

    Args:
        embedders: By kind. A kind with none is tracked and gets pictures, but no embeddings.
        every_frame: Detect in the whole of every frame, not only when and where that is needed.
        last_tracks: The highest track number that each camera has used.
        hardware_decoding: Whether readers should decode on the backend's device, if it can.
    """

    def __init__(
        self,
        backend: Backend,
        detector: AnyDetector,
        embedders: Mapping[str, AnyEmbedder],
        every_frame: bool = False,
        last_tracks: Mapping[str, int] | None = None,
        hardware_decoding: bool = True,
    ) -> None:
        self.every_frame, self._hardware_decoding = every_frame, hardware_decoding
        self.tallies: dict[str, Counter[str]] = defaultdict(Counter)
        """By camera, since they were last taken."""
        self._probes: dict[str, SmallObjectProbe] = defaultdict(SmallObjectProbe)
        self._backend, self._detector, self._embedders = backend, detector, embedders
        self.last_tracks = dict(last_tracks or {})
        self._sequences: dict[str, _Sequence] = {}

    def hardware_decoder(self) -> HardwareDecoder | None:
        return self._backend.hardware_decoder() if self._hardware_decoding else None

    def plan_threads(self, cameras: int) -> int:
        """How many threads should `track` and `end` cameras of their own while another calls `embed`.

        None on a GPU, which gains more from one batch for all cameras, or for a detector from elsewhere.
        """
        if not self._detector.is_thread_safe:
            return 0
        assert isinstance(self._backend, HostArrays)
        self._backend.callers = min(cameras, 2 * (os.cpu_count() or 1))
        return self._backend.callers

    def warm_up(self) -> None:
        """Compile now what the first passer-by would wait seconds for. Live cameras lose those frames."""
        if not self._on_cpu:
            return
        for embedder, count in product(self._embedders.values(), (1, 2)):
            embedder.embed([np.zeros((128, 64, 3), np.uint8)], [np.tile([0, 0, 64, 128], (count, 1))])
        input_hw = self._detector.input_hw((1080, 1440))
        if input_hw and self._detector.takes_mosaics and not self.every_frame:
            for height, width in CANVASES_HW:
                if height * width <= MAX_MOSAIC_SHARE * np.prod(input_hw):
                    self._detector.detect([np.zeros((height, width, 3), np.uint8)], resize=False)

    def track(self, frames: Sequence[Frame]) -> list[Draft]:
        """Detect and track in the next frame of some cameras, at most one of each."""
        drafts, due = [], []
        for frame in frames:
            sequence = self._sequences.get(frame.camera)
            if sequence is None or not sequence.tracks.continues_with(frame):
                drafts += self.end(frame.camera)
                sequence = self._begin(frame)
            step_s, sequence.time_s = frame.time_s - sequence.time_s, frame.time_s
            if sequence.waiting is not None:
                sequence.tracks.skip(sequence.waiting, sequence.copied_s)
            sequence.copied_s = self._copied_s(frame, sequence)
            is_new = frame.decoded and sequence.copied_s is None
            if frame.found is not None or (is_new and sequence.tracks.is_due(frame, step_s)):
                sequence.waiting = None
                due.append(frame)
            else:
                sequence.waiting = frame
        return drafts + self._observe(due)

    def end(self, camera: str) -> list[Draft]:
        """End all of a camera's tracks. It may send frames again later."""
        if camera not in self._sequences:
            return []
        waiting = self._sequences[camera].waiting
        drafts = self._observe([waiting] if waiting else [], may_rest=False)
        tracks = self._sequences.pop(camera).tracks
        self.last_tracks[camera] = tracks.next_number - 1
        return drafts + tracks.end()

    def seen(self, camera: str) -> list[Seen]:
        """The camera's tracks at the time of its latest frame, whether or not the detector ran on that."""
        sequence = self._sequences.get(camera)
        return sequence.tracks.seen(sequence.time_s) if sequence else []

    def track_numbers(self, camera: str) -> Mapping[int, int]:
        """The track of each detection that came with the camera's latest frame, by its index."""
        return self._sequences[camera].tracks.numbers

    @property
    def _on_cpu(self) -> bool:
        return self._backend.form == "onnx"

    def _begin(self, frame: Frame) -> _Sequence:
        first_track = self.last_tracks.get(frame.camera, 0) + 1
        numbered = frame.found is not None and frame.found.track is not None
        adaptive = not self.every_frame and frame.found is None
        detector = self._detector
        tracks = CameraTracks(
            frame, detector.labels, detector.kinds, first_track, numbered, adaptive, detector.score_power
        )
        gate, difference = self._gate(frame.camera, tracks.picture_wh, adaptive)
        self._sequences[frame.camera] = _Sequence(
            tracks, gate, difference, PassStatistics(detector.kinds), frame.time_s
        )
        return self._sequences[frame.camera]

    def _gate(
        self, camera: str, picture_wh: tuple[int, int], adaptive: bool
    ) -> tuple[MotionGate | None, FrameDifference]:
        input_hw = self._detector.input_hw(picture_wh[::-1], self._probes[camera].finds_more)
        if not (adaptive and input_hw):
            return None, FrameDifference(picture_wh, input_hw or _USUAL_HW)
        # On a GPU, cutting a picture up would cost more time than it saves.
        gate = MotionGate(
            picture_wh, input_hw, self._detector.kinds, self._detector.takes_mosaics and self._on_cpu
        )
        return gate, gate.difference

    def _check(self, frame: Frame, picture: Picture, found: Detections) -> None:
        """After a detection pass."""
        sequence, probe, detector = self._sequences[frame.camera], self._probes[frame.camera], self._detector
        if sequence.gate is None:
            sequence.difference.update(picture.thumbnail)
            sequence.difference.reset()
        sequence.statistics.count(
            found, sequence.difference.has_changed(), frame.time_s, self.tallies[frame.camera]
        )
        self.tallies[frame.camera]["detected_frames"] += 1
        picture_hw = sequence.tracks.picture_wh[::-1]
        if (
            probe.is_due(frame.time_s)
            and (hw := detector.input_hw(picture_hw))
            and hw != detector.input_hw(picture_hw, True)
        ):
            blobs, scale = sequence.difference.blobs()[0], max(hw) / max(picture_hw)
            probe.run(picture.rgb, found, blobs, scale, frame.time_s, lambda part: detector.detect([part])[0])
            if probe.finds_more:
                sequence.duplicates = DuplicateFrames()
                log.info("%s shows small objects, so it is searched at twice the usual size.", frame.camera)
                sequence.gate, sequence.difference = self._gate(
                    frame.camera, picture_hw[::-1], bool(sequence.gate)
                )

    def _copied_s(self, frame: Frame, sequence: _Sequence) -> float | None:
        duplicates, tracks = sequence.duplicates, sequence.tracks
        if not duplicates.is_padded or tracks.is_empty:
            return None
        (picture,) = self._backend.pictures([frame], [tracks.picture_wh])
        is_copy = duplicates.is_copy(sequence.difference.cells(picture.thumbnail), frame.time_s)
        return duplicates.shown_s if is_copy else None

    def _needs_pass(self, frame: Frame, picture: Picture) -> bool:
        sequence = self._sequences[frame.camera]
        if (gate := sequence.gate) is None:
            return True
        is_needed = gate.needs_pass(picture.thumbnail, frame.time_s, sequence.tracks.expected(frame.time_s))
        if not sequence.duplicates.is_padded:
            objects = gate.difference.windows(gate.detections.xyxy)
            sequence.duplicates.note(gate.difference.latest, frame.time_s, objects)
        return is_needed

    def _observe(self, frames: list[Frame], may_rest: bool = True) -> list[Draft]:
        taken, pictures, unsearched = [], {}, []
        found: dict[str, Detections] = {}
        sizes_wh = [self._sequences[frame.camera].tracks.picture_wh for frame in frames]
        for frame, picture in zip(frames, self._backend.pictures(frames, sizes_wh), strict=True):
            sequence = self._sequences[frame.camera]
            tracks, gate = sequence.tracks, sequence.gate
            if frame.found is not None:
                found[frame.camera] = frame.found
                self.tallies[frame.camera]["detected_frames"] += 1
            elif self._needs_pass(frame, picture):
                unsearched.append(frame.camera)
            elif may_rest and tracks.rest(frame):
                sequence.waiting = frame
                continue
            else:
                assert gate
                found[frame.camera] = gate.detections
            taken.append((frame, tracks))
            pictures[frame.camera] = picture
        found |= self._detect({camera: pictures[camera] for camera in unsearched})
        for frame, _ in taken:
            if frame.camera in unsearched:
                self._check(frame, pictures[frame.camera], found[frame.camera])
        return [
            draft
            for frame, tracks in taken
            for draft in tracks.observe(frame, pictures[frame.camera], found[frame.camera])
        ]

    def _detect(self, pictures: dict[str, Picture]) -> dict[str, Detections]:
        gates = {camera: gate for camera in pictures if (gate := self._sequences[camera].gate)}
        mosaics = {
            camera: each.mosaic.draw(pictures[camera].rgb) for camera, each in gates.items() if each.mosaic
        }
        wholes = {camera: picture.rgb for camera, picture in pictures.items() if camera not in mosaics}
        found: dict[str, Detections] = {}
        for doubled in {self._probes[camera].finds_more for camera in wholes}:
            own = {
                camera: rgb for camera, rgb in wholes.items() if self._probes[camera].finds_more == doubled
            }
            found.update(zip(own, self._detector.detect(list(own.values()), doubled=doubled), strict=True))
        if mosaics:
            found.update(
                zip(mosaics, self._detector.detect(list(mosaics.values()), resize=False), strict=True)
            )
        return found | {camera: gate.take(found[camera]) for camera, gate in gates.items()}

    def embed(self, drafts: list[Draft]) -> list[TrackUpdate]:
        """Turn each draft's crop into a sample, with one batch for each kind. A failed one gives none."""
        updates = [update for update, _ in drafts]
        by_kind: dict[str, dict[int, Crop]] = defaultdict(dict)
        for position, (update, crop) in enumerate(drafts):
            if crop is not None:
                by_kind[update.kind][position] = crop
        for kind, crops in by_kind.items():
            model_hash, vectors = "", [None] * len(crops)
            images = [crop.rgb for crop in crops.values()]
            if kind in self._embedders:
                embedder = self._embedders[kind]
                model_hash = embedder.card.content_hash
                vectors = list(
                    embedder.embed(
                        images,
                        [np.array([[0, 0, image.shape[1], image.shape[0]]]) for image in images],
                        [updates[position].camera for position in crops],
                        [np.array([crop.heading]) for crop in crops.values()],
                    )
                )
            on_host = download_each(self._backend.download, images)
            for (position, crop), rgb, vector in zip(crops.items(), on_host, vectors, strict=True):
                if vector is not None and not np.isfinite(vector).all():
                    continue
                updates[position] = replace(
                    updates[position], samples=(crop.to_sample(rgb, vector),), model_hash=model_hash
                )
        return updates
