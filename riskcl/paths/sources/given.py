"""Paths from a file: on each date, shocks to today's market, with curves by time to maturity.

The variables are the ordinary shocks, but a price's is the log of one plus its shock. After them come the log
of the deflator and what has accrued on each curve, both less what today's curve gives.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.market.dates import years_between
from riskcl.market.factors import kind_of
from riskcl.market.shocks import ShockCurve, ShockLayout
from riskcl.market.signals import Signal
from riskcl.paths.sources.base import YEAR, GivenStates, Linear, Paths

_ACCRUING = ("rate", "inflation", "dividend")  # the kinds of curve whose past matters
_LEAST_PRICE = 1e-30  # over today's: it stands for zero


@dataclass(kw_only=True)
class GivenPaths(Paths):
    layout: ShockLayout  # an ordinary one
    values: Floats  # date x variable x path
    accounts: Mapping[str, int]  # the variable of what has accrued on each curve

    @classmethod
    def of(cls, layout: ShockLayout, shocks: Floats, deflators: Floats | None, **common: Any) -> GivenPaths:
        """`shocks` is date x path x column, and `deflators` date x path, both without the valuation date.

        Without deflators, the bank account earns on each date the rate from there to the next.
        """
        (dates, count, _), ordinary = shocks.shape, layout.ordinary
        curves = [
            name for name in common["market"].levels if kind_of(name) in _ACCRUING and ordinary.shocks(name)
        ]
        columns = len(ordinary.factors)
        accounts = {name: columns + 1 + number for number, name in enumerate(curves)}
        values = np.zeros((dates + 1, columns + 1 + len(curves), count))
        for date in range(dates):
            values[date + 1, :columns] = layout.ordinary_shocks(shocks[date]).T
        for column, factor in enumerate(ordinary.factors):
            if factor and kind_of(factor.name) in ("spot", "fx"):
                values[:, column] = np.log(np.maximum(1 + values[:, column], _LEAST_PRICE))
        paths = cls(layout=ordinary, values=values, accounts=accounts, count=count, **common)
        days, own = paths.days, f"rate/{paths.currency}"
        for name, variable in accounts.items():
            # Friday's overnight rate runs to Monday, even past a date of the file.
            ends = np.busday_offset(paths.dates, 0, "following") if kind_of(name) == "rate" else paths.dates
            values[1:, variable] = paths._accrued_until(name, years_between(paths.dates[0], ends[1:]))
        if deflators is not None:
            values[1:, columns] = np.log(deflators) + paths.exponent(own, days[1:] / YEAR)[:, None]
        elif own in accounts:
            values[1:, columns] = -paths._accrued_until(own, days[1:] / YEAR)
        return paths

    def _accrued_until(self, curve: str, ends: Floats) -> Floats:
        """Date after today x path. Each date's curve takes over at its own one of the `ends`."""

        def departure(dates: Ints) -> Floats:
            linear = self.ahead(curve, self.days[dates], ends)
            moves = (np.asarray(weight)[:, None] * self.values[dates, at] for at, weight in linear.terms)
            return sum(moves, np.asarray(linear.constant)[:, None])

        earlier = np.arange(len(ends))
        return np.cumsum(departure(earlier) - departure(earlier + 1), axis=0)

    @property
    def variables(self) -> int:
        return self.values.shape[1]

    def moves(self, name: str) -> bool:
        return self.layout.shocks(name)

    def driver(self, curve: str) -> str | None:
        return curve if self.moves(curve) else None

    def seen(self, day: Ints) -> Ints:
        return self.days[np.searchsorted(self.days, day, "right") - 1]

    @cached_property
    def _curves(self) -> dict[str, tuple[ShockCurve, Ints]]:
        """Each with the few columns that matter after each of its knots."""
        return {}

    def ahead(self, driver: Hashable, day: Ints, time: Floats) -> Linear:
        name, since = str(driver), day / YEAR
        if name not in self._curves:
            curve = self.layout.curve(Signal.of("curve", [(name, 1)]))
            matters = curve.coefficients.any(axis=1)
            self._curves[name] = curve, np.argsort(~matters, kind="stable")[:, : matters.sum(axis=1).max()]
        (curve, near), left = self._curves[name], time - since
        segment, terms = curve.segments(left), []
        step = left - curve.knots[segment]
        for place in near.T:
            constant, linear, square = curve.coefficients[np.arange(len(place)), :, place][segment].T
            terms.append((curve.columns[place][segment], constant + step * (linear + step * square)))
        forward = self.exponent(name, time) - self.exponent(name, since)
        return Linear(day, self.exponent(name, left) - forward, terms)

    def accrued(self, driver: Hashable, day: Ints) -> Linear:
        return Linear(day, 0.0, [(self.accounts[driver], 1.0)] if driver in self.accounts else [])  # type: ignore[index]

    def log_price(self, name: str, day: Ints) -> Linear:
        powers = self.layout.powers(Signal.of("ratio", [(name, 1)]))
        return Linear(day, 0.0 if powers else self.log_forward(name, day), powers)

    def log_deflator(self, day: Ints) -> Linear:
        today = self.exponent(f"rate/{self.currency}", day / YEAR)
        return Linear(day, -today, [(len(self.layout.factors), 1.0)])

    def volatility_shock(self, name: str, day: Ints, left: Floats, second: Floats, level: Floats) -> Linear:
        grid = self.layout.grid(Signal.of("level", [(name, 1)]), left, second)
        (late, high), loadings = grid.weights.T, grid.loadings
        scale = 1 / np.where(level > 0, level, np.inf) if name in self.layout.added_to else 1.0
        shares = (1 - late) * (1 - high), late * (1 - high), (1 - late) * high, late * high
        terms = [
            (columns[corner], scale * share * weights[corner])
            for corner, share in zip(grid.corners.T, shares, strict=True)
            for columns, weights in zip(loadings.columns.T, loadings.weights.T, strict=True)
        ]
        return Linear(day, 0.0, terms)

    def states(self, day: Ints, variable: Ints) -> GivenStates:
        return GivenStates(self.values, np.searchsorted(self.days, day), variable)
