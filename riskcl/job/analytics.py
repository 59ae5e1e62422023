"""Each instrument's prices, yield, durations or greeks, as one table. It needs no device and no scenarios."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from riskcl.config.root import load_config
from riskcl.errors import Faults, InputError, refuse_warnings
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.portfolio import Portfolio
from riskcl.io.spool import drafting
from riskcl.io.tables.exports import SUFFIXES, Rows, write_tables
from riskcl.job.destinations import check_writable
from riskcl.job.loading import load_portfolio
from riskcl.market.market import Market
from riskcl.tabular.names import find_name

BOND_FIGURES = (
    "clean_price",
    "accrued_interest",
    "dirty_price",
    "index_ratio",
    "yield",
    "yield_to_worst",
    "spread",
    "modified_duration",
    "convexity",
    "spread_duration",
    "effective_duration",
    "effective_convexity",
)
OPTION_FIGURES = ("price", "implied_volatility", "delta", "gamma", "vega", "theta")


def analytics_table(
    market: Market, portfolio: Portfolio, yields: YieldRule, doubts: Sequence[str]
) -> pd.DataFrame:
    """Today's, whatever the portfolio's horizon. `doubts` join its own warnings, in `attrs`."""
    if yields not in get_args(YieldRule):
        raise InputError(f"yields is {yields!r}; use one of {', '.join(get_args(YieldRule))}")
    count = len(portfolio.book)
    columns = {
        **{name: np.full(count, "", object) for name in ("type", "currency")},
        **{name: np.ones(count) for name in ("quantity", "multiplier")},
        "value": portfolio.book.base_values(),
        "settlement_date": np.full(count, "NaT", "datetime64[D]"),
        **{name: np.full(count, np.nan) for name in (*BOND_FIGURES, *OPTION_FIGURES)},
    }
    user_types = portfolio.contracts.user_types
    for name in ("type", "currency", "quantity", "multiplier"):
        for instrument, values in portfolio.terms.get(name, ()):
            if name != "multiplier" or columns["type"][instrument[0]] not in user_types:
                columns[name][instrument] = values
    for instrument, figures in portfolio.contracts.analytics(market, yields):
        for name, values in figures.items():
            columns[name][instrument] = values
    for name in (*BOND_FIGURES, *OPTION_FIGURES):
        columns[name] = np.where(np.isfinite(columns[name]), columns[name] + 0.0, np.nan)
    columns["settlement_date"] = columns["settlement_date"].astype(object)
    labels = {
        f"{name} (label)" if find_name(name, [*columns, "instrument"]) else name: texts
        for name, texts in portfolio.labels.items()
        if not find_name(name, ["type", "currency"])
    }
    table = pd.DataFrame(labels | columns, pd.Index(portfolio.book.ids, name="instrument"))
    table.attrs["warnings"] = [*portfolio.warning_lines({}), *doubts]
    return table


def job_analytics(path: Path, yields: YieldRule, output: Path | None, strict: bool) -> pd.DataFrame:
    config, faults = load_config(path, needs_scenarios=False), Faults()
    if output:
        if output.suffix.lower() not in SUFFIXES:
            raise InputError(f"{output}: end the name in one of {', '.join(SUFFIXES)}")
        check_writable(output, [config.path, *config.inputs])
    market, portfolio = load_portfolio(config.model_copy(update={"horizon": None}), faults)
    table = analytics_table(market, portfolio, yields, faults.warnings)
    if strict:
        refuse_warnings(table.attrs["warnings"])
    if output:
        with drafting(output) as draft:
            write_tables(draft.file, output.suffix.lower(), {"analytics": Rows.of(table)})
    return table
