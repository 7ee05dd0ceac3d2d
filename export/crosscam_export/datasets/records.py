"""What every dataset is read into."""

from dataclasses import dataclass
from pathlib import Path

UNKNOWN = -1


@dataclass(frozen=True, slots=True)
class Record:
    """One image. Cameras and views count from 0 and are -1 where unknown."""

    path: Path
    identity: int
    camera: int = UNKNOWN
    view: int = UNKNOWN
    captions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """Identities are numbered as distributed, so a training identity may share its number with a test one.

    In a caption set, `query` and `gallery` are both the test records.
    """

    name: str
    train: list[Record]
    query: list[Record]
    gallery: list[Record]
    cameras: int = 0
    views: int = 0
