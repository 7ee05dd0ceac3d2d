"""The site config: a YAML file that says where the cameras are and what is known about them."""

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import Field, SecretStr, field_validator, model_validator

from crosscam.core.cards import MAX_SIDE, SHIPPED_MODELS, SIDE_STEP
from crosscam.core.classes import ClassUse
from crosscam.core.errors import InputError
from crosscam.core.knowledge import CameraKnowledge, SiteKnowledge
from crosscam.core.plugins import Plugin
from crosscam.core.streams import (
    Stream,
    Transport,
    is_stream,
    parse_stream,
    refuse_repeated_names,
    split_name,
)
from crosscam.core.validation import StrictModel, read_yaml

StrPath = str | Path
PERMISSIVE_PERSON = "person-permissive"
PERMISSIVE_DETECTOR = "facebook/detr-resnet-50"
MODEL_NAMES = (*SHIPPED_MODELS, PERMISSIVE_PERSON)
"""The re-ID models that are known by name."""


class _Section(StrictModel):
    @model_validator(mode="before")
    @classmethod
    def _drop_empty_values(cls, data: Any) -> Any:
        """A key whose lines are all commented out counts as absent."""
        if not isinstance(data, dict):
            return {} if data is None else data
        if "password" in cls.model_fields and data.get("password", "") is None:
            raise ValueError("the password is empty. Put it in single quotes if it starts with # or &")
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


class CameraConfig(_Section, CameraKnowledge):
    source: str | None = Field(default=None, min_length=1, repr=False)
    """A video, a folder of one camera's segments, or an RTSP address."""
    username: str | None = None
    password: SecretStr | None = None
    transport: Transport = "tcp"
    start: datetime | None = None
    """When the recording began; in the site's time zone unless it gives its own."""
    rotate: int = 0
    """Degrees clockwise that make the picture upright, after any rotation that the file itself states."""
    speed: float = Field(default=1.0, ge=0.01, le=3600)
    """Seconds of real time in each second of the recording."""

    @field_validator("rotate")
    @classmethod
    def _check_rotation(cls, degrees: int) -> int:
        if degrees % 90:
            raise ValueError(f"{degrees} is no quarter turn; give 90, 180 or 270 degrees clockwise")
        return degrees % 360

    @model_validator(mode="before")
    @classmethod
    def _refuse_bare_source(cls, data: Any) -> Any:
        if isinstance(data, str):
            raise ValueError("expected keys such as `source: ...`, indented under the camera's name")
        return data

    @field_validator("start", mode="before")
    @classmethod
    def _read_iso_date(cls, value: Any) -> Any:
        # Left to itself, pydantic reads 20240131 as seconds since 1970.
        if not isinstance(value, str):
            return value
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            raise ValueError(f"'{value}' is not a date and time such as 2024-01-31 08:30:00") from None


class ModelsConfig(_Section):
    detector: str | None = None
    person: str = "person"
    vehicle: str = "vehicle"


class MqttConfig(_Section):
    host: str
    port: int | None = Field(default=None, ge=1, le=65535)
    """By default 1883, or 8883 with `tls`."""
    tls: bool = False
    topic: str = Field(default="crosscam", min_length=1, max_length=200)
    username: str | None = None
    password: SecretStr | None = None

    @field_validator("host")
    @classmethod
    def _check_host(cls, host: str) -> str:
        if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*|[\da-fA-F:]+", host):
            raise ValueError(
                "give the broker's name or IP address alone; its port and login have keys of their own"
            )
        return host

    @field_validator("topic")
    @classmethod
    def _check_topic(cls, topic: str) -> str:
        if set(topic) & set("#+\0"):
            raise ValueError("events cannot be published to a topic with the wildcards # or +; remove them")
        return topic

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.password and not self.username:
            raise ValueError("has a password but no username; give both")
        return self


