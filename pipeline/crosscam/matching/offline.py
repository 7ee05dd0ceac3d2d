"""Matching with the whole recording in view."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crosscam.matching.knowledge import SiteKnowledge
from crosscam.matching.records import Link, Matching, Piece, Tracklet


def match_offline(
    tracklets: Iterable[Tracklet], knowledge: SiteKnowledge, learned: Mapping[str, Any] | None = None
) -> Matching:
    ordered = sorted(tracklets, key=lambda t: (t.start_s, t.camera, t.track))
    groups = [[i] for i in range(len(ordered))]
    group_of = list(range(len(ordered)))
    links = []
    for population in {(t.kind, t.model_hash) for t in ordered if len(t.embeddings)}:
        rows = [
            i for i, t in enumerate(ordered) if (t.kind, t.model_hash) == population and len(t.embeddings)
        ]
        vectors = np.array([ordered[i].embeddings.mean(axis=0) for i in rows])
        cameras = np.array([ordered[i].camera for i in rows])
        for camera in set(cameras):
            here = cameras == camera
            vectors[here] -= vectors[here].sum(axis=0) / (here.sum() + 3)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        similarity = np.triu(vectors @ vectors.T, 1)
        for a, b in sorted(zip(*np.nonzero(similarity > 0.55), strict=True), key=lambda p: -similarity[p]):
            first, second = groups[group_of[rows[a]]], groups[group_of[rows[b]]]
            if not any(_together(ordered[i], ordered[j]) for i in first for j in second):
                links.append(Link(rows[a], rows[b], float(similarity[a, b]), {"appearance": 1.0}))
                first += second
                for i in second:
                    group_of[i] = group_of[rows[a]]
    number: dict[int, int] = {}
    pieces = [
        Piece(t.camera, t.track, t.start_s, t.end_s, number.setdefault(group, len(number) + 1))
        for t, group in zip(ordered, group_of, strict=True)
    ]
    return Matching(pieces, links)


def _together(a: Tracklet, b: Tracklet) -> bool:
    return a.camera == b.camera and a.start_s <= b.end_s and b.start_s <= a.end_s
