"""[output]"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from riskcl.config.section import ConfigPath, Section
from riskcl.config.table_file import as_list
from riskcl.errors import suggestion
from riskcl.market.factors import CREDIT, KINDS
from riskcl.risk.modules import RESERVED


def _module_entry(pattern: str) -> str:
    """Refuses what could match no name in any job."""
    kind, *parts = pattern.split("/")
    if len(parts) > 1:
        raise ValueError(f"has a tenor, but a module takes whole names; write {kind}/{parts[0]}")
    if pattern != CREDIT and set(kind).isdisjoint("*?[") and not (kind in KINDS and parts):
        hint = suggestion(pattern, [CREDIT, *(f"{each}/{''.join(parts) or '*'}" for each in KINDS)])
        raise ValueError(f'is not a factor\'s name, a pattern such as "rate/*", or "{CREDIT}"{hint}')
    return pattern


_Module = Annotated[
    tuple[Annotated[str, AfterValidator(_module_entry)], ...], BeforeValidator(as_list), Field(min_length=1)
]


class OutputConfig(Section):
    file: ConfigPath = Field(Path("results.h5"), validate_default=True)
    group_by: tuple[str, ...] = ()
    also_by: tuple[Annotated[tuple[str, ...], Field(min_length=1)], ...] = ()  # further hierarchies
    keep: Literal["pnl", "measures"] = "pnl"  # "measures" stores no group's P&L
    confidence: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field((0.975, 0.995), min_length=1)
    tail_rule: Literal["exact", "ore"] = "exact"
    cube: bool | dict[str, str | list[str]] = False  # or the labels to keep: { book = ["Rates"] }
    modules: dict[str, _Module] = Field(default_factory=dict)  # names and patterns; the first match counts

    @field_validator("modules")
    @classmethod
    def _with_free_names(cls, modules: dict[str, _Module]) -> dict[str, _Module]:
        for name in modules:
            if name in RESERVED or not name.strip():
                raise ValueError(f"{name!r} cannot name a module, as tables use it beside them; rename it")
        return modules

    @field_validator("group_by", mode="before")
    @classmethod
    def _one_hierarchy(cls, names: object) -> object:
        if isinstance(names, list) and any(isinstance(each, list) for each in names):
            first, *rest = map(as_list, names)
            further = f" and also_by = {json.dumps(rest, default=str)}" if rest else ""
            raise ValueError(f"is one hierarchy; write group_by = {json.dumps(first, default=str)}{further}")
        return names

    @field_validator("also_by", mode="before")
    @classmethod
    def _list_of_hierarchies(cls, hierarchies: object) -> object:
        if any(isinstance(each, str) for each in as_list(hierarchies)):
            nested = json.dumps([as_list(each) for each in as_list(hierarchies)], default=str)
            raise ValueError(f"is a list of hierarchies, each a list of columns; write also_by = {nested}")
        return hierarchies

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
