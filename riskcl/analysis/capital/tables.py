"""Each module's risk on its own, and its share of the whole."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskcl.analysis.capital.alone import Alone, modules_alone, pnl_alone, price_alone, time_pnl
from riskcl.analysis.measures import summary
from riskcl.analysis.run import Run
from riskcl.analysis.selection import around_var, confidences, group_names, group_row
from riskcl.analysis.sums import HELD_CELLS, ranked_rows, sums_by_block
from riskcl.arrays import Floats, Ints, in_threads
from riskcl.book.groups import TOTAL
from riskcl.risk.measures import measure_names, measure_row, tail_length
from riskcl.risk.modules import INTERACTION, TIME
from riskcl.risk.tails import quantile_weights
from riskcl.risk.worst import WorstSoFar

_COLUMNS = ["standalone", "allocated", "contribution"]


class _Smoothing(NamedTuple):
    """The weights that give some rows' VaRs from their P&L, in the order of their scenarios."""

    value_at_risk: Floats  # by row
    row: Ints
    scenario: Ints
    weight: Floats

    @classmethod
    def of(cls, run: Run, rows: Ints, rank: int, window: int) -> _Smoothing:
        near, parts = slice(max(rank - 1 - window, 0), None), []
        for row, (scenarios, pnl) in enumerate(ranked_rows(run, rows, rank + window)):
            weights = -quantile_weights(pnl, rank - 1, window)[near]
            parts.append(([0.0 - pnl[rank - 1]], np.full(len(weights), row), scenarios[near], weights))
        value_at_risk, *entries = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(entries[1], kind="stable")
        return cls(value_at_risk, *(each[order] for each in entries))

    def within(self, part: slice) -> tuple[Ints, Ints, Floats]:
        """Rows, scenarios counted from the part's first, and weights."""
        own = slice(*np.searchsorted(self.scenario, [part.start, part.stop]))
        return self.row[own], self.scenario[own] - part.start, self.weight[own]


def risk_classes(run: Run, group: str) -> pd.DataFrame:
    levels, row = confidences(run, "risk classes"), group_row(run, group)
    modules, total, time = (
        modules_alone(run, np.array([row])),
        summary(run).to_numpy()[row, 1:],
        time_pnl(run),
    )
    # The loss of no shock is in every scenario, so it is in every measure.
    rows = {} if time is None else {TIME: np.full(len(total), -time[row])}
    if len(modules) == 1:
        rows |= dict.fromkeys(modules, total - rows.get(TIME, 0.0))
    else:
        pnl = pnl_alone(run, modules, np.arange(run.count))
        measures = in_threads(lambda own: measure_row(own, levels, run.tail_rule), pnl.values())
        rows |= dict(zip(pnl, measures, strict=True))
    rows |= {"diversification": total - sum(rows.values()), TOTAL: total}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="risk_class"), measure_names(levels))


def capital(run: Run, confidence: float | None, group: str | None, window: int | None) -> pd.DataFrame:
    confidence, window = around_var(run, "capital", confidence, window)
    rank, names = tail_length(run.count, confidence, run.tail_rule), group_names(run)
    rows = np.arange(len(names)) if group is None else np.array([group_row(run, group)])
    whole = _Smoothing.of(run, rows[-1:], rank, window)
    # Each module holds twice the tail of each of a batch's groups.
    cells = 2 * (rank + window) * max(len(run.shocked_names), 1) * len(rows)
    figures = {name: np.zeros((len(rows), len(_COLUMNS))) for name in run.facts["modules"]}
    for batch in np.array_split(np.arange(len(rows)), min(math.ceil(cells / HELD_CELLS), len(rows))):
        own = whole if len(rows) == 1 else _Smoothing.of(run, rows[batch], rank, window)
        for name, found in _figures(run, rows[batch], rank, own, whole if group is None else None):
            figures.setdefault(name, np.zeros((len(rows), len(_COLUMNS))))[batch] = found
    total = figures.pop(TOTAL)
    figures = {name: figures[name] for name in (TIME, *run.modules.names) if name in figures}
    figures |= {INTERACTION: total - sum(figures.values()), TOTAL: total}
    index = pd.MultiIndex.from_product([[names[row] for row in rows], figures], names=["group", "module"])
    table = pd.DataFrame(
        np.stack(list(figures.values()), axis=1).reshape(len(index), -1) + 0.0, index, _COLUMNS
    )
    table = table if group is None else table.droplevel("group").iloc[:, :2]
    table.attrs = {"confidence": confidence, "window": window}
    return table


def _figures(
    run: Run, rows: Ints, rank: int, own: _Smoothing, whole: _Smoothing | None
) -> Iterator[tuple[str, Floats]]:
    """Row x column, for the total, time and each module. Contributions are to the VaR of `whole`."""
    total, time = np.outer(own.value_at_risk, np.ones(len(_COLUMNS))), time_pnl(run)
    if whole:
        total[:, 2] = sum(pnl[rows] @ whole.weight[part] for part, pnl in sums_by_block(run, whole.scenario))
    yield TOTAL, total
    if time is not None:
        of_time = np.outer(-time[rows], np.ones(len(_COLUMNS)))
        total = total - of_time
        yield TIME, of_time
    modules = modules_alone(run, rows)
    if len(modules) == 1:
        yield from dict.fromkeys(modules, total).items()
    else:
        yield from _priced(run, modules, len(rows), rank, own, whole).items()


def _priced(
    run: Run, modules: dict[str, Alone], rows: int, rank: int, own: _Smoothing, whole: _Smoothing | None
) -> dict[str, Floats]:
    """One pricing of each module serves all the columns."""
    figures = {module: np.zeros((rows, len(_COLUMNS))) for module in modules}
    worst = {module: WorstSoFar(len(alone.moved), rank) for module, alone in modules.items()}

    def take(module: str, part: slice, pnl: Floats) -> None:
        moved, (_, allocated, contribution) = modules[module].moved, figures[module].T
        worst[module].add(pnl, part.start)
        row, scenario, weight = own.within(part)
        place = np.searchsorted(moved, row).clip(max=len(moved) - 1)
        allocated += np.bincount(row, (moved[place] == row) * weight * pnl[place, scenario], rows)
        if whole:
            _, scenario, weight = whole.within(part)
            contribution[moved] += pnl[:, scenario] @ weight

    price_alone(run, modules, np.arange(run.count), take)
    for module, alone in modules.items():
        figures[module][alone.moved, 0] = [-worst[module].ranked(at)[1][-1] for at in range(len(alone.moved))]
    return figures
