"""Discounted payments on shared nodes: all the instruments on a curve share its nodes' exponentials."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import BLOCK, Floats, Ints, in_threads, members, starts_of
from riskcl.book.legs import Payments
from riskcl.kernels.device.description import Precision
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import (
    BOUNDS,
    MOST_TERMS,
    POINT_PREMIUMS,
    TOLERANCES,
    NodeTerms,
    add_checks,
    widely_shared,
)
from riskcl.kernels.nodes.pieces import Pieces, Spans
from riskcl.kernels.passes.binding import Binding
from riskcl.kernels.passes.payment_pass import POINT_COST
from riskcl.kernels.passes.rows import ROW_COST, Rows

_LEAST_LEGS = 48  # fewer are cheaper on nodes of their own


@dataclass(frozen=True)
class _Set:
    """The payments of one curve and one scale."""

    pieces: Pieces
    scale: int
    spans: Spans
    counts: Ints  # of nodes: rung x piece


@dataclass(frozen=True)
class _Moments:
    """Sums of value x T_k(x) for some spans, as many as the top rung needs. Lower rungs use the first few."""

    instrument: Ints
    piece: Ints  # numbered through the sets
    sums: Floats  # span x k


class PaymentNodes:
    """The legs for which shared nodes are cheapest. `rest` holds the others."""

    def __init__(self, binding: Binding, payments: Payments, precision: Precision) -> None:
        self.checks, self.guards = Rows(), Rows()
        self._binding = binding
        self._sets: list[_Set] = []
        pairs = payments.curve * len(binding.book.signals) + payments.scale
        leg_set = np.unique(pairs, return_inverse=True)[1]
        sizes = np.bincount(leg_set, ~binding.migrates(payments.curve))
        shared = np.flatnonzero(widely_shared(sizes, _LEAST_LEGS)[leg_set])
        on_nodes = np.zeros(len(payments), bool)
        for signal, chosen in members(payments.curve[shared]):
            legs = shared[chosen]
            pieces = Pieces.up_to(binding.curve(signal), payments.time[payments.starts[legs + 1] - 1].max())
            counts = pieces.node_counts(np.array(BOUNDS)[:, None], TOLERANCES[precision])
            typical, most = counts[0], counts[-1]
            if most.max() > chebyshev.MOST_NODES or most.sum() > MOST_TERMS:
                continue
            sets = []
            for scale, same in members(payments.scale[legs]):
                first, count = np.zeros_like(same), np.full_like(same, len(most))
                spans = Spans.of(payments, legs[same], pieces.begin, first, count)
                sets.append(_Set(pieces, scale, spans, counts))
            if sets := [each for each in sets if _nodes_are_cheaper(each.spans, typical, precision)]:
                add_checks(self.checks, pieces.curve.columns, np.concatenate(pieces.terms()))
            for each in sets:
                on_nodes[each.spans.leg] = True
            self._sets += sets
        self._moments = _moments(payments, self._sets) if self._sets else []
        self.rest = payments.take(~on_nodes)

    def terms(self, rows: Rows, rung: int) -> list[NodeTerms]:
        """Add the rows of a rung, and give the instruments' weights on them."""
        placed = [self._add_rows(rows, each, rung)[:-1] for each in self._sets]
        starts, terms = np.concatenate([*placed, [len(rows)]]), []
        for moments in self._moments:
            for count, chosen in members(np.diff(starts)[moments.piece]):
                weights = chebyshev.node_weights(moments.sums[chosen, :count])
                terms.append(NodeTerms(moments.instrument[chosen], starts[moments.piece[chosen]], weights))
        return terms

    def _add_rows(self, rows: Rows, legs: _Set, rung: int) -> Ints:
        """Gives the `starts` of each piece's rows. A piece without payments has none."""
        pieces = legs.pieces
        is_used = np.bincount(legs.spans.piece, minlength=len(pieces.half)) > 0
        counts = legs.counts[rung] * is_used
        piece = np.repeat(np.arange(len(counts)), counts)
        x = np.concatenate([chebyshev.nodes(count) for count in counts.tolist()])
        time = pieces.middle[piece] + pieces.half[piece] * x
        exponents = pieces.curve.exponents(pieces.segment[piece], time)
        return rows.add_discounts(self._binding.powers(legs.scale), exponents) + starts_of(counts)


def _moments(payments: Payments, sets: list[_Set]) -> list[_Moments]:
    """Of all the sets at once, since most are small."""
    firsts = starts_of(np.array([len(each.pieces.half) for each in sets]))
    spans = Spans(*map(np.concatenate, zip(*(vars(each.spans).values() for each in sets), strict=True)))
    spans = replace(spans, piece=spans.piece + np.repeat(firsts[:-1], [len(each.spans.leg) for each in sets]))
    pieces = ((each.pieces.middle, each.pieces.half, each.counts[-1]) for each in sets)
    middle, half, most = map(np.concatenate, zip(*pieces, strict=True))

    def summed(part: tuple[Ints, int]) -> _Moments:
        chosen, count = part
        points, x = spans.points(payments, chosen, middle, half)
        sums = spans.moments(chosen, x, payments.value.take(points), count)
        return _Moments(payments.instrument[spans.leg[chosen]], spans.piece[chosen], sums)

    return in_threads(summed, spans.parts(np.arange(len(spans.leg)), most), len(payments.time) > BLOCK)


def _nodes_are_cheaper(spans: Spans, counts: Ints, precision: Precision) -> bool:
    nodes = ROW_COST * counts[np.unique(spans.piece)].sum() + 2 * counts[spans.piece].sum()
    return bool(nodes < POINT_PREMIUMS[precision] * POINT_COST * (spans.lengths + 1).sum())
