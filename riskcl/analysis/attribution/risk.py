"""The walk of each VaR and shortfall from one run to the next. Its steps use the earlier run's scenarios."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from riskcl.analysis.attribution.steps import Steps
from riskcl.analysis.diff import group_measures, shared_levels
from riskcl.analysis.run import Run
from riskcl.analysis.sums import measured_book
from riskcl.book.groups import TOTAL, Groups
from riskcl.book.legs import Book
from riskcl.errors import InputError
from riskcl.market.market import Market
from riskcl.risk.measures import measure_names
from riskcl.scenarios.credit_copula import in_copula

_STEPS = ("time", "market", "trades", "scenarios", "residual")


def risk_walk(earlier: Run, later: Run, steps: Steps, warnings: list[str]) -> pd.DataFrame:
    """Adds to `warnings`. It has no rows if either run is of named stresses."""
    if earlier.is_stress or later.is_stress:
        warnings.append("named stresses have no VaR or shortfall to walk")
        index = pd.MultiIndex.from_product([[], []], names=["group", "measure"])
        return pd.DataFrame(0.0, index, ["before", *_STEPS, "after"])
    levels = shared_levels(earlier, later)
    names = measure_names(levels)
    before, after = (group_measures(run, levels)[names] for run in (earlier, later))
    # The columns that both runs have take the later one's tenors, which are those of the books to be priced.
    first, last = earlier.model, later.model
    factors = {
        column: factor for column, factor in zip(last.columns, last.layout.factors, strict=True) if factor
    }
    layout = replace(
        first.layout,
        factors=[
            factors.get(column, own) for column, own in zip(first.columns, first.layout.factors, strict=True)
        ],
        lent={
            **{name: lender for name, lender in last.layout.lent.items() if not first.layout.shocks(name)},
            **first.layout.lent,
        },
    )
    if bool(first.book.credit) != bool(last.book.credit):
        step = "trades" if first.book.credit else "scenarios"
        warnings.append(f"only one of the runs has [credit], and the change that this makes is in {step}")
    reached = {}
    try:
        for step, book, market, groups in _books(earlier, later, steps):
            if layout.market:  # whose levels scale some shocks
                layout = replace(layout, market=replace(market, shock_rules=layout.market.shock_rules))
            found = measured_book(earlier, _moving_with(earlier, book), layout, groups, levels)
            figures = np.stack(found[:2], axis=2).reshape(len(groups) + 1, -1)
            reached[step] = pd.DataFrame(figures, [*groups.names, TOTAL], names)
        reached["scenarios"] = after
    except InputError as error:
        warnings.append(f"the change in risk is left in the residual: {error}")
    reached.setdefault("residual", after)

    rows = [*sorted(before.index.union(after.index).drop(TOTAL)), TOTAL]
    walk = pd.DataFrame(0.0, pd.MultiIndex.from_product([rows, names], names=["group", "measure"]), _STEPS)
    first_figures, *stages = (
        each.reindex(rows, fill_value=0.0).to_numpy().ravel() for each in (before, *reached.values())
    )
    walk[list(reached)] = np.diff([first_figures, *stages], axis=0).T
    walk.insert(0, "before", first_figures)
    return walk.assign(after=stages[-1])


def _moving_with(run: Run, book: Book) -> Book:
    """The book, with issuers whose ratings the run's scenarios decide."""
    model = run.model
    copula = model.book.credit.copula if model.book.credit else None
    if book.credit is None or copula is None:
        return book.without_credit()
    drawing = copula.seed, model.generator, copula.degrees_of_freedom
    return replace(book, credit=in_copula(book.credit, "the later run's issuers", model.columns, *drawing))


def _books(earlier: Run, later: Run, steps: Steps) -> Iterator[tuple[str, Book, Market, Groups]]:
    """The book after each step, aged to the earlier run's horizon."""
    market = later.model.market
    horizon = earlier.horizon_on(market.valuation_date)
    if steps.aged and steps.moved:
        if market.valuation_date > earlier.model.market.valuation_date:
            yield "time", steps.aged[0].legs_at(steps.aged[1], horizon).book, steps.aged[1], earlier.groups
        contracts, moved = steps.moved
        if contracts.credit and (credit := later.model.book.credit):
            contracts = replace(contracts, credit=credit.with_issuers_of(contracts.credit))
        yield "market", contracts.legs_at(moved, horizon).book, moved, earlier.groups
    book = later.model.book
    if later.contracts is not None and horizon != later.horizon_on(market.valuation_date):
        book = later.contracts.legs_at(market, horizon).book
    yield "trades" if steps.moved else "residual", book, market, later.groups
