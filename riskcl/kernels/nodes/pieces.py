"""Curves cut into pieces, and payments cut into spans on them.

Between knots, a payment's relative change is exp(-a quadratic in its time). So each *piece* of a curve can be
interpolated at a few nodes.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcl.arrays import BLOCK, Floats, Ints, changes, owners, places, ranges, search_lists, starts_of
from riskcl.book.legs import Payments
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import BOUNDS
from riskcl.kernels.passes.binding import Curves, last_reached
from riskcl.market.shocks import ShockCurve

_LARGEST_SWING = 1.5


@dataclass(frozen=True)
class Pieces:
    """Some curves cut into intervals, each within one segment. They are numbered through the curves."""

    curve: ShockCurve  # all the families', joined
    starts: Ints  # of each curve's pieces
    segment: Ints
    begin: Floats
    half: Floats  # half-width, in years
    name: Ints | None  # curve x place. The sizes of different names add, since they move on their own

    @classmethod
    def up_to(
        cls,
        curves: Curves,
        family: Ints,
        horizon: Floats,
        bound: float = BOUNDS[-1],
        swing: float = _LARGEST_SWING,
        by_name: bool = False,
    ) -> Pieces:
        """Within `bound`, the exponent moves at most `swing` from a middle. Rounding grows as exp(2 x it)."""
        counts = curves.segments(family, horizon) + 1 - curves.starts[family]
        starts, segment = starts_of(counts), ranges(curves.starts[family], counts)
        begin, name = curves.joined.knots[segment], curves.name[family] if by_name else None
        end = np.roll(begin, -1)
        end[starts[1:] - 1] = horizon
        whole = cls(curves.joined, starts, segment, begin, (end - begin) / 2, name)
        # The swing is greatest at a segment's far end, where the slope is about linear + 2 x quadratic.
        linear, quadratic = whole.sizes
        parts = np.maximum(np.ceil(bound * (linear + quadratic) / swing), 1).astype(np.int64)
        half = np.repeat(whole.half / parts, parts)
        begin = np.repeat(begin, parts) + 2 * half * places(parts)
        return cls(curves.joined, starts_of(parts)[starts], np.repeat(segment, parts), begin, half, name)

    def holding(self, curve: Ints, time: Floats) -> Ints:
        """The piece of each of these times on these curves."""
        return last_reached(self.begin, self.starts, curve, time)

    @property
    def middle(self) -> Floats:
        return self.begin + self.half

    @cached_property
    def terms(self) -> Floats:
        """The loadings of x and of x^2 in the exponent, as x goes from -1 to 1 over each piece."""
        return np.array(self.curve.slopes(self.segment, self.middle, self.half))

    @cached_property
    def sizes(self) -> Floats:
        """Those two terms under a shock of unit size."""
        if self.name is None:
            return chebyshev.unit_sizes(self.terms)
        name = self.name[owners(self.starts)]
        each = [chebyshev.unit_sizes(self.terms * (name == own)) for own in range(name.max() + 1)]
        return np.add.reduce(each)

    def node_counts(self, bound: Floats | float, tolerance: float) -> Ints:
        linear, quadratic = (bound * size for size in self.sizes)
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
    def of(cls, payments: Payments, legs: Ints, pieces: Pieces, curve: Ints) -> Spans:
        """Each leg is on one of the pieces' curves."""
        ends = payments.starts[legs], payments.starts[legs + 1] - 1
        earliest, latest = (pieces.holding(curve, payments.time[at]) for at in ends)
        counts = latest + 1 - earliest
        leg, piece = np.repeat(legs, counts), ranges(earliest, counts)
        first = search_lists(
            payments.time, payments.starts[leg], payments.starts[leg + 1], pieces.begin[piece]
        )
        stop = np.roll(first, -1)
        stop[starts_of(counts)[1:] - 1] = payments.starts[legs + 1]
        filled = first < stop
        return cls(leg[filled], piece[filled], first[filled], stop[filled])

    @property
    def lengths(self) -> Ints:
        return self.stop - self.first

    def parts(self, chosen: Ints, run: Ints) -> list[Ints]:
        """The chosen spans, in parts that fit a core's cache. Neighbours of one `run` stay together."""
        cuts = np.flatnonzero(changes(run[chosen]))
        blocks = np.cumsum(self.stop[chosen] - self.first[chosen])[cuts] // BLOCK
        return np.split(chosen, cuts[changes(blocks)])[1:]

    def points(self, payments: Payments, chosen: Ints, pieces: Pieces) -> tuple[Ints | slice, Floats]:
        """The points of the chosen spans, and their places on their pieces, from -1 to 1."""
        piece, first, stop = self.piece[chosen], self.first[chosen], self.stop[chosen]
        lengths, half = stop - first, pieces.half[piece]
        points = slice(first[0], stop[-1]) if (first[1:] == stop[:-1]).all() else ranges(first, lengths)
        x = payments.time[points] - pieces.middle[piece].repeat(lengths)
        x *= (1 / np.where(half > 0, half, 1)).repeat(lengths)
        return points, x

    def moments(self, chosen: Ints, x: Floats, value: Floats, count: int) -> Floats:
        """K x span: the sums of value x T_k(x) over each chosen span's points."""
        starts = starts_of(self.stop[chosen] - self.first[chosen])[:-1]
        terms = chebyshev.polynomials(x, count, value)
        return np.array([np.add.reduceat(term, starts) for term in terms])
