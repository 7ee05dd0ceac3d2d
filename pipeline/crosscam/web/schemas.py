"""What the API answers with, and the pages are drawn from. Times are the `time_s` of the run's outputs."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from crosscam.live.previews import CameraHealth, ShownBox
from crosscam.matching.records import CameraLink


class _Record(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class SiteSummary(_Record):
    name: str
    status: Literal["live", "finished", "unfinished"]
    dated: bool
    """Whether times are Unix times. If not, they count from the start of the recordings."""
    timezone: str | None
    period: tuple[float, float] | None
    cameras: list[str]
    identities_by_label: dict[str, int]
    """Like every total, of the counted identities."""
    identities_by_kind: dict[str, int]
    in_several_cameras: int
    fragments: int
    """The identities that are not counted."""
    moves: int


class Identity(_Record):
    id: int
    kind: str
    label: str
    first_s: float
    last_s: float
    cameras: int
    sightings: int
    counted: bool
    """False for a fragment: probably part of someone already counted, or no object at all."""


class Sighting(_Record):
    """One stay of an identity in one camera."""

    camera: str
    track: int | str
    source: str
    start_s: float
    end_s: float


class Tile(_Record):
    identity: Identity
    picture: str | None
    """The address of a crop."""


class Page(_Record):
    page: int
    pages: int
    total: int


class Gallery(Page):
    identities: list[Tile]


class Link(_Record):
    confidence: float
    reasons: dict[str, float]
    """Each cue's contribution, in natural log-odds."""


class Stop(_Record):
    sighting: Sighting
    picture: str | None
    link: Link | None
    """Why this sighting is held to continue the identity."""
    earlier: Sighting | None
    """The other end of the link."""


class Route(Page):
    identity: Identity
    """Its number differs from the one asked for if that was merged into it."""
    stops: list[Stop]


class Trail(_Record):
    identity: int
    label: str
    picture: str | None
    points: list[tuple[float, float]]
    """Where its feet or wheels went, as fractions of the frame."""


class View(_Record):
    time_s: float
    picture: str
    """A data URL."""
    boxes: list[ShownBox]


class Camera(_Record):
    name: str
    frames: int
    identities: int
    errors: list[str]
    health: CameraHealth | None
    """While the run is live."""
    view: View | None
    """While the camera is up, from about two seconds after the first request."""
    trails: list[Trail]
    """The latest sightings, newest first, unless the run is live."""


class Cameras(Page):
    cameras: list[Camera]


class Flow(_Record):
    from_camera: str
    to_camera: str
    label: str
    moves: int
    median_s: float


class Traffic(_Record):
    camera_links: list[CameraLink]
    """What the matcher learned, the strongest first."""
    flows: list[Flow]
    """The moves that were seen, the busiest first."""


class Hit(Tile):
    score: float
    """A cosine. For a sentence, the text models' weighted mean of it."""
    probability: float | None
    """That this is the one asked for, allowing that they were never there. Null if it is not calibrated."""
    best: Sighting


class Subject(_Record):
    """Someone or something in a query photo."""

    kind: str
    box: tuple[int, int, int, int]
    chosen: bool


class Found(_Record):
    hits: list[Hit]
    no_likely_match: bool
    """Whether the hits are only the nearest. False where they have no probability."""
    searched: dict[str, float] | None
    """For a sentence: each text model that was used, and the share of the sightings that it has read."""
    notices: list[str] = []
    unknown_words: list[str] = []
    like: Tile | None = None
    """The identity that the hits were compared with, in "more like this"."""
    photo_wh: tuple[int, int] | None = None
    subjects: list[Subject] = []
