"""A run's VaR and shortfall: as stored, with their sampling error, and by instrument."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskcl.analysis.run import Run
from riskcl.analysis.selection import (
    By,
    Grouping,
    check_count,
    check_fraction,
    confidences,
    group_names,
    group_row,
    one_confidence,
)
from riskcl.analysis.sums import measured, sum_row, sums_in
from riskcl.arrays import Floats
from riskcl.risk.measures import measure_names, percent, tail_mass
from riskcl.risk.tails import STORED_LEVEL, Ranking, tail_weights, value_at_risk_bounds


def stored(run: Run, name: str) -> Floats:
    """A measure of each group, and then of the total."""
    file = run.file
    total = file[name].sum() if name == "base_value" else file[name]
    return np.concatenate([file[f"group_{name}"], [total]]) if "group" in file else np.array([total])


def outside_fits(run: Run) -> pd.DataFrame:
    """It has no rows if no proxy states a range."""
    file, index = run.file, pd.Index([], object, name="proxy")
    if "proxy" not in file:
        return pd.DataFrame({"outside": np.zeros(0, np.int64), "factor": ""}, index)
    columns = {"outside": np.append(file["proxy_outside_fit"], file["outside_fit"])}
    if not run.is_stress:
        tails = np.vstack([file["proxy_tail_outside_fit"], file["tail_outside_fit"]]).T
        columns |= {
            f"in tail {percent(at)}": own for at, own in zip(file["confidence"].tolist(), tails, strict=True)
        }
    columns["factor"] = np.append(file["proxy_factor_outside"], "")
    return pd.DataFrame(columns, pd.Index([*file["proxy"], "(any)"], name=index.name))


def measure_table(
    groups: pd.Index, levels: Sequence[float], value_at_risk: Floats, shortfall: Floats
) -> pd.DataFrame:
    figures = np.stack([value_at_risk, shortfall], axis=2).reshape(len(groups), -1)
    return pd.DataFrame(figures, groups, measure_names(levels))


def summary(run: Run) -> pd.DataFrame:
    file, groups = run.file, pd.Index(group_names(run), name="group")
    if run.is_stress:
        table = pd.DataFrame(sums_in(run, np.arange(run.count)), groups, file["scenario"].tolist())
    else:
        pair = (stored(run, name) for name in ("value_at_risk", "expected_shortfall"))
        table = measure_table(groups, file["confidence"].tolist(), *pair)
    table.insert(0, "base_value", stored(run, "base_value"), allow_duplicates=True)
    return table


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


def convergence(run: Run, confidence: float | None, group: str, level: float) -> pd.DataFrame:
    check_fraction("level", level)
    confidence, pnl = one_confidence(run, "convergence", confidence), sum_row(run, group_row(run, group))
    rounded = (step * 10**power for power in range(len(str(run.count))) for step in (1, 2, 5))
    counts = [count for count in rounded if count < run.count and tail_mass(count, confidence) >= 1]
    counts.append(run.count)
    found = [Ranking(count, [confidence], run.tail_rule, level).of(pnl[:count]) for count in counts]
    table = pd.DataFrame(
        np.array(found)[..., 0], pd.Index(counts, name="scenarios"), ["VaR", "ES", "low", "high"]
    )
    table = table[["VaR", "low", "high", "ES"]]
    table.attrs = {"confidence": confidence}
    return table
