"""One camera's frames, through all its files."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import cache

from crosscam.core.files import printable
from crosscam.core.updates import Fault
from crosscam.video.files import UnreadableError, VideoFile
from crosscam.video.frame import TIME_DECIMALS, Frame, HardwareDecoder
from crosscam.video.picture import DecodedPicture, Orientation
from crosscam.video.recording import GAP_S, Recording, Segment
from crosscam.video.stillness import Stillness
from crosscam.video.timing import LEAST_STEP_S

STILL_GROWING = "it is still being written; the next run reads the rest"
USED_IN_PART = "what could be decoded was used"
"""Ends the message for a damaged file, the one kind of fault that reading again would not mend."""
_SAME_TIME_S = LEAST_STEP_S / 2


def read_frames(
    recording: Recording,
    on_error: Callable[[Fault], None],
    skip: bool = False,
    hardware: HardwareDecoder | None = None,
) -> Generator[Frame, None, None]:
    """A damaged file gives what it can. `Reader` describes the options."""
    stillness = Stillness(recording.segments[0].fps) if skip and not hardware else None
    after, until_s = recording.after, recording.until_s
    index, last_s, size_wh = after.index, -math.inf, None
    for segment in recording.segments:
        if segment.end_s + GAP_S < after.time_s or segment.is_all_repeated:
            continue
        if segment.start_s >= until_s:
            return
        frames = _read_segment(recording, segment, on_error, skip, hardware, stillness)
        with closing(frames):
            for frame, period_s in frames:
                if segment.repeated_s and frame.time_s < segment.start_s + segment.repeated_s - period_s / 2:
                    continue
                if frame.time_s < max(last_s, segment.follows_s) + _SAME_TIME_S:
                    # It overlaps the file before but is no repeat, so it catches up at double speed.
                    frame = replace(
                        frame, time_s=round(max(last_s, segment.follows_s) + period_s / 2, TIME_DECIMALS)
                    )
                if frame.time_s > until_s - _SAME_TIME_S:
                    return
                before_s = max(last_s, after.time_s)
                missing = frame.time_s - before_s > GAP_S + period_s and before_s > -math.inf and index >= 0
                resized = size_wh not in (None, frame.size_wh)
                last_s, size_wh = frame.time_s, frame.size_wh
                if frame.time_s > after.time_s + _SAME_TIME_S:
                    index += 1
                    yield replace(frame, index=index, after_gap=missing or resized)


def _read_segment(
    recording: Recording,
    segment: Segment,
    on_error: Callable[[Fault], None],
    skip: bool,
    hardware: HardwareDecoder | None,
    stillness: Stillness | None,
) -> Generator[tuple[Frame, float], None, None]:
    """A file's frames, numbered within it, each with the usual step between frames there."""
    camera, source = recording.camera, printable(segment.path)
    last_s = (segment.end_s - segment.start_s) / segment.speed - GAP_S
    try:
        video = VideoFile(segment.path, hardware, segment.first)
    except UnreadableError as error:
        on_error(Fault(camera, source, error.cause))
        return
    with video:
        orientation, stored, sound_s, lacks_frames = None, None, 0.0, False
        try:
            pictures = video.pictures(skip, stillness=stillness)
            for index, (time_s, (_, _, decoded)) in enumerate(pictures):
                # The last frames before a cut may be incomplete, or lack those between them.
                lacks_frames = video.may_be_cut and time_s - sound_s > 1.5 / video.fps
                if segment.may_grow and (video.damage or lacks_frames) and sound_s > last_s:
                    return
                sound_s = sound_s if video.damage else time_s
                if decoded is not None and decoded is not stored:
                    # Asked once: a picture whose side data was read lives until the garbage collector runs.
                    orientation = orientation or Orientation.of(decoded).turned(recording.rotate)
                    stored, picture = decoded, DecodedPicture(decoded, orientation)
                    rgb = cache(picture.rgb)  # It may stand for a whole GOP.
                frame = Frame(
                    camera,
                    index,
                    round(segment.start_s + time_s * segment.speed, TIME_DECIMALS),
                    source,
                    picture.size_wh,
                    rgb,
                    pixel_aspect=video.pixel_aspect ** (-1 if picture.orientation.transpose else 1),
                    original=picture,
                    decoded=decoded is not None,
                )
                yield frame, segment.speed / video.fps
        finally:
            if segment.may_grow and (video.damage or lacks_frames) and sound_s > last_s:
                on_error(Fault(camera, source, STILL_GROWING))
            elif video.damage:
                on_error(Fault(camera, source, f"{video.damage}; {USED_IN_PART}"))
