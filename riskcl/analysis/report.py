"""Gathering what a run's report shows."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskcl.analysis import drill, measures
from riskcl.analysis.capital import tables
from riskcl.analysis.capital.biting import NoBitingScenario, biting_scenario
from riskcl.analysis.export import provenance
from riskcl.analysis.run import Run
from riskcl.analysis.selection import check_count
from riskcl.book.groups import NO_LABEL, TOTAL
from riskcl.io.report.content import Content
from riskcl.io.report.page import render
from riskcl.io.results.outputs import writing
from riskcl.risk.measures import measure_names

_WORST_SCENARIOS, _MOVES = 10, 3


def report(run: Run, path: Path, risk_classes: bool, capital: bool | None, window: int | None) -> None:
    check_count("window", window or 0, 0)
    capital = bool(run.facts["modules"]) and not run.is_stress if capital is None else capital
    with writing(path, run.file) as file:
        content = _content(run, risk_classes, window or 0)
        file.write(render(_with_capital(content, run, window) if capital else content).encode())


def _tree(run: Run) -> list[tuple[str, str, int]]:
    groups, headings = run.groups, ["", *(f"{names[0]}=" for names in run.facts["also_by"])]
    described = zip(groups.parents, groups.labels, groups.hierarchy.tolist(), strict=True)
    return [
        (parent, label if parent else headings[number] + label, number) for parent, label, number in described
    ]


def _with_capital(content: Content, run: Run, window: int | None) -> Content:
    content = replace(content, capital=tables.capital(run, None, TOTAL, window))
    with suppress(NoBitingScenario):
        content = replace(content, biting=biting_scenario(run, None, TOTAL, window))
    return content


def _content(run: Run, risk_classes: bool, window: int) -> Content:
    file, pnl = run.file, run.file["total_pnl"]
    levels = [] if run.is_stress else file["confidence"].tolist()
    if run.is_stress:
        worst = np.argmin(pnl, keepdims=True)
        focus, (shares,) = (
            str(run.labels(worst)[0]),
            drill.pnl_of(run, worst, np.arange(run.facts["instruments"])),
        )
    else:
        # Shares of the shortfall average many scenarios, so they are steadier than unsmoothed ones of VaR.
        focus = measure_names([max(levels)])[0 if window else 1]
        shares = measures.contributions(run, "instrument", TOTAL, window, [max(levels)])[focus].to_numpy()
    label_columns = [run.model.labels[name] for name in run.facts["group_by"]]
    labels = [" / ".join(label or NO_LABEL for label in path) for path in zip(*label_columns, strict=True)]
    contributors = pd.DataFrame(
        {"labels": labels or "", "base_value": file["base_value"], "share": shares}, file["instrument"]
    )
    return Content(
        facts=run.facts,
        summary=measures.summary(run),
        tree=_tree(run),
        pnl=pnl,
        focus=focus,
        window=0 if run.is_stress else window,
        contributors=contributors.sort_values("share", ascending=run.is_stress, kind="stable"),
        worst={by: drill.tail(run, None, _WORST_SCENARIOS, _MOVES, TOTAL, by) for by in ("module", "curve")},
        shock_rules=run.model.market.shock_rules,
        provenance=provenance(run),
        confidences=levels,
        group_shares=None if run.is_stress else run.groups.sums(shares),
        intervals=measures.intervals(run, 0.95, TOTAL) if run.facts["is_drawn"] else None,
        risk_classes=tables.risk_classes(run, TOTAL) if risk_classes else None,
    )
