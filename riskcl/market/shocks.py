"""How scenario columns move signals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskcl.arrays import Floats, Ints, distinct_sorted
from riskcl.market.curves import (
    Curve,
    Surface,
    bracket,
    evaluate_quadratics,
    segment_of,
    sortable_pairs,
    upper_weight,
)
from riskcl.market.extrapolation.long_end import LongEnd, LongPieces
from riskcl.market.factors import CURVE_KINDS, Factor, inverse_pair, kind_of, spellings
from riskcl.market.market import Market
from riskcl.market.signals import Signal

_NONE = np.zeros(0, np.int64)
_FINAL = 3  # in place of a number of axes


class _Part(NamedTuple):
    columns: Ints
    shape: Curve | Surface  # a curve's values are the weights of its columns, and a surface's are the columns
    is_final: bool = False


class Compounded(float):
    """A power of exp(shock), where a whole number is one of (1 + shock)."""


@dataclass(frozen=True)
class Loadings:
    """Linear combinations of scenario columns: one for each row of `weights`."""

    columns: Ints  # shared by the rows of `weights`, or else one for each weight
    weights: Floats  # combination x column


@dataclass(frozen=True)
class ShockCurve:
    """A curve signal: a quadratic in time after each knot, with coefficients linear in the columns."""

    knots: Floats  # years, starting at zero
    columns: Ints
    coefficients: Floats  # knot x 3 x column

    def segments(self, time: Floats) -> Ints:
        return segment_of(self.knots, time)

    def exponents(self, segment: Ints, time: Floats) -> Loadings:
        """The signal at each time, by the quadratic of the given segment, even outside that segment."""
        weights = evaluate_quadratics(self.coefficients[segment], time - self.knots[segment])
        return Loadings(self.columns, weights)

    def slopes(self, segment: Ints, time: Floats, step: Floats) -> tuple[Floats, Floats]:
        """The weights of x and of x^2 in the signal at time + step x."""
        linear, quadratic = self.coefficients[segment, 1], self.coefficients[segment, 2]
        slope = linear + 2 * (time - self.knots[segment])[:, None] * quadratic
        return slope * step[:, None], quadratic * step[:, None] ** 2


@dataclass(frozen=True)
class ShockGrid:
    """A level signal at some places: each lies in a cell, and is bilinear between that cell's corners."""

    loadings: Loadings  # a row for each distinct corner, with columns of its own
    corners: Ints  # place x (early and late at the low second, then early and late at the high one)
    weights: Floats  # place x (that of the late corners, that of the high ones)

    def values(self, shocks: Floats) -> Floats:
        """The signal at each place, in one scenario."""
        corners = (self.loadings.weights * shocks[self.loadings.columns]).sum(axis=1)[self.corners]
        late, high = self.weights.T
        low_side, high_side = (corners[:, at] * (1 - late) + corners[:, at + 1] * late for at in (0, 2))
        return low_side * (1 - high) + high_side * high


@dataclass(frozen=True)
class Refit:
    """A long end that is fitted again in each scenario. Its coefficients become further ordinary columns."""

    long_end: LongEnd
    exponents: Loadings  # shock x time at each of its pillars
    columns: Ints  # of its coefficients, consecutive


@dataclass(frozen=True)
class Scaling:
    """From scenario columns to ordinary ones: each is its source times a scale, and at least a floor.

    The columns of `refits` come after those.
    """

    layout: ShockLayout  # of the ordinary columns
    sources: Ints
    scales: Floats
    floors: Floats
    refits: Sequence[Refit] = ()


