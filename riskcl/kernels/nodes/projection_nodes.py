"""Projected payments on shared nodes.

A projected payment depends on three times. Payments whose times lie on the same quadratics, with much the
same tenor and lag, form a *cell*. A cell is interpolated on a grid with three axes: the payment's time, the
period's end less that, and the period's start less its end. The last two span days, and need few nodes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from riskcl.arrays import Floats, Ints, Mask, members, owners, starts_of, sum_lists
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
from riskcl.market.curves import segment_of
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
    """The cells of one discount curve, projection curve and scale."""

    discount: ShockCurve
    projection: ShockCurve
    scale: int
    tolerance: float  # for one payment, relative to its value
    segments: Ints  # cell x (payment, end, start)
    started: Mask  # the period starts at time zero, so it has no third axis
    middle: Floats  # cell x axis
    half: Floats

    def take(self, chosen: Mask) -> _Cells:
        names = ("segments", "started", "middle", "half")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def loadings(self, cell: Ints, x: Floats) -> tuple[Loadings, Loadings]:
        """The discount exponent and the growth exponent at points of the cells."""
        time, end, start = np.cumsum(self.middle[cell] + self.half[cell] * x, axis=1).T
        at_end = self.projection.exponents(self.segments[cell, 1], end)
        at_start = self.projection.exponents(self.segments[cell, 2], np.where(self.started[cell], 0, start))
        growth = Loadings(at_end.columns, at_end.weights - at_start.weights)
        return self.discount.exponents(self.segments[cell, 0], time), growth

    def polynomial(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The loadings of each cell's exponents, as polynomials over [-1, 1] on each axis.

        They are: the discount's x and x^2; and the growth's constant, its x_i, and its x_i x_j.
        """
        cells = np.arange(len(self.half))
        time, end, start = np.cumsum(self.middle, axis=1).T
        discount = np.stack(self.discount.slopes(self.segments[:, 0], time, self.half[:, 0]), axis=1)
        linear, quadratic = np.zeros(()), np.zeros(())
        for sign, axis, at, moves in ((1, 1, end, [1, 1, 0]), (-1, 2, start, ~self.started[:, None])):
            slope, curvature = self.projection.slopes(self.segments[:, axis], at, np.ones(len(cells)))
            step = self.half * moves
            linear = linear + sign * step[:, :, None] * slope[:, None]
            quadratic = (
                quadratic + sign * (step[:, :, None] * step[:, None])[..., None] * curvature[:, None, None]
            )
        return discount, self.loadings(cells, np.zeros(_AXES))[1].weights, linear, quadratic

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
        return chebyshev.nodes_needed(majorant, self.tolerance / _MAGNIFICATION / np.exp(FORMULA_GUARD))


@dataclass(frozen=True)
class _Group:
    cells: _Cells
    point: Ints
    cell: Ints  # of each point
    x: Floats  # point x axis
    counts: Ints  # cell x rung x axis

    def take(self, chosen: Mask) -> _Group:
        """The chosen cells, with their points."""
        kept, number = chosen[self.cell], np.cumsum(chosen) - 1
        return _Group(
            self.cells.take(chosen),
            self.point[kept],
            number[self.cell[kept]],
            self.x[kept],
            self.counts[chosen],
        )


