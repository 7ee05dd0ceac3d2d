"""One identity for every person and vehicle across cameras."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from crosscam.errors import CrosscamError, InputError

if TYPE_CHECKING:
    from crosscam.config import SiteConfig
    from crosscam.detection.plugged import DetectorPlugin
    from crosscam.embedding.plugged import EmbedderPlugin
    from crosscam.host.embedding import ImageEmbedder
    from crosscam.host.results import Change, FrameResult, News, Tracked, TrackletResult
    from crosscam.host.site import Site
    from crosscam.jobs.concluding import Result
    from crosscam.jobs.forgetting import forget
    from crosscam.jobs.linking import link
    from crosscam.jobs.running import run, watch
    from crosscam.live.events import Event, EventSink
    from crosscam.search.searcher import Searcher
    from crosscam.store import Store

__all__ = [
    "Change",
    "CrosscamError",
    "DetectorPlugin",
    "EmbedderPlugin",
    "Event",
    "EventSink",
    "FrameResult",
    "ImageEmbedder",
    "InputError",
    "News",
    "Result",
    "Searcher",
    "Site",
    "SiteConfig",
    "Store",
    "Tracked",
    "TrackletResult",
    "forget",
    "link",
    "run",
    "watch",
]

# These libraries read their switches on import, so they are set before anything else can load them.
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_LAZY_MODULES = {
    "Change": "host.results",
    "DetectorPlugin": "detection.plugged",
    "EmbedderPlugin": "embedding.plugged",
    "Event": "live.events",
    "EventSink": "live.events",
    "FrameResult": "host.results",
    "ImageEmbedder": "host.embedding",
    "News": "host.results",
    "Result": "jobs.concluding",
    "Searcher": "search.searcher",
    "Site": "host.site",
    "SiteConfig": "config",
    "Store": "store",
    "Tracked": "host.results",
    "TrackletResult": "host.results",
    "forget": "jobs.forgetting",
    "link": "jobs.linking",
    "run": "jobs.running",
    "watch": "jobs.running",
}


def __getattr__(name: str) -> Any:
    """Public names load on first use, so that importing the package costs nothing."""
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'crosscam' has no attribute '{name}'")
    return getattr(importlib.import_module(f"crosscam.{_LAZY_MODULES[name]}"), name)


def __dir__() -> list[str]:
    """Lets `help` and tab completion see the names that are not loaded yet."""
    return __all__