@dataclass(frozen=True)
class ShockLayout:
    """The meaning of each scenario column.

    Signals are linear in *ordinary* shocks, which are added to curves and relative to prices. So whoever
    prices takes the layout `ordinary`, and puts the columns through `scaling`.
    """

    factors: Sequence[Factor | None]  # None for a column that moves nothing
    lent: Mapping[str, str] = field(default_factory=dict)  # borrower's name: lender's name
    log_linear: frozenset[str] = frozenset()  # names whose shocks interpolate as log discount factors
    flat_forward: frozenset[str] = frozenset()  # names whose shocks go on at their last forward rate
    # Only if some shocks are not ordinary or some curves extrapolated: it has the rules and the levels.
    market: Market | None = field(default=None, compare=False)
    spread_out: frozenset[int] = frozenset()  # columns that together stand for a flat one
    # The volatilities whose shocks stay absolute, for each read to scale, with their levels in the market.
    added_to: Mapping[str, Curve | Surface | None] = field(default_factory=dict)
    refits: Mapping[str, Refit] = field(default_factory=dict)  # by name; only an ordinary layout has any

    @classmethod
    def of(cls, market: Market, factors: Sequence[Factor | None], lent: Mapping[str, str]) -> ShockLayout:
        """Each name's shocks are interpolated as its level is."""
        ruled = market if market.shock_rules or market.long_ends else None
        return cls(factors, lent, market.log_linear_names, market.flat_forward_names, ruled)

    @property
    def ordinary(self) -> ShockLayout:
        return self.scaling.layout if self.scaling else self

    def ordinary_shocks(self, shocks: Floats) -> Floats:
        if (scaling := self.scaling) is None:
            return shocks
        scaled = np.maximum(shocks[..., scaling.sources] * scaling.scales, scaling.floors)
        fitted = (
            each.long_end.coefficients(scaled[..., each.exponents.columns] @ each.exponents.weights.T)
            for each in scaling.refits
        )
        return np.concatenate([scaled, *fitted], axis=-1)

    @cached_property
    def scaling(self) -> Scaling | None:
        """None if every column is ordinary. A name that borrows other shocks gets columns of its own."""
        market, columns = self.market, self._columns_by_name
        if market is None or (
            all(map(market.shock_rules.is_ordinary, columns)) and not any(map(self.shocks, market.long_ends))
        ):
            return None
        rules, lent = market.shock_rules, dict(self.lent)
        lenders = [(name, name) for name in columns]
        for name, lender in self.lent.items():
            if lender and not rules.is_ordinary(lender):
                del lent[name]
                pairs = zip(spellings(name), spellings(lender), strict=False)
                lenders += [pair for pair in pairs if pair[1] in columns]
        factors: list[Factor] = []
        spread_out: set[int] = set()
        sources, scales, floors, added = [], [], [], {}
        for name, lender in lenders:
            kind, rule, level = kind_of(name), rules.of(lender), market.levels.get(name)
            is_scaled = not rules.is_ordinary(lender)
            pillars = market.shocked_pillars(name).tolist() if is_scaled and kind in CURVE_KINDS else []
            first = len(factors)
            for column in columns[lender]:
                factor = self.factors[column]
                assert factor is not None
                times = pillars if factor.time is None and len(pillars) > 1 else [factor.time]
                if len(times) > 1:
                    spread_out.update(range(len(factors), len(factors) + len(times)))
                factors += [Factor(name, time, factor.second, factor.is_final) for time in times]
                sources += [column] * len(times)
            at = np.array([factor.time or 0.0 for factor in factors[first:]])
            scales.append(market.shock_scales(name, at, rule) if is_scaled else np.ones(len(at)))
            floors += [-1.0 if is_scaled and kind in ("spot", "fx") else -np.inf] * len(at)
            if is_scaled and kind == "vol":
                added[name] = level
        layout = replace(
            self, factors=factors, lent=lent, market=None, spread_out=frozenset(spread_out), added_to=added
        )
        layout, refits = layout._refitted(market.long_ends)
        return Scaling(layout, np.array(sources), np.concatenate(scales), np.array(floors), refits)

    def _refitted(self, long_ends: Mapping[str, LongEnd]) -> tuple[ShockLayout, list[Refit]]:
        """Names that put the same columns through one long end share its coefficients."""
        distinct: dict[Hashable, Refit] = {}
        refits, count = {}, len(self.factors)
        for name, long_end in long_ends.items():
            if parts := [part for part in self._parts(name, long_end.reach) if not part.is_final]:
                columns = np.concatenate([part.columns for part in parts])
                if (key := (long_end, name in self.log_linear, columns.tobytes())) not in distinct:
                    weights = np.hstack([part.shape.at(long_end.times) for part in parts])
                    own = count + np.arange(long_end.pieces.scales.size)
                    distinct[key] = Refit(long_end, Loadings(columns, weights * long_end.times[:, None]), own)
                    count += len(own)
                refits[name] = distinct[key]
            elif self.shocks(name):  # by nothing that is fitted
                refits[name] = Refit(long_end, Loadings(_NONE, np.zeros((0, 0))), _NONE)
        factors = [*self.factors, *[None] * (count - len(self.factors))]
        return replace(self, factors=factors, refits=refits), list(distinct.values())

    @cached_property
    def _columns_by_name(self) -> dict[str, list[int]]:
        columns = defaultdict(list)
        for column, factor in enumerate(self.factors):
            if factor is not None:
                columns[factor.name].append(column)
        return dict(columns)

    def shocks(self, name: str) -> bool:
        return bool(self.columns_of(name))

    def columns_of(self, name: str) -> list[int]:
        """Those that move a name, whether its own or borrowed."""
        return [column for column, _ in self.powers(Signal("ratio", ((name, 1),)))]

    def powers(self, signal: Signal) -> list[tuple[int, float]]:
        """A ratio signal's columns, each with the power of (1 + shock)."""
        powers: list[tuple[int, float]] = []
        for name, power in signal.terms:
            if signal.time and kind_of(name) in CURVE_KINDS:
                powers += [
                    (column, Compounded(power * weight)) for column, weight in self._growth(name, signal.time)
                ]
                continue
            source = self.lent.get(name, name)
            powers += [(column, power) for column in self._columns_by_name.get(source, [])]
            if kind_of(source) == "fx":
                powers += [(column, -power) for column in self._columns_by_name.get(inverse_pair(source), [])]
        return powers

    def _growth(self, name: str, time: float) -> list[tuple[int, float]]:
        """The weight of each column in a curve's shock x time."""
        key, columns = self.pillars(name)
        if (key, time) not in self._growths:
            curve, at = self.curve(Signal("curve", ((name, 1),))), np.array([time])
            self._growths[key, time] = curve.exponents(curve.segments(at), at).weights[0].tolist()
        return [pair for pair in zip(columns, self._growths[key, time], strict=True) if pair[1]]

    @cached_property
    def _growths(self) -> dict[Hashable, list[float]]:
        return {}

    def _points(self, name: str, reach: float = np.inf) -> list[tuple[tuple[int, float, float], int]]:
        """A name's columns, in order, each after its number of axes, its time and its second."""
        points, reach = [], self.refits[name].long_end.reach if name in self.refits else reach
        for column in self._columns_by_name.get(self.lent.get(name, name), []):
            factor = self.factors[column]
            assert factor is not None
            axes = (factor.time is not None) + (factor.second is not None) - (column in self.spread_out)
            if factor.is_final:
                points.append(((_FINAL, factor.time or 0.0, 0.0), column))
            elif (factor.time or 0.0) <= reach:
                points.append(((axes, factor.time or 0.0, factor.second or 0.0), column))
        return sorted(points)

    def pillars(self, name: str) -> tuple[Hashable, list[int]]:
        """A key that is equal for names that interpolate alike, and the name's columns, as in `curve`."""
        points = self._points(name)
        key = name in self.log_linear, name in self.flat_forward, *(point for point, _ in points)
        columns = [column for _, column in points]
        if refit := self.refits.get(name):
            return (key, refit.long_end), columns + refit.columns.tolist()
        return key, columns

    def _parts(self, name: str, reach: float = np.inf) -> list[_Part]:
        """A name's flat, by-tenor, by-strike and final columns. Each set interpolates alone, and they add."""
        by_axes = defaultdict(list)
        for (axes, *place), column in self._points(name, reach):
            by_axes[axes].append((*place, column))
        parts = []
        for axes, points in sorted(by_axes.items()):
            times, seconds, columns = (np.array(axis) for axis in zip(*sorted(points), strict=True))
            if axes == 2:
                parts.append(_Part(columns, Surface.from_points(times, seconds, columns)))
            else:
                curve = Curve(times, np.eye(len(columns)), name in self.log_linear, name in self.flat_forward)
                parts.append(_Part(columns, curve, axes == _FINAL))
        return parts

    def curve(self, signal: Signal) -> ShockCurve:
        parts: list[tuple[float, Ints, Curve | LongPieces, float]] = []  # each grows until a time
        for name, sign in signal.terms:
            refit = self.refits.get(name)
            for own, shape, is_final in self._parts(name):
                assert isinstance(shape, Curve)
                parts.append((sign, own, shape, refit.long_end.start if refit and not is_final else np.inf))
            if refit and len(refit.columns):
                parts.append((sign, refit.columns, refit.long_end.pieces, np.inf))
        knots = distinct_sorted(
            np.concatenate([[0.0], *(at.times[at.times < until] for _, _, at, until in parts)])
        )
        columns = np.concatenate([_NONE, *(columns for _, columns, _, _ in parts)])
        blocks = [sign * _held_from(until, knots, at.quadratics(knots)) for sign, _, at, until in parts]
        return ShockCurve(knots, columns, np.concatenate([np.zeros((len(knots), 3, 0)), *blocks], axis=2))

    def grid(self, signal: Signal, time: Floats, second: Floats) -> ShockGrid:
        ((name, _),) = signal.terms
        if name in self.refits:
            return _exact_grid(self.curve(signal), time)
        parts = [part[:2] for part in self._parts(name)]
        times = distinct_sorted(np.concatenate([[0.0], *(part.times for _, part in parts)]))
        early, late, by_time = bracket(times, time)
        low = high = np.zeros(len(time))
        for _, part in parts:
            if isinstance(part, Surface):
                low, high = _cell_sides(part, times[early], second)
        pairs = sortable_pairs(
            times[np.stack([early, late, early, late], axis=1)], np.stack([low, low, high, high], axis=1)
        )
        distinct, corners = np.unique(pairs, return_inverse=True)
        columns, weights = [np.zeros((len(distinct), 0), np.int64)], [np.zeros((len(distinct), 0))]
        for own, part in parts:
            if isinstance(part, Surface):
                points, shares = part.weights(distinct.real, distinct.imag)
            else:
                shares = part.at(distinct.real)
                points = np.broadcast_to(np.arange(len(own)), shares.shape)
            columns.append(own[points])
            weights.append(shares)
        return ShockGrid(
            Loadings(np.hstack(columns), np.hstack(weights)),
            corners.reshape(-1, 4),
            np.stack([by_time, upper_weight(low, high, second)], axis=1),
        )


