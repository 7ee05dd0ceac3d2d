"""What the matcher reads and what it concludes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crosscam.updates import PATH_DTYPE, TrackUpdate

PATH_STEP_S = 0.2
NO_PATH = np.empty(0, PATH_DTYPE)

TrackKey = tuple[str, int]
"""Camera and track number."""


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

    @property
    def population(self) -> str:
        """Only tracklets of one population are ever compared. Empty for one without embeddings."""
        samples, width = self.embeddings.shape
        return f"{self.kind} {self.model_hash} {width}" if samples else ""

    @classmethod
    def from_updates(cls, updates: Sequence[TrackUpdate]) -> Self:
        """The sum of one track's updates, which are in order, distinct, and hold a path between them."""
        last = updates[-1]
        path = np.concatenate([update.path for update in updates])
        samples = [sample for update in updates for sample in update.samples if sample.embedding is not None]
        embeddings = np.array([sample.embedding for sample in samples], np.float32)
        return cls(
            last.camera,
            last.track,
            last.kind,
            last.label,
            float(path["time_s"][0]),
            float(path["time_s"][-1]),
            max(update.model_hash for update in updates),
            embeddings if samples else np.empty((0, 0), np.float32),
            np.array([sample.time_s for sample in samples], np.float64),
            np.array([sample.heading for sample in samples], np.int8),
            np.array([sample.quality for sample in samples], np.float32),
            np.array([sample.monochrome for sample in samples], np.bool_),
            thin_path(path),
            last.frame_wh,
        )


def thin_path(path: NDArray[np.void]) -> NDArray[np.void]:
    """The first detected row of every `PATH_STEP_S`, and the last one."""
    detected = path[path["detected"]]
    keep = np.diff(detected["time_s"] // PATH_STEP_S, prepend=-np.inf) > 0
    keep[-1:] = True
    return detected[keep]


class Anchor(NamedTuple):
    """A moment of a track, on its camera's own clock. It means the same however the track is later cut."""

    camera: str
    track: int
    time_s: float


class Constraint(NamedTuple):
    """A user's word that two sightings are one object (must-link) or two (cannot-link)."""

    must_link: bool
    one: Anchor
    other: Anchor


@dataclass(frozen=True, slots=True)
class Piece:
    """A segment of a track that shows one object: the whole track, unless it jumped to another.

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
    uncounted: set[int] = field(default_factory=set)
    """The identities that are probably part of someone already counted, or no object at all."""


class Merge(NamedTuple):
    merged: int
    identity: int
    """`merged` has become this, in all its tracks but those that the same revision gives anew."""
    confidence: float


class AnchoredLink(NamedTuple):
    """A `Link` between two pieces, each named by its start."""

    earlier: Anchor
    later: Anchor
    confidence: float
    reasons: dict[str, float]


@dataclass(frozen=True, slots=True)
class Revision:
    """What one online matching changed. Apply the fields in this order."""

    merges: list[Merge] = field(default_factory=list)
    tracks: dict[TrackKey, list[Piece]] = field(default_factory=dict)
    """All the pieces, in order, of each track that is new or whose pieces or links have changed. They replace
    its earlier ones, and the links into those. An open track's last piece grows without being given again."""
    links: list[AnchoredLink] = field(default_factory=list)
    """Into the pieces in `tracks`. The earlier piece may be one that was given before."""
    counted: dict[int, bool] = field(default_factory=dict)
    """For each identity that is new, or for which this has changed."""
