"""One instrument's legs, payments and factors as tables, at base or in one scenario."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Dates, Floats, Mask, owners
from riskcl.book.credit import MIGRATION
from riskcl.book.legs import Book, Formulas
from riskcl.instruments.observables import Curves, SignalTable
from riskcl.instruments.trades import Paid
from riskcl.market.curves import Curve, segment_of
from riskcl.market.dates import dates_after
from riskcl.market.extrapolation.long_end import SAME_TENOR, ExtrapolatedCurve
from riskcl.market.factors import CREDIT, CURVE_KINDS, kind_of
from riskcl.market.market import Market
from riskcl.market.shocks import Compounded, ShockLayout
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
        powers = ((self.shocks[at], power) for at, power in self.layout.powers(signal))
        return float(
            np.prod(
                [(np.exp(by) if isinstance(power, Compounded) else 1 + by) ** power for by, power in powers]
            )
        )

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
    return Book([book.ids[0]] * count, book.signals, all_legs, credit=book.credit)


def breakdown(
    whole: Book,
    paid: Sequence[Paid],
    instrument: int,
    market: Market,
    scenario: Shocked | None,
    formula_pnl: Sequence[float],
) -> dict[str, pd.DataFrame]:
    """`paid` holds the amounts behind the book's legs. `formula_pnl` follows `with_formulas_apart`."""
    book = whole.take(np.array([instrument]))
    tables = _Tables(market, book.signals, scenario or Shocked(ShockLayout([]), np.zeros(0)))
    for each in sorted(paid, key=lambda each: each.growth is not None):
        for trade in np.flatnonzero(each.instrument == instrument).tolist():
            if (points := each.owner == trade).any():
                tables.add_paid(each, trade, points)
    pnl = iter(formula_pnl)
    for legs in book.legs:
        if isinstance(legs, Formulas):
            tables.add_formulas(legs, pnl)
    for name in sorted(book.dependents().keys() - {CREDIT}):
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

    def add_paid(self, paid: Paid, trade: int, points: Mask) -> None:
        curve, spread, scale = paid.curves.signal[trade], paid.curves.spread[trade], paid.scale.signal[trade]
        time, amount, (since, until) = paid.time[points], paid.amount[points], paid.span
        discount, shocked = self._discounts(curve, until[points], spread, since)
        conversion, change = paid.scale.level[trade], self._scenario.ratio(self._signals[scale])
        leg = self._words(curve), spread, scale, conversion
        if paid.growth is None:
            value = amount * discount * conversion
            pnl = amount * shocked * conversion * change - value
            columns = {"leg": self._add_leg("payments", *leg, value.sum(), pnl.sum())}
            figures = {"time": time, "amount": amount, "discount_factor": discount, "value": value}
            self._add(
                "payments",
                **columns,
                date=self._dates(time),
                **figures,
                scenario_discount_factor=shocked,
                pnl=pnl,
            )
            return
        projection, start, end = paid.growth[0], paid.growth[1][points], paid.growth[2][points]
        growth, shocked_growth = 1 / np.array(
            self._discounts(projection.signal[trade], end, projection.spread[trade], start)
        )
        added = amount * (shocked_growth / growth - 1)
        pnl = added * shocked * conversion * change
        self._add(
            "projections",
            leg=self._add_leg("projections", *leg, 0.0, pnl.sum()),
            date=self._dates(time),
            curve=self._words(projection.signal[trade]),
            start=self._dates(start),
            end=self._dates(end),
            amount=amount,
            growth=growth,
            scenario_growth=shocked_growth,
            scenario_change=added,
            pnl=pnl,
        )

    def add_formulas(self, legs: Formulas, pnl: Iterator[float]) -> None:
        reader = owners(legs.read_starts)
        for leg in range(len(legs)):
            scale = legs.scale[leg], legs.number[legs.number_starts[leg]]
            number = self._add_leg(legs.kind.name, "", np.nan, *scale, legs.value[leg], next(pnl, 0.0))
            for signal in np.unique(legs.read_signal[reader == leg]):
                reads = (reader == leg) & (legs.read_signal == signal)
                form, terms = self._signals[signal].form, self._signals[signal].terms
                if form == "level":
                    points = zip(legs.read_time[reads], legs.read_strike[reads], strict=True)
                    self._points.setdefault(terms[0][0], set()).update(points)
                elif form == "curve" and terms:
                    time, since = np.unique([legs.read_time[reads], legs.read_strike[reads]], axis=1)
                    discount, shocked = self._discounts(signal, time, 0.0, since)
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
            if isinstance(market, ExtrapolatedCurve):  # whose own pillars trace the long end in hundreds
                decades = self._market.month_times(name, list(range(120, 1801, 120)))
                last = market.long_end.start + SAME_TENOR
                pillars = np.append(pillars[pillars <= last], decades[decades > last])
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
        self, kind: str, curve: str, spread: float, scale: int, conversion: float, value: float, pnl: float
    ) -> int:
        number = len(self.parts["legs"]) + 1
        self._add(
            "legs",
            leg=[number],
            kind=kind,
            curve=curve,
            spread=spread,
            converted_by=self._words(scale),
            conversion=conversion,
            value=value,
            scenario_conversion=conversion * self._scenario.ratio(self._signals[scale]),
            pnl=float(pnl),
        )
        return number

    def _add(self, table: str, **columns: object) -> None:
        self.parts[table].append(pd.DataFrame(columns))

    def _discounts(
        self, signal: int, time: Floats, spread: float, since: Floats | float
    ) -> tuple[Floats, Floats]:
        """From each time back to `since`: at base, and in the scenario."""
        curve, both = (
            Curves(self._table, np.array([signal]), np.array([spread])),
            np.append(time, since + 0 * time),
        )
        base, shock = (
            curve.exponent(both, np.zeros(len(both), np.int64)),
            self._scenario.exponent(self._signals[signal], both),
        )
        discount, change = (np.exp(each[len(time) :] - each[: len(time)]) for each in (base, shock))
        return discount, discount * change

    def _dates(self, time: Floats) -> Dates:
        return dates_after(self._market.valuation_date, time).astype(object)

    def _words(self, number: int) -> str:
        """Such as rate/USD + spread/BBB, or spot/NKY / fx/USDJPY."""
        signal = self._signals[number]
        more, less, nothing = (" + ", " - ", "0") if signal.form == "curve" else (" * ", " / ", "1")
        growth = signal.form == "ratio" and signal.time
        named = [
            (f"growth({name})" if growth and kind_of(name) in (*CURVE_KINDS, MIGRATION) else name, count)
            for name, count in signal.terms
        ]
        terms = sorted(named, key=lambda term: term[1] < 0)
        parts = ((more if by > 0 else less, name, abs(by)) for name, by in terms)
        words = "".join(
            f"{sign}{by:.6g} x {name}" if by % 1 else (sign + name) * int(by) for sign, name, by in parts
        )
        return words.removeprefix(more) if not words.startswith(less) else nothing + words
