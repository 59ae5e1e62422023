"""Projected payments on shared nodes.

A projected payment depends on three times. Payments whose times lie on the same quadratics, with much the
same tenor and lag, form a *cell*. A cell is interpolated on a grid with three axes: the payment's time, the
period's end less that, and the period's start less its end. The last two span days, and need few nodes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from riskcl.arrays import (
    Floats,
    Ints,
    Mask,
    changes,
    distinct_sorted,
    largest_by,
    members,
    owners,
    ranked,
    stable_order,
    starts_of,
    sum_lists,
    take_lists,
)
from riskcl.book.legs import Projections
from riskcl.kernels.device.description import Precision
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import (
    BOUNDS,
    FORMULA_GUARD,
    POINT_PREMIUMS,
    TOLERANCES,
    NodeTerms,
    add_checks,
    add_guards,
    widely_shared,
)
from riskcl.kernels.nodes.pieces import Pieces
from riskcl.kernels.passes.binding import Binding
from riskcl.kernels.passes.rows import ROW_COST, Rows
from riskcl.market.shocks import Loadings, ShockCurve

_AXES = 3
_SHAPES = (chebyshev.MOST_NODES + 2,) * _AXES  # a grid's shape is one number: its counts' place in this
# Each axis's error is magnified by the Lebesgue constants of the axes before it, and the three add. Taking
# the payment's time last, the constants are those of the two short axes: under 2.2 each, for up to 6 nodes.
_MOST_SHORT_NODES, _MAGNIFICATION = 6, 1 + 2.2 + 2.2**2
_LEAST_POINTS = 400  # of one group: fewer cannot repay their cells
_POINT_COST = 48  # multiply-adds, for a payment that shares its columns with few others
_SAME_TIME = 1e-12  # years: differences of equal day counts vary by rounding


@dataclass(frozen=True)
class _Cells:
    """The cells of every *group*, which is the payments of one discount curve, projection curve and scale."""

    curve: ShockCurve  # all the families', joined
    group: Ints
    signals: Ints  # cell x (discount, projection, scale)
    tolerance: Floats  # for one payment, relative to its value
    segments: Ints  # cell x (payment, end, start)
    started: Mask  # the period starts at time zero, so it has no third axis
    middle: Floats  # cell x axis
    half: Floats

    def take(self, chosen: Mask) -> _Cells:
        return replace(self, **{name: own[chosen] for name, own in vars(self).items() if name != "curve"})

    def loadings(self, cell: Ints, x: Floats) -> tuple[Floats, Floats]:
        """The discount exponent and the growth exponent at points of the cells."""
        time, end, start = np.cumsum(self.middle[cell] + self.half[cell] * x, axis=1).T
        at_end = self.curve.exponents(self.segments[cell, 1], end)
        at_start = self.curve.exponents(self.segments[cell, 2], np.where(self.started[cell], 0, start))
        return self.curve.exponents(self.segments[cell, 0], time).weights, at_end.weights - at_start.weights

    def polynomial(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The loadings of each cell's exponents, as polynomials over [-1, 1] on each axis.

        They are: the discount's x and x^2; and the growth's constant, its x_i, and its x_i x_j.
        """
        cells = np.arange(len(self.half))
        time, end, start = np.cumsum(self.middle, axis=1).T
        discount = np.stack(self.curve.slopes(self.segments[:, 0], time, self.half[:, 0]), axis=1)
        linear, quadratic = np.zeros(()), np.zeros(())
        for sign, axis, at, moves in ((1, 1, end, [1, 1, 0]), (-1, 2, start, ~self.started[:, None])):
            slope, curvature = self.curve.slopes(self.segments[:, axis], at, np.ones(len(cells)))
            step = self.half * moves
            linear = linear + sign * step[:, :, None] * slope[:, None]
            quadratic = (
                quadratic + sign * (step[:, :, None] * step[:, None])[..., None] * curvature[:, None, None]
            )
        return discount, self.loadings(cells, np.zeros(_AXES))[1], linear, quadratic

    def node_counts(self) -> Ints:
        """Nodes by cell, rung and axis. An axis is bounded with the others at their worst."""
        bounds = np.array(BOUNDS)[:, None]
        discount, constant, linear, quadratic = (chebyshev.unit_sizes(term) for term in self.polynomial())
        own_square = np.einsum("cii->ci", quadratic)
        own_linear = linear + 2 * (quadratic.sum(axis=2) - own_square)
        others = (
            (constant + linear.sum(axis=1) + quadratic.sum(axis=(1, 2)))[:, None] - own_linear - own_square
        )
        moving = discount.T[:, :, None] * [1, 0, 0]  # the discount moves along the first axis alone
        still = discount.sum(axis=1)[:, None] * [0, 1, 1]
        terms = np.stack([moving + np.stack([own_linear, own_square]), moving], axis=1)[..., None, :] * bounds
        both, discount_alone = chebyshev.exponential_series(*terms)
        majorant = both * np.exp(others[:, None] * bounds)[..., None] - discount_alone
        majorant *= np.exp(still[:, None] * bounds)[..., None]
        allowed = self.tolerance / _MAGNIFICATION / np.exp(FORMULA_GUARD)
        return chebyshev.nodes_needed(majorant, allowed[:, None, None])


