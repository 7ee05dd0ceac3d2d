"""One picture from one camera."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from av.codec.hwaccel import HWAccel

    from crosscam.core.detections import Detections
    from crosscam.video.picture import DecodedPicture

HardwareDecoder = Callable[[], "HWAccel"]
"""Gives the settings for decoding on a GPU. The thread that opens a video calls it just before."""
TIME_DECIMALS = 6
"""Times are rounded to this, or an error in their last bit could change which frames are looked at."""


@dataclass(frozen=True, slots=True)
class Frame:
    camera: str
    index: int
    """Counts from 0 over the camera's whole recording."""
    time_s: float
    """Rises strictly within a camera."""
    source: str
    """The file or stream that holds the frame."""
    size_wh: tuple[int, int]
    """Of the upright picture."""
    rgb: Callable[[], NDArray[np.uint8]]
    """Gives the upright picture, (height, width, 3) and contiguous. Calls may share it: do not draw on it."""
    after_gap: bool = False
    """Footage is missing before this frame, or the picture changed size: no track carries over."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height. The picture is not stretched to make up for it."""
    original: "DecodedPicture | None" = None
    """What `rgb` is made from, if the frame came from a decoder."""
    decoded: bool = True
    """False for a frame that the reader passed over. Its picture is that of an earlier frame."""
    found: "Detections | None" = None
    """What a host program detected here. Such a frame is always tracked, and never shown to the detector."""
