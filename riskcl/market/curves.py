"""Interpolation of curves and surfaces. Levels and shocks share it.

A curve's values may have a trailing axis. With an identity matrix for values, the results are the weights
of the pillars, which is how shocks are laid out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Array, Floats, Ints, owners, starts_of


def bracket(pillars: Floats, at: Floats) -> tuple[Ints, Ints, Floats]:
    """The pillars on either side of each point, and the weight of the upper one. Flat beyond the ends."""
    lower = np.clip(np.searchsorted(pillars, at, side="right") - 1, 0, len(pillars) - 1)
    upper = np.minimum(lower + 1, len(pillars) - 1)
    return lower, upper, upper_weight(pillars[lower], pillars[upper], at)


def upper_weight(lower: Floats, upper: Floats, at: Floats) -> Floats:
    width = upper - lower
    return np.maximum(at - lower, 0) / np.where(width > 0, width, np.inf)


def sortable_pairs(first: Array, second: Array) -> Array:
    """Complex numbers, since NumPy sorts and searches them by one part and then by the other."""
    return np.stack(np.broadcast_arrays(first, second), axis=-1).astype(float).view(complex)[..., 0]


def _along_first(factor: Array, values: Array) -> Array:
    return factor.reshape(factor.shape + (1,) * (values.ndim - 1))


def interpolate(pillars: Floats, values: Floats, at: Floats) -> Floats:
    """Linear between pillars, and flat beyond them."""
    lower, upper, weight = bracket(pillars, at)
    weight = _along_first(weight, values)
    return values[lower] * (1 - weight) + values[upper] * weight


@dataclass(frozen=True)
class Curve:
    """Values at pillars (years, ascending). A flat curve or a scalar has one pillar."""

    times: Floats
    values: Floats
    log_linear: bool = False  # between pillars, value x time is linear: log-linear discount factors
    flat_forward: bool = False  # beyond the last pillar the forward rate is flat, and not the value

    def at(self, time: Floats, second: Floats | None = None) -> Floats:
        inside = self._interpolated(time)
        if not self.flat_forward or len(self.times) == 1:
            return inside
        share_beyond = 1 - self.times[-1] / np.maximum(time, self.times[-1])
        return inside + _along_first(share_beyond, self.values) * self._last_forward_excess()

    def _last_forward_excess(self) -> Floats:
        """The forward rate as the last pillar is reached, less the value there."""
        rise = (self.values[-1] - self.values[-2]) / (self.times[-1] - self.times[-2])
        return rise * self.times[-2 if self.log_linear else -1]

    def _interpolated(self, time: Floats) -> Floats:
        if not self.log_linear:
            return interpolate(self.times, self.values, time)
        inside = np.clip(time, self.times[0], self.times[-1])
        exponent = interpolate(self.times, self.values * _along_first(self.times, self.values), inside)
        positive = _along_first(inside > 0, self.values)
        return np.where(positive, exponent / np.where(positive, _along_first(inside, self.values), 1),
                        self.values[0])  # fmt: skip

    @property
    def shape(self) -> tuple[object, ...]:
        """All but the values. Curves of one shape can be worked out together, along a trailing axis."""
        rules = (value for name, value in vars(self).items() if name not in ("times", "values"))
        return (self.times.tobytes(), *rules)

    def quadratics(self, knots: Floats) -> Floats:
        """The exponent, value x time, after each knot, as a + b u + c u^2 in the time u since that knot.

        The knots must include the pillars. The result's axes are knot, coefficient, and any of the values.
        """
        lower, upper, _ = bracket(self.times, knots)
        between = (knots >= self.times[0]) & (upper > lower)
        width = _along_first(np.where(between, self.times[upper] - self.times[lower], np.inf), self.values)
        level, start = self.at(knots), _along_first(knots, self.values)
        outside = level  # the forward rate beyond the pillars
        if self.flat_forward and len(self.times) > 1:
            outside = np.where(start >= self.times[-1], self.values[-1] + self._last_forward_excess(), level)
        if self.log_linear:
            exponents = self.values * _along_first(self.times, self.values)
            forward = (exponents[upper] - exponents[lower]) / width
            slope = np.where(_along_first(between, self.values), forward, outside)
            return np.stack([level * start, slope, np.zeros_like(level)], axis=1)
        rise = (self.values[upper] - self.values[lower]) / width
        return np.stack([level * start, outside + rise * start, rise], axis=1)


@dataclass(frozen=True)
class Surface:
    """Volatilities by expiry and by strike or swap tenor. Each expiry has a smile on strikes of its own.

    It is linear along each smile and between expiries, and flat outside.
    """

    times: Floats  # ascending
    starts: Ints  # of each expiry's points
    seconds: Floats  # of each point, ascending within its expiry
    values: Array

    @classmethod
    def from_points(cls, times: Floats, seconds: Floats, values: Array) -> Surface:
        order = np.lexsort((seconds, times))
        expiries, counts = np.unique(times, return_counts=True)
        return cls(expiries, starts_of(counts), seconds[order], values[order])

    def bracket(self, expiry: Ints, second: Floats) -> tuple[Ints, Ints, Floats]:
        """As the function `bracket`, among the points of each expiry's smile."""
        points = sortable_pairs(owners(self.starts), self.seconds)
        after = np.searchsorted(points, sortable_pairs(expiry, second), side="right")
        last = self.starts[expiry + 1] - 1
        low = np.clip(after - 1, self.starts[expiry], last)
        high = np.minimum(low + 1, last)
        return low, high, upper_weight(self.seconds[low], self.seconds[high], second)

    def weights(self, time: Floats, second: Floats) -> tuple[Ints, Floats]:
        """The four points around each place, and their weights."""
        early, late, by_time = bracket(self.times, time)
        points, weights = [], []
        for expiry, share in ((early, 1 - by_time), (late, by_time)):
            low, high, by_second = self.bracket(expiry, second)
            points += [low, high]
            weights += [(1 - by_second) * share, by_second * share]
        return np.stack(points, axis=1), np.stack(weights, axis=1)

    def at(self, time: Floats, second: Floats | None = None) -> Floats:
        assert second is not None
        early, late, by_time = bracket(self.times, time)
        low, high, by_second = self.bracket(np.stack([early, late]), second)
        smiles = self.values[low] * (1 - by_second) + self.values[high] * by_second
        return smiles[0] * (1 - by_time) + smiles[1] * by_time


def evaluate_quadratics(coefficients: Floats, since_knot: Floats) -> Floats:
    """a + b u + c u^2, for coefficients of the shape that `Curve.quadratics` gives."""
    u = _along_first(since_knot, coefficients[:, 0])
    value = u * coefficients[:, 2]
    value += coefficients[:, 1]
    value *= u
    value += coefficients[:, 0]
    return value


def segment_of(knots: Floats, time: Floats) -> Ints:
    """The last knot at or before each time."""
    return np.maximum(np.searchsorted(knots, time, side="right") - 1, 0)