class ProjectionNodes:
    """The payments for which nodes are cheaper than points. `rest` holds the others."""

    def __init__(self, binding: Binding, projections: Projections, precision: Precision) -> None:
        self.checks, self.guards = Rows(), Rows()
        self._binding, self._projections, self._leg = binding, projections, owners(projections.starts)
        group = ranked(projections.curve, projections.projection, projections.scale)[1]
        sizes = np.bincount(group, np.diff(projections.starts) * ~binding.migrates(projections.curve))
        legs = np.flatnonzero(widely_shared(sizes, _LEAST_POINTS)[group])
        cells, point, cell, x = _cells(binding, projections, legs, group[legs], TOLERANCES[precision])
        points = np.bincount(cell)
        saved = points * POINT_PREMIUMS[precision] * _POINT_COST / (2 * ROW_COST + points)  # in nodes
        counts = np.ones((len(points), len(BOUNDS), _AXES), np.int64)
        counts[saved > 1] = cells.take(saved > 1).node_counts()
        is_kept = counts[:, 0].prod(axis=1) < saved
        is_kept &= (counts[:, -1] <= [chebyshev.MOST_NODES, _MOST_SHORT_NODES, _MOST_SHORT_NODES]).all(axis=1)
        kept = np.flatnonzero(is_kept[cell])
        self._cells, self._counts = cells.take(is_kept), counts[is_kept]  # the last is cell x rung x axis
        self._point, self._cell, self._x = (
            point[kept],
            (np.cumsum(is_kept) - 1)[cell[kept]],
            x.take(kept, axis=1),
        )
        self._add_checks()

        pointwise = np.ones(len(self._leg), bool)
        pointwise[self._point] = False
        left = np.flatnonzero(pointwise)
        lengths = np.bincount(self._leg[left], minlength=len(projections))
        ragged = {name: getattr(projections, name)[left] for name in projections.RAGGED["starts"]}
        self.rest = replace(projections, starts=starts_of(lengths), **ragged).take(lengths > 0)

    def _add_checks(self) -> None:
        binding, signals = self._binding, self._cells.signals
        discount, constant, linear, quadratic = self._cells.polynomial()
        add_checks(self.checks, binding.curve_columns[signals[:, 0]], discount)
        for growth in (constant[:, None], linear, quadratic[:, *np.triu_indices(_AXES)]):
            add_checks(self.checks, binding.curve_columns[signals[:, 1]], growth)
        read = signals.T[:2].take(self._cell, axis=1).ravel()
        times = np.concatenate([self._projections.time[self._point], self._projections.end[self._point]])
        horizons = largest_by(read, times, len(binding.book.signals))
        for signal in distinct_sorted(signals[:, :2].ravel()).tolist():  # the error bound assumes these
            add_guards(self.guards, binding.curve(signal), horizons[signal], FORMULA_GUARD)

    def terms(self, rows: Rows, rung: int) -> list[NodeTerms]:
        """Add the rows of a rung, and give the instruments' weights on them."""
        if not len(self._point):
            return []
        shapes = np.ravel_multi_index(tuple(self._counts[:, rung].T), _SHAPES)
        first_rows, terms = self._add_rows(rows, shapes), []
        for shape, chosen in members(shapes[self._cell]):
            points, first_row = self._point[chosen], first_rows[self._cell[chosen]]
            weights = self._projections.value[None, points]
            for x, count in zip(self._x, np.unravel_index(shape, _SHAPES), strict=True):
                if count > 1:  # a single node has all the weight
                    along = chebyshev.lagrange_weights(x[chosen], int(count)).T
                    weights = (weights[:, None] * along).reshape(-1, len(points))
            leg = self._leg[points]
            runs = np.flatnonzero(changes(leg) | changes(first_row))
            instrument = self._projections.instrument[leg[runs]]
            terms.append(NodeTerms(instrument, first_row[runs], np.add.reduceat(weights, runs, axis=1).T))
        return terms

    def _add_rows(self, rows: Rows, shapes: Ints) -> Ints:
        """From the shape of each cell's grid. Gives each cell's first row."""
        binding, order = self._binding, np.lexsort((shapes, self._cells.group))
        grids = [_grid(shape) for shape in shapes[order].tolist()]
        sizes = np.array([len(grid) for grid in grids])
        cell = np.repeat(order, sizes)
        *curves, scale = self._cells.signals[cell].T
        weights = self._cells.loadings(cell, np.concatenate(grids))
        loadings = (
            Loadings(binding.curve_columns[each], own) for each, own in zip(curves, weights, strict=True)
        )
        return rows.add_growths(binding.products(scale), *loadings) + starts_of(sizes)[np.argsort(order)]


