"""A copy of a camera's footage with identities drawn on it."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from crosscam.core.files import replacing
from crosscam.video.frame import Frame
from crosscam.video.palette import identity_rgb
from crosscam.video.reader import Reader
from crosscam.video.recording import Erased, Recording
from crosscam.video.timing import LEAST_STEP_S

_TICK = Fraction(1, 1000)
ERASED_MARGIN_S = 2.0
"""Someone is partly in view before their track begins, and after it ends."""
_BLANK = 64
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_BT709 = 1


class Box(NamedTuple):
    time_s: float
    identity: int
    label: str
    xyxy: Sequence[float]


def write_annotated(
    recording: Recording, boxes: Iterable[Box], path: Path, erased: Sequence[Erased] = ()
) -> None:
    """Write an MP4 that browsers play, from `boxes` in time order. Its clock starts at the first frame.

    In and around the `erased` spans of time, at most what is inside the boxes is shown.
    """
    with replacing(path) as scratch, Reader([recording]) as reader:
        frames = (frame for batch in reader for frame in batch.frames)
        if first := next(frames, None):
            fps = recording.segments[0].fps
            encode(_annotated(chain([first], frames), boxes, erased, _shown_wh(first)), fps, scratch)


def encode(images: Iterable[tuple[float, NDArray[np.uint8]]], fps: float, path: Path) -> None:
    """Write RGB images of one even size, each with its time, as H.264."""
    with av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "+faststart"}) as output:
        rate = Fraction(max(fps, 1)).limit_denominator(1001)
        stream = output.add_stream("libx264", rate, {"preset": "veryfast", "crf": "22"})
        context = stream.codec_context
        context.time_base, context.pix_fmt = _TICK, "yuv420p"
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        # With B-frames, the muxer misstates the length of video whose frames are unevenly spaced.
        context.max_b_frames = 0
        reformat = VideoReformatter().reformat
        start_s, ticks = None, -1
        for time_s, rgb in images:
            if start_s is None:
                start_s, (stream.codec_context.height, stream.codec_context.width, _) = time_s, rgb.shape
            picture = reformat(
                av.VideoFrame.from_ndarray(rgb, "rgb24"), format="yuv420p", dst_colorspace=_BT709
            )
            ticks = max(ticks + 1, round((time_s - start_s) / _TICK))
            picture.pts, picture.time_base = ticks, _TICK
            output.mux(stream.encode(picture))
        output.mux(stream.encode())


def _shown_wh(frame: Frame) -> tuple[int, int]:
    """With square pixels, and even, as 4:2:0 needs."""
    width, height = round(frame.size_wh[0] * frame.pixel_aspect), frame.size_wh[1]
    return width + width % 2, height + height % 2


def _annotated(
    frames: Iterable[Frame],
    boxes: Iterable[Box],
    erased: Sequence[Erased],
    size_wh: tuple[int, int],
) -> Iterator[tuple[float, NDArray[np.uint8]]]:
    by_time = groupby(boxes, attrgetter("time_s"))
    due, (since_s, until_s, in_boxes) = next(by_time, None), np.reshape(erased, (-1, 3)).T
    for frame in frames:
        image = np.asarray(cv2.resize(frame.rgb(), size_wh), np.uint8)
        while due and due[0] < frame.time_s - LEAST_STEP_S / 2:  # Its footage is gone.
            due = next(by_time, None)
        shown = []
        if due and due[0] < frame.time_s + LEAST_STEP_S / 2:
            scale = np.tile(np.divide(size_wh, frame.size_wh), 2)
            shown = [(box, np.rint(box.xyxy * scale).astype(int).tolist()) for box in due[1]]
            due = next(by_time, None)
        if ((since_s - ERASED_MARGIN_S <= frame.time_s) & (frame.time_s <= until_s + ERASED_MARGIN_S)).any():
            whole, image = image, np.full_like(image, _BLANK)
            is_safe = not in_boxes[(since_s <= frame.time_s) & (frame.time_s <= until_s)].any()
            for _, (x1, y1, x2, y2) in shown if is_safe else ():
                image[y1:y2, x1:x2] = whole[y1:y2, x1:x2]
        for box, xyxy in shown:
            _draw(image, box, xyxy)
        yield frame.time_s, image


def _draw(image: NDArray[np.uint8], box: Box, xyxy: list[int]) -> None:
    x1, y1, x2, y2 = xyxy
    colour = identity_rgb(box.identity)
    zoom = max(1.0, min(image.shape[:2]) / 540)
    cv2.rectangle(image, (x1, y1), (x2, y2), colour, round(2 * zoom))
    text = str(box.identity) if box.label == "person" else f"{box.identity} {box.label}"
    (width, height), _ = cv2.getTextSize(text, _FONT, 0.5 * zoom, round(zoom))
    margin = round(3 * zoom)
    width, height = width + 2 * margin, height + 2 * margin
    left, top = max(0, min(x1 - round(zoom), image.shape[1] - width)), max(0, y1 - height)
    cv2.rectangle(image, (left, top), (left + width, top + height), colour, cv2.FILLED)
    corner = (left + margin, top + height - margin)
    cv2.putText(image, text, corner, _FONT, 0.5 * zoom, (0, 0, 0), round(zoom), cv2.LINE_AA)
