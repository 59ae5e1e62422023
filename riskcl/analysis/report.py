"""Gathering what the report of a run shows, and that of an attribution."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskcl.analysis import drill, measures
from riskcl.analysis.attribution.value import Attribution, attribute
from riskcl.analysis.capital import tables
from riskcl.analysis.capital.alone import time_pnl
from riskcl.analysis.capital.biting import NoBitingScenario, biting_scenario
from riskcl.analysis.effects import curve_effects
from riskcl.analysis.export import provenance
from riskcl.analysis.positions import positions
from riskcl.analysis.run import Run
from riskcl.analysis.selection import check_count, group_names
from riskcl.book.groups import TOTAL
from riskcl.io.report import attribution_page, run_page
from riskcl.io.report.content import Content
from riskcl.io.results.outputs import writing
from riskcl.risk.measures import measure_names
from riskcl.risk.modules import TIME

_WORST_SCENARIOS, _MOVES = 10, 3
# Groups and positions get their P&L in as many of the worst stresses as keep the page to a few MB.
_LEAST_STRESSES, _MOST_STRESSES, _STRESS_CELLS = 6, 30, 300_000


def report(run: Run, path: Path, risk_classes: bool, capital: bool | None, window: int | None) -> None:
    check_count("window", window or 0, 0)
    capital = bool(run.facts["modules"]) and not run.is_stress if capital is None else capital
    with writing(path, run.file) as file:
        content = _content(run, risk_classes, window or 0)
        file.write(run_page.render(_with_capital(content, run, window) if capital else content).encode())


def report_attribution(earlier: Run, later: Run, path: Path) -> Attribution:
    runs = earlier, later
    with writing(path, earlier.file, later.file) as file:
        found = attribute(earlier, later)
        page = attribution_page.render(
            **vars(found),
            positions=positions(found.value.index, later, earlier),
            base_values=[run.file["base_value"].sum() for run in runs],
            facts=[run.facts for run in runs],
            provenance=[provenance(run) for run in runs],
        )
        file.write(page.encode())
    return found


def _with_capital(content: Content, run: Run, window: int | None) -> Content:
    content = replace(content, capital=tables.capital(run, None, TOTAL, window))
    with suppress(NoBitingScenario):
        content = replace(content, biting=_by_curve(run, biting_scenario(run, None, TOTAL, window)))
    return content


def _by_curve(run: Run, biting: pd.DataFrame) -> pd.DataFrame:
    shocks = biting["shock"].reindex(run.model.columns, fill_value=0.0).to_numpy()
    moves, effects = curve_effects(run, shocks[None], np.arange(run.facts["instruments"]))
    table = pd.DataFrame({"shock": moves.iloc[0], "effect": effects.iloc[0]})
    if (time := time_pnl(run)) is not None:
        table.loc[TIME] = np.nan, time[-1]
    table = table[table["effect"] != 0].sort_values("effect", key=abs, ascending=False)
    table.attrs = biting.attrs
    return table


def _content(run: Run, risk_classes: bool, window: int) -> Content:
    file, pnl, ids = run.file, run.file["total_pnl"], pd.Index(run.file["instrument"])
    levels, group_shares = [] if run.is_stress else file["confidence"].tolist(), None
    if run.is_stress:
        count = np.clip(_STRESS_CELLS // (len(ids) + run.group_count), _LEAST_STRESSES, _MOST_STRESSES)
        worst = np.argsort(pnl, kind="stable")[:count]
        shares = pd.DataFrame(drill.pnl_of(run, worst, np.arange(len(ids))).T, ids, run.labels(worst))
    else:
        # Shares of the shortfall average many scenarios, so they are steadier than unsmoothed ones of VaR.
        focus = measure_names([max(levels)])[0 if window else 1]
        shares = measures.contributions(run, "instrument", TOTAL, window, [max(levels)])[[focus]]
        group_shares = pd.Series(run.groups.sums(shares[focus].to_numpy()), group_names(run))
    listed = _MOST_STRESSES if run.is_stress else _WORST_SCENARIOS
    ranked = ["module", "curve", "issuer"] if run.facts.get("issuers") else ["module", "curve"]
    return Content(
        facts=run.facts,
        summary=measures.summary(run),
        pnl=pnl,
        positions=positions(ids, run),
        base_values=file["base_value"],
        shares=shares,
        window=0 if run.is_stress else window,
        worst={by: drill.tail(run, None, listed, _MOVES, TOTAL, by) for by in ranked},
        shock_rules=run.model.market.shock_rules,
        outside_fits=measures.outside_fits(run),
        provenance=provenance(run),
        confidences=levels,
        group_shares=group_shares,
        intervals=measures.intervals(run, 0.95, TOTAL) if run.facts["is_drawn"] else None,
        risk_classes=tables.risk_classes(run, TOTAL) if risk_classes else None,
    )
