"""From a decoded picture, in any pixel format, to upright RGB."""

import functools
import threading
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import Colorspace, VideoReformatter
from numpy.typing import NDArray

# AVColorSpace values that FFmpeg converts. Cameras also write others, reserved ones included.
_CONVERTIBLE_COLOUR_SPACES = {1, 2, 4, 5, 6, 7, 9}
_SET_UPS = 16


class _Converter(threading.local):
    """Setting up a conversion costs more than doing one, and a set-up cannot be shared between threads."""

    def __init__(self) -> None:
        self.set_up = functools.lru_cache(_SET_UPS)(lambda *_: VideoReformatter())

    def rgb(self, picture: VideoFrame, width: int, height: int, interpolation: str) -> NDArray[np.uint8]:
        colour_space = None if picture.colorspace in _CONVERTIBLE_COLOUR_SPACES else Colorspace.ITU601
        converted = self.set_up(picture.width, picture.height, picture.format.name, width, height).reformat(
            picture, width, height, "rgb24", colour_space, interpolation=interpolation, threads=1
        )
        return np.asarray(converted.to_ndarray())


_converter = _Converter()


@dataclass(frozen=True, slots=True)
class Orientation:
    """What makes a stored picture upright, in the order of the fields."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, picture: VideoFrame) -> Self:
        matrix = picture.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # The stored point (x, y) is shown at (a x + c y, b x + d y). An angle alone would lose mirroring.
        a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def size_wh(self, picture: VideoFrame) -> tuple[int, int]:
        return (picture.height, picture.width) if self.transpose else (picture.width, picture.height)


def upright_rgb(picture: VideoFrame, orientation: Orientation) -> NDArray[np.uint8]:
    rgb: np.ndarray = _converter.rgb(picture, picture.width, picture.height, "BILINEAR")
    if picture.interlaced_frame:
        # The two fields show different moments: keep one, so that moving edges are not combed.
        rgb = cv2.resize(rgb[::2], (picture.width, picture.height))
    return _upright(rgb, orientation)


def upright_preview(picture: VideoFrame, orientation: Orientation, wh: tuple[int, int]) -> NDArray[np.uint8]:
    """Converts only the pixels that it shows."""
    width, height = wh[::-1] if orientation.transpose else wh
    return _upright(_converter.rgb(picture, width, height, "POINT"), orientation)


def _upright(rgb: np.ndarray, orientation: Orientation) -> NDArray[np.uint8]:
    if orientation.transpose:
        rgb = cv2.transpose(rgb)
    if orientation.flip_x:
        rgb = cv2.flip(rgb, 1)
    if orientation.flip_y:
        rgb = cv2.flip(rgb, 0)
    return np.ascontiguousarray(rgb)
