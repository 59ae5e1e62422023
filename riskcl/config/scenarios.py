"""[scenarios]: a model for each `source`."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)

from riskcl.config.market import CalendarName, checked_period
from riskcl.config.paths import Grid, ModelSettings
from riskcl.config.section import Section, WithUnit
from riskcl.config.table_file import CovarianceFile, TableFile, as_list
from riskcl.market.compounding import Compounding
from riskcl.market.coverage import CoverageRules
from riskcl.market.shock_rules import RuleEntry, ShockRules
from riskcl.tabular.numbers import unit_of

Values = Literal["shocks", "levels", "discount_factors"]


Shock = WithUnit


class WrittenShock(float):
    """A shock that remembers the unit in which it was written: "%", "bp" or none."""

    unit = ""


def _as_written(cell: object, read: Callable[[object], float]) -> WrittenShock:
    shock = WrittenShock(read(cell))
    shock.unit = unit_of(cell)
    return shock


Stress = Annotated[dict[str, Annotated[Shock, WrapValidator(_as_written)]], Field(min_length=1)]
Days = Annotated[tuple[datetime.date, ...], BeforeValidator(as_list)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class ShockSettings(Section):
    """An entry of [scenarios.factors], as any source takes it."""

    shocks: Literal["relative", "absolute"] | None = None
    shift: Annotated[Shock, Field(gt=-1, le=1), WrapValidator(_as_written)] = WrittenShock(0)

    @property
    def is_added(self) -> bool:
        """Whether it only adds to the entry that would otherwise apply."""
        return bool(self.shocks) and self.model_fields_set <= set(ShockSettings.model_fields)

    @model_validator(mode="after")
    def _shift_is_for_relative(self) -> Self:
        if self.shift and self.shocks != "relative":
            raise ValueError('shift needs shocks = "relative" beside it')
        return self


class ColumnSettings(ShockSettings):
    values: Values | None = None
    compounding: Compounding | None = None


class MarginSettings(ShockSettings):
    mean: Shock = Field(default=0.0, gt=-1e12, lt=1e12)
    distribution: Literal["normal", "student_t"] = "normal"
    degrees_of_freedom: float | None = Field(default=None, allow_inf_nan=False)
    quantiles: TableFile | None = None

    @model_validator(mode="after")
    def _one_distribution(self) -> Self:
        if self.quantiles and (
            others := self.model_fields_set & {"mean", "distribution", "degrees_of_freedom"}
        ):
            raise ValueError(f"quantiles give the whole distribution; remove {' and '.join(sorted(others))}")
        if (self.distribution == "student_t") != (self.degrees_of_freedom is not None):
            raise ValueError(
                'degrees_of_freedom and distribution = "student_t" go together; give both or neither'
            )
        if self.degrees_of_freedom is not None and self.degrees_of_freedom <= 2:
            raise ValueError("degrees_of_freedom must be above 2, or Student's t has no standard deviation")
        return self


class AnyScenarios(Section):
    ignore: tuple[str, ...] = ()
    unshocked: tuple[str, ...] = ()
    shocks_from: dict[str, str] = Field(default_factory=dict)
    trusted: Names = ()  # their moves get no warning for their size
    factors: Mapping[str, ShockSettings] = Field(default_factory=dict)  # by name or pattern

    @property
    def shock_rules(self) -> ShockRules:
        if not any(each.shocks for each in self.factors.values()):
            return ShockRules()
        # With plain floats, or each worker would import this module to unpickle them.
        entries = {
            key: RuleEntry(each.shocks, float(each.shift), each.is_added)
            for key, each in self.factors.items()
        }
        return ShockRules(entries)

    @property
    def rules(self) -> CoverageRules:
        return CoverageRules(self.ignore, self.unshocked, self.shocks_from)


class FileScenarios(AnyScenarios, TableFile):
    source: Literal["file"] = "file"
    # A table of numbers has no words to translate, so this key does not have its meaning of other tables.
    values: Values = "shocks"  # type: ignore[assignment]
    compounding: Compounding | None = None  # of the rate/ columns
    factors: Mapping[str, ColumnSettings] = Field(default_factory=dict)

    @property
    def table(self) -> TableFile:
        keys = self.model_fields_set & set(TableFile.model_fields) - {"values"}
        return TableFile.model_construct(**{key: getattr(self, key) for key in keys})


class HistoryWindow(Section):
    """The fields of `Sampling`, and `ewma`."""

    start: datetime.date | None = Field(None, strict=True)
    end: datetime.date | None = Field(None, strict=True)
    window: Any = None
    horizon: Any = 1
    skip_moves: dict[str, Days] = Field(default_factory=dict)  # by name or pattern; "" drops whole scenarios
    calendar: CalendarName | None = None
    overlapping: bool = True
    gaps: Literal["drop", "previous", "interpolate", "error"] = "drop"
    ewma: float | None = Field(None, gt=0, lt=1)

    @field_validator("window")
    @classmethod
    def _count_or_period(cls, window: object) -> object:
        if isinstance(window, str):
            return checked_period(window)
        if type(window) is not int or window < 1:
            raise ValueError('give a number of scenarios, or a period such as "10Y"')
        return window

    @field_validator("horizon")
    @classmethod
    def _rows_or_period(cls, horizon: object) -> object:
        if isinstance(horizon, str) and not horizon.isdecimal():
            return checked_period(horizon)
        if not isinstance(horizon, str | int | float) or float(horizon) % 1 or int(horizon) < 1:
            raise ValueError('give a number of rows or business days, or a period such as "1Y"')
        return int(horizon)

    @field_validator("skip_moves", mode="before")
    @classmethod
    def _for_all_names(cls, skipped: object) -> object:
        return skipped if isinstance(skipped, dict) else {"": skipped}

    @model_validator(mode="after")
    def _one_beginning(self) -> Self:
        if self.start and self.window:
            raise ValueError("start and window both say where the window begins; keep one")
        if self.start and self.end and self.start >= self.end:
            raise ValueError("start must come before end")
        return self


class HistoricalScenarios(AnyScenarios, HistoryWindow):
    source: Literal["historical"]


class MonteCarloScenarios(AnyScenarios):
    source: Literal["monte_carlo"]
    count: int = Field(gt=0)
    seed: int = Field(ge=0, lt=2**64)
    covariance: CovarianceFile | None = None
    volatilities: TableFile | None = None
    correlations: TableFile | None = None
    history: HistoryWindow | None = None
    overrides: TableFile | None = None
    loadings: TableFile | None = None
    factors: Mapping[str, MarginSettings] = Field(default_factory=dict)  # a key may also have a tenor
    draws: Literal["by_position", "by_name"] = "by_position"
    repair: bool = False
    copula: Literal["gaussian", "student_t"] = "gaussian"
    degrees_of_freedom: float | None = Field(None, ge=1, allow_inf_nan=False)

    @model_validator(mode="after")
    def _degrees_go_with_student(self) -> Self:
        if (self.copula == "student_t") != (self.degrees_of_freedom is not None):
            raise ValueError('degrees_of_freedom and copula = "student_t" go together; give both or neither')
        return self

    @model_validator(mode="after")
    def _one_covariance(self) -> Self:
        given = self.model_fields_set & {"covariance", "volatilities", "correlations", "history"}
        if given not in ({"covariance"}, {"volatilities", "correlations"}, {"history"}):
            raise ValueError("give one of: covariance; volatilities with correlations; [scenarios.history]")
        return self


class PathScenarios(AnyScenarios):
    source: Literal["paths"]
    count: int = Field(gt=0)
    seed: int = Field(ge=0, lt=2**64)
    dates: Grid
    correlations: TableFile | None = None
    models: dict[str, ModelSettings] = Field(default_factory=dict)  # by name or pattern

    @model_validator(mode="before")
    @classmethod
    def _no_file(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "file" in keys:
            raise ValueError('source = "paths" draws them; for paths from a file, write source = "file"')
        return keys

    @model_validator(mode="after")
    def _nothing_about_shocks(self) -> Self:
        if others := self.model_fields_set & {"shocks_from", "factors"}:
            raise ValueError(
                f"paths have models and no shocks, so remove {' and '.join(sorted(others))}. A name takes"
                " another's moves with `follows` in [market.factors]"
            )
        return self


class BaselSizes(Section):
    parallel: Shock = Field(ge=0, lt=1)
    short: Shock = Field(ge=0, lt=1)
    long: Shock = Field(ge=0, lt=1)


class BaselStresses(Section):
    calibration: Literal[2016, 2024]  # no default: supervisors moved to the later one at different times
    curves: Names = ("rate/*",)
    sizes: dict[str, BaselSizes] = Field(default_factory=dict)  # by name or pattern
    floor: Annotated[Shock, Field(gt=-1, le=0)] | None = None
    floor_slope: Shock = Field(0.0, ge=0, lt=0.01)  # a year

    @model_validator(mode="after")
    def _slope_goes_with_floor(self) -> Self:
        if self.floor_slope and self.floor is None:
            raise ValueError("floor_slope needs a floor")
        return self


class SolvencyStresses(Section):
    calibration: Annotated[tuple[Literal[2016, 2027], ...], BeforeValidator(as_list)] = Field(
        (2016,), min_length=1
    )
    curves: Names = ("rate/*",)
    basic_curves: dict[str, str] = Field(default_factory=dict)  # a curve with an adjustment: its basic one


class HistoricalStress(Section):
    """The history's move from one date to another."""

    start: datetime.date = Field(strict=True)
    end: datetime.date = Field(strict=True)
    skip_moves: dict[str, Days] = Field(default_factory=dict)  # by name or pattern

    @field_validator("skip_moves", mode="before")
    @classmethod
    def _by_name(cls, skipped: object) -> object:
        if not isinstance(skipped, dict):
            raise ValueError(
                'would drop the only move of a stress; give the dates by name: { "spot/ACME" = [...] }'
            )
        return skipped

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start >= self.end:
            raise ValueError("start must come before end")
        return self


