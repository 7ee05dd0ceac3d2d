"""Pre- and post-processing in host memory, shared by the OpenVINO and ONNX Runtime backends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crosscam.backends.interface import MIN_SCORE, NMS_OVERLAP, Array, Selection
from crosscam.core.cards import ModelCard
from crosscam.video.frame import Frame


@dataclass(frozen=True, slots=True)
class HostPicture:
    rgb: NDArray[np.uint8]

    @property
    def thumbnail(self) -> NDArray[np.uint8]:
        return self.rgb

    def cut(self, rows: slice, columns: slice) -> Array:
        return self.rgb[rows, columns].copy()


class HostArrays:
    callers = 1
    """How many threads run models at once, and so must share the cores."""

    def hardware_decoder(self) -> None:
        return None

    def pictures(self, frames: Sequence[Frame], sizes_wh: Sequence[tuple[int, int]]) -> list[HostPicture]:
        return [
            HostPicture(frame.rgb() if wh == frame.size_wh else np.asarray(cv2.resize(frame.rgb(), wh)))
            for frame, wh in zip(frames, sizes_wh, strict=True)
        ]

    def upload(self, array: NDArray[Any]) -> Array:
        return array

    def download(self, parts: Sequence[Array]) -> NDArray[Any]:
        return np.concatenate(parts)

    def frame_batch(self, images: Sequence[Array], hw: tuple[int, int], card: ModelCard) -> Array:
        return _normalised([cv2.resize(image, hw[::-1]) for image in images], card)

    def crop_batch(self, crops: Sequence[Array], hw: tuple[int, int], card: ModelCard) -> Array:
        resized = [Image.fromarray(crop).resize(hw[::-1], Image.Resampling.BILINEAR) for crop in crops]
        return _normalised([np.asarray(crop) for crop in resized], card)

    def select(self, xyxy: Array, scores: Array, classes: list[int], groups: list[int]) -> Selection:
        scores = scores[:, classes]
        image, cell = np.nonzero(scores.max(axis=1) > MIN_SCORE)
        boxes, scores = xyxy[image, :, cell], scores[image, :, cell]
        score, label = scores.max(axis=1), scores.argmax(axis=1)
        xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        nms_groups = (image * len(classes) + np.array(groups)[label]).astype(np.int32)
        survivors = cv2.dnn.NMSBoxesBatched(xywh, score, nms_groups, MIN_SCORE, NMS_OVERLAP)  # type: ignore[arg-type]
        kept = np.array(survivors, np.intp)
        return Selection(image[kept], boxes[kept], score[kept], label[kept])


def _normalised(images: Sequence[Array], card: ModelCard) -> NDArray[np.float32]:
    batch = np.empty((len(images), 3, *images[0].shape[:2]), np.float32)
    for image, planes in zip(images, batch, strict=True):
        channels = cv2.split(image)[:: 1 if card.colour_order == "rgb" else -1]
        for channel, plane, mean, std in zip(channels, planes, card.mean, card.std, strict=True):
            np.multiply(channel, np.float32(1 / (255 * std)), out=plane)
            if mean:
                plane -= mean / std
    return batch
