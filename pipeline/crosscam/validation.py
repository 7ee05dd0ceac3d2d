"""Reading the YAML and JSON files that users write, with errors that name the key at fault."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from crosscam.errors import InputError


class StrictModel(BaseModel):
    """Settings that refuse an unknown key and suggest the nearest valid one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                nearest = difflib.get_close_matches(str(key), cls.model_fields, n=1, cutoff=0)
                raise ValueError(f"unknown key '{key}'; the nearest valid one is '{nearest[0]}'")
        return data

    @classmethod
    def checked(cls, data: object, origin: object) -> Self:
        """Validate `data`, blaming `origin` (a path, usually) for what is wrong with it."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            faults = [
                ": ".join(filter(None, [".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")]))
                for e in error.errors()
            ]
            raise InputError(f"{origin}: {'; '.join(faults)}") from None


def read_yaml(path: Path) -> Any:
    """The content of a YAML file; an empty file gives an empty mapping."""
    try:
        with path.open("rb") as file:
            return yaml.safe_load(file) or {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
