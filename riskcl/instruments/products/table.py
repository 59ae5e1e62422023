"""Values given as a table against one factor's shock."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from riskcl.arrays import Mask, search_lists, starts_of_owners
from riskcl.book.legs import LegKind
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.to_legs import Items, add_formulas
from riskcl.instruments.product import DatedProduct, register_product
from riskcl.instruments.terms.columns import Text
from riskcl.instruments.terms.factor_reads import named_reads
from riskcl.instruments.terms.fits import fitted_shocks, read_fits
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source

# A steep table magnifies the rounding of a float32 shock without limit, hence double precision.
LOOKUP = LegKind(
    "table",
    kernel_source("products/table.cl"),
    cost=300,
    gpu_width=1,
    needs_double=True,
    warning="extrapolated, as tables are when read beyond their points",
)


@register_product
class LookupTable(DatedProduct):
    name = "table"
    columns: ClassVar = {"factor": Text(required=True)}
    side_tables = ("tables", "fits")
    ages = False

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Rows]]:
        # Without its points a table has only its factor left to check.
        fits = read_fits(trades)
        no_points = trades, [Rows(len(trades), np.zeros(0, np.int64), {}), fits]
        found = trades.side_rows("tables")
        if found is None:
            trades.reject(trades.usable, "type", "needs its points; name their file in [portfolio] tables")
            return no_points
        rows, owner = found
        rows.allow_columns("id", "shock", "value")
        if not rows.require_columns("shock", "value"):
            return no_points
        rows.require_filled("shock")
        rows.require_filled("value")
        shock, value = rows.numbers("shock"), rows.numbers("value")
        order = np.lexsort((shock, owner))
        owner, shock, value = owner[order], shock[order], value[order]
        repeated = (owner[1:] == owner[:-1]) & (shock[1:] == shock[:-1])
        rows.reject(order[1:][repeated], "shock", "appears twice in this table; keep one of the rows")
        starts = starts_of_owners(owner, len(trades))
        too_short = np.diff(starts) < 2
        trades.reject(too_short, "id", f"needs two or more points in {rows.name}")
        return (
            no_points
            if too_short.any()
            else (trades, [Rows(len(trades), owner, {"shock": shock, "value": value}), fits])
        )

    def is_alive(self, trades: Trades, points: Rows, fits: Rows) -> Mask:
        return np.ones(len(trades), bool)

    def add_legs(self, trades: Trades, points: Rows, fits: Rows) -> None:
        codes, texts = pd.factorize(trades["factor"])
        distinct, problems = named_reads(texts.tolist(), trades.resolution.signals)
        trades.reject(np.isin(codes, list(problems)), "factor", lambda at: problems[codes[at]])
        if not len(points.owner):
            return
        owner, value, reads = points.owner, points["value"], distinct[codes]
        offset, growth = fitted_shocks(
            trades, fits.only(trades.usable[fits.owner]), np.arange(len(trades)), reads
        )
        shock = (points["shock"] - offset[owner]) / growth[owner]  # from today's market
        starts = starts_of_owners(owner, len(trades))
        first, last = starts[:-1], starts[1:] - 1
        upper = np.clip(search_lists(shock, first, last, np.zeros(len(trades))), first + 1, last)
        slope = (value[upper] - value[upper - 1]) / (shock[upper] - shock[upper - 1])
        at_zero = value[upper - 1] - slope * shock[upper - 1]
        trades.warn((shock[first] > 0) | (shock[last] < 0), LOOKUP.warning)
        largest = np.maximum(np.maximum.reduceat(np.abs(value), first), np.abs(at_zero))
        quantity = trades["quantity"]
        add_formulas(
            trades,
            LOOKUP,
            value=quantity * at_zero,
            size=quantity * largest,
            reads=[reads],
            items=[Items(owner, numbers=[shock, quantity[owner] * value])],
        )
