"""One identity for every person and vehicle across cameras."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from crosscam.errors import CrosscamError, InputError

if TYPE_CHECKING:
    from crosscam.config import SiteConfig
    from crosscam.jobs.concluding import Result
    from crosscam.jobs.linking import link
    from crosscam.jobs.recorded import run
    from crosscam.search.searcher import Searcher
    from crosscam.store import Store

__all__ = ["CrosscamError", "InputError", "Result", "Searcher", "SiteConfig", "Store", "link", "run"]

# These libraries read their switches on import, so they are set before anything else can load them.
os.environ.setdefault("YOLO_OFFLINE", "true")
os.environ.setdefault("YOLO_AUTOINSTALL", "false")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_LAZY_MODULES = {
    "Result": "jobs.concluding",
    "Searcher": "search.searcher",
    "SiteConfig": "config",
    "Store": "store",
    "link": "jobs.linking",
    "run": "jobs.recorded",
}


def __getattr__(name: str) -> Any:
    """Public names load on first use, so that importing the package costs nothing."""
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'crosscam' has no attribute '{name}'")
    return getattr(importlib.import_module(f"crosscam.{_LAZY_MODULES[name]}"), name)
