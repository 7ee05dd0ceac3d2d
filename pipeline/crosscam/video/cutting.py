"""Cutting a recording into parts that can be read side by side, with the times of one pass."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from crosscam.video.files import UnreadableError, VideoFile
from crosscam.video.recording import GAP_S, Keyframe, Position, Recording, Segment

_REWIND_S = 20.0
"""A resumed file is entered at the first keyframe within so much of where it was left."""


def cut(recording: Recording, part_s: float, within_files: bool) -> Iterator[Recording]:
    """Parts of about `part_s`, each numbering its frames from 0. Files are scanned as parts are asked for.

    No cut falls where files overlap, since only decoding both tells which frames repeat.
    """
    after_s, held, reach_s = recording.after.time_s, list[Segment](), -math.inf
    # With no frame number, a reader does not take the other parts' footage for a gap before its own.
    whole = replace(recording, after=Position(time_s=after_s))
    segments = [s for s in whole.segments if s.end_s + GAP_S >= after_s and s.start_s < whole.until_s]
    since_s, until_s = whole.span_s
    last_s = max(until_s - part_s / 2, after_s)
    due_s = after_s - _REWIND_S if within_files and after_s > whole.start_s else since_s + part_s
    for segment, next_s in zip(segments, [*(each.start_s for each in segments[1:]), math.inf], strict=False):
        if held and max(reach_s, due_s, after_s) <= segment.start_s <= last_s:
            yield replace(whole, segments=tuple(held))
            held, due_s = [], segment.start_s + part_s
        held.append(segment)
        # A file that overlaps the one before may catch up at double speed.
        overlap_s = max(0, segment.repeated_s, max(reach_s, segment.follows_s) - segment.start_s)
        reach_s, latest_s = max(reach_s, segment.end_s), min(segment.end_s, next_s, last_s)
        for keyframe in _keyframes(segment) if within_files and due_s < latest_s else ():
            time_s = segment.start_s + keyframe.time_s * segment.speed
            if max(time_s, due_s) > latest_s:
                break
            if time_s >= max(due_s, segment.start_s + 2 * overlap_s):
                due_s = max(time_s, after_s) + part_s
                if _can_begin(entered := replace(segment, first=keyframe)):
                    if time_s > after_s:
                        yield replace(whole, segments=tuple(held), until_s=time_s)
                    held = [entered]
    if held:
        yield replace(whole, segments=tuple(held))


def _keyframes(segment: Segment) -> Iterator[Keyframe]:
    with suppress(UnreadableError):  # Reading it will report that.
        with VideoFile(segment.path) as video:
            first = next(video.pictures(), None)
        if first and first[1].item:
            with VideoFile(segment.path) as video:
                yield from video.keyframes(first[0], first[1].item.pts)


def _can_begin(segment: Segment) -> bool:
    """Seeking may miss where a clock restarts, and with intra refresh a keyframe is no whole picture."""
    assert segment.first
    with suppress(UnreadableError), VideoFile(segment.path, first=segment.first) as video:
        for _, (_, _, picture) in video.pictures():
            return bool(picture and picture.pts == segment.first.pts and not video.damage)
    return False
