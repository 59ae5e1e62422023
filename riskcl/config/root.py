"""The whole config, and its reading."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PrivateAttr, ValidationError, ValidationInfo, field_validator

from riskcl.config.compute import ComputeConfig
from riskcl.config.credit import CreditConfig
from riskcl.config.extends import merged_keys, read_layers, stating
from riskcl.config.horizon import HorizonConfig
from riskcl.config.market import MarketConfig
from riskcl.config.output import OutputConfig
from riskcl.config.paths import ExposureConfig
from riskcl.config.portfolio import PortfolioConfig
from riskcl.config.problems import path_test, problems
from riskcl.config.scenarios import ScenariosConfig, StressScenarios
from riskcl.config.section import Section
from riskcl.config.toml import toml_text
from riskcl.errors import Faults


class Config(Section):
    extends: None = None  # resolved before validation, and here so that messages know the key
    valuation_date: datetime.date
    currency: str = Field(min_length=1)
    portfolio: PortfolioConfig
    market: MarketConfig
    scenarios: ScenariosConfig
    horizon: HorizonConfig | None = None
    credit: CreditConfig | None = None
    exposure: ExposureConfig | None = None
    output: OutputConfig = Field(default={}, validate_default=True)
    compute: ComputeConfig = Field(default={}, validate_default=True)

    _path: Path = PrivateAttr()
    _text: str = PrivateAttr()
    _inputs: list[Path] = PrivateAttr()
    _named_in: dict[Path, Path] = PrivateAttr(default_factory=dict)

    @field_validator("valuation_date", mode="before")
    @classmethod
    def _not_a_number(cls, value: object) -> object:
        if isinstance(value, int | float):
            raise ValueError("write the date like 2024-09-05")
        return value

    @field_validator("horizon")
    @classmethod
    def _not_past(cls, horizon: HorizonConfig | None, info: ValidationInfo) -> HorizonConfig | None:
        if horizon and "valuation_date" in info.data:
            horizon.require_after(np.datetime64(info.data["valuation_date"]))
        return horizon

    @property
    def path(self) -> Path:
        return self._path

    @property
    def text(self) -> str:
        """With `extends`, that of the same job in one file."""
        return self._text

    @property
    def has_scenarios(self) -> bool:
        """One that is read only for its book and market may have an empty list of stresses instead."""
        return not (isinstance(self.scenarios, StressScenarios) and self.scenarios.is_empty)

    def file_naming(self, path: Path) -> Path:
        """The job's file, or the base, in which an input's path is written."""
        return self._named_in.get(path, self._path)

    @property
    def inputs(self) -> list[Path]:
        return list(dict.fromkeys(self._inputs))


def load_config(
    path: str | Path,
    overrides: Mapping[str, Mapping[str, object]] | None = None,
    *,
    needs_scenarios: bool = True,
) -> Config:
    """`overrides` replaces keys, by section; a value of None leaves the key as it is."""
    path = Path(path)
    own, *bases = layers = read_layers(path)
    named_in = {
        path.parent / each: base.path for base in reversed(bases) for each in base.rebased(path_test(Config))
    }
    keys = merged_keys(layers)
    text = f"# With the keys of the files that it extends.\n{toml_text(keys)}" if bases else own.text
    for section, values in (overrides or {}).items():
        if isinstance(keys.setdefault(section, {}), dict):
            keys[section] = keys[section] | {key: at for key, at in values.items() if at is not None}
    context: dict[str, Any] = {"folder": path.parent, "inputs": [base.path for base in bases]}
    context["has_scenarios"] = needs_scenarios or "scenarios" in keys
    if not context["has_scenarios"]:
        keys["scenarios"] = {"source": "stress"}
    try:
        config = Config.model_validate(keys, context=context)
    except ValidationError as error:
        faults = Faults()
        for key, problem in problems(Config, keys, error.errors()):
            faults.add_once(f"{' with '.join(map(str, stating(layers, key)))}, {problem}")
        faults.raise_if_any()
    config._path, config._text, config._inputs = path, text, context["inputs"]
    config._named_in = named_in
    return config
