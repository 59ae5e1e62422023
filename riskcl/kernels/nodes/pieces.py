"""Curves cut into pieces, and payments cut into spans on them.

Between knots, a payment's relative change is exp(-a quadratic in its time). So each *piece* of a curve can be
interpolated at a few nodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import BLOCK, Floats, Ints, members, places, ranges, search_lists, starts_of
from riskcl.book.legs import Payments
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import BOUNDS
from riskcl.market.shocks import ShockCurve

_LARGEST_SWING = 1.5


@dataclass(frozen=True)
class Pieces:
    """A curve cut into intervals, each within one segment."""

    curve: ShockCurve
    segment: Ints
    begin: Floats
    half: Floats  # half-width, in years
    name: Ints  # of each column. The sizes of different names add, since they move on their own

    @classmethod
    def up_to(
        cls,
        curve: ShockCurve,
        horizon: float,
        bound: float = BOUNDS[-1],
        swing: float = _LARGEST_SWING,
        name: Ints | None = None,
    ) -> Pieces:
        """Within `bound`, the exponent moves at most `swing` from a middle. Rounding grows as exp(2 x it)."""
        name = np.zeros(len(curve.columns), np.int64) if name is None else name
        segment = np.flatnonzero(curve.knots <= horizon)
        begin = curve.knots[segment]
        whole = cls(curve, segment, begin, np.diff(begin, append=horizon) / 2, name)
        # The swing is greatest at a segment's far end, where the slope is about linear + 2 x quadratic.
        linear, quadratic = whole.sizes()
        parts = np.maximum(np.ceil(bound * (linear + quadratic) / swing), 1).astype(np.int64)
        half = np.repeat(whole.half / parts, parts)
        begin = np.repeat(begin, parts) + 2 * half * places(parts)
        return cls(curve, np.repeat(segment, parts), begin, half, name)

    @property
    def middle(self) -> Floats:
        return self.begin + self.half

    def terms(self) -> tuple[Floats, Floats]:
        """The loadings of x and of x^2 in the exponent, as x goes from -1 to 1 over each piece."""
        return self.curve.slopes(self.segment, self.middle, self.half)

    def sizes(self) -> tuple[Floats, Floats]:
        """Those two terms under a shock of unit size."""
        terms, sizes = np.stack(self.terms()), np.zeros((2, len(self.half)))
        for name in range(self.name.max(initial=-1) + 1):
            sizes += chebyshev.unit_sizes(terms[..., self.name == name])
        return sizes[0], sizes[1]

    def node_counts(self, bound: Floats | float, tolerance: float) -> Ints:
        linear, quadratic = (bound * size for size in self.sizes())
        # The error is relative to each payment's own value, which may be the least on the piece.
        allowed = tolerance * np.exp(-linear - quadratic)
        return chebyshev.nodes_needed(chebyshev.exponential_series(linear, quadratic), allowed)


@dataclass(frozen=True)
class Spans:
    """Runs of payments that share a leg and a piece."""

    leg: Ints
    piece: Ints
    first: Ints
    stop: Ints

    @classmethod
    def of(cls, payments: Payments, legs: Ints, begin: Floats, first_piece: Ints, pieces: Ints) -> Spans:
        """Each leg is on its number of `pieces`, from its first. `begin` is the time at which each starts."""
        leg, piece = np.repeat(legs, pieces), ranges(first_piece, pieces)
        first = search_lists(payments.time, payments.starts[leg], payments.starts[leg + 1], begin[piece])
        stop = np.roll(first, -1)
        stop[starts_of(pieces)[1:] - 1] = payments.starts[legs + 1]
        filled = first < stop
        return cls(leg[filled], piece[filled], first[filled], stop[filled])

    @property
    def lengths(self) -> Ints:
        return self.stop - self.first

    def parts(self, chosen: Ints, counts: Ints) -> Iterator[tuple[Ints, int]]:
        """The chosen spans, by their pieces' counts of nodes, in parts that fit a core's cache."""
        lengths = self.lengths
        for count, same in members(counts[self.piece[chosen]]):
            blocks = np.cumsum(lengths[chosen[same]]) // BLOCK
            yield from ((part, count) for part in np.split(chosen[same], np.flatnonzero(np.diff(blocks)) + 1))

    def points(self, payments: Payments, chosen: Ints, middle: Floats, half: Floats) -> tuple[Ints, Floats]:
        """The points of the chosen spans, and their places on their pieces, from -1 to 1."""
        piece, lengths = self.piece[chosen], self.stop[chosen] - self.first[chosen]
        points = ranges(self.first[chosen], lengths)
        x = payments.time.take(points) - np.repeat(middle[piece], lengths)
        x *= np.repeat(1 / np.where(half[piece] > 0, half[piece], 1), lengths)
        return points, x

    def moments(self, chosen: Ints, x: Floats, value: Floats, count: int) -> Floats:
        """Span x k: the sums of value x T_k(x) over each chosen span's points."""
        starts = starts_of(self.stop[chosen] - self.first[chosen])[:-1]
        terms = chebyshev.polynomials(x, count, value)
        return np.stack([np.add.reduceat(term, starts) for term in terms], axis=1)
