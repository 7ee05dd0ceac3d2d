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
            raise InputError(f"{origin}: {describe_faults(error)}") from None


def describe_faults(error: ValidationError) -> str:
    """Each fault as `key.inner_key: cause`."""
    return "; ".join(
        ": ".join(
            filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")])
        )
        for fault in error.errors()
    )


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, of which YAML would silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key '{key.value}' is given twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                if key.tag.endswith(":null"):
                    key.tag = self.DEFAULT_SCALAR_TAG
        return node


class _TextLoader(_Loader):
    """Leaves values as they were typed. YAML would read `01` as 1, `no` as false and `12:30` as 750."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        is_guess = kind is yaml.ScalarNode and not tag.endswith((":null", ":merge"))
        return self.DEFAULT_SCALAR_TAG if is_guess else tag


def read_yaml(path: Path, *, as_text: bool = False) -> Any:
    """The content of a YAML file; an empty file gives an empty mapping.

    With `as_text`, values stay strings, for a model to convert by the types of its fields.
    """
    try:
        with path.open("rb") as file:
            return yaml.load(file, _TextLoader if as_text else _Loader) or {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
