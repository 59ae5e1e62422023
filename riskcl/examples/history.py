"""An invented history of an example's market, on which to backtest it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from riskcl.errors import InputError
from riskcl.examples.world import VALUATION_DATE
from riskcl.market.factors import is_relative

DATES, WINDOW = 250, 500  # that have a VaR, and the moves behind each
START, END = np.busday_offset(VALUATION_DATE, 1 - DATES), VALUATION_DATE
_DAYS_IN_YEAR, _MOST_MOVES = 250, 10_000
_EARLIER_FIXINGS = 400  # weekdays
SECTIONS = f"""\
[[market.history]]
file = "history.csv"

# To backtest it: riskcl backtest job.toml --start {START} --end {END} --output backtest.csv
[scenarios]
source = "historical"
window = {{count:_}}

[output]
file = "results.h5"
group_by = ["book"]
confidence = [0.975, 0.99]
"""


def history_table(levels: Mapping[str, float], covariance: pd.DataFrame, window: int) -> pd.DataFrame:
    """A random walk through `levels` on the valuation date. One more day gives that date its P&L."""
    if window > _MOST_MOVES:
        raise InputError(
            f"--scenarios is {window:,}, and each is a day of history; give at most {_MOST_MOVES:,}"
        )
    factors = covariance.index
    today = np.array([levels.get(factor, 0.0) for factor in factors])
    days = np.busday_offset(START, np.arange(-window, DATES + 1))
    steps = np.random.default_rng(1).multivariate_normal(
        np.zeros(len(today)), covariance.to_numpy() / _DAYS_IN_YEAR, len(days), method="cholesky"
    )
    walks = steps.cumsum(axis=0)
    walks -= walks[-2] * factors.isin(levels)  # a driver at exactly zero would look like a missing quote
    past = np.where(factors.map(is_relative), today * np.exp(walks), today + walks)
    past = np.where(factors.str.startswith("hazard/"), np.abs(past), past)
    return pd.DataFrame(past, pd.Index(days.astype(str), name="date"), factors).reset_index()


def with_earlier_fixings(fixings: pd.DataFrame) -> pd.DataFrame:
    """Earlier dates have earlier coupons running. Each daily index is held at its first value."""
    firsts = fixings[fixings["index"].str.contains("-")].sort_values("date").drop_duplicates("index")
    back = np.arange(-_EARLIER_FIXINGS, 0)
    earlier = [
        pd.DataFrame(
            {"index": index, "date": np.busday_offset(np.datetime64(date, "D"), back), "value": rate}
        )
        for index, date, rate in firsts[["index", "date", "value"]].to_numpy()
    ]
    return pd.concat([*earlier, fixings])
