"""A curve's long end, by Smith-Wilson or by Solvency II's method of 2027.

Write y for minus the log discount factor, u for the ultimate forward rate, and w = 1 - exp(-alpha h). Then h
years after the long end starts, y has grown by u h and a *bend*: gap x w by the 2027 method, and
-log(1 - gap x w) by Smith-Wilson. The *gap* is the forward rate at the start, less u, over alpha.

So the liquid pillars reach the long end through two numbers only: y at the start, and the gap.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from riskcl.arrays import Array, Floats
from riskcl.market.curves import Curve, segment_of

Method = Literal["smith_wilson", "solvency2_2027"]
END = 300.0  # years: nothing is fitted beyond
SAME_TENOR = 0.05  # years: leap days, spot lags and holidays part one tenor's times by less
LARGEST_GAP = 0.98  # at one, Smith-Wilson's discount factors reach zero

_TOLERANCE = 4e-6  # of a shocked zero rate
_LARGEST_MOVE = 0.4  # of the forward rate at the start, for which the tolerance holds
_USUAL_MOVE, _USUAL_SHOCK = 0.08, 0.04  # such a move gives coefficients of this size, as a rate's shock has
_LEAST_SCALE = 1e-3  # keeps rounding out of the coefficients of pieces that hardly bend


@dataclass(frozen=True, eq=False)
class LongEnd:
    method: Method
    ultimate: float  # continuously compounded
    alpha: float
    gap: float
    times: Floats  # of the pillars that it is fitted to. It starts at the last, which need not be the latest
    weights: Floats  # of each pillar in the change of the gap, as `gap_change` uses them

    @property
    def start(self) -> float:
        return float(self.times[-1])

    @cached_property
    def reach(self) -> float:
        """Shocks at later times are unused."""
        return float(self.times.max()) + SAME_TENOR

    @property
    def is_smith_wilson(self) -> bool:
        return self.method == "smith_wilson"

    def converged(self, time: Floats) -> Floats:
        return -np.expm1(-self.alpha * (time - self.start))

    def bend(self, time: Floats, gap: Floats | float) -> Floats:
        linear = gap * self.converged(time)
        return -np.log1p(-linear) if self.is_smith_wilson else linear

    def rates(self, time: Floats, rate_at_start: float) -> Floats:
        grown = self.ultimate * (time - self.start) + self.bend(time, self.gap)
        return (rate_at_start * self.start + grown) / time

    @property
    def gap_limits(self) -> tuple[float, float]:
        """The least and the greatest change of the gap. Smith-Wilson's is held within them."""
        widest = _LARGEST_MOVE / self.alpha
        return -widest, min(widest, LARGEST_GAP - self.gap) if self.is_smith_wilson else widest

    def gap_change(self, exponents: Floats) -> Floats:
        """From shock x time at each pillar, on the last axis. ordinary.cl does the same."""
        if not self.is_smith_wilson:
            return exponents @ self.weights
        return np.clip(np.expm1(-exponents) @ self.weights * np.exp(exponents[..., -1]), *self.gap_limits)

    def bend_change(self, leverage: Floats, gap_change: Floats) -> Floats:
        """The axes of `gap_change`, then those of `leverage`."""
        linear = np.multiply.outer(gap_change, leverage)
        return -np.log1p(-linear) if self.is_smith_wilson else linear

    def leverage(self, time: Floats) -> Floats:
        """The slope of the bend in the gap."""
        share = self.converged(time)
        return share / (1 - self.gap * share) if self.is_smith_wilson else share

    @cached_property
    def pieces(self) -> LongPieces:
        """Each piece is as long as the tolerance allows, under any move within the limits."""
        lowest, highest = self.gap_limits
        changes = np.concatenate([limit * (1 - np.linspace(0, 0.9, 10) ** 2) for limit in (lowest, highest)])
        widths, x = 1.1 ** np.arange(-50, 62), np.array([-1, 0, 1, -0.7, -0.5, 0.5, 0.7])
        knots, fine = [self.start], 0

        def count_fine(tried: Array) -> int:
            """How many of these widths come before the first that is too long."""
            bends = self.bend_change(self.leverage(knots[-1] + np.outer(tried, x + 1) / 2), changes)
            first, middle, last = (bends[..., at, None] for at in range(3))
            fitted = middle + x * ((last - first) / 2 + x * ((last + first) / 2 - middle))
            errors = np.abs(fitted - bends).max(axis=0).max(axis=1)
            return int(np.minimum.accumulate(errors <= _TOLERANCE * knots[-1]).sum())

        while knots[-1] < END:
            first = max(fine - 2, 0)  # the pieces grow slowly, so a few widths near the last nearly always do
            near = count_fine(widths[first : first + 8])
            fine = first + near if 0 < near < 8 else count_fine(widths)
            knots.append(min(knots[-1] + widths[max(fine - 1, 0)], END))
        times = np.array(knots)
        samples = np.stack([times[:-1], (times[:-1] + times[1:]) / 2, times[1:]], axis=1)
        leverage = self.leverage(samples)
        if not self.is_smith_wilson:
            scale = np.array([_USUAL_MOVE / self.alpha / _USUAL_SHOCK])
            return LongPieces(times, leverage, scale, _through(leverage)[:, :, None] * scale)
        usual = np.clip(np.array([-1, 1]) * _USUAL_MOVE / self.alpha, lowest, 0.9 * highest)
        curvature = np.abs(_through(self.bend_change(leverage, usual))[..., 2]).max(axis=0)
        sizes = np.stack([leverage[:, 2] * _USUAL_MOVE / self.alpha, curvature], axis=1)
        scales, piece = np.maximum(sizes / _USUAL_SHOCK, _LEAST_SCALE).ravel(), np.arange(len(samples))
        shapes = np.zeros((len(piece), 3, len(scales)))
        shapes[piece[1:], :, 2 * piece[:-1]] = 0.5, -0.5, 0
        shapes[piece, :, 2 * piece] = 0.5, 0.5, 0
        shapes[piece, :, 2 * piece + 1] = -1, 0, 1
        return LongPieces(times, leverage, scales, shapes * scales)

    def coefficients(self, exponents: Floats) -> Floats:
        """The long end's columns, from shock x time at each pillar. Both are on the last axis."""
        gap_change = self.gap_change(exponents)
        if not self.is_smith_wilson:
            return gap_change[..., None] / self.pieces.scales
        bends = self.bend_change(self.pieces.leverage, gap_change)
        found = np.stack([bends[..., 2], _through(bends)[..., 2]], axis=-1)
        return found.reshape(*exponents.shape[:-1], -1) / self.pieces.scales


