"""A run's VaR and shortfall: as stored, with their sampling error, by instrument, and by risk class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from riskcl.analysis.run import Run, shocking_only
from riskcl.analysis.selection import (
    By,
    Grouping,
    check_count,
    check_fraction,
    confidences,
    group_names,
    group_row,
)
from riskcl.analysis.sums import measured, sum_row, sums_in
from riskcl.arrays import Floats
from riskcl.risk.measures import measure_names, measure_row
from riskcl.risk.tails import STORED_LEVEL, tail_weights, value_at_risk_bounds


def stored(run: Run, name: str) -> Floats:
    """A measure of each group, and then of the total."""
    file = run.file
    total = file[name].sum() if name == "base_value" else file[name]
    return np.concatenate([file[f"group_{name}"], [total]]) if "group" in file else np.array([total])


def summary(run: Run) -> pd.DataFrame:
    file = run.file
    if run.is_stress:
        names, figures = file["scenario"].tolist(), sums_in(run, np.arange(run.count))
    else:
        pair = [stored(run, name) for name in ("value_at_risk", "expected_shortfall")]
        names, figures = (
            measure_names(file["confidence"].tolist()),
            np.stack(pair, axis=2).reshape(len(pair[0]), -1),
        )
    return pd.DataFrame(
        np.column_stack([stored(run, "base_value"), figures]),
        pd.Index(group_names(run), name="group"),
        ["base_value", *names],
    )


def intervals(run: Run, level: float, group: str | None = None) -> pd.DataFrame:
    check_fraction("level", level)
    levels, names = confidences(run, "confidence interval"), group_names(run)
    rows = list(range(len(names))) if group is None else [group_row(run, group)]
    if level == STORED_LEVEL and "value_at_risk_low" in run.file:
        low, high = (stored(run, f"value_at_risk_{side}")[rows] for side in ("low", "high"))
    elif group is None:
        _, _, low, high = measured(run, levels, level)
    else:
        low, high = value_at_risk_bounds(sum_row(run, rows[0]), levels, level).T
    return pd.DataFrame(
        {"VaR": stored(run, "value_at_risk")[rows].ravel(), "low": low.ravel(), "high": high.ravel()},
        pd.MultiIndex.from_product([[names[row] for row in rows], levels], names=["group", "confidence"]),
    )


def contributions(
    run: Run, by: By, group: str, window: int, levels: Sequence[float] | None = None
) -> pd.DataFrame:
    check_count("window", window, 0)
    levels, row = levels or confidences(run, "contributions"), group_row(run, group)
    pricer, members = run.pricer, run.groups.instruments_in(row)
    grouping = Grouping(run, by, members)
    pnl = sum_row(run, row)
    scenarios, weights = tail_weights(pnl, levels, run.tail_rule, window)
    parts = [pricer.weighted(shocks, weights[:, part]) for part, shocks in run.blocks(scenarios)]
    shares = np.sum(parts, axis=0)[:, members]
    run.require_agreement(shares.sum(axis=1), weights @ pnl[scenarios], members)
    return pd.DataFrame(grouping.sums(shares).T, grouping.index, measure_names(levels))


def risk_classes(run: Run, group: str) -> pd.DataFrame:
    levels, row = confidences(run, "risk classes"), group_row(run, group)
    book, layout = run.model.book.take(run.groups.instruments_in(row)), run.model.layout
    dependents = {name: users for name, users in book.dependents().items() if layout.shocks(name)}
    total = summary(run).to_numpy()[row, 1:]
    # The loss of no shock is in every scenario, so it is in every measure. The classes leave it out.
    alone = {} if book.today is None else {"time": np.full(len(total), -book.time_pnl().sum())}
    book, modules = replace(book, today=None), run.modules
    module = {name: modules.of(name) for name in dependents}
    for risk_class in modules.names:
        names = {name for name in dependents if module[name] == risk_class}
        if names and names == set(dependents):
            alone[risk_class] = total - alone.get("time", 0.0)
        elif names:
            exposed = book.take(np.unique(np.concatenate([dependents[name] for name in names])))
            (pnl,) = run.sums(exposed, shocking_only(layout, names, book))
            alone[risk_class] = measure_row(pnl, levels, run.tail_rule)
    rows = {**alone, "diversification": total - sum(alone.values()), "total": total}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="risk_class"), measure_names(levels))
