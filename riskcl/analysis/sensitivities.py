"""The P&L of a small rise in each factor, by central differences."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from riskcl.analysis.run import BLOCK_CELLS, Run
from riskcl.analysis.selection import By, Grouping
from riskcl.arrays import Floats, Ints, owners
from riskcl.book.legs import Book, Formulas, Legs, Payments
from riskcl.io.results.model import Model
from riskcl.market.dates import years_between
from riskcl.market.factors import CURVE_KINDS, Factor, inverse_pair, kind_of
from riskcl.market.shock_rules import ShockRules
from riskcl.market.signals import Signal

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


def _one_at_a_time(shifts: Floats, rows: int) -> Iterator[Floats]:
    """Blocks of scenarios, each of which shocks one column. `rows` is how many P&Ls each will give."""
    length = max(BLOCK_CELLS // max(len(shifts), rows), 1)
    for start in range(0, len(shifts), length):
        yield np.eye(min(length, len(shifts) - start), len(shifts), start) * shifts


def sensitivities(run: Run, by: By) -> pd.DataFrame:
    today = run.model.market.valuation_date
    horizon = run.horizon_on(today)
    carried = float(years_between(today, horizon.date)) if horizon and horizon.is_forward else 0.0
    grouping, book = (
        Grouping(run, by),
        _on_own_spread(replace(run.model.book.without_credit(), today=None), carried),
    )
    factors = _factors(replace(run.model, book=book))
    found = [np.zeros((0, len(grouping.index)))]
    if factors:
        market = replace(run.model.market, shock_rules=ShockRules())
        layout = replace(run.model.layout, factors=list(factors.values()), lent={}, market=market)
        pricer, everything = run.pricer_of(book, layout, precision=run.device.widest), np.arange(len(book))
        shifts = np.array([shift_of(factor) for factor in factors])
        for shocks in _one_at_a_time(shifts, 2 * len(book)):
            pnl = pricer.price(np.concatenate([shocks, -shocks]), everything).cube.T.astype(np.float64)
            found.append(grouping.sums((pnl[: len(shocks)] - pnl[len(shocks) :]) / 2))
    frame = pd.DataFrame(np.concatenate(found), pd.Index(list(factors), name="factor"), grouping.index)
    return frame + 0.0  # no negative zeros


def listed(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each sensitivity that is not zero."""
    cells = table.to_numpy().T
    part, factor = np.nonzero(cells)
    measures = np.array([_MEASURES.get(kind_of(name), "DV01") for name in table.index], object)
    columns = {"factor": table.index[factor], "measure": measures[factor], "sensitivity": cells[part, factor]}
    return pd.DataFrame(columns, table.columns[part])
