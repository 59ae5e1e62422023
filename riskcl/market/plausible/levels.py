"""Quotes, of the market and of histories."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from riskcl.arrays import Floats, Ints, Mask
from riskcl.market.factors import Factor, kind_of
from riskcl.market.plausible.limits import (
    limits_of,
    pattern_of,
)
from riskcl.market.quoting.conventions import Convention, Quotes
from riskcl.market.quoting.periods import futures_rates
from riskcl.tabular.names import fits
from riskcl.tabular.table import Table
from riskcl.tabular.units import units_advice

# Quotes that are not rates have their own ranges.
_USUAL_QUOTES = {
    "cds_upfront": (-1, 1),
    **dict.fromkeys(("discount_factor", "forward_points"), (-math.inf, math.inf)),
}
ZERO_FOR_MISSING = "If it stands for a missing quote, give the quote, or leave it out"
_BESIDE_ZERO, _BESIDE_FIRST_ZERO = 0.005, 0.02


def largest_level(name: str) -> float:
    return limits_of(name).level


def _impossible(values: Floats, name: str, convention: Convention) -> Iterator[tuple[Mask, str]]:
    kind = kind_of(name)
    if convention.quotes == "discount_factor":
        yield (values <= 0) | (values > 5), "is not a possible discount factor; write it like 0.97"
    if kind == "fx":
        yield values <= 0, f"is not a possible level of {name}; it must be positive"
    if kind in ("spot", "vol") or convention.quotes == "cds":
        yield values < 0, f"is not a possible level of {name}; it must not be negative"


def _unusual(values: Floats, name: str, convention: Convention) -> Mask:
    low, high = _USUAL_QUOTES.get(convention.quotes, limits_of(name).usual_levels)
    return (values < low) | (values > high)


def are_sound(values: Floats, name: str, convention: Convention) -> bool:
    """Whether `checked_quotes` would find nothing to say."""
    is_possible = not any(bad.any() for bad, _ in _impossible(values, name, convention))
    return is_possible and not _unusual(values, name, convention).any()


def checked_quotes(
    table: Table, column: str, rows: Ints, values: Floats, factor: Factor, convention: Convention
) -> Floats:
    """The values of those rows, with NaN for each that is rejected. `factor` is any one of their name's.

    If it is a future, they all are, and their prices come back as rates.
    """
    name, limits = factor.name, limits_of(factor.name)
    if factor.is_future:
        bad = np.abs(rates := futures_rates(values)) > 0.5
        table.reject(rows[bad], column, "is not the price of a future; write a rate of 3.75% as 96.25")
        return np.where(bad, np.nan, rates)
    for bad, problem in _impossible(values, name, convention):
        if bad.any():
            table.reject(rows[bad & (values != 0)], column, problem)
            table.reject(rows[bad & (values == 0)], column, f"{problem}. {ZERO_FOR_MISSING}")
            values = np.where(bad, np.nan, values)
    if not (doubted := _unusual(values, name, convention)).any():
        return values
    doubted &= table.take(rows).bare(column)
    refused = doubted & (np.abs(values) > limits.level)

    def advice(value: float) -> tuple[str, str]:
        keys = [f"{kind_of(name)}/*", pattern_of(factor)]
        if "factor" not in table:
            keys = [key for key in [*keys, name] if fits(column, key)] or [column]
        return units_advice(table, column, value, keys, *limits.percentages)

    if refused.any():
        at = int(np.argmax(refused))  # one cell speaks for its name, since the advice is for them all
        more = f" (like {count - 1:,} more of {name})" if (count := int(refused.sum())) > 1 else ""
        likely, remedy = ("in other units", "give its unit") if table.faults.is_full else advice(values[at])
        table.reject(rows[[at]], column, f"is likely {likely}{more}; {remedy}")
    elif doubted.any():
        at = int(np.argmax(np.where(doubted, np.abs(values), 0)))
        table.faults.warn(
            lambda: (
                f"{table.locate(int(rows[at]), column)} is read as {values[at]:.1%}, which is unusual for"
                f" {name}. If it is right, write it so; if it is {', '.join(advice(values[at]))}"
            ),
            topic=f"{table.name}: levels of {kind_of(name)}",
        )
    return np.where(refused, np.nan, values)


def odd_zero_quotes(quotes: Quotes) -> list[Factor]:
    """Of one name on one date: those that are exactly zero, and more likely stand for a missing quote."""
    (values,), kind = quotes.values, kind_of(quotes.factors[0].name)
    if values.all() or quotes.convention.quotes in _USUAL_QUOTES or kind in ("dividend", "driver"):
        return []
    found, quoted = [], np.flatnonzero(values)
    for at in np.flatnonzero(values == 0).tolist():
        beside = values[[*quoted[quoted < at][-1:], *quoted[quoted > at][:1]]]
        # A curve may well start at zero, or cross it.
        least = _BESIDE_ZERO if (quoted < at).any() else _BESIDE_FIRST_ZERO
        if kind == "spot" or (len(beside) and ((beside > least).all() or (beside < -least).all())):
            found.append(quotes.factors[at])
    return found


def is_curve_origin(factor: Factor, convention: Convention) -> bool:
    """Whether this is the discount factor of the valuation date, which many tables list, and is always 1."""
    return factor.time == 0 and convention.quotes == "discount_factor"


def check_tenor(factor: Factor, convention: Convention, today: np.datetime64) -> None:
    """Raises ValueError, in words that can follow the factor, where its quote needs a term."""
    if factor.is_final:
        raise ValueError("names a shock and not a quote; remove /final")
    if convention.quotes != "zero_rate" and not factor.time:
        raise ValueError(f"needs a tenor after the valuation date, since it is a {convention.quotes} quote")
    if convention.compounding == "simple" and factor.time is None:
        raise ValueError("needs a tenor, since it is simply compounded")
    if factor.period and (convention.quotes not in ("deposit", "swap") or convention.tenors == "years"):
        raise ValueError(
            'is a FRA or a future; give its curve quotes = "swap" or "deposit" in [market.factors], and no'
            ' tenors = "years"'
        )
    if factor.period and factor.is_future:
        if convention.futures is None:
            raise ValueError(
                'is a future; give its curve futures = "term" or "overnight" in [market.factors]'
            )
        if factor.period.is_averaged and convention.futures == "term":
            raise ValueError('is a monthly average of an overnight rate, but its curve has futures = "term"')
        if (start := factor.period.dates(today)[0]) < today:
            raise ValueError(f"is a future whose period began on {start}; remove it, or quote a deposit")
