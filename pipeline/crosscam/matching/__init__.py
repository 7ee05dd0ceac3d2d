"""Tracklets in, identities out, with NumPy and SciPy alone. `docs/matching.md` describes the method."""

from crosscam.matching.knowledge import CameraKnowledge, SiteKnowledge
from crosscam.matching.offline import match_offline
from crosscam.matching.online import OnlineMatcher, match_online
from crosscam.matching.records import CameraLink, Link, Matching, Piece, Tracklet
from crosscam.matching.site import Cue

__all__ = [
    "CameraKnowledge",
    "CameraLink",
    "Cue",
    "Link",
    "Matching",
    "OnlineMatcher",
    "Piece",
    "SiteKnowledge",
    "Tracklet",
    "match_offline",
    "match_online",
]
