"""Telling which of a run's files its site already knows, and placing the new ones beside those."""

import hashlib
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from crosscam.core.errors import InputError
from crosscam.store import Store
from crosscam.store.footage import StoredFile
from crosscam.video.recording import GAP_S, Recording, Segment
from crosscam.video.timeline import ROUNDING_S, moved_to_follow

LONGEST_OVERLAP_S = 60.0
"""With a file that was read and has since been deleted, so that the two cannot be compared."""
_HASHED_BYTES = 1 << 16


class OtherFootageError(InputError):
    """The files cannot be those of the camera that the site knows by their name."""


def digest(path: Path, size: int) -> str:
    """Of bytes that stay as they are when a file of this size grows, or gets its header finished."""
    return hashlib.sha256(_bytes_at(path, size // 2, size - size // 2)).hexdigest()[:16]


def fingerprints(recording: Recording) -> Iterator[str]:
    """Of the first segment, the first two, and so on. They stay the same when the files are moved."""
    running = hashlib.sha256()
    for segment in recording.segments:
        running.update(f"{segment.bytes} {segment.start_s:.3f}".encode())
        for position in (0, segment.bytes // 2):
            running.update(_bytes_at(segment.path, position, _HASHED_BYTES))
        yield running.hexdigest()


def known_to_format_1(store: Store, recording: Recording) -> int:
    """How many of the first files make up the fingerprint in the job."""
    mark = store.state.job["sources"].get(recording.camera, "").removesuffix(" online")
    return next((count for count, each in enumerate(fingerprints(recording), 1) if each == mark), 0)


def placed(recording: Recording, stored: Sequence[StoredFile]) -> Recording:
    """With each known file at its stored start, though the files before it may since have been deleted."""
    starts_s, shift_s, segments = [file.segment.start_s for file in stored], 0.0, list[Segment]()
    pairs = list(_recognised(recording, stored))
    is_anchored = recording.timed_by_names or any(known is stored[0].segment for _, known in pairs)
    for segment, known in pairs:
        if known:
            if is_anchored and abs(known.start_s - segment.start_s) > GAP_S:
                raise OtherFootageError(
                    f"{segment.path} would now start {segment.start_s - known.start_s:+,.0f} s from where "
                    "it was read, as after a change of `timezone` or `start`"
                )
            shift_s = 0 if recording.timed_by_names else known.start_s - segment.start_s
            segments.append(segment.as_stored(known).moved(known.start_s))
            continue
        segment = segment.moved(segment.start_s + shift_s)
        place = bisect_left(starts_s, segment.start_s)
        earlier = [*segments[-1:], *(file.segment for file in stored[max(place - 1, 0) : place])]
        end_s = max((each.end_s for each in earlier), default=-math.inf)
        if not segment.repeated_s:
            segment = moved_to_follow(segment, end_s)
            for other in (file.segment for file in stored[max(place - 1, 0) : place + 1]):
                if _cover_one_time(
                    segment, other, LONGEST_OVERLAP_S if recording.timed_by_names else ROUNDING_S
                ):
                    raise OtherFootageError(f"{segment.path} covers the time that was read from {other.path}")
        segments.append(segment)
    return replace(recording, segments=tuple(segments))


def _recognised(
    recording: Recording, stored: Sequence[StoredFile]
) -> Iterator[tuple[Segment, Segment | None]]:
    """Each file with what it was stored as: under its path or, if moved, with its time or its content."""
    by_path, present = (
        {file.segment.path: file for file in stored},
        {each.path for each in recording.segments},
    )
    absent: dict[int, list[StoredFile]] = defaultdict(list)
    for file in stored:
        if file.segment.path not in present:
            absent[round(file.segment.start_s) if recording.timed_by_names else file.segment.bytes].append(
                file
            )
    for segment in recording.segments:
        if known := by_path.get(segment.path):
            # A recorder may rewrite its newest file when it closes it.
            if not (_is_same(segment, known) or (recording.timed_by_names and known is stored[-1])):
                raise OtherFootageError(f"{segment.path} has changed since it was read")
        else:
            second = round(segment.start_s)
            keys = (second, second - 1, second + 1) if recording.timed_by_names else (segment.bytes,)
            candidates = (
                (key, file) for key in keys for file in absent.get(key, ()) if _is_same(segment, file)
            )
            key, known = next(candidates, (0, None))
            if known:
                absent[key].remove(known)
        yield segment, known.segment if known else None


def _is_same(segment: Segment, file: StoredFile) -> bool:
    """Whether it is that file, which may have grown."""
    old = file.segment
    if (segment.path, segment.bytes, segment.modified_ns) == (old.path, old.bytes, old.modified_ns):
        return True
    return segment.bytes >= old.bytes and digest(segment.path, old.bytes) == file.digest


def _cover_one_time(one: Segment, other: Segment, longest_overlap_s: float) -> bool:
    first, second = sorted((one, other), key=lambda each: each.start_s)
    is_within = second.end_s <= first.end_s or first.start_s == second.start_s
    return is_within or first.end_s - second.start_s > longest_overlap_s


def _bytes_at(path: Path, position: int, count: int) -> bytes:
    """None for a file that has just been deleted. Reading it will report that."""
    try:
        with path.open("rb") as file:
            file.seek(position)
            return file.read(min(count, _HASHED_BYTES))
    except OSError:
        return b""
