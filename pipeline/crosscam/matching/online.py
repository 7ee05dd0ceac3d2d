"""Matching from the past alone."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from crosscam.matching.knowledge import SiteKnowledge
from crosscam.matching.offline import match_offline
from crosscam.matching.records import Matching, Tracklet


def match_online(
    tracklets: Iterable[Tracklet], knowledge: SiteKnowledge, learned: Mapping[str, Any] | None = None
) -> Matching:
    """Interim: the offline result in the online shape."""
    matching = match_offline(tracklets, knowledge, learned)
    return replace(matching, pieces=[replace(p, first_identity=p.identity) for p in matching.pieces])
