"""Instruments that are a list of dated amounts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from riskcl.arrays import Array, Floats, anywhere, in_blocks
from riskcl.book.legs import Claims
from riskcl.instruments.flows.issuer_risk import add_claims, migrating
from riskcl.instruments.flows.price_index import INDEXATION, reference_index
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.to_legs import add_grown_cash, add_payments
from riskcl.instruments.observables import LONGEST_TIME
from riskcl.instruments.product import DISCOUNTING, DatedProduct, register_product
from riskcl.instruments.terms.columns import Text
from riskcl.instruments.trades import MATURED, Trades
from riskcl.market.dates import dates_after
from riskcl.tabular.table import Table


@register_product
class Cashflows(DatedProduct):
    name = "cashflows"
    bears_credit = True
    columns: ClassVar = {**DISCOUNTING, **INDEXATION, "index": Text()}
    side_tables = ("cashflows",)

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Rows]]:
        found = trades.side_rows("cashflows")
        if found is None:
            trades.reject(
                trades.usable, "type", "needs its payments; name their file in [portfolio] cashflows"
            )
            return trades.take(trades.usable), ()
        rows, owner = found
        rows.allow_columns("id", "date", "time", "amount")
        if not rows.require_columns("amount", "time" if "time" in rows else "date"):
            return trades.take(np.zeros(len(trades), bool)), ()
        trades.reject(Rows(len(trades), owner, {}).counts == 0, "id", f"has no rows in {rows.name}")
        rows.require_filled("amount")
        amounts = Rows(len(trades), owner, {**_when(rows), "amount": rows.numbers("amount")})
        indexed, based = trades["index"] != "", trades.given("base_index")
        trades.reject(based & ~indexed, "base_index", "needs an index")
        for column in ("lag_months", "interpolation"):
            trades.reject(trades.given(column) & ~based, column, "needs a base_index")
        return trades, [amounts.after(trades.since)]

    def add_legs(self, trades: Trades, amounts: Rows) -> None:
        owner, time, amount = amounts.owner, _times(trades, amounts), amounts["amount"]
        if anywhere(lambda block: ~(time[block] > 0), len(time)):
            future = time > 0
            owner, time, amount = owner[future], time[future], amount[future]
            trades.warn(np.bincount(owner, minlength=len(trades)) == 0, MATURED)
        quantity, curves = trades["quantity"], migrating(trades, trades.discounting())
        amount = in_blocks(lambda block: amount[block] * quantity.take(owner[block]), len(owner))
        add_claims(trades, Claims.ON_VALUE)
        # Amounts in today's money grow from today, which is the same as discounting at the real rate.
        based = trades.given("base_index")
        inflation = trades.curves("inflation", np.where(based, "", trades["index"]), "index")
        curves -= inflation
        if (lagged := based & trades.usable).any():
            points = np.flatnonzero(lagged[owner])
            dates = dates_after(trades.valuation_date, time[points])
            ratio = reference_index(trades, owner[points], dates).over(trades["base_index"])
            ratio.add_moves(trades, time[points], amount[points], curves)
            amount[points] *= ratio.unrolled
        scale, is_real = trades.at_horizon(trades.fx()), (trades["index"] != "") & ~based
        if trades.elapsed and is_real.any():
            is_cash = is_real[owner] & (time <= trades.elapsed)
            add_grown_cash(trades, owner[is_cash], time[is_cash], amount[is_cash], -inflation, scale)
            owner, time, amount = owner[~is_cash], time[~is_cash], amount[~is_cash]
            scale = scale.grown(inflation, trades.elapsed)
        add_payments(trades, owner, time, amount, curves, scale)


def _when(rows: Table) -> dict[str, Array]:
    """The `date` or the `time` of each row, for those columns that the table has."""
    if "time" not in rows:
        rows.require_filled("date")
        return {"date": rows.dates("date")}
    time = rows.numbers("time")
    if anywhere(lambda block: time[block] >= LONGEST_TIME, len(time)):
        rows.reject(time >= LONGEST_TIME, "time", "is too far off; times are in years")
    if "date" not in rows:
        rows.require_filled("time")
        return {"time": time}
    timed = rows.filled("time")
    rows.reject(timed == rows.filled("date"), "date", "does not fit; give each row either a date or a time")
    return {"time": time, "date": rows.dates("date")}


def _times(trades: Trades, amounts: Rows) -> Floats:
    if "time" not in amounts.figures:
        return trades.years_to(amounts["date"])
    time, origin = amounts["time"], trades.resolution.origin
    time = time if origin is None else time + trades.years_to(np.array(origin))
    if "date" in amounts.figures:
        return np.where(np.isnan(time), trades.years_to(amounts["date"]), time)
    return time
