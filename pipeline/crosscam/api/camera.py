"""One camera of a host's: numbering its frames, and noticing its gaps."""

from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from crosscam.api.results import FrameResult
from crosscam.core.detections import Detections
from crosscam.detection.converters import Boxes
from crosscam.ingest.cameras import CameraGroup
from crosscam.ingest.writer import PUSHED
from crosscam.video.frame import Frame
from crosscam.video.recording import GAP_S, Position


@dataclass(slots=True)
class Push:
    """One call's frame, which whichever thread has the turn may take."""

    camera: str
    time_s: float
    rgb: NDArray[np.uint8]
    boxes: Boxes | None
    positions: list[int] = field(default_factory=list)
    """Among the boxes, of each that is tracked."""
    result: Future[FrameResult] = field(default_factory=Future)


@dataclass(slots=True)
class PushedCamera:
    name: str
    group: CameraGroup
    last: Position
    is_ended: bool = True
    """Whether its next frame comes after a gap."""
    is_numbered: bool = False
    """Whether the host has sent track numbers."""
    step_s: float = 0.0
    """Between its last two frames. A camera that is always this slow has no gaps."""

    def next_frame(self, rgb: NDArray[np.uint8], time_s: float, found: Detections | None) -> Frame:
        step_s = time_s - self.last.time_s if self.last.index >= 0 else 0.0
        after_gap = self.is_ended or step_s > GAP_S + self.step_s
        self.last, self.is_ended, self.step_s = Position(self.last.index + 1, time_s), False, step_s
        size_wh = rgb.shape[1], rgb.shape[0]
        return Frame(self.name, self.last.index, time_s, PUSHED, size_wh, lambda: rgb, after_gap, found=found)
