"""A run's measures with some trades added or removed. Only those trades are priced."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from riskcl.analysis.diff import side_by_side
from riskcl.analysis.measures import summary
from riskcl.analysis.run import Run
from riskcl.analysis.selection import Names, group_names, instruments_named
from riskcl.arrays import Floats, Ints, in_threads
from riskcl.book.groups import TOTAL, Groups
from riskcl.book.legs import Book
from riskcl.config.portfolio import SIDE_TABLES
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.instruments.portfolio import Holdings, Portfolio, resolve_portfolio
from riskcl.instruments.product import is_built_in, products
from riskcl.io.tables.reading import frame_table, read_table
from riskcl.market.coverage import Coverage, check_coverage
from riskcl.market.shocks import ShockLayout
from riskcl.risk.measures import measure_row
from riskcl.tabular.table import Table

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]


@dataclass(frozen=True)
class _Part:
    """Some trades' base value and P&L, by the name of each group that holds any of them."""

    base_value: Mapping[str, float]
    pnl: Mapping[str, Floats]

    @classmethod
    def priced(cls, run: Run, book: Book, layout: ShockLayout, groups: Groups) -> _Part:
        names = [*groups.names, TOTAL]
        return cls(
            dict(zip(names, groups.sums(book.base_values()), strict=True)),
            dict(zip(names, run.sums(book, layout, groups), strict=True)),
        )


def what_if(
    run: Run, add: Source | None, remove: Names, side_tables: Mapping[str, Source | None]
) -> pd.DataFrame:
    for name in side_tables:
        if name not in SIDE_TABLES:
            raise TypeError(f"what_if takes no argument {name!r}{suggestion(name, SIDE_TABLES)}")
    sides = {name: source for name, source in side_tables.items() if source is not None}
    removed = np.unique(instruments_named(run, remove))
    if add is None and (sides or not len(removed)):
        reason = f"{listing(sides)} can only go with trades to add" if sides else "nothing would change"
        raise InputError(f"{reason}; give trades to add, or ids to remove")
    gained = lost = _Part({}, {})
    warnings: list[str] = []
    if add is not None:
        portfolio, coverage = _resolve(run, add, sides, removed)
        book, unlabelled = portfolio.book, np.full(len(portfolio.book), "", object)
        groups = Groups.of(
            [portfolio.labels.get(name, unlabelled) for name in run.facts["group_by"]], len(book)
        )
        gained, warnings = _Part.priced(run, book, coverage.layout, groups), _warnings(portfolio, coverage)
    if len(removed):
        lost = _Part.priced(run, run.model.book.take(removed), run.model.layout, _groups_of(run, removed))
    before = summary(run)
    frame = side_by_side(before, _after(run, before, removed, lost, gained))
    frame.attrs["warnings"] = warnings
    return frame


def _groups_of(run: Run, instruments: Ints) -> Groups:
    return Groups.of(
        [run.model.labels[name][instruments] for name in run.facts["group_by"]], len(instruments)
    )


def _after(run: Run, before: pd.DataFrame, removed: Ints, lost: _Part, gained: _Part) -> pd.DataFrame:
    # A group with nothing left starts from zero, not from what rounding leaves of a subtraction.
    left = run.groups.sums(np.isin(np.arange(run.facts["instruments"]), removed, invert=True).astype(float))
    row_of = {name: row for row, name in enumerate(group_names(run)) if left[row]}
    names = [*sorted({*before.index, *gained.pnl} - {TOTAL}), TOTAL]
    stored, levels = before.to_numpy(), [] if run.is_stress else run.file["confidence"].tolist()

    def figures(name: str) -> Floats:
        if name not in lost.pnl and name not in gained.pnl:
            return stored[row_of[name]]
        base_value, pnl = gained.base_value.get(name, 0.0), gained.pnl.get(name, np.zeros(run.count))
        if name in row_of:
            base_value += stored[row_of[name], 0] - lost.base_value.get(name, 0.0)
            pnl = pnl + (run.file.sum_row(row_of[name]) - lost.pnl.get(name, 0.0))
        return np.append(
            base_value, pnl if run.is_stress else measure_row(pnl, levels, run.facts["tail_rule"])
        )

    return pd.DataFrame(in_threads(figures, names), pd.Index(names, name="group"), before.columns)


def _table(source: Source, name: str, faults: Faults) -> Table:
    if isinstance(source, pd.DataFrame):
        return frame_table(source, name, faults)
    return read_table(Path(source), faults)


def _resolve(run: Run, add: Source, sides: Mapping[str, Source], removed: Ints) -> tuple[Portfolio, Coverage]:
    faults, model, originals = Faults(), run.model, run.originals
    config, table = originals.config, _table(add, "the added trades", faults)
    tables, no_fixings = {name: _table(source, name, faults) for name, source in sides.items()}, ""
    if "fixings" not in tables:
        try:
            if (fixings := originals.fixings(faults)) is not None:
                tables["fixings"] = fixings
        except InputError as error:
            no_fixings = str(error)  # it matters only if some trade turns out to need a fixing
    built_in = {name for name, product in products().items() if is_built_in(product)}
    if config.portfolio.plugins and "type" in table and set(table.texts("type")) - built_in:
        originals.load_plugins()
    if "id" in table:
        taken = pd.Index(table.texts("id")).isin(np.delete(run.file["instrument"], removed))
        table.reject(
            taken, "id", "is in the run already; give another id, or also remove this one to amend it"
        )
    labels = [name for name in model.labels if name in table or name == "currency"]
    # A catch-all was meant for the run's own files, whose columns the config mapped. These are not mapped.
    ignored = [pattern for pattern in config.portfolio.ignore_columns if pattern.strip("*")]
    holdings = Holdings([table], tables, labels, ignored)
    portfolio = resolve_portfolio(holdings, model.market, run.facts["currency"])
    if faults and no_fixings:
        faults.add(no_fixings)
    ids, rules = np.array(portfolio.book.ids, object), config.scenarios.rules
    dependencies = {name: ids[users].tolist() for name, users in portfolio.book.dependents().items()}
    rules = rules.for_stresses() if run.is_stress else rules
    coverage = check_coverage(model.columns, "the run's scenarios", model.market, dependencies, rules, faults)
    faults.raise_if_any()
    return portfolio, coverage


def _warnings(portfolio: Portfolio, coverage: Coverage) -> list[str]:
    ids = np.array(portfolio.book.ids, object)
    warnings = [f"added, but {what}: {listing(ids[found], 5)}" for what, found in portfolio.warnings.items()]
    if coverage.unshocked:
        warnings.append(f"the added trades depend on {listing(coverage.unshocked)}, which no scenario shocks")
    return warnings
