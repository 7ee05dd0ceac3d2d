"""From decoded pictures to upright RGB on torch's device, a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from av import VideoFrame
from av.video.reformatter import ColorRange
from numpy.typing import NDArray
from torch import Tensor

from crosscam.video.picture import DecodedPicture, Orientation

Upload = Callable[[NDArray[Any]], Tensor]

_FORMATS = ("nv12", "yuv420p", "yuvj420p")
"""What nearly every camera gives: 8 bits, with one colour for each four pixels."""
_BT_601 = 0.299, 0.114
_RED_AND_BLUE_SHARES = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
"""Of brightness, by AVColorSpace (ITU-T H.273, table 4). Any other is read as BT.601, as on the host."""
_BATCH_PIXELS = 1 << 24  # 200 MB as float32.


class _Layout(NamedTuple):
    """What pictures must share to be converted together."""

    width: int
    height: int
    planes: int
    full_range: bool
    red_and_blue_shares: tuple[float, float]


def upright_rgb(pictures: Sequence[DecodedPicture | None], upload: Upload) -> list[Tensor | None]:
    """(H, W, 3) uint8 for each picture, or None for one that the host must convert."""
    alike: dict[_Layout, list[tuple[int, DecodedPicture]]] = defaultdict(list)
    for index, picture in enumerate(pictures):
        if picture and (layout := _layout(picture.stored)):
            alike[layout].append((index, picture))
    converted: list[Tensor | None] = [None] * len(pictures)
    for layout, group in alike.items():
        size = max(1, _BATCH_PIXELS // (layout.width * layout.height))
        for batch in (group[start : start + size] for start in range(0, len(group), size)):
            stack = _rgb([picture.stored for _, picture in batch], layout, upload)
            for (index, picture), rgb in zip(batch, stack, strict=True):
                converted[index] = _upright(rgb, picture.orientation)
    return converted


def _layout(stored: VideoFrame) -> _Layout | None:
    name = (stored.sw_format or stored.format).name
    if name not in _FORMATS or stored.interlaced_frame or stored.width % 2 or stored.height % 2:
        return None
    full_range = name == "yuvj420p" or stored.color_range == ColorRange.JPEG
    shares = _RED_AND_BLUE_SHARES.get(stored.colorspace, _BT_601)
    return _Layout(stored.width, stored.height, len(stored.planes), full_range, shares)


def _rgb(stored: list[VideoFrame], layout: _Layout, upload: Upload) -> Tensor:
    planes = [[_on_device(plane, upload) for plane in each.planes] for each in stored]
    luma, *colours = map(torch.stack, zip(*planes, strict=True))
    chroma = torch.stack(colours, -1) if layout.planes == 3 else colours[0]
    red, blue = layout.red_and_blue_shares
    to_red, to_blue, green = 2 * (1 - red), 2 * (1 - blue), 1 - red - blue
    black, luma_gain, chroma_gain = (0, 1, 1) if layout.full_range else (16, 255 / 219, 255 / 224)
    weights = [[0, -to_blue * blue / green, to_blue], [to_red, -to_red * red / green, 0]]
    # The half makes the truncation at the end a rounding.
    tint = (chroma.float() - 128) @ upload(chroma_gain * np.array(weights, "f4")) + (0.5 - luma_gain * black)
    blocks = luma.view(len(stored), layout.height // 2, 2, layout.width // 2, 2, 1)
    rgb = torch.add(tint[:, :, None, :, None], blocks, alpha=luma_gain).clamp_(0, 255).byte()
    return rgb.reshape(len(stored), layout.height, layout.width, 3)


def _on_device(plane: Any, upload: Upload) -> Tensor:
    # PyAV refuses the stream that torch would name. FFmpeg wrote on the default one, which torch reads on.
    tensor = torch.from_dlpack(plane.__dlpack__())
    return tensor if tensor.is_cuda else upload(tensor.numpy())


def _upright(rgb: Tensor, orientation: Orientation) -> Tensor:
    if orientation.transpose:
        rgb = rgb.transpose(0, 1)
    flipped = [axis for axis, flip in enumerate([orientation.flip_y, orientation.flip_x]) if flip]
    return rgb.flip(flipped) if flipped else rgb
