"""[output]"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from riskcl.config.section import ConfigPath, Section


class OutputConfig(Section):
    file: ConfigPath = Field(Path("results.h5"), validate_default=True)
    group_by: tuple[str, ...] = ()
    also_by: tuple[Annotated[tuple[str, ...], Field(min_length=1)], ...] = ()  # further hierarchies
    keep: Literal["pnl", "measures"] = "pnl"  # "measures" stores no group's P&L
    confidence: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field((0.975, 0.995), min_length=1)
    tail_rule: Literal["exact", "ore"] = "exact"
    cube: bool | dict[str, str | list[str]] = False  # or the labels to keep: { book = ["Rates"] }

    @field_validator("group_by", "also_by", "confidence")
    @classmethod
    def _without_repeats(cls, values: tuple[object, ...]) -> tuple[object, ...]:
        if any(isinstance(each, tuple) and len(set(each)) < len(each) for each in (values, *values)):
            raise ValueError("a value is repeated; give each once")
        return values

    @property
    def group_labels(self) -> list[str]:
        """The columns of every hierarchy."""
        return [name for names in (self.group_by, *self.also_by) for name in names]
