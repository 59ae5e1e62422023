"""Discounted payments on shared nodes.

Between knots, a payment's relative change is exp(-a quadratic in its time). So each *piece* of a curve is
interpolated at a few nodes, and all the instruments on that curve share the nodes' exponentials.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from riskcl.arrays import BLOCK, Floats, Ints, in_threads, members, places, ranges, starts_of
from riskcl.book.legs import Payments
from riskcl.kernels.device.description import Precision
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import BOUNDS, POINT_PREMIUMS, TOLERANCES, NodeTerms, add_checks
from riskcl.kernels.passes.base import Binding
from riskcl.kernels.passes.payment_pass import POINT_COST, cut_at_knots
from riskcl.kernels.passes.rows import ROW_COST, Rows
from riskcl.market.shocks import ShockCurve

# The exponent's largest swing from a piece's middle, on the top rung. Rounding grows as exp(2 x this).
_LARGEST_SWING = 1.5
_MOST_ROWS = 2048  # for one curve: more would be summed too inexactly in float32


@dataclass(frozen=True)
class Pieces:
    """A curve cut into intervals, each within one segment."""

    curve: ShockCurve
    segment: Ints
    begin: Floats
    half: Floats  # half-width, in years

    @classmethod
    def up_to(cls, curve: ShockCurve, horizon: float) -> Pieces:
        segment = np.flatnonzero(curve.knots <= horizon)
        begin = curve.knots[segment]
        whole = cls(curve, segment, begin, np.diff(begin, append=horizon) / 2)
        # The swing is greatest at a segment's far end, where the slope is about linear + 2 x quadratic.
        linear, quadratic = (chebyshev.unit_sizes(term) for term in whole.terms())
        parts = np.maximum(np.ceil(BOUNDS[-1] * (linear + quadratic) / _LARGEST_SWING), 1).astype(np.int64)
        half = np.repeat(whole.half / parts, parts)
        return cls(curve, np.repeat(segment, parts), np.repeat(begin, parts) + 2 * half * places(parts), half)

    @property
    def middle(self) -> Floats:
        return self.begin + self.half

    def terms(self) -> tuple[Floats, Floats]:
        """The loadings of x and of x^2 in the exponent, as x goes from -1 to 1 over each piece."""
        return self.curve.slopes(self.segment, self.middle, self.half)

    def node_counts(self, bound: float, tolerance: float) -> Ints:
        linear, quadratic = (bound * chebyshev.unit_sizes(term) for term in self.terms())
        # The error is relative to each payment's own value, which may be the least on the piece.
        allowed = tolerance * np.exp(-linear - quadratic)
        return chebyshev.nodes_needed(chebyshev.exponential_series(linear, quadratic), allowed)


@dataclass(frozen=True)
class _Runs:
    """The payments of one curve and one scale, in runs that share a leg and a piece."""

    pieces: Pieces
    scale: int
    leg: Ints
    piece: Ints
    first: Ints
    stop: Ints


@dataclass(frozen=True)
class _Moments:
    """Sums of value x T_k(x) for some runs, as many as the top rung needs. Lower rungs use the first few."""

    group: int
    instrument: Ints
    piece: Ints
    sums: Floats  # run x k


class PaymentNodes:
    """The legs for which nodes are cheaper than points. `rest` holds the others."""

    def __init__(self, binding: Binding, payments: Payments, precision: Precision, checks: Rows) -> None:
        self._binding, self._payments, self._tolerance = binding, payments, TOLERANCES[precision]
        self._groups: list[_Runs] = []
        on_nodes, work = np.zeros(len(payments), bool), []
        for signal, legs in members(payments.curve):
            pieces = Pieces.up_to(binding.curve(signal), payments.time[payments.starts[legs + 1] - 1].max())
            typical, most = (pieces.node_counts(bound, self._tolerance) for bound in (BOUNDS[0], BOUNDS[-1]))
            if most.max() > chebyshev.MOST_NODES or most.sum() > _MOST_ROWS:
                continue
            groups = [
                _Runs(pieces, scale, *cut_at_knots(payments, legs[same], pieces.begin))
                for scale, same in members(payments.scale[legs])
            ]
            if groups := [runs for runs in groups if _nodes_are_cheaper(runs, typical, precision)]:
                add_checks(checks, pieces.curve.columns, np.concatenate(pieces.terms()))
            for runs in groups:
                on_nodes[runs.leg] = True
                for count, chosen in members(most[runs.piece]):
                    blocks = np.cumsum(runs.stop[chosen] - runs.first[chosen]) // BLOCK
                    parts = np.split(chosen, np.flatnonzero(np.diff(blocks)) + 1)
                    work += [(len(self._groups), part, count) for part in parts]
                self._groups.append(runs)
        self._moments = in_threads(lambda item: self._sum_moments(*item), work)
        self.rest = payments.take(~on_nodes)

    def _sum_moments(self, group: int, chosen: Ints, count: int) -> _Moments:
        payments, runs = self._payments, self._groups[group]
        piece, lengths = runs.piece[chosen], runs.stop[chosen] - runs.first[chosen]
        points, starts = ranges(runs.first[chosen], lengths), starts_of(lengths)[:-1]
        half = runs.pieces.half[piece]
        x = payments.time.take(points) - np.repeat(runs.pieces.middle[piece], lengths)
        x *= np.repeat(1 / np.where(half > 0, half, 1), lengths)
        terms = chebyshev.polynomials(x, count, payments.value.take(points))
        sums = np.stack([np.add.reduceat(term, starts) for term in terms], axis=1)
        return _Moments(group, payments.instrument[runs.leg[chosen]], piece, sums)

    def terms(self, rows: Rows, rung: int) -> list[NodeTerms]:
        """Add the rows of a rung, and give the instruments' weights on them."""
        placed = [self._add_rows(rows, runs, BOUNDS[rung]) for runs in self._groups]
        terms = []
        for moments in self._moments:
            starts = placed[moments.group]
            for count, chosen in members(np.diff(starts)[moments.piece]):
                weights = chebyshev.node_weights(moments.sums[chosen, :count])
                terms.append(NodeTerms(moments.instrument[chosen], starts[moments.piece[chosen]], weights))
        return terms

    def _add_rows(self, rows: Rows, runs: _Runs, bound: float) -> Ints:
        """Gives the `starts` of each piece's rows. A piece without payments has none."""
        pieces = runs.pieces
        is_used = np.bincount(runs.piece, minlength=len(pieces.half)) > 0
        counts = pieces.node_counts(bound, self._tolerance) * is_used
        piece = np.repeat(np.arange(len(counts)), counts)
        x = np.concatenate([chebyshev.nodes(count) for count in counts.tolist()])
        time = pieces.middle[piece] + pieces.half[piece] * x
        exponents = pieces.curve.exponents(pieces.segment[piece], time)
        return rows.add_discounts(self._binding.powers(runs.scale), exponents) + starts_of(counts)


def _nodes_are_cheaper(runs: _Runs, counts: Ints, precision: Precision) -> bool:
    nodes = ROW_COST * counts[np.unique(runs.piece)].sum() + 2 * counts[runs.piece].sum()
    return bool(nodes < POINT_PREMIUMS[precision] * POINT_COST * (runs.stop - runs.first + 1).sum())