class QuoteStress(Section):
    """Moves of the market's quotes. Any other key is a shock, as in other stresses."""

    quotes: Stress
    shocks: dict[str, Annotated[Shock, WrapValidator(_as_written)]]

    @model_validator(mode="before")
    @classmethod
    def _gathered(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return {"quotes": keys["quotes"], "shocks": {key: at for key, at in keys.items() if key != "quotes"}}


def _kind_of_stress(keys: Any) -> str:
    if isinstance(keys, dict) and "quotes" in keys:
        return "<quotes>"
    is_dated = isinstance(keys, dict) and (
        keys.keys() & {"start", "end"} or any(isinstance(each, datetime.date) for each in keys.values())
    )
    return "<dates>" if is_dated else "<shocks>"


AnyStress = Annotated[
    Annotated[Stress, Tag("<shocks>")]
    | Annotated[HistoricalStress, Tag("<dates>")]
    | Annotated[QuoteStress, Tag("<quotes>")],
    Discriminator(_kind_of_stress),
]


class StressScenarios(AnyScenarios):
    source: Literal["stress"]
    stresses: dict[str, AnyStress] = Field(default_factory=dict)
    basel: BaselStresses | None = None
    solvency2: SolvencyStresses | None = None

    @property
    def is_empty(self) -> bool:
        return not self.stresses and self.basel is None and self.solvency2 is None

    @model_validator(mode="after")
    def _has_a_stress(self, info: ValidationInfo) -> Self:
        if self.is_empty and (info.context or {}).get("has_scenarios", True):
            raise ValueError('add [scenarios.stresses."name"], [scenarios.basel] or [scenarios.solvency2]')
        return self


def _source(section: Any) -> str:
    return f"<{section.get('source', 'file')}>" if isinstance(section, dict) else "<file>"


ScenariosConfig = Annotated[
    Annotated[FileScenarios, Tag("<file>")]
    | Annotated[HistoricalScenarios, Tag("<historical>")]
    | Annotated[MonteCarloScenarios, Tag("<monte_carlo>")]
    | Annotated[PathScenarios, Tag("<paths>")]
    | Annotated[StressScenarios, Tag("<stress>")],
    Discriminator(
        _source,
        custom_error_type="source",
        custom_error_message="source must be file, historical, monte_carlo, stress or paths",
    ),
]
