"""The `schedules` table: notionals and rates that change during a trade's life."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Dates, Floats, Ints, Mask, search_lists
from riskcl.instruments.flows.schedule import Schedule
from riskcl.instruments.terms.columns import Column, Number, Spread
from riskcl.instruments.trades import Trades
from riskcl.market.dates import DAY
from riskcl.tabular.table import Table

_RATES = ("coupon", "margin", "pay_fixed_rate", "pay_margin", "receive_fixed_rate", "receive_margin")
_COLUMNS: dict[str, Column] = {"outstanding": Number(minimum=0), **dict.fromkeys(_RATES, Spread())}
_MOST_OUTSTANDING = 10.0  # more than this is an amount or a percentage, not a share
_NEAR = 10 * DAY  # a row may give a coupon date before or after its roll and payment lag


@dataclass(frozen=True)
class Steps:
    """Rows in order of trade and date. Each value holds from its date on."""

    trades: Trades
    rows: Table | None
    owner: Ints
    date: Dates
    values: dict[str, Floats]  # NaN where a row leaves the column as it was

    @classmethod
    def of(cls, trades: Trades) -> Steps:
        found = trades.side_rows("schedules")
        if found is None or len(found[1]) == 0 or not found[0].require_columns("date"):
            return cls(trades, None, np.zeros(0, np.int64), np.zeros(0, "datetime64[D]"), {})
        rows, owner = found
        rows.allow_columns("id", "date", *_COLUMNS)
        rows.require_filled("date")
        date = rows.dates("date")
        order = np.lexsort((date, owner))
        order = order[~np.isnat(date[order])]
        rows, owner, date = rows.take(order), owner[order], date[order]
        values = {name: column.read(rows, name)[0] for name, column in _COLUMNS.items() if name in rows}
        for name, column in values.items():
            given = np.flatnonzero(~np.isnan(column))
            repeats = (np.diff(owner[given]) == 0) & (date[given[1:]] == date[given[:-1]])
            rows.reject(given[1:][repeats], name, "is the second for its id and date; keep one")
            if name == "outstanding":
                rows.reject(
                    column > _MOST_OUTSTANDING, name, "is not a share of the quantity, such as 0.8 or 80%"
                )
            elif name not in trades.terms:
                rows.reject(given, name, "is not a term of this trade's type; empty the cell")
        return cls(trades, rows, owner, date, values)

    def by_period(self, name: str, schedule: Schedule, initial: Floats) -> Floats:
        """A column's value in each period. `initial` is each trade's, before its first row."""
        values = np.repeat(initial, schedule.counts)
        if self.rows is None or name not in self.values:
            return values
        given = np.flatnonzero(~np.isnan(self.values[name]) & (schedule.counts > 0)[self.owner])
        owner, date = self.owner[given], self.date[given]
        first, stop = schedule.starts[owner], schedule.starts[owner + 1]
        # The period that holds each date, and then the nearer of that period's two ends.
        holder = np.minimum(search_lists(schedule.accrual_end, first, stop, date), stop - 1)  # type: ignore[arg-type]
        after_start, before_end = date - schedule.accrual_start[holder], schedule.accrual_end[holder] - date
        self.rows.reject(
            given[(after_start > _NEAR) & (np.abs(before_end) > _NEAR) & self.trades.usable[owner]],
            "date",
            "is not one of the trade's coupon dates; a change takes effect at the start of a period",
        )
        period = holder + (before_end < after_start)
        row = np.full(len(values), -1)
        np.maximum.at(row, period[period < stop], given[period < stop])
        row = np.maximum.accumulate(row)
        stepped = np.append(self.owner, [-1])[row] == schedule.owner
        values[stepped] = self.values[name][row[stepped]]
        return values

    def forbid(self, name: str, chosen: Mask, problem: str) -> None:
        """Reject the column's filled cells in the rows of the chosen trades."""
        if self.rows is not None and name in self.values:
            self.rows.reject(chosen[self.owner] & ~np.isnan(self.values[name]), name, problem)

    def outstanding(self, schedule: Schedule) -> Floats:
        """The share of the quantity that bears interest in each period."""
        return self.by_period("outstanding", schedule, np.ones(len(self.trades)))


def repayments(schedule: Schedule, outstanding: Floats) -> Floats:
    """The principal that is paid at the end of each period."""
    repaid = np.empty(len(outstanding))
    np.subtract(outstanding[:-1], outstanding[1:], out=repaid[:-1])
    last = schedule.starts[1:][schedule.counts > 0] - 1
    repaid[last] = outstanding[last]
    return repaid
