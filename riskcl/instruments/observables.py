"""Market data as a product sees it: a level for each trade, with the signal that moves it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskcl.arrays import Array, Floats, Ints, distinct_sorted, in_blocks, members
from riskcl.book.legs import Role
from riskcl.market.curves import Curve, evaluate_quadratics
from riskcl.market.market import Market
from riskcl.market.signals import Form, Signal

Terms = tuple[tuple[str, float], ...]

LONGEST_TIME = 10_000.0  # years: beyond any date


class SignalTable:
    """Numbers each distinct signal of a book."""

    def __init__(self, market: Market) -> None:
        self.market = market
        self.signals: list[Signal] = []
        self._numbers: dict[Signal, int] = {}
        self._quadratics: dict[Terms, tuple[Floats, Floats]] = {}
        self._base_terms: dict[int, Terms] = {}  # by signal: those of its terms that the market has

    def number(self, form: Form, terms: Iterable[tuple[str, float]] = (), time: float = 0.0) -> int:
        signal = Signal.of(form, terms, time)
        if signal not in self._numbers:
            self._numbers[signal] = len(self.signals)
            self.signals.append(signal)
        return self._numbers[signal]

    def combine(self, left: Ints, right: Ints, sign: int, time: float = 0.0) -> Ints:
        """The signals left + sign x right, or left x right ** sign for ratios.

        With a `time`, they are the ratios `left` grown on the curves `right`.
        """
        count = len(self.signals)
        keys = left * count + right
        pairs = distinct_sorted(keys)
        combined = []
        for pair in pairs.tolist():
            first, second = self.signals[pair // count], self.signals[pair % count]
            terms = [*first.terms, *((name, sign * coefficient) for name, coefficient in second.terms)]
            combined.append(self.number(first.form, terms, max(time, first.time, second.time)))
        return np.array(combined, np.int64)[np.searchsorted(pairs, keys)]

    def base_quadratics(self, numbers: Sequence[int]) -> list[tuple[Floats, Floats]]:
        """The knots and coefficients of each curve signal's base exponent.

        Signals that differ only in names without a level, such as issuers' migrations, get the same pair.
        """
        levels = self.market.levels
        for number in set(numbers).difference(self._base_terms):
            own = self.signals[number].terms
            self._base_terms[number] = tuple(term for term in own if isinstance(levels.get(term[0]), Curve))
        keys = [self._base_terms[number] for number in numbers]
        # Thousands of issuers' curves have a few sets of pillars, and each set is worked out at once.
        alike: dict[object, dict[Terms, list[tuple[float, Curve]]]] = defaultdict(dict)
        for key in (key for key in dict.fromkeys(keys) if key not in self._quadratics):
            terms = [(sign, curve) for name, sign in key if isinstance(curve := levels[name], Curve)]
            alike[tuple((sign, curve.shape) for sign, curve in terms)][key] = terms
        for signals in alike.values():
            first = next(iter(signals.values()))
            knots = np.unique(np.concatenate([[0.0], *(curve.times for _, curve in first)]))
            totals = np.zeros((len(knots), 3, len(signals)))
            for place, (sign, curve) in enumerate(first):
                values = np.array([terms[place][1].values for terms in signals.values()]).T
                totals += sign * replace(curve, values=values).quadratics(knots)
            self._quadratics |= {key: (knots, totals[..., at]) for at, key in enumerate(signals)}
        return [self._quadratics[key] for key in keys]


@dataclass(frozen=True)
class Reads:
    """Places at which a formula reads signals, in each scenario."""

    signal: Ints
    time: Floats
    second: Floats
    level: Floats | float = 0.0  # as `Formulas.read_level`
    # The rest matter only on paths.
    role: Array | int = Role.PLAIN
    fixing: Floats | float = np.inf  # years until a growth is fixed, or a volatility starts to fade
    spread: Floats | float = 0.0  # the constant part of a curve

    @classmethod
    def of(
        cls, signal: Ints, time: ArrayLike = 0.0, second: ArrayLike = 0.0, level: ArrayLike = 0.0
    ) -> Reads:
        axes = (np.broadcast_to(np.asarray(axis, float), signal.shape) for axis in (time, second, level))
        return cls(signal, *axes)

    def __getitem__(self, chosen: Array) -> Reads:
        parts: list[Any] = [each[chosen] if np.ndim(each) else each for each in vars(self).values()]
        return Reads(*parts)


@dataclass(frozen=True)
class Curves:
    """A curve for each trade. Curves add and subtract, as their rates do.

    Where a method takes `owner`, it gives the trade of each time; without it there is one time a trade.
    """

    table: SignalTable
    signal: Ints
    spread: Floats  # a constant continuous rate, which no scenario moves

    def __add__(self, other: Curves) -> Curves:
        return Curves(
            self.table, self.table.combine(self.signal, other.signal, 1), self.spread + other.spread
        )

    def __sub__(self, other: Curves) -> Curves:
        return Curves(
            self.table, self.table.combine(self.signal, other.signal, -1), self.spread - other.spread
        )

    def __neg__(self) -> Curves:
        return self - self - self

    def __getitem__(self, chosen: Array) -> Curves:
        return Curves(self.table, self.signal[chosen], self.spread[chosen])

    def with_spread(self, spread: Floats) -> Curves:
        return replace(self, spread=spread)

    def exponent(self, time: Floats, owner: Array | None = None) -> Floats:
        """Rate x time on the base curve: minus the log of the discount factor. Times must not be negative."""
        if len(time) == 0:
            return np.zeros(0)
        owner = np.arange(len(time)) if owner is None else owner
        offset, axis, knots, coefficients = self._laid_out
        numbers, has_spread = np.arange(len(axis), dtype=float), self.spread.any()

        def block(part: slice) -> Floats:
            at, trade = time[part], owner[part].astype(np.intp, copy=False)
            place = np.clip(at, 0, LONGEST_TIME - 1)
            place += offset.take(trade)
            # Unlike searchsorted, interp starts each search where the last one ended.
            with np.errstate(invalid="ignore"):  # a time of NaN gives NaN from any segment
                segment = np.interp(place, axis, numbers).astype(np.intp)
            since = at - knots.take(segment, mode="clip")
            exponent = evaluate_quadratics(coefficients.take(segment, axis=0, mode="clip"), since)
            return exponent + self.spread.take(trade) * at if has_spread else exponent

        return in_blocks(block, len(time))

    @cached_property
    def _laid_out(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The distinct curves end to end on one axis, so that one search finds every point's segment.

        That is where each trade's curve starts, and each knot's place, own time and coefficients.
        """
        is_used = np.bincount(self.signal) > 0
        found = self.table.base_quadratics(np.flatnonzero(is_used).tolist())
        pieces = list({id(piece): piece for piece in found}.values())
        ranks = {id(piece): at for at, piece in enumerate(pieces)}
        rank = np.array([ranks[id(piece)] for piece in found])
        knots, coefficients = (np.concatenate(parts) for parts in zip(*pieces, strict=True))
        axis = knots + LONGEST_TIME * np.repeat(np.arange(len(pieces)), [len(own) for own, _ in pieces])
        return LONGEST_TIME * rank[np.cumsum(is_used) - 1][self.signal], axis, knots, coefficients

    def discount(self, time: Floats, owner: Array | None = None) -> Floats:
        exponent = self.exponent(time, owner)
        return np.exp(np.negative(exponent, out=exponent), out=exponent)

    def reads(self, time: ArrayLike, owner: Array | None = None) -> Reads:
        """For `curve_shock` in a kernel: the change in `exponent`."""
        own = self if owner is None else self[owner]
        return replace(Reads.of(own.signal, time), spread=own.spread)

    def growth_reads(self, time: Floats, owner: Array, fixing: Floats | float = np.inf) -> Reads:
        """Likewise, for one end of a growth. One that has no `fixing` time accrues day by day."""
        return replace(self.reads(time, owner), role=Role.GROWTH, fixing=fixing)


