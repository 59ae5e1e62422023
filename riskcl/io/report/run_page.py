"""A run's page: its risk or its stresses, from the total down to each position."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from riskcl.book.horizon import over_horizon
from riskcl.io.report.charts import distribution, stress_bars
from riskcl.io.report.content import Content, Unit, module_title, with_minus
from riskcl.io.report.filling import filled
from riskcl.io.report.tables import Column, Explorer, Table
from riskcl.market.factors import CURVE_KINDS, kind_of
from riskcl.market.shock_rules import ShockRules

_STRESS_COLUMNS = 6  # at a time
_LISTED = 10, 3  # the largest losses, and the largest offsets


def _move(rules: ShockRules, factor: str, shock: float) -> str:
    if np.isnan(shock):  # of time, or of credit
        return ""
    if rules.of(factor).is_relative:
        return with_minus(f"{shock:+,.1%}")
    if kind_of(factor.lower()) in CURVE_KINDS:
        return with_minus(f"{1e4 * shock:+,.{0 if abs(shock) >= 1e-3 else 1}f}bp")
    return with_minus(f"{shock:+,.0f}" if abs(shock) >= 100 else f"{shock:+.3g}")


def render(content: Content) -> str:
    facts, is_stress = content.facts, not content.confidences
    value, figures = content.summary.iloc[:, 0], content.summary.iloc[:, 1:]
    money = Unit.suiting(figures.iloc[-1].abs().max(), facts["currency"])
    if is_stress:
        chart: object = stress_bars(figures.columns.tolist(), content.pnl)
        figures = figures.iloc[:, np.argsort(content.pnl, kind="stable")[: content.shares.shape[1]]]
        group_views, share_views = _stress_views(figures, content.shares)
    else:
        figures = figures.add_suffix(over_horizon(facts))
        chart = distribution(content.pnl, figures.iloc[-1, ::2].to_dict(), money)
        own = [Column(name, amounts, adds=False) for name, amounts in figures.items()]
        share = Column(f"Contribution to {content.shares.columns[0]}", content.group_shares, loss_sign=1)
        group_views = {"": [*own, share]}
        share_views = {"": [Column("Contribution", content.shares.iloc[:, 0], loss_sign=1)]}
    values = Column("Value", value), Column("Value", pd.Series(content.base_values))
    explorer = Explorer(
        content.positions,
        {name: [values[0], *view] for name, view in group_views.items()},
        {name: [values[1], *view] for name, view in share_views.items()},
        money,
        _LISTED,
    )

    def by_module(heading: str, frame: pd.DataFrame, headings: list[str]) -> Table:
        titled = frame.rename(index=partial(module_title, facts=facts)).set_axis(headings, axis=1)
        return Table.of(heading, titled, money)

    return filled(
        "run.html",
        **vars(content),
        money=money,
        move=partial(_move, content.shock_rules),
        by_module=by_module,
        is_stress=is_stress,
        inf=np.inf,
        value=value.iloc[-1],
        totals=figures.iloc[-1],
        chart=chart,
        explorer=explorer,
    )


def _stress_views(
    groups: pd.DataFrame, positions: pd.DataFrame
) -> tuple[dict[str, list[Column]], dict[str, list[Column]]]:
    """Groups show a few stresses at a time, and positions one."""
    columns, group_views = [Column(name, pnl, loss_sign=-1) for name, pnl in groups.items()], {}
    for first in range(0, len(columns), _STRESS_COLUMNS):
        own = columns[first : first + _STRESS_COLUMNS]
        group_views[f"Stresses {first + 1} to {first + len(own)}"] = own
    return group_views, {
        f"{rank}. {name}": [Column("P&L", pnl, loss_sign=-1)]
        for rank, (name, pnl) in enumerate(positions.items(), 1)
    }
