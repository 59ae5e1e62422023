"""A run's measures with some trades added or removed. Only those trades are priced."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from riskcl.analysis.diff import side_by_side
from riskcl.analysis.measures import summary
from riskcl.analysis.run import Run
from riskcl.analysis.selection import Names, group_names, instruments_named
from riskcl.analysis.sums import sum_rows
from riskcl.arrays import Floats, Ints, Texts, in_threads
from riskcl.book.groups import TOTAL
from riskcl.book.legs import Book
from riskcl.config.portfolio import SIDE_TABLES
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.instruments.portfolio import Holdings, Portfolio, resolve_portfolio
from riskcl.instruments.product import is_built_in, products
from riskcl.io.tables.reading import frame_table, read_table
from riskcl.job.securities import joined
from riskcl.market.coverage import Coverage, check_coverage
from riskcl.market.shocks import ShockLayout
from riskcl.risk.measures import measure_row
from riskcl.tabular.table import Table

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]


_HELD_CELLS = 1 << 27  # of the P&L of groups that change: more groups are worked out in turn


class _Trades:
    """Trades to add or to remove, with the run's groups that hold any of them."""

    def __init__(self, run: Run, book: Book, layout: ShockLayout, labels: Mapping[str, Texts]) -> None:
        self._run, self._book, self._layout = run, book, layout
        self._groups = run.groups_of(labels, len(book))
        sums = self._groups.sums(book.base_values())
        self.base_value = dict(zip([*self._groups.names, TOTAL], sums, strict=True))

    def pnl(self, names: Collection[str]) -> dict[str, Floats]:
        """Of those that it has, and of the total."""
        rows = np.flatnonzero([name in names for name in self._groups.names])
        sums = self._run.sums(self._book, self._layout, self._groups, rows)
        return dict(zip([*(self._groups.names[row] for row in rows.tolist()), TOTAL], sums, strict=True))


def changes_asked(
    run: Run, add: Source | None, remove: Names, side_tables: Mapping[str, Source | None]
) -> tuple[dict[str, Source], Ints]:
    """The side tables that are given, and the instruments to remove."""
    for name in side_tables:
        if name not in SIDE_TABLES:
            raise TypeError(f"what_if takes no argument {name!r}{suggestion(name, SIDE_TABLES)}")
    sides = {name: source for name, source in side_tables.items() if source is not None}
    removed = np.unique(instruments_named(run, remove))
    if add is None and (sides or not len(removed)):
        reason = f"{listing(sides)} can only go with trades to add" if sides else "nothing would change"
        raise InputError(f"{reason}; give trades to add, or ids to remove")
    return sides, removed


def what_if(
    run: Run, add: Source | None, remove: Names, side_tables: Mapping[str, Source | None]
) -> pd.DataFrame:
    sides, removed = changes_asked(run, add, remove, side_tables)
    changes: list[tuple[int, _Trades]] = []  # each with its sign
    warnings: list[str] = []
    if len(removed):
        labels = {name: texts[removed] for name, texts in run.model.labels.items()}
        changes.append((-1, _Trades(run, run.model.book.take(removed), run.model.layout, labels)))
    if add is not None:
        portfolio, coverage = _resolve(run, add, sides, removed)
        unlabelled = dict.fromkeys(run.model.labels, np.full(len(portfolio.book), "", object))
        changes.append((1, _Trades(run, portfolio.book, coverage.layout, {**unlabelled, **portfolio.labels})))
        warnings = _warnings(portfolio, coverage)
    before = summary(run)
    frame = side_by_side(before, _after(run, before, removed, changes))
    frame.attrs["warnings"] = warnings
    return frame


