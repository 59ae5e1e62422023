"""Quotes that are impossible, or more likely percentages than decimals."""

from __future__ import annotations

import math

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.market.conventions import Convention
from riskcl.market.factors import CURVE_KINDS, Factor, kind_of
from riskcl.tabular.table import Table

LIKELY_PERCENT = "is likely a percentage; write it like 0.0425 or 4.25%, or set the file's units"


def largest_level(name: str) -> float:
    kind = kind_of(name)
    return 1.0 if kind in CURVE_KINDS else 5.0 if kind == "vol" else math.inf


def checked_quotes(
    table: Table, column: str, rows: Ints, values: Floats, name: str, convention: Convention
) -> Floats:
    """The values of those rows, with NaN for each that is rejected."""
    kind, is_large = kind_of(name), np.abs(values) > largest_level(name)
    if convention.quotes == "discount_factor":
        checks = [((values <= 0) | (values > 5), "is not a possible discount factor; write it like 0.97")]
    elif convention.quotes == "forward_points":
        checks = []
    else:
        checks = [(is_large & table.bare(column)[rows] if is_large.any() else is_large, LIKELY_PERCENT)]
    if kind == "fx":
        checks.append((values <= 0, f"is not a possible level of {name}; it must be positive"))
    if kind in ("spot", "vol") or convention.quotes == "cds":
        checks.append((values < 0, f"is not a possible level of {name}; it must not be negative"))
    for bad, problem in checks:
        if bad.any():
            table.reject(rows[bad], column, problem)
            values = np.where(bad, np.nan, values)
    return values


def is_curve_origin(factor: Factor, convention: Convention) -> bool:
    """Whether this is the discount factor of the valuation date, which many tables list, and is always 1."""
    return factor.time == 0 and convention.quotes == "discount_factor"


def check_tenor(factor: Factor, convention: Convention) -> None:
    """Raises ValueError, in words that can follow the factor, where its quote needs a term."""
    if convention.quotes != "zero_rate" and not factor.time:
        raise ValueError(f"needs a tenor after the valuation date, since it is a {convention.quotes} quote")
    if convention.compounding == "simple" and factor.time is None:
        raise ValueError("needs a tenor, since it is simply compounded")
