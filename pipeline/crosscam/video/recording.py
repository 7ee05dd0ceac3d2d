"""What one camera recorded."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

GAP_S = 2.0
"""More than this much missing footage is a gap. File names give times only to the second."""


class Keyframe(NamedTuple):
    """A place in a file from which it can be decoded."""

    time_s: float
    """Since the start of the video, as one pass through the file gives it."""
    pts: int
    dts: int
    position: int


@dataclass(frozen=True, slots=True)
class Segment:
    """One file. Its end and frames are as the file states them; decoding has the last word."""

    path: Path
    start_s: float
    end_s: float
    frames: int
    size_wh: tuple[int, int]
    bytes: int = 0
    modified_ns: int = 0
    """Both are from just before its length was read."""
    speed: float = 1.0
    """Seconds of real time in each second of the file. Its end allows for that."""
    repeated_s: float = 0.0
    """So much of its start was shown to repeat an earlier file, and is skipped."""
    follows_s: float = -math.inf
    """The end of a file that was read in an earlier run, which it overlaps but is not known to repeat."""
    may_grow: bool = False
    """It is the newest in its folder and was written to lately, so an abrupt end is no damage."""
    first: Keyframe | None = None
    """Where reading begins, if not at its start."""

    @property
    def is_all_repeated(self) -> bool:
        return self.repeated_s == math.inf

    @property
    def fps(self) -> float:
        return self.frames / (self.end_s - self.start_s)

    def at_speed(self, speed: float) -> "Segment":
        if speed == self.speed:
            return self
        return replace(
            self, speed=speed, end_s=self.start_s + (self.end_s - self.start_s) * speed / self.speed
        )

    def as_stored(self, known: "Segment") -> "Segment":
        """With the speed and the repeat that an earlier run found for this file."""
        return replace(self.at_speed(known.speed), repeated_s=known.repeated_s)

    def moved(self, start_s: float) -> "Segment":
        return replace(self, start_s=start_s, end_s=start_s + (self.end_s - self.start_s))


class Erased(NamedTuple):
    """When a recording shows someone who was erased."""

    since_s: float
    until_s: float
    in_other_boxes: bool = False


@dataclass(frozen=True, slots=True)
class Position:
    """The last frame of a camera that is already dealt with."""

    index: int = -1
    time_s: float = -math.inf


@dataclass(frozen=True, slots=True)
class Recording:
    camera: str
    dated: bool
    """Whether times are Unix times. If not, they count from zero."""
    segments: tuple[Segment, ...]
    """At least one, in order of start. One may start before the previous one ends."""
    timed_by_names: bool = False
    """Whether each file's name gives its start. If not, the starts follow from that of the first."""
    rotate: int = 0
    after: Position = field(default_factory=Position)
    until_s: float = math.inf
    """Only the frames between these two are read."""
    clock_offset_s: float = 0.0
    """Frames keep their own times. This only orders them among other cameras'."""

    @property
    def start_s(self) -> float:
        return self.segments[0].start_s

    @property
    def end_s(self) -> float:
        return max(segment.end_s for segment in self.segments)

    @property
    def span_s(self) -> tuple[float, float]:
        """From when until when it is to be read."""
        segment = self.segments[0]
        first_s = segment.start_s + (segment.first.time_s * segment.speed if segment.first else 0)
        return max(first_s, self.after.time_s), min(self.end_s, self.until_s)

    @property
    def frames(self) -> int:
        """About how many are to be read."""
        frames, after_s = 0.0, self.after.time_s
        for segment in self.segments:
            wanted_s = min(segment.end_s, self.until_s) - max(segment.start_s, after_s)
            if wanted_s > 0:
                frames += segment.frames * wanted_s / (segment.end_s - segment.start_s)
            after_s = max(after_s, segment.end_s)
        return round(frames)
