"""From moves of quotes to the shocks of every curve and FX rate that is built on them.

A name's shocks are interpolated as its level is. So the changes at its own pillars give the rebuilt curve
exactly, and the book needs no resolving again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskcl.arrays import Array, Floats
from riskcl.errors import Faults, InputError
from riskcl.market.curves import Curve
from riskcl.market.extrapolation.fit import as_method_reads
from riskcl.market.extrapolation.long_end import ExtrapolatedCurve
from riskcl.market.factors import CURVE_KINDS, Factor, kind_of, spellings
from riskcl.market.market import Market
from riskcl.market.pillars import factor_text
from riskcl.market.quoting.bootstrap import to_levels
from riskcl.market.quoting.conventions import Convention, Quotes
from riskcl.market.quoting.spot import carry_curves, today_over_spot

FactorShocks = dict[Factor, float]


class Bump(NamedTuple):
    """The shocks that a small rise of one factor or quote brings about, and those of as small a fall."""

    name: str
    text: str
    up: FactorShocks
    down: FactorShocks


class Quoted:
    """A market's curves and FX rates, as quoted. A move is added to a quote, but relative to an FX rate."""

    def __init__(self, market: Market) -> None:
        assert market.quotes is not None
        self._market, self._stated = market, market.quotes
        self.names = {name for name in market.levels if kind_of(name) in (*CURVE_KINDS, "fx")}
        self._needs = {name: self.names.intersection(_built_on(own)) for name, own in self._stated.items()}
        self._serves: dict[str, set[str]] = defaultdict(set)
        for name, needed in self._needs.items():
            for each in needed:
                self._serves[each].add(name)

    def __getitem__(self, name: str) -> Quotes:
        if name in self._stated:
            return self._stated[name]
        level = self._market.quoted(name)
        assert isinstance(level, Curve)
        convention = Convention(
            interpolation="log_linear" if level.log_linear else "linear",
            tenors="years" if name in self._market.in_years else "dates",
            flat_forward=level.flat_forward,
        )
        return Quotes(_pillars(name, level), level.values[None], convention)

    def texts(self, name: str) -> list[str]:
        own, today = self[name], self._market.valuation_date
        return [factor_text(factor, today, own.convention.quotes_in_years) for factor in own.factors]

    def shocks(
        self, moves: Mapping[str, Floats], among: Collection[str] | None = None
    ) -> dict[str, list[FactorShocks]]:
        """Each row of moves, by name, gives a row of shocks to each name that is built on them.

        Raises ValueError where no curve fits.
        """
        moved = {name for name in _reached(moves, self._serves) if among is None or name in among}
        rows, today, quotes = 1 + len(next(iter(moves.values()))), self._market.valuation_date, {}
        for name in sorted(_reached(moved, self._needs)):
            values = np.tile(self[name].values, (rows, 1))  # the first row stays as it is
            values[1:] += moves.get(name, 0.0) * (values[0] if kind_of(name) == "fx" else 1)
            quotes[name] = replace(self[name], values=values)
        levels, found = to_levels(quotes, Market(today), Faults()), {}
        for name in sorted(moved, key=lambda name: (name not in moves, name)):  # the likelier cause first
            level, own = levels[name], quotes[name]
            if not np.isfinite(level.values).all():
                raise ValueError(f"no curve fits the moved quotes of {name}")
            if isinstance(base := self._market.levels[name], ExtrapolatedCurve):
                each_row = [
                    as_method_reads(
                        base.long_end.method, replace(own, values=at[None]), replace(level, values=rates)
                    )
                    for at, rates in zip(own.values, level.values.T, strict=True)
                ]
                level = replace(each_row[0], values=np.column_stack([curve.values for curve in each_row]))
            changes = level.values[:, 1:] - level.values[:, :1]
            if kind_of(name) == "fx":
                rates = level.values * today_over_spot(name, own.convention.spot_time(today), levels)
                changes = rates[:, 1:] / rates[:, :1] - 1
            pillars = _pillars(name, level)
            found[name] = [dict(zip(pillars, row, strict=True)) for row in changes.T.tolist()]
        return found

    def bumps(self, names: Iterable[str]) -> Iterator[Bump]:
        """Of each quote that these names are built from: by 1bp, a pip, or 1% of an FX rate."""
        needed = _reached(self.names.intersection(names), self._needs)
        shared = {name for name in needed if not self._serves[name].isdisjoint(needed)}
        # Names that no other is built on, such as thousands of issuers', are all moved at once.
        for batch in filter(None, [needed - shared, *([name] for name in shared)]):
            count, moves = max(len(self[name].factors) for name in batch), dict[str, Array]()
            for name in batch:
                own = self[name]
                size = 1.0 if own.convention.pair else 0.01 if kind_of(name) == "fx" else 1e-4
                moves[name] = np.kron([[size], [-size]], np.eye(count, len(own.factors)))
            try:
                shocks = self.shocks(moves, needed)
            except ValueError as error:
                raise InputError(f"{error}, so there are no sensitivities to them") from None
            for name in batch:
                moving = list(shocks.values()) if name in shared else [shocks[name]]
                for at, text in enumerate(self.texts(name)):
                    up, down = (merged(rows[row] for rows in moving) for row in (at, count + at))
                    yield Bump(name, text, up, down)


def merged(parts: Iterable[FactorShocks]) -> FactorShocks:
    return {factor: shock for part in parts for factor, shock in part.items()}


def _pillars(name: str, level: Curve) -> list[Factor]:
    return [Factor(name, time) for time in level.times.tolist()] if level.times.any() else [Factor(name)]


def _built_on(quotes: Quotes) -> Iterator[str]:
    own = quotes.convention
    if own.discount_curve:
        yield f"rate/{own.discount_curve}"
    if own.pair:
        yield from spellings(f"fx/{own.pair}")
    if kind_of(quotes.name) == "fx" and own.spot_days:
        yield from (name for name, _ in carry_curves(quotes.name))


def _reached(names: Iterable[str], links: Mapping[str, set[str]]) -> set[str]:
    found, new = set[str](), set(names)
    while new:
        found |= new
        new = {linked for name in new for linked in links.get(name, ())} - found
    return found
