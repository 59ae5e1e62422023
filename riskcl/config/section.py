"""What all the config's sections share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from riskcl.tabular.numbers import parse_number


def with_unit(value: object) -> object:
    return parse_number(value, ".", 0) if isinstance(value, str) else value


WithUnit = Annotated[float, BeforeValidator(with_unit), Field(allow_inf_nan=False, strict=True)]  # or "25bp"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def paths_in(value: object) -> Iterator[Path]:
    """Every path that a section names, at any depth."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Section | dict):
        yield from paths_in(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from paths_in(each)


def with_paths(value: Any, paths: Mapping[Path, Path]) -> Any:
    """A copy of a section that names other files, at any depth."""
    if isinstance(value, Section):
        given = {key: getattr(value, key) for key in value.model_fields_set}
        return value.model_copy(update=with_paths(given, paths))
    if isinstance(value, dict):
        return {key: with_paths(each, paths) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(with_paths(each, paths) for each in value)
    return paths.get(value, value) if isinstance(value, Path) else value


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _recorded(path: Path, info: ValidationInfo) -> Path:
    (info.context or {}).get("inputs", []).append(path)
    return path


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
# A file that the results depend on: it is hashed, and a run that finds it changed starts afresh.
InputPath = Annotated[ConfigPath, AfterValidator(_recorded)]
