"""The deviations and means that scenarios are drawn with."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import listing
from riskcl.market.factors import Factor, kind_of
from riskcl.market.market import Market
from riskcl.market.plausible.limits import (
    TRUST,
    by_kind,
    shock_limits,
    too_large,
)
from riskcl.tabular.table import Table

_MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal


def check_deviations(
    table: Table, column: str, factors: Sequence[str], values: Floats, market: Market
) -> None:
    table.reject(values < 0, column, "is a standard deviation, and must not be negative")
    if (is_large := values > np.array([shock_limits(factor, market).deviation for factor in factors])).any():
        table.reject(
            is_large & table.bare(column),
            column,
            "is likely a percentage or basis points; write its unit, as in 1.2% or 40bp, or if the whole"
            " column"
            f' is in one unit, set units = {{ {column} = "percent" }} or "bp" for this file',
        )


def deviation_warnings(
    locate: Callable[[int], str], factors: Sequence[Factor | None], deviations: Floats, market: Market
) -> list[str]:
    """Of the standard deviations that scenarios are drawn with."""
    warnings = []
    for own, _ in by_kind(factors, too_large(factors, _MEAN_SIZE * deviations, market, 1)):
        worst = max(own, key=deviations.__getitem__)
        others = sorted({(factors[at] or Factor("")).name for at in own if at != worst})
        warnings.append(
            f"{locate(worst)} is drawn with a standard deviation of"
            f" {_size(factors[worst], deviations[worst], market)}"
            f"{f' (likewise {listing(others, 4)})' if others else ''}. Shocks are decimals, so check the"
            f" units: in percent, a deviation is 100 times too large, and a covariance 10,000 times. {TRUST}"
        )
    return warnings


def mean_warnings(
    columns: Sequence[str], factors: Sequence[Factor | None], means: Floats, market: Market
) -> list[str]:
    warnings = []
    for own, _ in by_kind(factors, too_large(factors, np.abs(means), market, 1)):
        worst = max(own, key=lambda at: abs(means[at]))
        warnings.append(
            f"[scenarios.factors]: {listing((columns[at] for at in own), 4)} is drawn with a mean of up to"
            f" {_size(factors[worst], means[worst], market)}. Shocks are decimals, so check the units, or"
            f' write them as in "5%" or "20bp". {TRUST}'
        )
    return warnings


def _size(factor: Factor | None, size: float, market: Market) -> str:
    is_money = (
        factor and kind_of(factor.name) in ("spot", "fx") and not market.shock_rules.is_ordinary(factor.name)
    )
    return f"{size:,g}" if is_money else f"{size:.1%}"