class ProjectionNodes:
    """The payments for which nodes are cheaper than points. `rest` holds the others."""

    def __init__(self, binding: Binding, projections: Projections, precision: Precision) -> None:
        checks, guards = self.checks, self.guards = Rows(), Rows()
        self._binding, self._projections = binding, projections
        self._leg = owners(projections.starts)
        # Accuracy is relative to the notional, and a leg has many payments of that size.
        multiple = sum_lists(np.abs(projections.value), projections.starts)
        self._tolerances = TOLERANCES[precision] / np.maximum(
            multiple / np.maximum(projections.gross_sizes(), 1e-300), 1
        )
        signals = np.stack([projections.curve, projections.projection, projections.scale], axis=1)
        distinct, group_of_leg = np.unique(signals, axis=0, return_inverse=True)
        self._groups = []
        pointwise = np.ones(len(self._leg), bool)
        group_of_point = group_of_leg.ravel()[self._leg]
        sizes = np.bincount(group_of_point, minlength=len(distinct)) * ~binding.migrates(distinct[:, 0])
        shared = np.flatnonzero(widely_shared(sizes, _LEAST_POINTS)[group_of_point])
        horizons: dict[int, float] = {}
        for number, chosen in members(group_of_point[shared]):
            points = shared[chosen]
            group = _cheaper_part(self._group(points, *distinct[number].tolist()), POINT_PREMIUMS[precision])
            if len(group.point):
                self._groups.append(group)
                pointwise[group.point] = False
                for signal, times in zip(
                    distinct[number].tolist(), (projections.time, projections.end), strict=False
                ):
                    horizons[signal] = max(horizons.get(signal, 0), times[group.point].max())
                discount, constant, linear, quadratic = group.cells.polynomial()
                upper = quadratic[:, *np.triu_indices(_AXES)]
                add_checks(checks, group.cells.discount.columns, np.concatenate(list(discount)))
                add_checks(
                    checks, group.cells.projection.columns, np.concatenate([constant, *linear, *upper])
                )
        for signal, horizon in horizons.items():  # the error bound assumes these
            add_guards(guards, binding.curve(signal), horizon, FORMULA_GUARD)
        counts = np.bincount(self._leg[pointwise], minlength=len(projections))
        kept = {name: getattr(projections, name)[pointwise] for name in projections.RAGGED["starts"]}
        self.rest = replace(projections, starts=starts_of(counts), **kept).take(counts > 0)

    def _group(self, points: Ints, curve: int, projection: int, scale: int) -> _Group:
        all_points = self._projections
        time, start, end = all_points.time[points], all_points.start[points], all_points.end[points]
        discount, growth = self._binding.curve(curve), self._binding.curve(projection)
        pieces, ends = Pieces.up_to(discount, time.max()), Pieces.up_to(growth, end.max())
        piece, end_piece = segment_of(pieces.begin, time), segment_of(ends.begin, end)
        start_segment, started = segment_of(growth.knots, start), start == 0
        places = np.stack([time, end - time, np.where(started, 0, start - end)], axis=1)
        key = piece.astype(np.int64)
        for part in (end_piece, start_segment, started, *np.rint(12 * places[:, 1:].T).astype(np.int64)):
            if key.max() >> 31:  # numbered afresh, so that it cannot overflow
                key = np.unique(key, return_inverse=True)[1]
            key = key * (int(part.max()) - int(part.min()) + 1) + (part - int(part.min()))
        order = np.argsort(key, kind="stable")
        begins, places = np.diff(key[order], prepend=-1) != 0, places[order]
        cell, first = np.cumsum(begins) - 1, np.flatnonzero(begins)
        low, high = np.minimum.reduceat(places, first), np.maximum.reduceat(places, first)
        middle, half = (high + low) / 2, np.where(high - low > _SAME_TIME, (high - low) / 2, 0)
        segments = np.stack([pieces.segment[piece], ends.segment[end_piece], start_segment], axis=1)[
            order[first]
        ]
        tolerance = self._tolerances[self._leg[points]].min()
        cells = _Cells(discount, growth, scale, tolerance, segments, started[order[first]], middle, half)
        x = (places - middle[cell]) / np.where(half > 0, half, np.inf)[cell]
        return _Group(cells, points[order], cell, x, cells.node_counts())

    def terms(self, rows: Rows, rung: int) -> list[NodeTerms]:
        """Add the rows of a rung, and give the instruments' weights on them."""
        if not self._groups:
            return []
        # Most groups are small, so the points of all that have one shape of grid are weighed at once.
        placed = [(*self._add_rows(rows, group, rung), group.point, group.x) for group in self._groups]
        shapes, first_rows, all_points, x = map(np.concatenate, zip(*placed, strict=True))
        terms = []
        for shape, chosen in members(shapes):
            points, first_row = all_points[chosen], first_rows[chosen]
            weights = self._projections.value[points, None]
            for axis, count in enumerate(np.unravel_index(shape, _SHAPES)):
                if count > 1:  # a single node has all the weight
                    along = chebyshev.lagrange_weights(x[chosen, axis], int(count))
                    weights = (weights[:, :, None] * along[:, None]).reshape(len(points), -1)
            leg = self._leg[points]
            runs = np.flatnonzero((np.diff(leg, prepend=-1) != 0) | (np.diff(first_row, prepend=-1) != 0))
            instrument = self._projections.instrument[leg[runs]]
            terms.append(NodeTerms(instrument, first_row[runs], np.add.reduceat(weights, runs)))
        return terms

    def _add_rows(self, rows: Rows, group: _Group, rung: int) -> tuple[Ints, Ints]:
        """Gives the shape of each point's grid, and its first row."""
        shapes = np.ravel_multi_index(tuple(group.counts[:, rung].T), _SHAPES)
        order = np.argsort(shapes, kind="stable")
        sizes = group.counts[order, rung].prod(axis=1)
        grids = np.concatenate([_grid(shape) for shape in shapes[order].tolist()])
        loadings = group.cells.loadings(np.repeat(order, sizes), grids)
        first_rows = rows.add_growths(self._binding.powers(group.cells.scale), *loadings) + starts_of(sizes)
        return shapes[group.cell], first_rows[np.argsort(order)][group.cell]


@cache
def _grid(shape: int) -> Floats:
    """Node x axis."""
    axes = (chebyshev.nodes(int(count)) for count in np.unravel_index(shape, _SHAPES))
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, _AXES)


def _cheaper_part(group: _Group, premium: float) -> _Group:
    points, typical, most = np.bincount(group.cell), group.counts[:, 0].prod(axis=1), group.counts[:, -1]
    cheaper = typical * (2 * ROW_COST + points) < points * premium * _POINT_COST
    return group.take(
        cheaper & (most[:, 0] <= chebyshev.MOST_NODES) & (most[:, 1:].max(axis=1) <= _MOST_SHORT_NODES)
    )
