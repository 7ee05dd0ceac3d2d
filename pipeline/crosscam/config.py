"""The site config: a YAML file that says where the cameras are and what is known about them."""

import difflib
from datetime import datetime
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import Field, field_validator, model_validator

from crosscam.detection.classes import ClassUse
from crosscam.engines.cache import MAX_SIDE, SIDE_STEP
from crosscam.engines.sources import SHIPPED_MODELS
from crosscam.matching.knowledge import CameraKnowledge, SiteKnowledge
from crosscam.validation import StrictModel, read_yaml


class _Section(StrictModel):
    @model_validator(mode="before")
    @classmethod
    def _drop_empty_values(cls, data: Any) -> Any:
        """A key whose lines are all commented out counts as absent."""
        if not isinstance(data, dict):
            return {} if data is None else data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


class CameraConfig(_Section, CameraKnowledge):
    source: str | None = Field(default=None, min_length=1)
    """A video, or a folder of one camera's segments."""
    start: datetime | None = None
    """When the recording began; in the site's time zone unless it gives its own."""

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


class SiteConfig(_Section, SiteKnowledge):
    cameras: dict[str, CameraConfig] = Field(default_factory=dict)  # type: ignore[assignment]
    sources: tuple[str, ...] = ()
    """Videos and folders whose cameras are named after their files."""
    timezone: str | None = None
    models: ModelsConfig = ModelsConfig()
    backend: str = "auto"
    every_frame: bool = False
    detector_size: int | None = Field(default=None, ge=SIDE_STEP, le=MAX_SIDE)
    """The long side at which frames are searched. More finds smaller objects, and costs by its square."""
    classes: dict[str, ClassUse] = Field(default_factory=dict)
    """Additions to the map from the detector's class names to what is done with them."""
    learned_from: str | None = None
    """The folder of an earlier run on this site, from whose lessons matching starts."""

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            nearest = difflib.get_close_matches(str(name), sorted(available_timezones()), n=1)
            example = nearest[0] if nearest else "Europe/Paris"
            raise ValueError(f"'{name}' is not a time zone; use a name such as '{example}'") from None

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a config. Its relative paths start from its own folder."""
        config = cls.checked(read_yaml(path, as_text=True), path)

        def located(name: str | None) -> str | None:
            return name and str(path.absolute().parent / Path(name).expanduser())

        models = {role: name if name in SHIPPED_MODELS else located(name) for role, name in config.models}
        # `yolo11n.pt` and `facebook/detr-resnet-50` are downloads, unless such a file lies beside the config.
        if (detector := config.models.detector) and not (path.parent / detector).exists():
            is_path = "/" in detector and (detector.endswith((".pt", ".onnx")) or detector[0] in ".~")
            models["detector"] = located(detector) if is_path else detector
        return config.model_copy(
            update={
                "cameras": {
                    name: camera.model_copy(update={"source": located(camera.source)})
                    for name, camera in config.cameras.items()
                },
                "sources": tuple(map(located, config.sources)),
                "models": ModelsConfig.model_validate(models),
                "learned_from": located(config.learned_from),
            }
        )

    @property
    def zone(self) -> ZoneInfo | None:
        """None stands for this machine's."""
        return ZoneInfo(self.timezone) if self.timezone else None

    def knowledge(self) -> SiteKnowledge:
        """The part that the matcher reads. It holds no source, so it can be stored and shown."""
        fields: dict[str, Any] = dict.fromkeys(SiteKnowledge.model_fields, True)
        fields["cameras"] = {"__all__": set(CameraKnowledge.model_fields)}
        return SiteKnowledge.model_validate(self.model_dump(include=fields))
