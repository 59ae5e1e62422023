"""One instrument's legs, payments and factors as tables, at base or in one scenario."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Dates, Floats, Ints, owners
from riskcl.book.legs import Book, Formulas, Payments, Projections
from riskcl.instruments.flows.to_legs import PAYMENT_SPREADS, PROJECTION_SPREADS
from riskcl.instruments.observables import Curves, SignalTable
from riskcl.instruments.portfolio import Portfolio
from riskcl.market.curves import Curve, segment_of
from riskcl.market.factors import CURVE_KINDS, kind_of
from riskcl.market.market import Market
from riskcl.market.shocks import ShockLayout
from riskcl.market.signals import Signal


@dataclass(frozen=True)
class Shocked:
    """One scenario, read on the host in float64."""

    layout: ShockLayout
    shocks: Floats  # by column

    def exponent(self, signal: Signal, time: Floats) -> Floats:
        curve = self.layout.curve(signal)
        loadings = curve.exponents(segment_of(curve.knots, time), time)
        return loadings.weights @ self.shocks[loadings.columns]

    def ratio(self, signal: Signal) -> float:
        return float(np.prod([(1 + self.shocks[at]) ** power for at, power in self.layout.powers(signal)]))

    def level(self, name: str, time: Floats, second: Floats) -> Floats:
        """A factor's own shock."""
        signal = Signal("level", ((name, 1),))
        if kind_of(name) == "fx":
            return np.full(len(time), self.ratio(signal) - 1)
        level = self.layout.grid(signal, time, second).values(self.shocks)
        if name in self.layout.log_linear or name in self.layout.flat_forward:
            np.divide(self.exponent(signal, time), time, out=level, where=time > 0)
        return level

    def pillars(self, name: str) -> list[float]:
        source = self.layout.lent.get(name, name)
        return [f.time for f in self.layout.factors if f and f.name == source and f.time is not None]


def with_formulas_apart(book: Book) -> Book:
    """A book of one instrument, followed by each of its formula legs as an instrument of its own."""
    count, all_legs = 1, []
    for legs in book.legs:
        if isinstance(legs, Formulas):
            apart, count = replace(legs, instrument=count + np.arange(len(legs))), count + len(legs)
            all_legs.append(Formulas.join([legs, apart]))
        else:
            all_legs.append(legs)  # type: ignore[arg-type]
    return Book([book.ids[0]] * count, book.signals, all_legs)


def breakdown(
    portfolio: Portfolio,
    instrument: int,
    market: Market,
    scenario: Shocked | None,
    formula_pnl: Sequence[float],
) -> dict[str, pd.DataFrame]:
    """`formula_pnl` follows the order of `with_formulas_apart`."""
    book = portfolio.book.take(np.array([instrument]))
    tables = _Tables(market, book.signals, scenario or Shocked(ShockLayout([]), np.zeros(0)))

    def spreads(name: str) -> Floats:
        return np.concatenate([values[whose == instrument] for whose, values in portfolio.notes[name]])

    pnl = iter(formula_pnl)
    for layout in (Payments, Projections, Formulas):
        for legs in (legs for legs in book.legs if isinstance(legs, layout)):
            if isinstance(legs, Payments):
                tables.add_payments(legs, spreads(PAYMENT_SPREADS))
            elif isinstance(legs, Projections):
                tables.add_projections(legs, spreads(PROJECTION_SPREADS))
            elif isinstance(legs, Formulas):
                tables.add_formulas(legs, pnl)
    for name in sorted(book.dependents()):
        tables.add_factor(name)
    frames = {
        name: pd.concat(parts or [pd.DataFrame()], ignore_index=True) for name, parts in tables.parts.items()
    }
    if scenario is None:
        frames = {
            name: frame.drop(columns=frame.filter(regex="^(scenario_|pnl|shock)"))
            for name, frame in frames.items()
        }
    return frames


