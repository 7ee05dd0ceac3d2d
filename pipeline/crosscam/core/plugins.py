"""Detectors, embedders and event sinks that other packages offer by entry point, as `NAME[:ARGUMENT]`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal, Self

from crosscam.core.cards import content_hash
from crosscam.core.errors import CrosscamError, InputError

Role = Literal["detector", "embedder", "sink"]
_NAME = re.compile(r"([\w-]+)(?::(.*))?", re.DOTALL)
_OWN_NAMES = ("person", "person-permissive", "vehicle", "text", "yolo11n")
"""Installing a package must not replace a default model."""


@dataclass(frozen=True, slots=True)
class Plugin:
    role: Role
    name: str
    """As it was typed."""
    entry: EntryPoint
    argument: str

    @classmethod
    def find(cls, role: Role, name: object) -> Self | None:
        """The installed plugin that `name` stands for, if any. A path never stands for one."""
        if not (isinstance(name, str) and (parts := _NAME.fullmatch(name))) or parts[1] in _OWN_NAMES:
            return None
        own_name, argument = parts.groups("")
        entries = list(entry_points(group=f"crosscam.{role}s", name=own_name))
        if len(entries) > 1:
            packages = " and ".join(sorted(map(_package, entries)))
            raise InputError(f"{packages} each offer a {role} called '{own_name}'. Uninstall one.")
        return cls(role, name, entries[0], argument) if entries else None

    @classmethod
    def named(cls, role: Role, name: str) -> Self:
        if plugin := cls.find(role, name):
            return plugin
        own_name = name.partition(":")[0]  # The argument may hold a secret.
        raise InputError(f"There is no {role} '{own_name}'. Install its package.{installed(role, own_name)}")

    @property
    def fingerprint(self) -> tuple[str, ...]:
        """Changes with the package's version, and with the argument or the file that it names."""
        is_file = os.path.isfile(self.argument)  # noqa: PTH113 (Path.is_file raises on a long argument.)
        argument = content_hash(Path(self.argument)) if is_file else self.argument
        return _package(self.entry), self.entry.value, argument

    def make(self, *members: str) -> Any:
        """A new instance, which must have these members."""
        with self.blamed("could not be loaded"):
            factory = self.entry.load()
            made = factory(self.argument) if self.argument else factory()
        if missing := [member for member in members if not hasattr(made, member)]:
            raise CrosscamError(
                f"{self} has no `{missing[0]}`; a {self.role} needs {' and '.join(members)}. Tell its author."
            )
        return made

    @contextmanager
    def blamed(self, what: str) -> Iterator[None]:
        """Puts the plugin's name to whatever goes wrong in it."""
        try:
            yield
        except Exception as error:
            cause = error if isinstance(error, CrosscamError) else f"{type(error).__name__}: {error}"
            raise CrosscamError(f"{self} {what}: {cause}") from error

    def __str__(self) -> str:
        return f"The {self.role} plugin '{self.entry.name}' of {_package(self.entry)}"


def installed(role: Role, name: object) -> str:
    """A sentence to add to the error about a name that was not found, unless that is plainly a file's."""
    if not _NAME.fullmatch(str(name)):
        return ""
    names = sorted(entry_points(group=f"crosscam.{role}s").names)
    return (
        f" The installed {role} plugins are {', '.join(names)}."
        if names
        else f" No {role} plugin is installed."
    )


def _package(entry: EntryPoint) -> str:
    assert entry.dist
    return f"{entry.dist.name} {entry.dist.version}"