def _cells(
    binding: Binding, projections: Projections, legs: Ints, group: Ints, tolerance: float
) -> tuple[_Cells, Ints, Ints, Floats]:
    """The legs' cells; their points, by cell; each one's cell; and its place there, as axis x point."""
    first, group = ranked(group)
    signals = np.stack([projections.curve, projections.projection, projections.scale], axis=1)[legs[first]]
    # Accuracy is relative to the notional, and a leg has many payments of that size.
    multiple = sum_lists(np.abs(projections.value), projections.starts)
    multiple /= np.maximum(projections.gross_sizes(), 1e-300)
    tolerances = tolerance / np.maximum(largest_by(group, multiple[legs], len(first)), 1)

    starts, points = take_lists(projections.starts, legs)
    curves, group = binding.curves, group[owners(starts)]
    time, start, end = projections.time[points], projections.start[points], projections.end[points]
    discount, growth = binding.family_of(signals[:, :2]).T
    pieces = Pieces.up_to(curves, discount, largest_by(group, time, len(first)))
    ends = Pieces.up_to(curves, growth, largest_by(group, end, len(first)))
    piece, end_piece = pieces.holding(group, time), ends.holding(group, end)
    start_segment, started = curves.segments(growth[group], start), start == 0
    places = np.array([time, end - time, np.where(started, 0, start - end)])
    months = np.rint(12 * places[1:]).astype(np.int64)
    first, cell = ranked(piece, end_piece - ends.starts[group], start_segment, started, *months)
    order, counts = stable_order(cell), np.bincount(cell)
    places, begins = places.take(order, axis=1), starts_of(counts)[:-1]
    low, high = np.minimum.reduceat(places, begins, axis=1), np.maximum.reduceat(places, begins, axis=1)
    middle, half = (high + low) / 2, np.where(high - low > _SAME_TIME, (high - low) / 2, 0)
    places -= middle.repeat(counts, axis=1)
    places /= np.where(half > 0, half, np.inf).repeat(counts, axis=1)
    segments = np.stack(
        [pieces.segment[piece[first]], ends.segment[end_piece[first]], start_segment[first]], axis=1
    )
    own = group[first]
    cells = _Cells(
        curves.joined, own, signals[own], tolerances[own], segments, started[first], middle.T, half.T
    )
    return cells, points[order], cell[order], places


@cache
def _grid(shape: int) -> Floats:
    """Node x axis."""
    axes = (chebyshev.nodes(int(count)) for count in np.unravel_index(shape, _SHAPES))
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, _AXES)
