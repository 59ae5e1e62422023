"""A run's exposure with some trades added or removed. Only their netting sets are priced."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from riskcl.analysis.diff import side_by_side
from riskcl.analysis.paths.run import PathRun
from riskcl.analysis.paths.tables import profiles_of, stored, summary, summary_of
from riskcl.analysis.selection import Names
from riskcl.analysis.what_if import Source, added_warnings, changes_asked, resolve_added
from riskcl.arrays import Array, Ints
from riskcl.errors import Faults
from riskcl.exposure.loading import last_times, require_fit_for_paths
from riskcl.exposure.outcome import basel_figures, gathered
from riskcl.exposure.plan import exposure_tiles
from riskcl.exposure.sources import spot_currencies
from riskcl.instruments.contracts import Contracts


def what_if(
    run: PathRun, add: Source | None, remove: Names, side_tables: Mapping[str, Source | None], by_date: bool
) -> pd.DataFrame:
    run.require_netting("exposure to change")
    (sides, removed), faults = changes_asked(run, add, remove, side_tables), Faults()
    netting, contracts, currencies = run.netting, run.problem.book.contracts, run.description["currencies"]
    assert netting is not None
    sets, added_to, warnings = np.unique(run.set_of[removed]), np.zeros(0, np.int64), []
    if add is not None:
        portfolio, table = resolve_added(run, add, sides, removed, faults)
        added_to = netting.sets_of([table], "the run")
        require_fit_for_paths(portfolio, faults)
        currencies, warnings = spot_currencies(portfolio, faults, currencies), added_warnings(portfolio)
        faults.raise_if_any()
    sets = np.union1d(sets, added_to)
    kept = np.setdiff1d(np.flatnonzero(np.isin(run.set_of, sets)), removed)
    contracts = contracts.take(kept) if add is None else _joined(contracts.take(kept), portfolio.contracts)
    book, set_of = contracts.legs_at(run.model.market).book, np.append(run.set_of[kept], added_to)
    problem = run.problem_of(contracts, book, run.paths_for(book, currencies), set_of)

    lengths = dict.fromkeys(("netting_set", "counterparty"), len(netting))
    after = gathered(run.priced(exposure_tiles(problem, sets), problem), lengths)
    after |= basel_figures(after["expected_exposure"], last_times(book), set_of, problem.book.paths)
    after["base_value"] = np.bincount(set_of, book.base_values(), len(netting))
    frame = _compared(run, sets, after, by_date)
    frame.attrs["warnings"] = [*warnings, *faults.warnings]
    return frame


def _compared(run: PathRun, sets: Ints, after: Mapping[str, Array], by_date: bool) -> pd.DataFrame:
    index, before = stored(run, "netting_set")
    names = [name for name in before if not name.endswith("_error")]
    sides = [{name: each[name][sets] for name in names} for each in (before, after)]
    if by_date:
        old, new = (
            profiles_of(run, index[sets], each).rename_axis(columns="measure").stack() for each in sides
        )
        return pd.DataFrame({"before": old, "after": new, "change": new - old})
    old, new = (summary_of(index[sets], each, run.file["confidence"].tolist()) for each in sides)
    total = summary(run).iloc[-1:][old.columns].dropna(axis=1).rename_axis(index.name)
    moved = side_by_side(total, total + (new - old).sum()[total.columns])
    return pd.concat([side_by_side(old, new), moved])


def _joined(first: Contracts, second: Contracts) -> Contracts:
    """Where both have a fixing, the first's is kept."""
    histories = {**second.fixings.histories, **first.fixings.histories}
    for index in first.fixings.histories.keys() & second.fixings.histories.keys():
        own, others = first.fixings.histories[index], second.fixings.histories[index]
        dates, values = np.append(own[0], others[0]), np.append(own[1], others[1])
        dates, at = np.unique(dates, return_index=True)
        histories[index] = dates, values[at]
    later = [replace(batch, instrument=batch.instrument + len(first.ids)) for batch in second.batches]
    return replace(
        first,
        ids=np.append(first.ids, second.ids),
        batches=[*first.batches, *later],
        fixings=replace(first.fixings, histories=histories),
        has_side_rows=np.append(first.has_side_rows, second.has_side_rows),
        unsolved=np.append(first.unsolved, second.unsolved),
    )
