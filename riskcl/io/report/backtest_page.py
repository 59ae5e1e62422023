"""A backtest's page: P&L against VaR, and the tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskcl.book.groups import TOTAL, shown_group
from riskcl.io.report.charts import pnl_against_var
from riskcl.io.report.content import Unit, with_minus
from riskcl.io.report.filling import filled
from riskcl.risk.measures import percent

_MOST_CHARTS, _MOST_EXCEPTIONS = 12, 2000  # besides the total's


def render(
    table: pd.DataFrame,
    statistics: pd.DataFrame,
    exceptions: pd.DataFrame,
    missing: pd.DataFrame,
    warnings: Sequence[str],
    facts: Mapping[str, Any],
) -> str:
    names, levels = (statistics.index.unique(level).tolist() for level in ("group", "confidence"))
    var, pnl, hits = (
        table[column].to_numpy().reshape(-1, len(names), len(levels))
        for column in ("value_at_risk", "pnl", "is_exception")
    )
    dates, highest = table["date"].unique().to_numpy().astype("datetime64[D]"), int(np.argmax(levels))
    unit = Unit.suiting(np.abs(var[:, -1]).max(), facts["currency"])
    charted = np.sort(np.argsort(-hits[:, :-1, highest].sum(axis=0), kind="stable")[:_MOST_CHARTS]).tolist()
    total_chart, *others = [
        pnl_against_var(
            dates,
            pnl[:, group, 0],
            {f"VaR {percent(level)}": var[:, group, at] for at, level in enumerate(levels)},
            hits[:, group, highest],
            unit,
        )
        for group in (-1, *charted)
    ]
    is_total = exceptions["group"] == TOTAL
    return filled(
        "backtest.html",
        facts=facts,
        money=unit,
        shown=lambda name: "Total" if name == TOTAL else shown_group(name),
        figure=lambda value, spec: "" if pd.isna(value) else with_minus(format(value, spec)),
        highest=percent(levels[highest]),
        groups=len(names) - 1,
        statistics=statistics.reset_index().to_dict("records"),
        total_chart=total_chart,
        charts=list(zip((names[group] for group in charted), others, strict=True)),
        exceptions=pd.concat([exceptions[is_total], exceptions[~is_total].head(_MOST_EXCEPTIONS)]),
        exception_count=len(exceptions),
        missing=missing,
        warnings=warnings,
    )
