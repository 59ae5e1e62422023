"""Advice on units that is right for every cell that it would change."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats
from riskcl.tabular.names import fits
from riskcl.tabular.table import Table

_COLUMNS_READ = 30  # of those that a pattern matches


def units_advice(
    table: Table, column: str, value: float, keys: list[str], least_percent: float, most_percent: float
) -> tuple[str, str]:
    """What a bare `value` that is too large for a decimal likely is, and what to do about it.

    `keys` are the entries of `units` that would reach it, widest first. Other cells under `least_percent`
    look like decimals, and any over `most_percent` like basis points.
    """
    whole = table.with_all_rows()
    for key in keys:
        sizes = np.abs(_bare_values(whole, column, key))
        sizes = np.append(sizes[sizes > 0], [] if len(sizes) else [abs(value)])
        if not (small := sizes[sizes < least_percent]).size:
            break
    unit, sign, scale = ("bp", "bp", 1e4) if sizes.max(initial=0) > most_percent else ("percent", "%", 100)
    in_cell, name = f"write {value / scale:.10g} or {value:.10g}{sign}", f'"{key}"' if "/" in key else key
    likely = "in basis points" if unit == "bp" else "a percentage"
    if not table.has_options:
        return likely, in_cell
    # Cells that run from small to large without a break are all percentages, of low rates.
    if 2 * len(small) >= len(sizes) and not ((sizes >= least_percent) & (sizes < 1)).any():
        meant = f'if {100 * value:.10g}% is meant, set units = {{ {name} = "decimal" }} for this file'
        if least_percent >= 1:
            return likely, (
                f"other cells are decimals, such as {small.max():.10g}, so {meant}; if not, {in_cell}"
            )
        return likely, (
            f"{in_cell}, since other cells look like decimals; {meant}, or if {small.max():.10g} too stands"
            " for"
            f' {small.max():.10g}{sign}, "{unit}"'
        )
    also = f", which also reads {small.min():.10g} as {small.min():.10g}{sign}" if len(small) else ""
    return likely, f'{in_cell}, or set units = {{ {name} = "{unit}" }} for this file{also}'


def _bare_values(table: Table, column: str, key: str) -> Floats:
    if "/" in key and "factor" in table and table.find(column) == table.find("value"):
        codes, factors = table.distinct("factor")
        is_reached = np.array([fits(factor, key) for factor in factors])[codes]
        return table.numbers(column)[is_reached & table.bare(column)]
    columns = [each for each in table.columns if fits(each, key)][:_COLUMNS_READ]
    return np.concatenate([[], *(table.numbers(each)[table.bare(each)] for each in columns)])
