"""Instruments that are a list of dated amounts."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from riskcl.arrays import Floats
from riskcl.instruments.flows.price_index import INDEXATION, reference_index
from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.observables import LONGEST_TIME
from riskcl.instruments.product import DISCOUNTING, Product, register_product
from riskcl.instruments.terms.columns import Text
from riskcl.instruments.trades import MATURED, Trades
from riskcl.tabular.table import Table


@register_product
class Cashflows(Product):
    name = "cashflows"
    columns: ClassVar = {**DISCOUNTING, **INDEXATION, "index": Text()}
    side_tables = ("cashflows",)

    def resolve(self, trades: Trades) -> None:
        found = trades.side_rows("cashflows")
        if found is None:
            trades.reject(
                trades.usable, "type", "needs its payments; name their file in [portfolio] cashflows"
            )
            return
        rows, owner = found
        rows.allow_columns("id", "date", "time", "amount")
        if not rows.require_columns("amount", "time" if "time" in rows else "date"):
            return
        trades.reject(np.bincount(owner, minlength=len(trades)) == 0, "id", f"has no rows in {rows.name}")
        rows.require_filled("amount")
        time, amount = _times(trades, rows), rows.numbers("amount")
        if not (future := time > 0).all():
            owner, time, amount = owner[future], time[future], amount[future]
            trades.warn(np.bincount(owner, minlength=len(trades)) == 0, MATURED)
        amount, curves = amount * trades["quantity"][owner], trades.discounting()
        indexed, based = trades["index"] != "", trades.given("base_index")
        trades.reject(based & ~indexed, "base_index", "needs an index")
        for column in ("lag_months", "interpolation"):
            trades.reject(trades.given(column) & ~based, column, "needs a base_index")
        # Amounts in today's money grow from today, which is the same as discounting at the real rate.
        curves -= trades.curves("inflation", np.where(based, "", trades["index"]), "index")
        if (lagged := based & trades.usable).any():
            points = np.flatnonzero(lagged[owner])
            dates = trades.valuation_date + np.rint(365 * time[points]).astype(np.int64)
            ratio = reference_index(trades, owner[points], dates).over(trades["base_index"])
            ratio.add_moves(trades, time[points], amount[points], curves)
            amount[points] *= ratio.level
        add_payments(trades, owner, time, amount, curves)


def _times(trades: Trades, rows: Table) -> Floats:
    if "time" not in rows:
        rows.require_filled("date")
        return trades.years_to(rows.dates("date"))
    time = rows.numbers("time")
    rows.reject(time >= LONGEST_TIME, "time", "is too far off; times are in years")
    if "date" not in rows:
        rows.require_filled("time")
        return time
    timed = rows.filled("time")
    rows.reject(timed == rows.filled("date"), "date", "does not fit; give each row either a date or a time")
    return np.where(timed, time, trades.years_to(rows.dates("date")))
