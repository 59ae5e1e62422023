"""The parts of [scenarios] that only paths have, and [exposure]."""

from __future__ import annotations

import datetime
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from riskcl.arrays import Dates
from riskcl.config.section import Section, WithUnit
from riskcl.config.table_file import TableFile
from riskcl.market.dates import DAY, add_months, parse_period, tenor_date

MOST_DATES, LAST_DAY = 5_000, 150 * 365
_HIGHEST = {"hull_white": 0.1, "lognormal": 5.0}  # volatility: more is a percentage without its sign


def _tenor_or_date(value: object) -> str:
    text = str(value).strip().upper()
    try:
        tenor_date(text, np.datetime64("2000-01-01"))
    except ValueError:
        raise ValueError('write it like "3M", "25Y" or 2031-06-30') from None
    return text


def _step(text: str) -> str:
    if not any(parse_period(text) or ()):
        raise ValueError('give a period, such as "2W" or "3M"')
    return text


Tenor = Annotated[str, BeforeValidator(_tenor_or_date)]
Period = Annotated[Tenor, AfterValidator(_step)]
Volatility = Annotated[WithUnit, Field(ge=0)]


def ascending_dates(tenors: list[str], today: np.datetime64) -> Dates:
    """Raises ValueError unless each comes after the one before, and the first not before today."""
    dates = np.array([tenor_date(tenor, today) for tenor in tenors], "datetime64[D]")
    if (dates[:1] < today).any():
        raise ValueError(f"{tenors[0]} is before the valuation date, {today}; remove it")
    for at in np.flatnonzero(dates[1:] <= dates[:-1]).tolist():
        raise ValueError(
            f"the dates are out of order: {tenors[at + 1]} is not after {tenors[at]}; correct one"
        )
    return dates


class RegularDates(Section):
    every: Period
    until: Tenor


Grid = Annotated[
    Annotated[RegularDates, Tag("<regular>")] | Annotated[tuple[Tenor, ...], Tag("<listed>")],
    Discriminator(lambda value: "<regular>" if isinstance(value, dict | RegularDates) else "<listed>"),
]


def grid_dates(grid: RegularDates | tuple[str, ...], valuation_date: datetime.date) -> Dates:
    """With the valuation date first. Raises ValueError."""
    today = np.datetime64(valuation_date, "D")
    if isinstance(grid, RegularDates):
        (months, days), [last] = parse_period(grid.every) or (0, 0), ascending_dates([grid.until], today)
        steps = np.arange(MOST_DATES + 1)
        dates = add_months(today, months * steps) + days * steps * DAY
        dates = np.append(dates[dates < last], last)
    else:
        dates = np.union1d(today, ascending_dates(list(grid), today))
    if not 1 < len(dates) <= MOST_DATES + 1 or dates[-1] > today + LAST_DAY * DAY:
        raise ValueError(f"give from 1 to {MOST_DATES:,} dates after the valuation date, within 150 years")
    return dates


def _kind_of_volatility(value: Any) -> str:
    is_word = isinstance(value, str) and value[:1].isalpha()
    return "<stepped>" if isinstance(value, dict) else "<calibrated>" if is_word else "<constant>"


class ModelSettings(Section):
    """An entry of [scenarios.models]."""

    model: Literal["hull_white", "lognormal"]
    reversion: Annotated[WithUnit, Field(ge=-0.1, le=1)] | None = None
    volatility: Annotated[
        Annotated[Volatility, Tag("<constant>")]
        | Annotated[dict[Tenor, Volatility], Field(min_length=1), Tag("<stepped>")]  # each, until its date
        | Annotated[Literal["calibrated"], Tag("<calibrated>")],
        Discriminator(_kind_of_volatility),
    ]
    currency: str | None = None  # of a spot price
    # The rest are for a calibrated volatility.
    surface: str | None = None
    expiries: Annotated[tuple[Tenor, ...], Field(min_length=1)] | None = None
    swap_tenor: Period = "10Y"
    volatility_type: Literal["normal", "lognormal"] = "normal"

    @model_validator(mode="after")
    def _keys_suit_the_model(self) -> Self:
        is_rate, given = self.model == "hull_white", self.model_fields_set
        if is_rate and self.reversion is None:
            raise ValueError("hull_white needs a reversion, such as 0.03")
        if others := given & ({"currency"} if is_rate else {"reversion", "swap_tenor", "volatility_type"}):
            raise ValueError(f"{self.model} takes no {' or '.join(sorted(others))}; remove it")
        if self.volatility == "calibrated":
            return self
        if others := given & {"surface", "expiries", "swap_tenor", "volatility_type"}:
            raise ValueError(f'{" and ".join(sorted(others))} needs volatility = "calibrated"')
        highest = max(self.volatility.values()) if isinstance(self.volatility, dict) else self.volatility
        if highest > _HIGHEST[self.model]:
            example = '0.01 or "100bp", as it is a normal one' if is_rate else '0.1 or "10%"'
            raise ValueError(
                f"a volatility of {highest:g} would be {100 * highest:g}%; write it like {example}"
            )
        return self


class ExposureConfig(Section):
    netting_sets: TableFile
    own_name: str | None = Field(None, min_length=1)
    own_recovery: Annotated[WithUnit, Field(ge=0, le=1)] = 0.4

    @model_validator(mode="after")
    def _recovery_has_a_name(self) -> Self:
        if "own_recovery" in self.model_fields_set and not self.own_name:
            raise ValueError("own_recovery needs an own_name, whose hazard curve gives the DVA")
        return self