@dataclass(frozen=True)
class Prices:
    """A spot price or an FX rate for each trade. They multiply and divide."""

    table: SignalTable
    signal: Ints
    level: Floats
    is_aged: bool = False  # they are those at the horizon already

    def __mul__(self, other: Prices) -> Prices:
        signal = self.table.combine(self.signal, other.signal, 1)
        return Prices(self.table, signal, self.level * other.level, self.is_aged and other.is_aged)

    def grown(self, curves: Curves, time: float) -> Prices:
        """After growing at the curves' rates for so many years."""
        if not time:
            return self
        level = self.level / curves.discount(np.full(len(self.level), time))
        return Prices(self.table, self.table.combine(self.signal, curves.signal, 1, time), level, True)

    def __truediv__(self, other: Prices) -> Prices:
        return Prices(self.table, self.table.combine(self.signal, other.signal, -1), self.level / other.level)

    def __getitem__(self, chosen: Array) -> Prices:
        return replace(self, signal=self.signal[chosen], level=self.level[chosen])

    def reads(self) -> Reads:
        """For `scalar_shock` in a kernel: the relative change."""
        return Reads.of(self.signal)


@dataclass(frozen=True)
class Volatilities:
    """A volatility curve or surface for each trade."""

    table: SignalTable
    signal: Ints

    def __getitem__(self, chosen: Array) -> Volatilities:
        return Volatilities(self.table, self.signal[chosen])

    def level(self, time: Floats, second: Floats, owner: Array | None = None) -> Floats:
        """Base volatilities at each expiry and strike (or swap tenor); NaN where the market has none."""
        levels = np.full(len(time), np.nan)
        for number, points in members(self.signal if owner is None else self.signal[owner]):
            if surface := self.table.market.levels.get(self.table.signals[number].terms[0][0]):
                levels[points] = surface.at(time[points], second[points])
        return levels

    def reads(
        self, time: ArrayLike, second: ArrayLike, owner: Array | None = None, *, level: ArrayLike = 0.0
    ) -> Reads:
        """For `level_shock` in a kernel: the relative change. Give `level` if it is not the market's."""
        return Reads.of(self.signal if owner is None else self.signal[owner], time, second, level)
