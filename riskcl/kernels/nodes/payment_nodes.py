"""Discounted payments on shared nodes: all the instruments on a curve share its nodes' exponentials."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import (
    Ints,
    changes,
    in_threads,
    largest_by,
    members,
    owners,
    ranked,
    starts_of,
    sum_lists,
    take_lists,
)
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
from riskcl.market.shocks import Loadings

_LEAST_LEGS = 48  # fewer are cheaper on nodes of their own


class PaymentNodes:
    """The legs for which shared nodes are cheapest. `rest` holds the others."""

    def __init__(self, binding: Binding, payments: Payments, precision: Precision) -> None:
        self.checks, self.guards = Rows(), Rows()
        self._binding = binding
        # The legs of one curve and one scale are a *set*.
        leg_set = ranked(payments.curve, payments.scale)[1]
        sizes = np.bincount(leg_set, ~binding.migrates(payments.curve))
        shared = np.flatnonzero(widely_shared(sizes, _LEAST_LEGS)[leg_set])
        first, leg_set = ranked(leg_set[shared])
        curve, scale = payments.curve[shared[first]], payments.scale[shared[first]]
        last_time = payments.time[payments.starts[shared + 1] - 1]
        horizon = largest_by(payments.curve[shared], last_time, len(binding.book.signals))[curve]
        pieces = self._pieces = Pieces.up_to(binding.curves, binding.family_of(curve), horizon)
        spans, owner = Spans.of(payments, shared, pieces, leg_set), owners(pieces.starts)
        counts = pieces.node_counts(np.array(BOUNDS)[:, None], TOLERANCES[precision])  # rung x piece
        typical, most = counts[0], counts[-1]

        users, points = (np.bincount(spans.piece, each, len(owner)) for each in (None, spans.lengths))
        on_nodes = sum_lists(typical * (ROW_COST * (users > 0) + 2 * users), pieces.starts)
        is_kept = on_nodes < POINT_PREMIUMS[precision] * POINT_COST * sum_lists(points + users, pieces.starts)
        is_kept &= sum_lists(most, pieces.starts) <= MOST_TERMS
        is_kept[owner[most > chebyshev.MOST_NODES]] = False
        self._counts = counts * (is_kept[owner] & (users > 0))
        self._curve, self._scale = curve[owner], scale[owner]

        kept = np.flatnonzero(is_kept)
        leaders = kept[changes(curve[kept])]  # a curve's sets have the same pieces
        checked = take_lists(pieces.starts, leaders)[1]
        terms = pieces.terms[:, checked].swapaxes(0, 1)
        add_checks(self.checks, binding.curve_columns[self._curve[checked]], terms)

        # Sums of value x T_k(x), as k x span: as many as the top rung needs. Lower rungs use the first few.
        self._moments = np.empty((self._counts.max(initial=0), len(spans.leg)))
        self._instrument, self._piece = payments.instrument[spans.leg], spans.piece

        def sum_moments(chosen: Ints) -> None:
            points, x = spans.points(payments, chosen, pieces)
            count = most[spans.piece[chosen]].max()
            self._moments[:count, chosen] = spans.moments(chosen, x, payments.value[points], count)

        parts = spans.parts(np.flatnonzero(is_kept[owner][spans.piece]), spans.first)
        in_threads(sum_moments, parts, len(parts) > 3)
        is_left = np.ones(len(payments), bool)
        is_left[shared[is_kept[leg_set]]] = False
        self.rest = payments.take(is_left)

    def terms(self, rows: Rows, rung: int) -> list[NodeTerms]:
        """Add the rows of a rung, and give the instruments' weights on them."""
        binding, pieces, counts = self._binding, self._pieces, self._counts[rung]
        piece = np.repeat(np.arange(len(counts)), counts)
        time = pieces.middle[piece] + pieces.half[piece] * chebyshev.all_nodes(counts)
        weights = pieces.curve.exponents(pieces.segment[piece], time).weights
        exponents = Loadings(binding.curve_columns[self._curve[piece]], weights)
        starts = rows.add_discounts(binding.products(self._scale[piece]), exponents) + starts_of(counts)
        terms = []
        for count, chosen in members(counts[self._piece]):
            if count:
                weights = chebyshev.node_weights(self._moments[:count].take(chosen, axis=1))
                terms.append(NodeTerms(self._instrument[chosen], starts[self._piece[chosen]], weights.T))
        return terms
