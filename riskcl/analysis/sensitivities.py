"""The P&L of a small rise in each factor or quote, by central differences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from riskcl.analysis.run import BLOCK_CELLS, Run
from riskcl.analysis.selection import By, Grouping, Parts
from riskcl.arrays import Ints, owners
from riskcl.book.groups import Groups
from riskcl.book.horizon import Horizon
from riskcl.book.legs import Book, Formulas, Legs, Payments
from riskcl.errors import InputError
from riskcl.io.results.model import Model
from riskcl.market.dates import years_between
from riskcl.market.factors import CURVE_KINDS, Factor, inverse_pair, kind_of, spellings
from riskcl.market.quoting.moved_quotes import Bump, Quoted, merged
from riskcl.market.shock_rules import ShockRules
from riskcl.market.shocks import ShockLayout
from riskcl.market.signals import Signal
from riskcl.pricing.outputs import NOTHING

if TYPE_CHECKING:
    from riskcl.pricing.pricer import Pricer

OWN_SPREAD = "spread/(own)"  # stands for the constant spreads of holdings that have no spread curve
_MEASURES = {
    "spot": "delta",
    "fx": "delta",
    "driver": "delta",
    "vol": "vega",
    "spread": "CS01",
    "hazard": "CS01",
}


def shift_of(factor: str) -> float:
    """A basis point on a curve, 1% of a price or of a volatility, and 0.01 on a driver."""
    return 1e-4 if kind_of(factor) in CURVE_KINDS else 0.01


def _factors(model: Model) -> dict[str, Factor]:
    """Each name that the book depends on, at the pillars of the scenarios that shock it, or else flat."""
    pillars: dict[str, dict[str, Factor]] = {}
    for column, factor in zip(model.columns, model.layout.factors, strict=True):
        if factor is not None:
            if factor.is_final or model.market.is_unused(factor):
                continue
            tenor = "".join(f"/{part.strip()}" for part in column.split("/")[2:])
            pillars.setdefault(factor.name, {})[tenor] = factor
    factors = {}
    for name in sorted(model.book.dependents()):
        own = pillars.get(model.layout.lent.get(name, name))
        if own is None and kind_of(name) == "dividend" and name not in model.market.levels:
            continue
        own = own or {"": Factor(name)}
        # A flat column beside those by tenor would count the same risk twice.
        finest = max(tenor.count("/") for tenor in own)
        named = inverse_pair(name) if kind_of(name) == "fx" and inverse_pair(name) in pillars else name
        for tenor, point in sorted(own.items(), key=lambda item: (item[1].time or 0, item[1].second or 0)):
            if tenor.count("/") == finest:
                factors[named + tenor] = Factor(named, point.time, point.second)
    return factors


def _on_own_spread(book: Book, carried: float) -> Book:
    """The book, with OWN_SPREAD added to the discounting of each holding that has one.

    A leg that is worth nothing at base holds only changes of amounts, which no spread brings about.
    `carried` is the years to a horizon by which forwards come true: a payment's scale grows until then.
    """
    payments = next((legs for legs in book.legs if isinstance(legs, Payments)), None)
    if payments is None or not len(book.own_spreads):
        return book
    count, own = len(book.signals), np.isin(payments.instrument, book.own_spreads)
    discounting, distinct = (
        (payments.instrument * count + payments.curve)[own],
        np.unique(payments.curve[own]),
    )
    added = [Signal.of("curve", [*book.signals[number].terms, (OWN_SPREAD, 1)]) for number in distinct]

    def moved(instrument: Ints, signal: Ints) -> Ints:
        return np.where(
            np.isin(instrument * count + signal, discounting),
            count + np.searchsorted(distinct, signal),
            signal,
        )

    def grown(scale: int) -> int:
        added.append(Signal.of("ratio", [*book.signals[scale].terms, (OWN_SPREAD, 1)], carried))
        return count + len(added) - 1

    if carried:
        scales, which = np.unique(payments.scale[own], return_inverse=True)
        scale = payments.scale.copy()
        scale[own] = np.array([grown(each) for each in scales.tolist()], np.int64)[which]
        book = replace(
            book, legs=[replace(legs, scale=scale) if legs is payments else legs for legs in book.legs]
        )

    def with_spread(legs: Legs) -> Legs:
        if isinstance(legs, Formulas):
            reader = np.where(legs.value != 0, legs.instrument, -1)[owners(legs.read_starts)]
            return replace(legs, read_signal=moved(reader, legs.read_signal))
        return replace(legs, curve=moved(legs.instrument, legs.curve)) if isinstance(legs, Payments) else legs

    return replace(book, signals=[*book.signals, *added], legs=[*map(with_spread, book.legs)])


def _bumps(model: Model, quotes: bool) -> list[Bump]:
    bumps = [
        Bump(factor.name, text, {factor: shift_of(text)}, {factor: -shift_of(text)})
        for text, factor in _factors(model).items()
    ]
    if not quotes:
        return bumps
    quoted = Quoted(model.market)
    others = [bump for bump in bumps if quoted.names.isdisjoint(spellings(bump.name))]
    names = [name for bump in bumps for name in spellings(bump.name)]
    return sorted([*others, *quoted.bumps(names)], key=lambda bump: bump.name)


def sensitivities(run: Run, by: By, quotes: bool = False) -> pd.DataFrame:
    if quotes and run.model.market.quotes is None:
        raise InputError(f"{run.file.path}: is from a release that stored no quotes; run the job again")
    horizon, pricer_of = (
        run.horizon_on(run.model.market.valuation_date),
        partial(run.pricer_of, precision=run.device.widest),
    )
    return sensitivities_of(run.model, horizon, Grouping(run, by), pricer_of, quotes)


def sensitivities_of(
    model: Model,
    horizon: Horizon | None,
    parts: Parts,
    pricer_of: Callable[[Book, ShockLayout, Groups | None], Pricer],
    quotes: bool,
) -> pd.DataFrame:
    today = model.market.valuation_date
    carried = float(years_between(today, horizon.date)) if horizon and horizon.is_forward else 0.0
    book = _on_own_spread(replace(model.book.without_credit(), today=None), carried)
    bumps, found = _bumps(replace(model, book=book), quotes), [np.zeros((0, len(parts.index)))]
    column_of = {factor: at for at, factor in enumerate(merged(bump.up for bump in bumps))}
    if bumps:
        market = replace(model.market, shock_rules=ShockRules())
        layout = replace(model.layout, factors=list(column_of), lent={}, market=market)
        pricer = pricer_of(book, layout, parts.groups)
        kept = np.arange(len(book)) if parts.groups is None else NOTHING
        length = max(BLOCK_CELLS // max(len(column_of), 2 * len(parts.index)), 1)
        for block in (bumps[start : start + length] for start in range(0, len(bumps), length)):
            shocks = np.zeros((2 * len(block), len(column_of)))
            for row, own in enumerate([*(bump.up for bump in block), *(bump.down for bump in block)]):
                shocks[row, [column_of[factor] for factor in own]] = list(own.values())
            priced = pricer.price(shocks, kept)
            pnl = priced.cube if parts.groups is None else priced.sums
            change = np.subtract(pnl[:, : len(block)], pnl[:, len(block) :], dtype=np.float64)
            found.append(change.T / 2)
    index = pd.Index([bump.text for bump in bumps], name="factor")
    return pd.DataFrame(np.concatenate(found), index, parts.index) + 0.0  # no negative zeros


def listed(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each sensitivity that is not zero."""
    cells = table.to_numpy().T
    part, factor = np.nonzero(cells)
    measures = np.array([_MEASURES.get(kind_of(name), "DV01") for name in table.index], object)
    columns = {"factor": table.index[factor], "measure": measures[factor], "sensitivity": cells[part, factor]}
    return pd.DataFrame(columns, table.columns[part])
