"""Discounted payments on nodes that a work-group forms for itself, for curves that few instruments share.

There is no ladder here. The nodes of a piece are accurate while its exponent's slope and bend are within
limits, which payments.cl checks wherever it forms them. So one issuer's large move slows that issuer alone.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints, members, places, starts_of
from riskcl.book.legs import Payments
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import PAYMENT_GUARD
from riskcl.kernels.nodes.pieces import Pieces, Spans
from riskcl.kernels.passes.binding import Binding, at_places, in_records, nonzero_places
from riskcl.kernels.passes.rows import NO_COLUMN
from riskcl.market.shocks import Loadings

OWN_BOUND = 0.05  # roughly, the largest shock to each of a curve's names; one may use what another leaves
_LARGEST_SWING = 1.0  # less than on shared nodes, whose exponentials are made in float64
NEVER = 1 << 40  # a number of nodes that no payments repay


@dataclass(frozen=True)
class OwnPieces:
    """The pieces of every family of curves in some payments, numbered through, and the payments on them."""

    spans: Spans
    middle: Floats
    half: Floats
    counts: Ints  # of nodes
    limits: Floats  # piece x 2, as payments.cl reads them
    terms: Loadings  # places in a family's columns, and their weights as payments.cl reads them
    _columns: Ints  # the families' columns, flat
    _first_column: Ints  # of each leg's curve

    @classmethod
    def of(cls, binding: Binding, payments: Payments, tolerance: float | None) -> OwnPieces:
        """Without a tolerance there are no nodes."""
        family_of, member = binding.locate(payments.curve)
        last_time = payments.time[payments.starts[1:] - 1]
        first_piece, piece_count, first_column = np.zeros((3, len(payments)), np.int64)
        tables, terms, columns, piece_total, column_total = [], [], [], 0, 0
        for number, legs in members(family_of):
            family = binding.families[number]
            curve, horizon = binding.curve(family.signals[0]), last_time[legs].max()
            pieces = Pieces.up_to(curve, horizon, OWN_BOUND, _LARGEST_SWING, family.name)
            count = len(pieces.half)
            counts = pieces.node_counts(OWN_BOUND, tolerance) if tolerance else np.full(count, NEVER)
            tables.append((pieces.begin, pieces.half, counts, OWN_BOUND * np.stack(pieces.sizes(), axis=1)))
            terms.append((piece_total + np.arange(count), _terms(pieces)))
            columns.append(family.columns.ravel())
            first_piece[legs], piece_count[legs] = piece_total, count
            first_column[legs] = column_total + member[legs] * family.columns.shape[1]
            piece_total, column_total = piece_total + count, column_total + family.columns.size
        begin, half, counts, largest = (np.concatenate(part) for part in zip(*tables, strict=True))
        return cls(
            Spans.of(payments, np.arange(len(payments)), begin, first_piece, piece_count),
            begin + half,
            half,
            np.where(counts > chebyshev.MOST_NODES, NEVER, counts),
            math.log(2) / np.where(largest > 0, largest, np.inf),
            in_records(terms, piece_total),
            np.concatenate([*columns, [NO_COLUMN]]),
            first_column,
        )

    def columns(self, leg: Ints, piece: Ints) -> Ints:
        """The scenario columns of the terms of legs' curves on pieces."""
        place = self.terms.columns[piece]
        return self._columns[np.where(place == NO_COLUMN, -1, self._first_column[leg, None] + place)]

    def nodes(self, piece: Ints) -> Floats:
        """The nodes of these pieces, one piece after another."""
        counts = self.counts[piece]
        table = [chebyshev.nodes(count) for count in range(counts.max(initial=0) + 1)]
        first = starts_of(np.arange(len(table)))
        return np.concatenate(table)[np.repeat(first[counts], counts) + places(counts)]


def _terms(pieces: Pieces) -> Loadings:
    constant = pieces.curve.exponents(pieces.segment, pieces.middle).weights
    weights = np.stack([constant, *pieces.terms()], axis=1)
    place, kept = nonzero_places(weights)
    weights = at_places(weights, place)
    guarded = np.abs(weights).sum(axis=1, keepdims=True) / PAYMENT_GUARD
    loadings = np.concatenate([weights / -math.log(2), guarded], axis=1)
    return Loadings(np.where(kept, place, NO_COLUMN), loadings.transpose(0, 2, 1))