class SiteConfig(_Section, SiteKnowledge):
    cameras: dict[str, CameraConfig] = Field(default_factory=dict)  # type: ignore[assignment]
    sources: tuple[str, ...] = Field(default=(), repr=False)
    """Videos, folders or RTSP addresses, each `[NAME=]SOURCE` as on the command line."""
    timezone: str | None = None
    models: ModelsConfig = ModelsConfig()
    permissive: bool = False
    """Use only models that a company may use: other defaults, and no model with restricted terms."""
    backend: str = "auto"
    every_frame: bool = False
    hardware_decoding: bool = True
    """With a GPU backend. It spares the CPU, but does not report damage inside a frame."""
    detector_size: int | None = Field(default=None, ge=SIDE_STEP, le=MAX_SIDE)
    """The long side at which frames are searched. More finds smaller objects, and costs by its square."""
    classes: dict[str, ClassUse] = Field(default_factory=dict)
    """Additions to the map from the detector's class names to what is done with them."""
    learned_from: str | None = None
    """The folder of an earlier run on this site. Matching starts from what that run learned."""
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    """A live site keeps today and so many days before it, and erases the rest."""
    metrics_port: int = Field(default=0, ge=0, le=65535)
    mqtt: MqttConfig | None = None
    sinks: tuple[str, ...] = Field(default=(), repr=False)
    """Each is `webhook:ADDRESS`, or a plugin's `NAME` or `NAME:ARGUMENT`."""

    @classmethod
    def _unknown_key(cls, key: str) -> str:
        if key.removesuffix("_model") in ModelsConfig.model_fields:
            return f"'{key}' belongs under `models`, as in `models: {{{key.removesuffix('_model')}: ...}}`"
        if key in CameraConfig.model_fields:
            return f"'{key}' belongs under a camera, as in `cameras: {{gate: {{{key}: ...}}}}`"
        return super()._unknown_key(key)

    @field_validator("cameras")
    @classmethod
    def _check_camera_names(cls, cameras: dict[str, CameraConfig]) -> dict[str, CameraConfig]:
        if any("://" in name for name in cameras):
            raise ValueError("an address is not a name. Name the camera, and put its address under `source`")
        return cameras

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            zones = {zone.lower(): zone for zone in available_timezones()}
            nearest = difflib.get_close_matches(str(name).lower(), zones, n=1, cutoff=0.8)
            example = zones[nearest[0]] if nearest else "Europe/Paris"
            raise ValueError(f"'{name}' is not a time zone; use a name such as '{example}'") from None

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a config. Its relative paths start from its own folder."""
        config = cls.checked(read_yaml(path, as_text=True), path)

        def located(name: str | None) -> str | None:
            if not name or is_stream(split_name(name)[1]):
                return name
            # Path.expanduser raises on a file name such as ~draft.mp4.
            return str(path.absolute().parent / os.path.expanduser(name))  # noqa: PTH111

        def located_source(source: str) -> str | None:
            """As on the command line, it may start with `NAME=`."""
            named = re.fullmatch(r"([^=/:?]+)=(.+)", source)
            if not named or is_stream(named[2]) or os.path.lexists(path.parent / source):
                return located(source)
            return f"{named[1]}={located(named[2])}"

        named = config.models.model_dump(exclude_unset=True)
        models = {role: name if name in MODEL_NAMES else located(name) for role, name in named.items()}
        # `yolo11n.pt` and `facebook/detr-resnet-50` are downloads, unless such a file lies beside the config.
        if (detector := config.models.detector) and not (path.parent / detector).exists():
            is_path = "/" in detector and (detector.endswith((".pt", ".onnx")) or detector[0] in ".~")
            models["detector"] = located(detector) if is_path else detector
        for role, name in named.items():
            if Plugin.find("detector" if role == "detector" else "embedder", name):
                models[role] = name
        return config.model_copy(
            update={
                "cameras": {
                    name: camera.model_copy(update={"source": located(camera.source)})
                    for name, camera in config.cameras.items()
                },
                "sources": tuple(map(located_source, config.sources)),
                "models": ModelsConfig.model_validate(models),
                "learned_from": located(config.learned_from),
            }
        )

    @property
    def zone(self) -> ZoneInfo | None:
        """None stands for this machine's."""
        return ZoneInfo(self.timezone) if self.timezone else None

    def streams(self, sources: Sequence[object] = ()) -> list[Stream]:
        """The live cameras here and in `sources`, by name. There are none if the footage is recorded."""
        given = [split_name(str(source)) for source in (*sources, *self.sources)]
        given += [(name, camera.source) for name, camera in self.cameras.items() if camera.source]
        streams = []
        for name, location in given:
            if is_stream(location):
                camera = self.cameras.get(name or parse_stream(location).camera, CameraConfig())
                password = camera.password and camera.password.get_secret_value()
                stream = parse_stream(location, name, camera.username, password or None, camera.transport)
                if camera.speed != 1:
                    raise InputError(
                        f"Camera {stream.camera} is live, and `speed` is for recordings. Remove it."
                    )
                streams.append(replace(stream, rotate=camera.rotate))
        if streams and len(streams) < len(given):
            raise InputError(
                f"Only {len(streams)} of the {len(given)} sources are rtsp:// addresses. "
                "A run is either live or recorded: give video files a run of their own."
            )
        if streams:
            refuse_repeated_names(streams)
            self.check_names([stream.camera for stream in streams])
        return sorted(streams, key=lambda stream: stream.camera)

    def knowledge(self) -> SiteKnowledge:
        """The part that the matcher reads. It holds no source, so it can be stored and shown."""
        fields: dict[str, Any] = dict.fromkeys(SiteKnowledge.model_fields, True)
        fields["cameras"] = {"__all__": set(CameraKnowledge.model_fields)}
        return SiteKnowledge.model_validate(self.model_dump(include=fields))


def site_config(config: SiteConfig | StrPath | None) -> SiteConfig:
    """A config from its path, or as it was given. None gives the defaults."""
    if isinstance(config, SiteConfig):
        return config
    return SiteConfig.load(Path(config)) if config else SiteConfig()
