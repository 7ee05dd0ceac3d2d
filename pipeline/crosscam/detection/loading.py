"""Choosing the detector: the one that was named, else the default, else its stand-in."""

import logging
from collections.abc import Mapping
from pathlib import Path

from crosscam.backends import Backend
from crosscam.core.config import PERMISSIVE_DETECTOR
from crosscam.core.errors import DownloadError, NotInstalledError
from crosscam.core.plugins import Plugin
from crosscam.detection.adapter import DetectorAdapter
from crosscam.detection.detector import Detector
from crosscam.detection.interface import AnyDetector
from crosscam.engines import Form, ModelSource, ensure_built, find_built

log = logging.getLogger(__name__)

DEFAULT_DETECTOR = "yolo11n"
FALLBACK_DETECTOR = PERMISSIVE_DETECTOR


def load_detector(
    name: str | Path | None,
    backend: Backend,
    classes: Mapping[str, str] | None = None,
    size: int | None = None,
) -> AnyDetector:
    """An Ultralytics checkpoint, export or name, a Hugging Face model, a plugin, or None for the default.

    `classes` maps class names to `person`, `vehicle`, `track` or `ignore`. `size` is the long side at
    which frames are searched: a larger one finds smaller objects, and costs by its square.
    """
    if plugin := Plugin.find("detector", name):
        return DetectorAdapter(plugin, classes, size)
    source, note = choose_detector(name, backend.form)
    return Detector(source, backend, classes, size, note)


def choose_detector(name: str | Path | None, form: Form) -> tuple[ModelSource, str]:
    """The detector to use and, if it stands in for the default, a line that says so."""
    if name is not None:
        return ModelSource.detector(name), ""
    default = ModelSource.detector(DEFAULT_DETECTOR)
    fallback = ModelSource.detector(FALLBACK_DETECTOR)
    try:
        ensure_built(default, [form])
        return default, ""
    except DownloadError:
        cause = "could not be downloaded"
    except NotInstalledError:
        if not find_built(fallback, form):
            raise
        cause = "is not among the built engines"
    note = f"{DEFAULT_DETECTOR} {cause}, so the detector is {FALLBACK_DETECTOR}; each new run tries again."
    log.warning(note)
    ensure_built(fallback, [form])
    return fallback, note