def _after(run: Run, before: pd.DataFrame, removed: Ints, changes: list[tuple[int, _Trades]]) -> pd.DataFrame:
    # A group with nothing left starts from zero, not from what rounding leaves of a subtraction.
    left = run.groups.sums(np.isin(np.arange(run.facts["instruments"]), removed, invert=True).astype(float))
    row_of = {name: row for row, name in enumerate(group_names(run)) if left[row]}
    figures, levels = (
        dict(zip(before.index, before.to_numpy(), strict=True)),
        [] if run.is_stress else run.file["confidence"].tolist(),
    )

    def changed(names: list[str]) -> list[Floats]:
        groups = [name for name in names if name in row_of and name != TOTAL]
        stored = dict(
            zip(groups, sum_rows(run, np.array([row_of[name] for name in groups], int)), strict=True)
        )
        stored[TOTAL], moves = run.file["total_pnl"], [trades.pnl(set(names)) for _, trades in changes]

        def of_group(name: str) -> Floats:
            base_value, pnl = (
                (figures[name][0], stored[name]) if name in row_of else (0.0, np.zeros(run.count))
            )
            for (sign, trades), own in zip(changes, moves, strict=True):
                if name in own and (sign > 0 or name in row_of):
                    base_value, pnl = base_value + sign * trades.base_value[name], pnl + sign * own[name]
            return np.append(base_value, pnl if run.is_stress else measure_row(pnl, levels, run.tail_rule))

        return in_threads(of_group, names)

    touched, step = (
        sorted({name for _, trades in changes for name in trades.base_value}),
        max(_HELD_CELLS // run.count, 1),
    )
    for names in (touched[start : start + step] for start in range(0, len(touched), step)):
        figures |= dict(zip(names, changed(names), strict=True))
    names = [*sorted(figures.keys() - {TOTAL}), TOTAL]
    return pd.DataFrame([figures[name] for name in names], pd.Index(names, name="group"), before.columns)


def _table(source: Source, name: str, faults: Faults) -> Table:
    if isinstance(source, pd.DataFrame):
        return frame_table(source, name, faults)
    return read_table(Path(source), faults)


def resolve_added(
    run: Run, add: Source, sides: Mapping[str, Source], removed: Ints, faults: Faults
) -> tuple[Portfolio, Table]:
    model, originals = run.model, run.originals
    config, table = originals.config, _table(add, "the added trades", faults)
    tables, no_fixings = {name: _table(source, name, faults) for name, source in sides.items()}, ""
    fixings = []
    if "fixings" not in tables:
        try:
            fixings = originals.fixings(faults)
        except InputError as error:
            no_fixings = str(error)  # it matters only if some trade turns out to need a fixing
    # A catch-all was meant for the run's own files, whose columns the config mapped. These are not mapped.
    ignored = [pattern for pattern in config.portfolio.ignore_columns if pattern.strip("*")]
    holdings = Holdings([table], tables, list(model.labels), ignored, model.book.credit, fixings)
    keys = [file.on for file in config.portfolio.terms if file.on in table]
    if keys and ("type" not in table or set(keys) != {"id"}):  # holdings, and not trades with all their terms
        holdings = replace(holdings, ignore_columns=config.portfolio.ignore_columns)
        holdings = joined(holdings, originals.terms(faults), config.portfolio.id_columns)
        [table] = holdings.tables
    built_in = {
        name for name, product in products().items() if is_built_in(product) and not product.is_replaceable
    }
    if config.portfolio.plugins and "type" in table and set(table.texts("type")) - built_in:
        originals.load_plugins()
    if "id" in table:
        taken = pd.Index(table.texts("id")).isin(np.delete(run.file["instrument"], removed))
        table.reject(
            taken, "id", "is in the run already; give another id, or also remove this one to amend it"
        )
    labels = [name for name in model.labels if name in table or name == "currency"]
    holdings = replace(holdings, labels=labels)
    horizon = run.horizon_on(model.market.valuation_date)
    portfolio = resolve_portfolio(holdings, model.market, run.facts["currency"], horizon=horizon)
    if faults and no_fixings:
        faults.add(no_fixings)
    return portfolio, table


def _resolve(run: Run, add: Source, sides: Mapping[str, Source], removed: Ints) -> tuple[Portfolio, Coverage]:
    faults, model, config = Faults(), run.model, run.originals.config
    portfolio, _ = resolve_added(run, add, sides, removed, faults)
    ids, rules = np.array(portfolio.book.ids, object), config.scenarios.rules
    dependencies = {name: ids[users].tolist() for name, users in portfolio.book.dependents().items()}
    rules = rules.for_stresses() if run.is_stress else rules
    coverage = check_coverage(
        model.columns,
        "the run's scenarios",
        model.market,
        dependencies,
        rules,
        faults,
        rating_curves=portfolio.book.rating_curves(),
    )
    faults.raise_if_any()
    return portfolio, coverage


def added_warnings(portfolio: Portfolio) -> list[str]:
    ids = np.array(portfolio.book.ids, object)
    return [f"added, but {what}: {listing(ids[found], 5)}" for what, found in portfolio.warnings.items()]


def _warnings(portfolio: Portfolio, coverage: Coverage) -> list[str]:
    warnings = added_warnings(portfolio)
    if coverage.unshocked:
        warnings.append(f"the added trades depend on {listing(coverage.unshocked)}, which no scenario shocks")
    return warnings
