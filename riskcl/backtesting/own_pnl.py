"""The user's own P&L, such as a desk's actual one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskcl.arrays import Dates, Floats
from riskcl.book.groups import TOTAL, rows_by_name
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.io.tables.reading import frame_table, read_table


def read_own_pnl(
    source: Path | pd.DataFrame | pd.Series, dates: Dates, groups: Sequence[str], faults: Faults
) -> Floats:
    """Date x group, with the total last, and NaN where it gives none. Warnings go to `faults`."""
    if isinstance(source, pd.Series):
        source = source.rename_axis(["date", *source.index.names[1:]]).to_frame("pnl")
    table = (
        frame_table(source, "pnl", faults) if isinstance(source, pd.DataFrame) else read_table(source, faults)
    )
    table = replace(table, has_options=False, has_totals=True)
    if not table.require_columns("date", "pnl"):
        faults.raise_if_any()
    table.require_filled("date")
    days, amounts = table.dates("date"), table.numbers("pnl")
    rows = {TOTAL.capitalize(): len(groups) - 1} | rows_by_name(groups)
    names = table.texts("group") if "group" in table else np.full(len(table), TOTAL, object)
    group = np.array([rows.get(name, -1) for name in names], np.int64)
    table.reject(
        group < 0,
        "group",
        lambda at: f"is not a group of the job{suggestion(names[at], groups)}; they are {listing(groups)}",
    )
    # A backtest's own table has each figure once for each confidence, so only a repeat that differs is wrong.
    known = np.flatnonzero(~np.isnan(amounts) & ~np.isnat(days) & (group >= 0))
    keys = days[known].view(np.int64) * len(groups) + group[known]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    earlier = dict(zip(known.tolist(), known[first[which]].tolist(), strict=True))
    table.reject(
        known[amounts[known] != amounts[known[first[which]]]],
        "pnl",
        lambda at: (
            f"differs from row {table.frame.index[earlier[at]]}; keep one for each date"
            + (" and group" if "group" in table else ", or add a column 'group'")
        ),
    )
    faults.raise_if_any()
    used = known[np.isin(days[known], dates)]
    if not len(used):
        raise InputError(f"{table.name}: has no P&L on any of the dates from {dates[0]} to {dates[-1]}")
    inside = days[known][(days[known] >= dates[0]) & (days[known] <= dates[-1])]
    if len(strays := np.setdiff1d(inside, dates)):
        faults.warn(
            f"{table.name}: the history lacks {listing(strays)}, so the P&L there is not used. A P&L's date"
            " is that of its VaR, when its move starts"
        )
    pnl = np.full((len(dates), len(groups)), np.nan)
    pnl[np.searchsorted(dates, days[used]), group[used]] = amounts[used]
    if absent := [name for name, own in zip(groups, pnl.T, strict=True) if np.isnan(own).all()]:
        faults.warn(f"{table.name}: has no P&L of {listing(absent)}, so these are not tested")
    return pnl
