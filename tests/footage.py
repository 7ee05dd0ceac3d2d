"""Small synthetic clips: coloured blobs that move on a plain background."""

from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np

from crosscam.video.frame import Frame

BACKGROUND = (128, 128, 128)
RED, GREEN, BLUE, YELLOW = (230, 30, 30), (30, 200, 30), (30, 30, 230), (230, 220, 30)
SIZE_WH = (320, 240)


@dataclass(frozen=True)
class Blob:
    """A rectangle whose centre goes in a straight line, and which is seen from `start_s` until `end_s`."""

    rgb: tuple = RED
    from_xy: tuple = (40, 120)
    to_xy: tuple = (280, 120)
    start_s: float = 0
    end_s: float = 4
    wh: tuple = (32, 80)
    lower_rgb: tuple | None = None

    def xyxy(self, time_s):
        if not self.start_s <= time_s < self.end_s:
            return None
        share = (time_s - self.start_s) / (self.end_s - self.start_s)
        centre = np.add(self.from_xy, share * np.subtract(self.to_xy, self.from_xy))
        corner = np.round(centre - np.divide(self.wh, 2)).astype(int)
        return (*corner.tolist(), *(corner + self.wh).tolist())


def draw(blobs, time_s, size_wh=SIZE_WH):
    image = np.full((size_wh[1], size_wh[0], 3), BACKGROUND, np.uint8)
    for blob in blobs:
        if box := blob.xyxy(time_s):
            x1, y1, x2, y2 = np.maximum(box, 0)
            image[y1:y2, x1:x2] = blob.rgb
            image[(y1 + y2) // 2 : y2, x1:x2] = blob.lower_rgb or blob.rgb
    return image


def frames(camera, blobs, seconds=4, fps=10, size_wh=SIZE_WH):
    """The frames of a clip that is never encoded."""
    for index in range(round(seconds * fps)):
        image = draw(blobs, index / fps, size_wh)
        yield Frame(camera, index, index / fps, f"{camera}.mp4", size_wh, lambda image=image: image)


def write_clip(
    path,
    blobs=(Blob(),),
    seconds=4,
    fps=10,
    size_wh=SIZE_WH,
    *,
    times_s=None,
    container=None,
    container_options=None,
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    prepare=None,
    alter=None,
):
    """Encode a clip and return its path. `prepare` sets up the stream; `alter` changes each picture."""
    path.parent.mkdir(parents=True, exist_ok=True)
    time_base = Fraction(1, 1000 if times_s else fps)
    quick = {
        "libx264": {"preset": "veryfast", "crf": "16", "g": "10"},
        "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:frame-threads=1"},
    }
    with av.open(f"file:{path}", "w", container, container_options=container_options) as output:
        stream = output.add_stream(codec, fps, {**quick.get(codec, {}), **(options or {})})
        stream.codec_context.pix_fmt, stream.codec_context.thread_count, stream.codec_context.time_base = (
            pix_fmt,
            1,
            time_base,
        )
        stream.codec_context.height, stream.codec_context.width, _ = (alter or np.asarray)(
            draw([], 0, size_wh)
        ).shape
        if prepare:
            prepare(stream)
        context = stream.codec_context
        for time_s in times_s or np.arange(round(seconds * fps)) / float(fps):
            image = np.ascontiguousarray((alter or np.asarray)(draw(blobs, time_s, size_wh)))
            picture = av.VideoFrame.from_ndarray(image, "rgb24").reformat(
                format=pix_fmt,
                dst_colorspace="itu709" if context.colorspace == 1 else "itu601",
                dst_color_range=context.color_range,
                threads=1,
            )
            picture.pts, picture.time_base = round(time_s / time_base), time_base
            output.mux(stream.encode(picture))
        output.mux(stream.encode())
    return path


def find_blob(image, rgb=RED):
    """The box around the pixels of about that colour."""
    near = np.abs(image.astype(int) - rgb).max(axis=2) < 55
    rows, columns = np.flatnonzero(near.sum(axis=1) > 4), np.flatnonzero(near.sum(axis=0) > 4)
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
