"""Tracklets in, identities out. Imports NumPy and SciPy only."""

from crosscam.matching.knowledge import CameraKnowledge, SiteKnowledge
from crosscam.matching.offline import match_offline
from crosscam.matching.online import match_online
from crosscam.matching.records import CameraLink, Link, Matching, Piece, Tracklet

__all__ = [
    "CameraKnowledge",
    "CameraLink",
    "Link",
    "Matching",
    "Piece",
    "SiteKnowledge",
    "Tracklet",
    "match_offline",
    "match_online",
]