def _held_from(until: float, knots: Floats, quadratics: Floats) -> Floats:
    """The exponent keeps the value that it has at the knot `until`."""
    if (is_held := knots >= until).any():
        quadratics[is_held] = quadratics[is_held.argmax()] * np.array([1, 0, 0])[:, None]
    return quadratics


def _exact_grid(curve: ShockCurve, time: Floats) -> ShockGrid:
    """Each time is a corner of its own, for shocks that are far from linear between knots."""
    times, corner = np.unique(np.maximum(time, 1e-9), return_inverse=True)
    weights = curve.exponents(curve.segments(times), times).weights / times[:, None]
    loadings = Loadings(np.tile(curve.columns, (len(times), 1)), weights)
    return ShockGrid(loadings, np.repeat(corner[:, None], 4, axis=1), np.zeros((len(time), 2)))


def _cell_sides(surface: Surface, time: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The nearest strikes on either side at which the smile before each time, or the one after, bends."""
    expiries = np.stack(bracket(surface.times, time)[:2])
    strikes = surface.seconds[np.vstack(surface.bracket(expiries, second)[:2])]
    low = np.where(strikes <= second, strikes, strikes.min(axis=0)).max(axis=0)
    return low, np.where(strikes > low, strikes, strikes.max(axis=0)).min(axis=0)
