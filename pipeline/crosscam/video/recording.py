"""What one camera recorded."""

from dataclasses import dataclass
from pathlib import Path

GAP_S = 2.0
"""More than this much missing footage is a gap. File names give times only to the second."""


@dataclass(frozen=True, slots=True)
class Segment:
    """One file. Its end and frames are as the file states them; decoding has the last word."""

    path: Path
    start_s: float
    end_s: float
    frames: int
    size_wh: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Recording:
    camera: str
    dated: bool
    """Whether times are Unix times. If not, they count from zero."""
    segments: tuple[Segment, ...]
    """At least one, in time order. One may start before the previous one ends, repeating its last frames."""

    @property
    def start_s(self) -> float:
        return self.segments[0].start_s

    @property
    def end_s(self) -> float:
        return self.segments[-1].end_s

    @property
    def frames(self) -> int:
        return sum(segment.frames for segment in self.segments)
