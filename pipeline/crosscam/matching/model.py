"""All that is learned about one kind of object at a site, as seen by one embedding model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crosscam.matching.appearance import Space
from crosscam.matching.arrays import Ints, sample_group_pairs
from crosscam.matching.calibration import PAIRS, Calibration, seen_together
from crosscam.matching.census import UNPROVEN_WEIGHT, Census
from crosscam.matching.overlap import Overlap, learn_overlaps
from crosscam.matching.pieces import Pieces
from crosscam.matching.routes import Routes
from crosscam.matching.site import Cue, Site
from crosscam.matching.transits import Transits

ASSUMED_MATCHES = 5.0
"""How many others each piece is taken to match within the horizon, before any are found."""
TENTATIVE_LOG_ODDS = 1.0
"""Learning from sure matches alone would overrate how alike matches look, so likely ones are added."""
CAUTIOUS_DOUBT = 2.0
"""Online, a pair is tried again at every new crop, and one lucky try would join two cameras for good."""


@dataclass(frozen=True)
class SiteModel:
    space: Space
    calibration: Calibration
    transits: Transits
    routes: Routes
    overlaps: tuple[Overlap, ...]
    pieces: int
    """How many it was learned from."""

    @classmethod
    def first_guess(cls, pieces: Pieces, site: Site) -> Self:
        """From appearance alone, before anything is linked."""
        census = Census.of(pieces, site)
        space = Space.learn(pieces, np.unique(pieces["track"], return_inverse=True)[1], census.people, site)
        calibration = census.assumed(site).fitted(space.looks(pieces[census.rows], site), census.strangers)
        rows = np.arange(len(pieces))
        following = pieces["start_s"].searchsorted(pieces["end_s"] + site.knowledge.horizon_s, "right") - rows
        flat = np.log(min(1, max(ASSUMED_MATCHES / following.mean(), max(census.people.max(), 1) ** -2.0)))
        return cls(
            space,
            calibration,
            Transits.flat(float(flat)),
            Routes.unknown(),
            _overlaps(pieces, rows, site, ()),
            len(pieces),
        )

    def refined(self, pieces: Pieces, identity: Ints, site: Site) -> Self:
        """Learned again, taking these identities as true."""
        census = Census.of(pieces, site)
        space = Space.learn(pieces, identity, census.people, site)

        first, second = np.random.default_rng(0).integers(
            len(pieces), size=(2, min(PAIRS, len(pieces) ** 2 // 2))
        )
        one, other = (identity[rows] for rows in seen_together(pieces))
        proven = np.isin(identity[first] << 32 | identity[second], [one << 32 | other, other << 32 | one])
        differ = identity[first] != identity[second]
        strangers = first[differ], second[differ], np.where(proven, 1, UNPROVEN_WEIGHT)[differ]
        first, second, _ = sample_group_pairs(identity, PAIRS)
        apart = pieces["track"][first] != pieces["track"][second]
        matches = first[apart], second[apart], 2 / np.bincount(identity)[identity[first[apart]]]
        calibration = census.assumed(site).fitted(space.looks(pieces, site), strangers, matches)

        transits = Transits.learn(pieces, identity, site)
        routes = (
            Routes.learn(pieces, identity, len(site.cameras.names))
            if Cue.ROUTES in site.cues
            else Routes.unknown()
        )
        return type(self)(
            space,
            calibration,
            transits,
            routes,
            _overlaps(pieces, identity, site, self.overlaps),
            len(pieces),
        )

    def tentative(self) -> Self:
        """More willing to link, and open to routes that are not yet proven."""
        return replace(self, transits=self.transits.raised(TENTATIVE_LOG_ODDS), routes=self.routes.doubted(0))

    def cautious(self) -> Self:
        """For joins that cannot be undone. Learning stays tentative, so a real route is still proven."""
        return replace(self, routes=self.routes.doubted(CAUTIOUS_DOUBT))

    def knows_cameras(self, pieces: Pieces) -> bool:
        return bool(pieces["camera"].max() < len(self.space.camera_bias) - 1)


def _overlaps(
    pieces: Pieces, identity: Ints, site: Site, earlier: tuple[Overlap, ...]
) -> tuple[Overlap, ...]:
    return learn_overlaps(pieces, identity, site, earlier) if Cue.OVERLAP in site.cues else ()
