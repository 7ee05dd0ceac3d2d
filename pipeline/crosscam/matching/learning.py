"""Linking and learning in turn, each from the other's result."""

import numpy as np
from threadpoolctl import threadpool_limits

from crosscam.matching.arrays import Ints
from crosscam.matching.candidates import candidates
from crosscam.matching.clustering import LEVELS, Join, cluster
from crosscam.matching.evidence import SAME_TRACK_LOG_ODDS
from crosscam.matching.model import SiteModel
from crosscam.matching.pieces import Pieces
from crosscam.matching.site import Site

SOLID_S = 2.5
"""A shorter piece is a scrap. It sits out the first pass, or a wrong one could keep an identity in two."""
SURE_LEVELS = [level for level in LEVELS if level >= SAME_TRACK_LOG_ODDS]
"""Of the first pass, where weaker joins are often wrong: without colour, and online, with little seen yet.
Those wait until scraps can rejoin their tracks, or prove to be rivals."""


def link(pieces: Pieces, model: SiteModel, site: Site, online: bool = False) -> tuple[Ints, list[Join]]:
    """Each piece's identity, named by one of its pieces, and the joins that made it."""
    looks = model.space.looks(pieces, site)
    solid = np.isnan(pieces["frame_size"]) | (pieces["end_s"] - pieces["start_s"] >= SOLID_S)
    identity = np.arange(len(pieces))
    joins: list[Join] = []
    if solid.any() and not solid.all():
        rows = np.flatnonzero(solid)
        earlier, later = candidates(pieces[rows], looks.take(rows), site.knowledge.horizon_s)
        pairs = rows[earlier], rows[later]
        levels = SURE_LEVELS if online or looks.weight[:, 1].any() else LEVELS
        identity, joins = cluster(pieces, looks, identity, pairs, model, site, levels)
    pairs = candidates(pieces, looks, site.knowledge.horizon_s)
    identity, more = cluster(pieces, looks, identity, pairs, model, site)
    return identity, joins + more


# BLAS threads spin while they wait for each other, which on busy cores turns 0.1 s into 10.
@threadpool_limits.wrap(limits=1, user_api="blas")
def learn(
    pieces: Pieces, site: Site, earlier: SiteModel | None, rounds: int, online: bool = False
) -> SiteModel:
    """Start from an earlier model if it knows these cameras, and keep it if it has seen more than this."""
    if earlier is None or not earlier.knows_cameras(pieces):
        model = SiteModel.first_guess(pieces, site)
    elif earlier.pieces > len(pieces):
        return earlier
    else:
        model = earlier
    for _ in range(rounds):
        model = model.refined(pieces, link(pieces, model.tentative(), site, online)[0], site)
    return model
