"""The `fixings` table: past values of rate and price indices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Dates, Floats, Texts, members
from riskcl.errors import suggestion
from riskcl.market.dates import month_number
from riskcl.tabular.table import Table

_NO_HISTORY = np.zeros(0, "datetime64[D]"), np.zeros(0)


@dataclass(frozen=True)
class Fixings:
    """Rows dated after `last` are not seen, so one history serves any valuation date.

    A daily reference index is published ahead, so it is seen whole, and its reader decides what was known.
    """

    source: str  # the table's name; empty if there is none
    histories: dict[str, tuple[Dates, Floats]]  # by index, in date order
    last: np.datetime64

    def through(self, date: np.datetime64) -> Fixings:
        return replace(self, last=date)

    def history(self, index: str) -> tuple[Dates, Floats]:
        dates, values = self.histories.get(index, _NO_HISTORY)
        count = len(dates) if self.is_daily_level(index) else np.searchsorted(dates, self.last, "right")
        return dates[:count], values[:count]

    def is_daily_level(self, index: str) -> bool:
        """Whether it has many values a month, and is too large for a rate."""
        dates, values = self.histories.get(index, _NO_HISTORY)
        return len(dates) > 2 and values[0] > 1 and len(dates) > 2 * len(np.unique(month_number(dates)))

    def on(self, index: str, dates: Dates) -> Floats:
        """One index's value on each date; NaN where there is none."""
        known, values = self.history(index)
        if len(known) == 0:
            return np.full(len(dates), np.nan)
        place = np.minimum(np.searchsorted(known, dates), len(known) - 1)
        return np.where(known[place] == dates, values[place], np.nan)

    def at(self, indices: Texts, dates: Dates) -> Floats:
        """Each index's value on its own date; NaN where there is none."""
        codes, names = pd.factorize(indices)
        values = np.empty(len(dates))
        for code, chosen in members(codes):
            values[chosen] = self.on(names[code], dates[chosen])
        return values

    def lacks(self, index: str, date: np.datetime64) -> str:
        """The words for a missing fixing, to follow a trade's cell."""
        if not self.source:
            return f"needs the fixing of {index} on {date}; give a fixings table (index, date, value)"
        hint = "" if index in self.histories else suggestion(index, self.histories)
        return f"needs the fixing of {index} on {date}, which {self.source} lacks{hint}; add it"


def first_dates(count: int, owner: Array, dates: Dates) -> Dates:
    """Each trade's earliest date; NaT if it has none."""
    first = np.full(count, "NaT", "datetime64[D]")
    np.fmin.at(first, owner, dates)
    return first


def read_fixings(tables: Sequence[Table], valuation_date: np.datetime64) -> Fixings:
    histories, homes = {}, dict[str, Table]()
    for table in tables:
        for index, history in _histories(table, valuation_date).items():
            if homes.setdefault(index, table) is not table:
                table.faults.add(f"{table.name}: {index} is in {homes[index].name} too; keep it in one table")
            histories[index] = history
    return Fixings(" or ".join(table.name for table in tables), histories, valuation_date)


def _histories(table: Table, valuation_date: np.datetime64) -> dict[str, tuple[Dates, Floats]]:
    columns = ("index", "date", "value")
    table.allow_columns(*columns)
    if not table.require_columns(*columns):
        return {}
    # An empty value is no fixing: published histories have such rows on holidays.
    table.require_filled("index")
    table.require_filled("date")
    (codes, names), dates, values = (
        (pd.factorize(table.texts("index"))),
        table.dates("date"),
        table.numbers("value"),
    )
    rows = np.flatnonzero(~np.isnat(dates) & ~np.isnan(values))
    rows = rows[np.lexsort((dates[rows], codes[rows]))]
    earlier, later = rows[:-1], rows[1:]
    repeats = (codes[earlier] == codes[later]) & (dates[earlier] == dates[later])
    table.reject(
        later[repeats & (values[earlier] != values[later]) & (dates[later] <= valuation_date)],
        "value",
        lambda at: f"differs from another fixing of {names[codes[at]]} on {dates[at]}; keep one",
    )
    rows = np.delete(rows, np.flatnonzero(repeats) + 1)
    return {names[code]: (dates[rows[own]], values[rows[own]]) for code, own in members(codes[rows])}
