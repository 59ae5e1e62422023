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
from riskcl.config.horizon import HorizonConfig
from riskcl.config.market import MarketConfig
from riskcl.config.output import OutputConfig
from riskcl.config.portfolio import PortfolioConfig
from riskcl.config.problems import problems
from riskcl.config.scenarios import ScenariosConfig
from riskcl.config.section import Section
from riskcl.config.toml import read_toml
from riskcl.errors import Faults


class Config(Section):
    valuation_date: datetime.date
    currency: str = Field(min_length=1)
    portfolio: PortfolioConfig
    market: MarketConfig
    scenarios: ScenariosConfig
    horizon: HorizonConfig | None = None
    credit: CreditConfig | None = None
    output: OutputConfig = Field(default={}, validate_default=True)
    compute: ComputeConfig = Field(default={}, validate_default=True)

    _path: Path = PrivateAttr()
    _text: str = PrivateAttr()
    _inputs: list[Path] = PrivateAttr()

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
        return self._text

    @property
    def inputs(self) -> list[Path]:
        return list(dict.fromkeys(self._inputs))


def load_config(path: str | Path, overrides: Mapping[str, Mapping[str, object]] | None = None) -> Config:
    """`overrides` replaces keys, by section; a value of None leaves the key as it is."""
    path = Path(path)
    text, keys = read_toml(path)
    for section, values in (overrides or {}).items():
        if isinstance(keys.setdefault(section, {}), dict):
            keys[section] |= {key: value for key, value in values.items() if value is not None}
    context: dict[str, Any] = {"folder": path.parent, "inputs": []}
    try:
        config = Config.model_validate(keys, context=context)
    except ValidationError as error:
        faults = Faults()
        for problem in problems(Config, keys, error.errors()):
            faults.add_once(f"{path}, {problem}")
        faults.raise_if_any()
    config._path, config._text, config._inputs = path, text, context["inputs"]
    return config
