"""The folder of built models: one subfolder a source, holding a file and a record for each form."""

import dataclasses
import importlib.metadata
import importlib.util
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from crosscam.core.cards import ModelCard, content_hash
from crosscam.core.errors import CrosscamError, InputError, NotInstalledError
from crosscam.core.exporter import run_exporter
from crosscam.engines.sources import ModelSource, is_onnx
from crosscam.engines.toolchain import gpu_name, import_tensorrt

log = logging.getLogger(__name__)

Form = Literal["onnx", "fp16", "engine", "program"]
FILE_NAMES: dict[Form, str] = {
    "onnx": "fp32.onnx",
    "fp16": "fp16.onnx",
    "engine": "tensorrt.engine",
    "program": "torch.pt2",
}
MADE_FROM: dict[Form, Form] = {"fp16": "onnx", "engine": "fp16"}


class Signature(BaseModel):
    """How to call a built model."""

    card: ModelCard
    inputs: tuple[str, ...]
    dimensions: int = 0
    """The length of an embedding."""
    max_batch: int
    fixed_batch: bool = False
    """Whether `max_batch` is the only batch that the graph takes."""
    long_side: int = 640
    """For a detector of free size: the size that it was trained at."""
    letterbox: bool = False
    """For a detector of fixed size: whether a frame keeps its shape and is padded, or is stretched."""
    needs_fp32: bool = False
    """Whether OpenVINO's reduced precision spoils its outputs."""
    int8: bool = False
    """Whether it is a transformer that passed its check in OpenVINO's INT8."""

    def filled(self, rows: list[Any]) -> list[Any]:
        """At most `max_batch` rows, the last repeated if the graph takes no fewer."""
        return rows + rows[-1:] * (self.max_batch - len(rows)) if self.fixed_batch else rows


class Built(BaseModel):
    """The record of one built file."""

    path: Path
    signature: Signature
    file_hash: str = ""
    made_with: str = ""
    checked: str = ""


def engines_folder() -> Path:
    if chosen := os.environ.get("CROSSCAM_ENGINES"):
        return Path(chosen).expanduser().absolute()
    checkout = Path(__file__).parents[3]
    if (checkout / "export" / "crosscam_export").is_dir():
        return checkout / "engines"
    import platformdirs

    return platformdirs.user_cache_path("crosscam") / "engines"


def download_path(detector: str) -> Path:
    return engines_folder() / "downloads" / f"{detector}.pt"


def built_path(source: ModelSource, form: Form) -> Path:
    return engines_folder() / source.key / FILE_NAMES[form]


def record_path(source: ModelSource, form: Form) -> Path:
    return built_path(source, form).with_name(f"{form}.json")


def made_with(source: ModelSource, form: Form) -> str:
    """All, besides its source, that a built file is tied to."""
    parts = []
    if form == "engine":
        tensorrt = import_tensorrt()
        parts += [f"{tensorrt.__name__} {tensorrt.__version__}", gpu_name() or "no GPU"]
    if form == "program":
        parts += [f"torch {importlib.metadata.version('torch')}", gpu_name() or "no GPU"]
    if form in MADE_FROM and (graph := _read_record(source, MADE_FROM[form])):
        parts.append(f"graph {graph.file_hash[:12]}")
    return ", ".join(parts)


def _read_record(source: ModelSource, form: Form) -> Built | None:
    try:
        built = Built.model_validate_json(record_path(source, form).read_bytes())
    except (OSError, ValidationError):
        return None
    # The folder may have been moved since.
    return built.model_copy(update={"path": built_path(source, form)})


def _inspect(source: ModelSource, form: Form) -> Built | str:
    """The built file if it is sound, else what is wrong with it."""
    built = _read_record(source, form)
    if built is None or not built.path.exists():
        return "is not built yet"
    if built.made_with != (current := made_with(source, form)):
        return f"was made with {built.made_with}, and this is {current}"
    if built.file_hash != content_hash(built.path):
        return "is damaged"
    return built


def find_built(source: ModelSource, form: Form) -> Built | None:
    found = _inspect(source, form)
    return found if isinstance(found, Built) else None


def ensure_built(source: ModelSource, forms: Sequence[Form]) -> list[Built]:
    """These forms of a model, building those that are missing, stale or damaged."""
    if source.is_plugin:
        raise InputError(f"{source.name} is a plugin, which runs its own model. Name a model's file here.")
    found = [_inspect(source, form) for form in forms]
    faults = [(form, fault) for form, fault in zip(forms, found, strict=True) if isinstance(fault, str)]
    if faults:
        form, fault = faults[0]
        part = " (its half for sentences)" if source.role == "sentences" else ""
        if not is_onnx(source.location) and not importlib.util.find_spec("torch"):
            raise NotInstalledError(
                f"{source.name}{part}: {built_path(source, form)} {fault}, and this install has no torch to "
                "build it with. Run `crosscam engines` with the same models in a full install of this "
                f"release, and copy its engines folder to {engines_folder()}, or set CROSSCAM_ENGINES."
            )
        log.info("%s%s: %s %s; building it, which is done once.", source.name, part, FILE_NAMES[form], fault)
        run_exporter("build", quiet=True, source=dataclasses.asdict(source), forms=forms)
        found = [_inspect(source, form) for form in forms]
    built = [each for each in found if isinstance(each, Built)]
    if len(built) < len(forms):
        raise CrosscamError(f"{engines_folder() / source.key} changed while it was being built. Try again.")
    return built
