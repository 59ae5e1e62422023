"""Risk factor names, such as rate/USD/5Y."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from riskcl.errors import suggestion
from riskcl.market.dates import parse_period, period_years, tenor_date, years_between
from riskcl.market.quoting.periods import ForwardPeriod

CURVE_KINDS = ("rate", "spread", "dividend", "inflation", "hazard")  # continuous rates; shocks are added
RELATIVE_KINDS = ("spot", "fx", "vol")  # a shock of 0.1 is +10%
KINDS = (*CURVE_KINDS, *RELATIVE_KINDS, "driver")
FINAL = "final"  # as in rate/EUR/60Y/final
CREDIT = "credit"  # stands among the names of factors for default and migration
_WITHOUT_TENOR = ("spot", "fx", "driver")


@dataclass(frozen=True)
class Factor:
    """A parsed factor. Two spellings of one point (12M and 1Y) are equal."""

    name: str  # without the tenor: rate/USD
    time: float | None = None  # years; None for a flat curve or a scalar
    second: float | None = None  # a volatility's strike, or its swap's tenor in years
    is_final: bool = False  # a shock that is added after the curve is extrapolated
    # Of a FRA's or a future's quote. As a point on the curve, it is one more spelling of the period's end.
    period: ForwardPeriod | None = field(default=None, compare=False)

    @property
    def is_future(self) -> bool:
        return self.period is not None and self.period.is_future


def kind_of(name: str) -> str:
    return name.partition("/")[0]


@lru_cache(maxsize=131_072)
def name_of(text: str) -> str:
    """rate/USD for Rate/USD/5Y, whether or not the rest can be read."""
    kind, *parts = (part.strip() for part in text.split("/"))
    return f"{kind.lower()}/{parts[0]}" if parts else text


def spelt_alike(text: str) -> str:
    """One text for all the spellings of a factor, such as Rate/USD/12m and rate/USD/1Y, on any date.

    Draws by name are keyed by it, so a change here changes their scenarios.
    """
    axes: list[str] = []
    for part in (part.strip().upper() for part in text.split("/")[2:]):
        if period := parse_period(part):
            part = "{}M{}D".format(*period)
        elif axes:
            with suppress(ValueError):
                part = f"{_second_axis(part):.12g}"
        axes.append(part)
    return "/".join([name_of(text), *axes])


def is_relative(name: str) -> bool:
    """By default. `ShockRules` has the exceptions."""
    return kind_of(name) in RELATIVE_KINDS


def inverse_pair(name: str) -> str:
    """fx/USDEUR for fx/EURUSD."""
    return f"fx/{name[6:]}{name[3:6]}"


def spellings(name: str) -> list[str]:
    return [name, inverse_pair(name)] if kind_of(name) == "fx" else [name]


@lru_cache(maxsize=131_072)
def parse_factor(text: str, valuation_date: np.datetime64, in_years: bool = False) -> Factor:
    """Raises ValueError with words that can follow the text itself. `in_years` makes 10Y exactly 10.0."""
    kind, *parts = (part.strip() for part in text.split("/"))
    kind = kind.lower()
    if kind not in KINDS:
        kinds = ", ".join(f"{known}/" for known in KINDS)
        raise ValueError(f"is not a factor{suggestion(kind, KINDS)}; a factor starts with one of {kinds}")
    if not parts or not all(parts):
        raise ValueError(f"lacks a name or a tenor; write it like {_example(kind)}")
    if kind == "fx" and len(parts) == 2:
        raise ValueError(
            f"has too many parts; write it like {_example(kind)}. Forward points are the quotes of a rate/"
            ' curve that has quotes = "forward_points" in [market.factors]'
        )
    if kind in CURVE_KINDS and len(parts) == 3 and parts[2].lower() == FINAL:
        return replace(parse_factor(text.rpartition("/")[0], valuation_date, in_years), is_final=True)
    if len(parts) > (1 if kind in _WITHOUT_TENOR else 3 if kind == "vol" else 2):
        raise ValueError(f"has too many parts; write it like {_example(kind)}")
    if kind == "fx" and (len(parts[0]) != 6 or parts[0][:3] == parts[0][3:]):
        raise ValueError("is not a currency pair; write it like fx/EURUSD")
    name = f"{kind}/{parts[0]}"
    if len(parts) == 1:
        return Factor(name)
    forward = ForwardPeriod.named(parts[1]) if kind == "rate" else None
    try:
        if forward:
            time = float(years_between(valuation_date, forward.dates(valuation_date)[1]))
        elif in_years and (period := parse_period(parts[1])):
            time = period_years(*period)
        else:
            time = _tenor_years(parts[1], valuation_date)
    except ValueError as error:
        is_code = kind == "rate" and re.fullmatch(r"[A-Z]{1,3}-?\d+|\d+X\d+", parts[1].upper())
        hint = ", or a future like Z25 and a FRA like 3x6" if is_code else ""
        raise ValueError(f"has a bad tenor: {error}{hint}") from None
    if time < 0:
        raise ValueError(f"lies before the valuation date, {valuation_date}; remove it")
    return Factor(name, time, _second_axis(parts[2]) if len(parts) == 3 else None, period=forward)


@lru_cache(maxsize=4096)
def _tenor_years(tenor: str, valuation_date: np.datetime64) -> float:
    return float(years_between(valuation_date, tenor_date(tenor, valuation_date)))


def _second_axis(text: str) -> float:
    if period := parse_period(text):
        return period[0] / 12 + period[1] / 365
    try:
        strike = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        strike = math.nan
    if not math.isfinite(strike):
        raise ValueError(f"ends in {text!r}, which is neither a strike (5500) nor a swap tenor (10Y)")
    return strike


def _example(kind: str) -> str:
    scalars = {"spot": "spot/SPX", "fx": "fx/EURUSD", "driver": "driver/longevity", "vol": "vol/SPX/1Y"}
    return scalars.get(kind, f"{kind}/NAME/5Y")
