"""Turning what the user typed for a model into a source with a stable identity."""

import hashlib
import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from crosscam.core.cards import SHIPPED_MODELS, card_path, content_hash
from crosscam.core.config import PERMISSIVE_PERSON
from crosscam.core.errors import InputError
from crosscam.core.plugins import Plugin, installed

Role = Literal["detector", "embedder", "sentences"]
_GRAPH_VERSION = 2  # Raise it whenever the exporter would make another graph from the same source.


@dataclass(frozen=True)
class ModelSource:
    role: Role
    location: str
    """An absolute path, the name of a model to download, or that of a plugin."""
    preset: str | None
    content_hash: str
    """Of the weights, their card and the preset; of the name, for a download."""
    is_plugin: bool = False
    """Nothing is built from a plugin: it runs its own model."""

    @classmethod
    def detector(cls, name: str | Path) -> Self:
        if plugin := Plugin.find("detector", name):
            return cls("detector", plugin.name, None, _digest(*plugin.fingerprint), is_plugin=True)
        path = Path(name).expanduser()
        if path.exists():
            return cls._local("detector", path, None)
        if not re.fullmatch(r"[\w-]+(\.pt)?|[\w-]+/[\w.-]+(?<!\.pt)(?<!\.onnx)", str(name)):
            raise InputError(f"Detector {name} does not exist. Check the path.{installed('detector', name)}")
        return cls.download("detector", str(name).removesuffix(".pt"))

    @classmethod
    def download(cls, role: Role, name: str) -> Self:
        return cls(role, name, None, _digest(name))

    @classmethod
    def reid(cls, model: str | Path, role: Role = "embedder") -> Self:
        """`model` is the name of one of our models or a plugin, a file, or `FILE:PRESET`."""
        if model == PERMISSIVE_PERSON:
            return cls.download(role, PERMISSIVE_PERSON)
        if plugin := Plugin.find("embedder", model):
            return cls(role, plugin.name, None, _digest(*plugin.fingerprint), is_plugin=True)
        if model in SHIPPED_MODELS:
            package = importlib.util.find_spec("crosscam_export")
            assert package and package.origin
            model = Path(package.origin).parent / "weights" / f"{model}.safetensors"
        path, preset = Path(model).expanduser(), None
        if not path.exists() and ":" in path.name:
            name, preset = path.name.rsplit(":", 1)
            path = path.with_name(name)
        if not path.is_file():
            raise InputError(
                f"Model {path} {'is not a file' if path.exists() else 'does not exist'}. Check the path."
                f"{installed('embedder', path.name)}"
            )
        return cls._local(role, path, preset)

    @classmethod
    def _local(cls, role: Role, path: Path, preset: str | None) -> Self:
        if path.is_dir():
            if not (path / "config.json").is_file():
                raise InputError(f"{path} has no config.json. Give a Hugging Face model's folder, or a file.")
            files = sorted(path.iterdir())
        else:
            # An ONNX file may keep its weights in NAME.onnx.data or NAME.onnx_data.
            files = [path, card_path(path), Path(f"{path}.data"), Path(f"{path}_data")]
            if path.suffix not in (".onnx", ".safetensors"):
                files.append(path.with_name("ind2word.pkl"))  # The vocabulary of an SSAN from its authors.
        hashes = [content_hash(file) for file in files if file.is_file()]
        return cls(role, str(path.absolute()), preset, _digest(*hashes, preset))

    @property
    def name(self) -> str:
        return Path(self.location).name if self.is_local else self.location

    @property
    def is_local(self) -> bool:
        return Path(self.location).is_absolute()

    @property
    def is_hugging_face(self) -> bool:
        return Path(self.location).is_dir() if self.is_local else "/" in self.location

    @property
    def key(self) -> str:
        """Names the folder of everything that is built from this source."""
        return f"{Path(self.location).stem}-{self.role}-{_digest(self.content_hash, _GRAPH_VERSION)[:12]}"


def is_onnx(model: object) -> bool:
    return str(model).lower().endswith(".onnx")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
