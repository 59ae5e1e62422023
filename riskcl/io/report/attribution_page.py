"""An attribution's page: waterfalls of value and of risk, and the steps of each group and position."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from riskcl.book.groups import TOTAL
from riskcl.io.report.charts import waterfall
from riskcl.io.report.content import Positions, Unit, module_title
from riskcl.io.report.filling import filled
from riskcl.io.report.tables import Column, Explorer

_LISTED = 7, 7  # the largest losses and gains


def render(
    value: pd.DataFrame,
    groups: pd.DataFrame,
    risk: pd.DataFrame,
    warnings: Sequence[str],
    *,
    positions: Positions,
    base_values: Sequence[float],
    facts: Sequence[Mapping[str, Any]],
    provenance: Sequence[Sequence[tuple[str, str]]],
) -> str:
    """The last three are each of the earlier run and of the later one."""
    modules = [step for step in value.columns[2:-2] if value[step].any()]
    steps = ["time", "cash", *modules, "trades", "residual"]
    titles = {step: module_title(step, facts[1]) for step in steps}
    total, walks = groups.loc[TOTAL, steps], dict(iter(risk.groupby("measure", sort=False)))
    walks = {
        measure: walk.droplevel("measure").rename(columns=str.capitalize) for measure, walk in walks.items()
    }
    sizes = [*total.abs(), *(abs(walk.loc[TOTAL]).iloc[1:-1].max() for walk in walks.values())]
    money = Unit.suiting(max(sizes), facts[1]["currency"])

    def views(frame: pd.DataFrame) -> dict[str, list[Column]]:
        own, market = {step: Column(titles[step], frame[step]) for step in steps}, frame[modules].sum(axis=1)
        outline = [
            own["time"],
            own["cash"],
            Column("Market", market.astype(float)),
            own["trades"],
            own["residual"],
        ]
        found = {"Change in value": [*outline, Column("Change", frame.sum(axis=1), loss_sign=-1)]}
        if modules:
            found["The market, by module"] = [
                *map(own.__getitem__, modules),
                Column("Market", market, loss_sign=-1),
            ]
        return found

    risk_views = {
        f"Change in {measure}": [
            Column(step, amounts, adds=False, loss_sign=int(step == "After"))
            for step, amounts in walk.items()
        ]
        for measure, walk in walks.items()
    }
    totals = {measure: walk.loc[TOTAL] for measure, walk in walks.items()}
    return filled(
        "attribution.html",
        earlier=facts[0],
        later=facts[1],
        provenance=provenance,
        warnings=warnings,
        money=money,
        base_values=base_values,
        totals=totals,
        value=waterfall(total.rename(titles).to_dict(), base_values[0], base_values[1], -1),
        risk={
            measure: waterfall(walk.iloc[1:-1].to_dict(), walk["Before"], walk["After"], 1)
            for measure, walk in totals.items()
        },
        explorer=Explorer(positions, views(groups) | risk_views, views(value), money, _LISTED),
    )
