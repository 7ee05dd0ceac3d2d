"""What a search gives back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from crosscam.store import Identity, Sighting

LIKELY = 0.5


@dataclass(frozen=True, slots=True)
class Hit:
    identity: Identity
    score: float
    """The cosine between the query and `best`; for a sentence, the text models' weighted mean of it."""
    best: Sighting
    """Of the sightings that pass the filters, the most like the query."""
    sightings: list[Sighting]
    """All of the identity's, by start."""
    thumbnail: bytes | None
    """A JPEG from `best`."""
    probability: float | None = None
    """That this is the one asked for, allowing that they were never there. None if it is not calibrated."""

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(sighting.camera for sighting in self.sightings))


class Hits(list[Hit]):
    """Best first."""

    def __init__(self, hits: Iterable[Hit] = (), searched: Mapping[str, float] | None = None) -> None:
        super().__init__(hits)
        self.searched = dict(searched or {})
        """For a sentence: each text model that was used, and the share of the sightings that it has read."""

    @property
    def no_likely_match(self) -> bool:
        """Whether these are only the nearest. False where there is no probability to tell by."""
        return bool(self) and self[0].probability is not None and self[0].probability <= LIKELY
