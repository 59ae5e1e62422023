"""The deviations and means that scenarios are drawn with."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import listing
from riskcl.market.factors import Factor, kind_of, name_of
from riskcl.market.market import Market
from riskcl.market.plausible.limits import (
    MOST_PERCENT,
    TRUST,
    by_kind,
    likely_unit,
    shock_limits,
    too_large,
)
from riskcl.tabular.table import Table
from riskcl.tabular.units import units_advice

_MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal
_WITH_UNITS = 5  # times the least deviation: a table that states units may well have been scaled twice


def check_deviations(
    table: Table, column: str, factors: Sequence[str], values: Floats, market: Market
) -> None:
    table.reject(values < 0, column, "is a standard deviation, and must not be negative")
    is_large = values > np.array([shock_limits(factor, market).deviation for factor in factors])
    if not is_large.any():
        return
    # Only `value` takes units by factor, and they would scale a factor's correlations too.
    is_by_factor = column == "value" and not table.filled("other_factor").any()
    is_one_kind = column != "value" and len({kind_of(name_of(factor)) for factor in factors}) == 1
    advised = table if is_by_factor or is_one_kind else replace(table, has_options=False)

    def problem(at: int) -> str:
        name = name_of(factors[at])
        keys = [f"{kind_of(name)}/*", name + "/*" * (factors[at].count("/") > 1)]
        is_curve = likely_unit(name, math.inf, market) == "bp"
        percentages = (0.02, MOST_PERCENT) if is_curve else (0.5, math.inf)
        if not advised.has_options:
            keys = [name]  # which reaches no other cell, so that this one is judged alone
        elif is_one_kind:
            keys = [column]
        return "is likely " + "; ".join(units_advice(advised, column, values[at], keys, *percentages))

    table.reject(is_large & table.bare(column), column, problem)


def deviation_warnings(
    locate: Callable[[int], str],
    remedy: Callable[[int, Sequence[str], str], str],
    factors: Sequence[Factor | None],
    deviations: Floats,
    market: Market,
    has_units: bool,
) -> list[str]:
    """Of the standard deviations that scenarios are drawn with.

    `remedy` says how to state a column's unit, given its patterns. `has_units` is whether a table states any.
    """

    def drawn(own: list[int], worst: int) -> str:
        others = sorted({(factors[at] or Factor("")).name for at in own if at != worst})
        return (
            f"{locate(worst)} is drawn with a standard deviation of"
            f" {_size(factors[worst], deviations[worst], market)}"
            f"{f' (likewise {listing(others, 4)})' if others else ''}"
        )

    warnings = []
    for own, patterns in by_kind(factors, too_large(factors, _MEAN_SIZE * deviations, market, 1)):
        worst = max(own, key=deviations.__getitem__)
        unit = likely_unit((factors[worst] or Factor("")).name, deviations[worst], market)
        warnings.append(f"{drawn(own, worst)}. Shocks are decimals. {remedy(worst, patterns, unit)}. {TRUST}")
    least = np.array([shock_limits(each.name, market).least_deviation if each else 0 for each in factors])
    least = least * (_WITH_UNITS if has_units else 1)
    if small := np.flatnonzero((deviations > 0) & (deviations < least)).tolist():
        warnings.append(
            f"{drawn(small, min(small, key=lambda at: deviations[at] / least[at]))}, which is next to no"
            " risk."
            " It may be a decimal that was scaled again, or a variance; give `units` only to the factors that"
            f" are in percent or basis points. {TRUST}"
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
    return f"{size:,g}" if is_money else f"{size:.1%}" if abs(size) >= 1e-3 else f"{1e4 * size:.2g}bp"
