"""Laying out the learned camera links. Nothing is known of where cameras stand, so they go on a ring."""

import math
from collections import defaultdict
from typing import NamedTuple

from crosscam.matching.records import CameraLink

# More than these cannot be read.
MAX_CAMERAS = 10
MAX_LINKS = 20
_RADIUS = 40
_BEND = 11

Point = tuple[float, float]
"""In percent of the drawing."""


class Edge(NamedTuple):
    link: CameraLink
    path: str
    label_xy: Point
    degrees: float


class CameraMap(NamedTuple):
    nodes: dict[str, Point]
    edges: list[Edge]
    is_partial: bool
    height: int
    """In percent of the width. Two cameras lie on a line, and need less."""


def lay_out(links: list[CameraLink], cameras: list[str]) -> CameraMap:
    """The first links that fit, then as many of `cameras` as there is room for."""
    neighbours: dict[str, list[str]] = defaultdict(list)
    shown: list[CameraLink] = []
    overlaps, is_partial = set(), False
    for link in links:
        pair = frozenset((link.from_camera, link.to_camera))
        if len(pair) == 1 or (link.overlapping and pair in overlaps):
            continue
        if len(shown) == MAX_LINKS or len(pair.union(neighbours)) > MAX_CAMERAS:
            is_partial = True
            continue
        shown.append(link)
        overlaps |= {pair} if link.overlapping else set()
        neighbours[link.from_camera].append(link.to_camera)
        neighbours[link.to_camera].append(link.from_camera)
    names = list(dict.fromkeys([*_walk(neighbours), *cameras]))[:MAX_CAMERAS]
    turns = {name: math.tau * place / len(names) for place, name in enumerate(names)}
    nodes = {name: (50 - _RADIUS * math.cos(t), 50 - _RADIUS * math.sin(t)) for name, t in turns.items()}
    height = 100 if len(nodes) > 2 else 40
    bend = _BEND * 100 / height
    edges = [_edge(link, nodes[link.from_camera], nodes[link.to_camera], bend) for link in shown]
    return CameraMap(nodes, edges, is_partial, height)


def _walk(neighbours: dict[str, list[str]]) -> list[str]:
    """Depth first from the camera with fewest neighbours, so that a chain runs round the ring."""
    order, waiting = [], sorted(neighbours, key=lambda name: -len(set(neighbours[name])))
    while waiting:
        if (name := waiting.pop()) not in order:
            order.append(name)
            waiting += reversed(neighbours[name])
    return order


def _edge(link: CameraLink, start: Point, end: Point, bend: float) -> Edge:
    """Each direction bends to its own side."""
    a, b = complex(*start), complex(*end)
    aside = 0 if link.overlapping else bend * (b - a) / abs(b - a) * -1j
    control, middle = (a + b) / 2 + aside, (a + b) / 2 + aside / 2
    path = "M{:.1f} {:.1f}Q{:.1f} {:.1f} {:.1f} {:.1f}".format(*start, control.real, control.imag, *end)
    return Edge(link, path, (middle.real, middle.imag), math.degrees(math.atan2((b - a).imag, (b - a).real)))