class _Tables:
    def __init__(self, market: Market, signals: Sequence[Signal], scenario: Shocked) -> None:
        self._market, self._signals, self._scenario = market, signals, scenario
        self._table = SignalTable(market)
        self._table.signals = list(signals)
        self._points: dict[str, set[tuple[float, float]]] = {}  # where formulas read each name's own shock
        names = ("legs", "payments", "projections", "curve_points", "factors")
        self.parts: dict[str, list[pd.DataFrame]] = {name: [] for name in names}

    def add_payments(self, legs: Payments, spreads: Floats) -> None:
        for leg, own in _each_leg(legs.starts):
            time, value = legs.time[own], legs.value[own]
            discount, shocked = self._discounts(legs.curve[leg], time, spreads[leg])
            conversion, change = self._conversion(legs.scale[leg])
            pnl = value * (shocked / discount * change - 1)
            number = self._add_leg("payments", legs, leg, spreads[leg], value.sum(), pnl.sum())
            columns = {"leg": number, "date": self._dates(time), "time": time}
            columns |= {"amount": value / discount / conversion, "discount_factor": discount, "value": value}
            self._add("payments", **columns, scenario_discount_factor=shocked, pnl=pnl)

    def add_projections(self, legs: Projections, spreads: Floats) -> None:
        for leg, own in _each_leg(legs.starts):
            time, (spread, growth_spread) = legs.time[own], spreads[leg]
            discount, shocked = self._discounts(legs.curve[leg], time, spread)
            start, end = (
                np.array(self._discounts(legs.projection[leg], at[own], growth_spread))
                for at in (legs.start, legs.end)
            )
            growth, shocked_growth = start / end
            conversion, change = self._conversion(legs.scale[leg])
            amount = legs.value[own] / discount / conversion
            added = amount * (shocked_growth / growth - 1)
            pnl = added * shocked * conversion * change
            self._add(
                "projections",
                leg=self._add_leg("projections", legs, leg, spread, 0.0, pnl.sum()),
                date=self._dates(time),
                curve=self._words(legs.projection[leg]),
                start=self._dates(legs.start[own]),
                end=self._dates(legs.end[own]),
                amount=amount,
                growth=growth,
                scenario_growth=shocked_growth,
                scenario_change=added,
                pnl=pnl,
            )

    def add_formulas(self, legs: Formulas, pnl: Iterator[float]) -> None:
        reader = owners(legs.read_starts)
        for leg in range(len(legs)):
            number = self._add_leg(legs.kind.name, legs, leg, np.nan, legs.value[leg], next(pnl, 0.0))
            for signal in np.unique(legs.read_signal[reader == leg]):
                reads = (reader == leg) & (legs.read_signal == signal)
                form, terms = self._signals[signal].form, self._signals[signal].terms
                if form == "level":
                    points = zip(legs.read_time[reads], legs.read_strike[reads], strict=True)
                    self._points.setdefault(terms[0][0], set()).update(points)
                elif form == "curve" and terms:
                    time = np.unique(legs.read_time[reads])
                    discount, shocked = self._discounts(signal, time, 0.0)
                    columns = {
                        "leg": number,
                        "curve": self._words(signal),
                        "date": self._dates(time),
                        "time": time,
                    }
                    self._add(
                        "curve_points", **columns, discount_factor=discount, scenario_discount_factor=shocked
                    )

    def add_factor(self, name: str) -> None:
        """A curve at its own pillars and the scenario's, and anything at the points that a formula reads."""
        market, points = self._market.levels.get(name), self._points.get(name, set())
        if kind_of(name) in CURVE_KINDS:
            pillars = market.times if market is not None and len(market.times) > 1 else np.zeros(0)
            points = points | {(time, 0.0) for time in (*pillars, *self._scenario.pillars(name))}
        time, second = np.array(sorted(points) or [(0.0, 0.0)]).T
        has_seconds = not isinstance(market, Curve) and kind_of(name) == "vol"
        self._add(
            "factors",
            factor=name,
            date=pd.Series(self._dates(time)).where(time > 0, None),
            strike_or_tenor=np.where(has_seconds & (second != 0), second, np.nan),
            level=np.nan if market is None else market.at(time, second),
            shock=self._scenario.level(name, time, second),
        )

    def _add_leg(
        self,
        kind: str,
        legs: Payments | Projections | Formulas,
        leg: int,
        spread: float,
        value: float,
        pnl: float,
    ) -> int:
        number, (conversion, change) = len(self.parts["legs"]) + 1, self._conversion(legs.scale[leg])
        self._add(
            "legs",
            leg=[number],
            kind=kind,
            curve="" if isinstance(legs, Formulas) else self._words(legs.curve[leg]),
            spread=spread,
            converted_by=self._words(legs.scale[leg]),
            conversion=conversion,
            value=value,
            scenario_conversion=conversion * change,
            pnl=float(pnl),
        )
        return number

    def _add(self, table: str, **columns: object) -> None:
        self.parts[table].append(pd.DataFrame(columns))

    def _discounts(self, signal: int, time: Floats, spread: float) -> tuple[Floats, Floats]:
        """At base, and in the scenario."""
        curve = Curves(self._table, np.array([signal]), np.array([spread]))
        discount = curve.discount(time, np.zeros(len(time), np.int64))
        return discount, discount * np.exp(-self._scenario.exponent(self._signals[signal], time))

    def _conversion(self, scale: int) -> tuple[float, float]:
        """Its base level, and what the scenario multiplies that by."""
        signal = self._signals[scale]
        level = np.prod([self._market.scalar(name) ** power for name, power in signal.terms])
        return float(level), self._scenario.ratio(signal)

    def _dates(self, time: Floats) -> Dates:
        return (self._market.valuation_date + np.rint(365 * time).astype(np.int64)).astype(object)

    def _words(self, number: int) -> str:
        """Such as rate/USD + spread/BBB, or spot/NKY / fx/USDJPY."""
        signal = self._signals[number]
        more, less, nothing = (" + ", " - ", "0") if signal.form == "curve" else (" * ", " / ", "1")
        terms = sorted(signal.terms, key=lambda term: term[1] < 0)
        words = "".join(((more if count > 0 else less) + name) * abs(count) for name, count in terms)
        return words.removeprefix(more) if not words.startswith(less) else nothing + words


def _each_leg(starts: Ints) -> Iterator[tuple[int, slice]]:
    return enumerate(map(slice, starts[:-1], starts[1:]))
