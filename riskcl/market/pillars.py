"""Between times on a curve, dates, and the tenors that name them."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from riskcl.arrays import Dates, Floats
from riskcl.market.dates import DAY, add_months, month_number, period_years, years_between
from riskcl.market.factors import FINAL, Factor


def dates_of(times: Floats, valuation_date: np.datetime64) -> Dates:
    return valuation_date + np.rint(times * 365).astype(np.int64) * DAY


def month_times(months: list[int], valuation_date: np.datetime64, in_years: bool = False) -> Floats:
    """The time of each tenor of whole months."""
    return (
        np.array(months) / 12
        if in_years
        else years_between(valuation_date, add_months(valuation_date, months))
    )


def factor_text(factor: Factor, valuation_date: np.datetime64, in_years: bool = False) -> str:
    """A spelling that `parse_factor` reads back as this factor, or else as the nearest day."""
    if factor.time is None:
        return factor.name
    tenor = factor.period or (
        _tenor_in_years(factor.time) if in_years else _dated_tenor(factor.time, valuation_date)
    )
    second = "" if factor.second is None else "/" + repr(float(factor.second)).removesuffix(".0")
    return f"{factor.name}/{tenor}{second}" + (f"/{FINAL}" if factor.is_final else "")


def _whole_months(months: int) -> str:
    return f"{months}M" if months % 12 else f"{months // 12}Y"


@lru_cache(maxsize=4096)
def _dated_tenor(time: float, valuation_date: np.datetime64) -> str:
    date = dates_of(np.array(time), valuation_date)
    months = int(month_number(date) - month_number(valuation_date))
    is_whole = months and add_months(valuation_date, months) == date
    return _whole_months(months) if is_whole else f"{round(time * 365)}D"


def _tenor_in_years(time: float) -> str:
    for months in range(round(12 * time), max(round(12 * time) - 13, 0), -1):
        days = round(365 * (time - months / 12))
        if days >= 0 and period_years(months, days) == time:
            return _whole_months(months) + (f"{days}D" if days else "")
    return f"{round(time * 365)}D"