def _through(samples: Floats) -> Floats:
    """a, b and c of the quadratic a + b x + c x^2 through the values at -1, 0 and 1, on the last axis."""
    first, middle, last = np.moveaxis(samples, -1, 0)
    return np.stack([middle, (last - first) / 2, (last + first) / 2 - middle], axis=-1)


@dataclass(frozen=True)
class LongPieces:
    """The change of the bend, as a + b x + c x^2 on each piece, where x goes from -1 to 1.

    It is linear in some further columns, so pricing stays linear. The 2027 method has one: the change of the
    gap. Smith-Wilson has two a piece: the value at its end, and c. Neighbours share the value between them,
    so that a forward rate across two pieces is not a small difference of large terms.
    """

    times: Floats  # at which pieces start, and the last ends
    leverage: Floats  # at each piece's start, middle and end
    scales: Floats  # what each column is divided by, to be as large as a rate's shock
    shapes: Floats  # piece x (a, b, c) x column

    def quadratics(self, knots: Floats) -> Floats:
        """As `Curve.quadratics`, with the weights of the columns. Zero before the start."""
        piece = segment_of(self.times[:-1], knots)
        half = np.diff(self.times)[piece] / 2
        x = np.minimum((knots - self.times[piece]) / half - 1, 1)
        step, zero = (knots < self.times[-1]) / half, np.zeros(len(knots))
        powers = np.array([[zero + 1, x, x * x], [zero, step, 2 * x * step], [zero, zero, step * step]])
        return np.einsum("upk,kpc->kuc", powers * (knots >= self.times[0]), self.shapes[piece])


@dataclass(frozen=True, kw_only=True)
class ExtrapolatedCurve(Curve):
    """Its pillars are the liquid ones, and then enough to trace the long end."""

    long_end: LongEnd
    quoted: Curve = field(repr=False)  # all the quotes, with no volatility adjustment
    volatility_adjustment: float = 0.0  # continuously compounded

    @property
    def shape(self) -> tuple[object, ...]:
        return self.times.tobytes(), self.log_linear, self.flat_forward
