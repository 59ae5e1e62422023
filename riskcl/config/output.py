"""[output]"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from riskcl.config.section import ConfigPath, Section


class OutputConfig(Section):
    file: ConfigPath = Field(Path("results.h5"), validate_default=True)
    group_by: tuple[str, ...] = ()
    confidence: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field((0.975, 0.995), min_length=1)
    tail_rule: Literal["exact", "ore"] = "exact"
    cube: bool | dict[str, str | list[str]] = False  # or the labels to keep: { book = ["Rates"] }

    @field_validator("group_by", "confidence")
    @classmethod
    def _without_repeats(cls, values: tuple[object, ...]) -> tuple[object, ...]:
        if len(set(values)) < len(values):
            raise ValueError("a value is repeated; give each once")
        return values
