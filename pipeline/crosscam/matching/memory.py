"""What was learned about a site, as JSON data that a later run can start from."""

import base64
import io
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from crosscam.errors import InputError
from crosscam.matching.appearance import Space
from crosscam.matching.calibration import Calibration
from crosscam.matching.knowledge import SiteKnowledge
from crosscam.matching.model import SiteModel
from crosscam.matching.overlap import Overlap
from crosscam.matching.routes import Routes
from crosscam.matching.site import Cue, Site
from crosscam.matching.transits import Transits

FORMAT_VERSION = 1
_PARTS = {part.__name__: part for part in (SiteModel, Space, Calibration, Transits, Routes, Overlap)}
"""The names of these classes and of their fields are part of the format."""


def recall(
    learned: Mapping[str, Any] | None, population: str, knowledge: SiteKnowledge, without: Iterable[Cue]
) -> tuple[Site, SiteModel | None]:
    """A site that numbers cameras and labels as the stored model does, and that model if there is one."""
    if learned and learned.get("format_version") != FORMAT_VERSION:
        raise InputError("What was learned about this site comes from a newer crosscam. Upgrade to use it.")
    stored = learned["populations"].get(population) if learned else None
    if stored is None:
        return Site(knowledge, without=without), None
    return Site(knowledge, stored["cameras"], stored["labels"], without), _decoded(stored["model"])


def remember(
    learned: Mapping[str, Any] | None, models: Mapping[str, tuple[Site, SiteModel]]
) -> dict[str, Any]:
    """`learned`, with these populations' models in place of any that it had."""
    populations = dict(learned["populations"]) if learned else {}
    for population, (site, model) in models.items():
        names = {"cameras": list(site.cameras.names), "labels": list(site.labels.names)}
        populations[population] = {**names, "model": _encoded(model)}
    return {"format_version": FORMAT_VERSION, "populations": populations}


def _encoded(value: Any) -> Any:
    if is_dataclass(value):
        values = {field.name: _encoded(getattr(value, field.name)) for field in fields(value)}
        return {type(value).__name__: values}
    if isinstance(value, np.ndarray):
        file = io.BytesIO()
        np.save(file, value, allow_pickle=False)
        return base64.b64encode(file.getvalue()).decode()
    return list(map(_encoded, value)) if isinstance(value, tuple) else value


def _decoded(data: Any) -> Any:
    if isinstance(data, dict):
        [(part, values)] = data.items()
        return _PARTS[part](**{name: _decoded(value) for name, value in values.items()})
    if isinstance(data, str):
        return np.load(io.BytesIO(base64.b64decode(data)), allow_pickle=False)
    return tuple(map(_decoded, data)) if isinstance(data, list) else data
