"""Discounted payments on nodes that a work-group forms for itself, for curves that few instruments share.

There is no ladder here. The nodes of a piece are accurate while its exponent's slope and bend are within
limits, which payments.cl checks wherever it forms them. So one issuer's large move slows that issuer alone.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints, largest_by, ranked
from riskcl.book.legs import Payments
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import PAYMENT_GUARD
from riskcl.kernels.nodes.pieces import Pieces, Spans
from riskcl.kernels.passes.binding import Binding, at_places, nonzero_places
from riskcl.kernels.passes.rows import NO_COLUMN
from riskcl.market.shocks import Loadings

OWN_BOUND = 0.05  # roughly, the largest shock to each of a curve's names; one may use what another leaves
_LARGEST_SWING = 1.0  # less than on shared nodes, whose exponentials are made in float64
NEVER = 1 << 40  # a number of nodes that no payments repay


@dataclass(frozen=True)
class OwnPieces:
    """The pieces of every family of curves in some payments, numbered through, and the payments on them."""

    spans: Spans
    cut: Pieces
    counts: Ints  # of nodes
    limits: Floats  # piece x 2, as payments.cl reads them
    terms: Loadings  # places in a family's columns, and their weights as payments.cl reads them

    @classmethod
    def of(cls, binding: Binding, payments: Payments, tolerance: float | None) -> OwnPieces:
        """Without a tolerance there are no nodes."""
        family = binding.family_of(payments.curve)
        first, curve = ranked(family)
        horizon = largest_by(curve, payments.time[payments.starts[1:] - 1], len(first))
        pieces = Pieces.up_to(binding.curves, family[first], horizon, OWN_BOUND, _LARGEST_SWING, by_name=True)
        counts = pieces.node_counts(OWN_BOUND, tolerance) if tolerance else np.full(len(pieces.half), NEVER)
        largest = OWN_BOUND * pieces.sizes.T
        return cls(
            Spans.of(payments, np.arange(len(payments)), pieces, curve),
            pieces,
            np.where(counts > chebyshev.MOST_NODES, NEVER, counts),
            math.log(2) / np.where(largest > 0, largest, np.inf),
            _terms(pieces),
        )

    def columns(self, binding: Binding, signal: Ints, piece: Ints) -> Ints:
        """The scenario columns of the terms of curves on pieces."""
        place, table = self.terms.columns.take(piece, axis=0), binding.curve_columns
        return np.where(place == NO_COLUMN, NO_COLUMN, table.take(signal[:, None] * table.shape[1] + place))


def _terms(pieces: Pieces) -> Loadings:
    constant = pieces.curve.exponents(pieces.segment, pieces.middle).weights
    weights = np.stack([constant, *pieces.terms], axis=1)
    place, kept = nonzero_places(weights)
    weights = at_places(weights, place, kept)
    guarded = np.abs(weights).sum(axis=1, keepdims=True) / PAYMENT_GUARD
    loadings = np.concatenate([weights / -math.log(2), guarded], axis=1)
    return Loadings(np.where(kept, place, NO_COLUMN), loadings.transpose(0, 2, 1))
