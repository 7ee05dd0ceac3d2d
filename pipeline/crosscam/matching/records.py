"""What the matcher reads and what it concludes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Tracklet:
    """All that was observed of one track, without its pictures."""

    camera: str
    track: int
    kind: str
    label: str
    start_s: float
    end_s: float
    model_hash: str

    embeddings: NDArray[np.float32]
    """(samples, width). The four arrays below have one entry for each of these rows."""
    sample_time_s: NDArray[np.float64]
    heading: NDArray[np.int8]
    quality: NDArray[np.float32]
    monochrome: NDArray[np.bool_]

    path: NDArray[np.void]
    """Detected rows of `PATH_DTYPE`, thinned to a few a second. Empty for a tracklet made elsewhere."""
    frame_wh: tuple[int, int] | None = None
    entry_xy: tuple[float, float] | None = None
    exit_xy: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of a track that shows one object: the whole track, unless it jumped to another.

    Rows of a track that lie in none of its pieces are junk, and appear in no output.
    """

    camera: str
    track: int
    start_s: float
    end_s: float
    identity: int
    """From 1, unique over all cameras and kinds."""
    first_identity: int | None = None
    """Online only: the identity first announced."""


@dataclass(frozen=True, slots=True)
class Link:
    """Why a piece is held to continue an identity."""

    earlier: int
    later: int
    """Both index `Matching.pieces`."""
    confidence: float
    reasons: dict[str, float]
    """Each cue's contribution, in natural log-odds."""


@dataclass(frozen=True, slots=True)
class CameraLink:
    """What was learned about a pair of cameras."""

    from_camera: str
    to_camera: str
    overlapping: bool
    matches: int
    median_transit_s: float | None


@dataclass(frozen=True, slots=True)
class Matching:
    pieces: list[Piece] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    aliases: dict[int, int] = field(default_factory=dict)
    """Each identity that was announced and later merged, with the one that it became."""
    camera_links: list[CameraLink] = field(default_factory=list)
    learned: dict[str, Any] = field(default_factory=dict)
    """What a later run can start from, as JSON data."""
