"""How scenario columns move signals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.market.curves import Curve, Surface, evaluate_quadratics
from riskcl.market.factors import Factor, inverse_pair, kind_of
from riskcl.market.market import Market
from riskcl.market.signals import Signal


@dataclass(frozen=True)
class Loadings:
    """Linear combinations of scenario columns: one for each row of `weights`."""

    columns: Ints
    weights: Floats  # combination x column


@dataclass(frozen=True)
class ShockCurve:
    """A curve signal: a quadratic in time after each knot, with coefficients linear in the columns."""

    knots: Floats  # years, starting at zero
    columns: Ints
    coefficients: Floats  # knot x 3 x column

    def exponents(self, segment: Ints, time: Floats) -> Loadings:
        """The signal at each time, by the quadratic of the given segment, even outside that segment."""
        weights = evaluate_quadratics(self.coefficients[segment], time - self.knots[segment])
        return Loadings(self.columns, weights)

    def slopes(self, segment: Ints, time: Floats, step: Floats) -> tuple[Floats, Floats]:
        """The weights of x and of x^2 in the signal at time + step x."""
        _, linear, quadratic = np.moveaxis(self.coefficients[segment], 1, 0)
        slope = linear + 2 * (time - self.knots[segment])[:, None] * quadratic
        return slope * step[:, None], quadratic * step[:, None] ** 2


@dataclass(frozen=True)
class ShockGrid:
    """A level signal: its value at each point of a grid, between which it is bilinear."""

    times: Floats
    seconds: Floats
    loadings: Loadings  # a row for each (time, second), the second varying fastest


@dataclass(frozen=True)
class ShockLayout:
    """The meaning of each scenario column."""

    factors: Sequence[Factor | None]  # None for a column that moves nothing
    lent: Mapping[str, str] = field(default_factory=dict)  # borrower's name: lender's name
    log_linear: frozenset[str] = frozenset()  # names whose shocks interpolate as log discount factors
    flat_forward: frozenset[str] = frozenset()  # names whose shocks go on at their last forward rate

    @classmethod
    def of(cls, market: Market, factors: Sequence[Factor | None], lent: Mapping[str, str]) -> ShockLayout:
        """Each name's shocks are interpolated as its level is."""
        return cls(factors, lent, market.log_linear_names, market.flat_forward_names)

    @cached_property
    def _columns_by_name(self) -> dict[str, list[int]]:
        columns = defaultdict(list)
        for column, factor in enumerate(self.factors):
            if factor is not None:
                columns[factor.name].append(column)
        return dict(columns)

    def shocks(self, name: str) -> bool:
        return bool(self.powers(Signal("ratio", ((name, 1),))))

    def powers(self, signal: Signal) -> list[tuple[int, int]]:
        """A ratio signal's columns, each with the power of (1 + shock)."""
        powers = []
        for name, power in signal.terms:
            source = self.lent.get(name, name)
            powers += [(column, power) for column in self._columns_by_name.get(source, [])]
            if kind_of(source) == "fx":
                powers += [(column, -power) for column in self._columns_by_name.get(inverse_pair(source), [])]
        return powers

    def _parts(self, name: str) -> list[tuple[Ints, Curve | Surface]]:
        """A name's flat, by-tenor and by-strike columns. Each set interpolates on its own, and they add."""
        by_axes = defaultdict(list)
        for column in self._columns_by_name.get(self.lent.get(name, name), []):
            factor = self.factors[column]
            assert factor is not None
            axes = (factor.time is not None) + (factor.second is not None)
            by_axes[axes].append((factor.time or 0.0, factor.second or 0.0, column))
        parts: list[tuple[Ints, Curve | Surface]] = []
        for axes, points in sorted(by_axes.items()):
            times, seconds, columns = (np.array(axis) for axis in zip(*sorted(points), strict=True))
            each = np.eye(len(columns))
            if axes == 2:
                parts.append((columns, Surface.from_points(times, seconds, each)))
            else:
                parts.append(
                    (columns, Curve(times, each, name in self.log_linear, name in self.flat_forward))
                )
        return parts

    def curve(self, signal: Signal) -> ShockCurve:
        parts = [(sign, *part) for name, sign in signal.terms for part in self._parts(name)]
        knots = np.unique(np.concatenate([[0.0], *(curve.times for _, _, curve in parts)]))
        columns = np.concatenate([np.zeros(0, np.int64), *(columns for _, columns, _ in parts)])
        blocks = [sign * curve.quadratics(knots) for sign, _, curve in parts if isinstance(curve, Curve)]
        return ShockCurve(knots, columns, np.concatenate([np.zeros((len(knots), 3, 0)), *blocks], axis=2))

    def grid(self, signal: Signal) -> ShockGrid:
        ((name, _),) = signal.terms
        parts = self._parts(name)
        times = np.unique(np.concatenate([[0.0], *(part.times for _, part in parts)]))
        surfaces = [part for _, part in parts if isinstance(part, Surface)]
        seconds = surfaces[0].seconds if surfaces else np.zeros(1)
        at_time, at_second = np.repeat(times, len(seconds)), np.tile(seconds, len(times))
        columns = np.concatenate([np.zeros(0, np.int64), *(columns for columns, _ in parts)])
        weights = np.hstack(
            [np.zeros((len(at_time), 0)), *(part.at(at_time, at_second) for _, part in parts)]
        )
        return ShockGrid(times, seconds, Loadings(columns, weights))
