"""Black's formula in float64, for base values and implied volatilities."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from riskcl.arrays import Array, Floats, in_blocks

_NO_TAIL = 40  # deviations beyond which float64 has none
_KNOTS = 128  # to a deviation


@cache
def _weideman(terms: int = 40) -> tuple[float, list[float]]:
    """The scale and the coefficients, highest first, of Weideman's rational series for erfcx."""
    scale, angle = np.sqrt(terms / np.sqrt(2)), np.arange(1 - 2 * terms, 2 * terms) * np.pi / (2 * terms)
    square = (scale * np.tan(angle / 2)) ** 2
    samples = np.cos(np.outer(np.arange(terms, 0, -1), angle)) * np.exp(-square) * (scale**2 + square)
    return scale, [math.fsum(row) / (4 * terms) for row in samples.tolist()]


def scaled_tail(x: Array) -> Array:
    """normal_cdf(-x) exp(x^2 / 2), for x whose real part is not negative. For real x it is within 2e-15.

    SciPy has this, but takes longer to import than most books take to resolve.
    """
    scale, series = _weideman()
    inverse = 1 / (scale + x / np.sqrt(2))
    ratio, total = 2 * scale * inverse - 1, 0 * inverse
    for coefficient in series:
        total *= ratio
        total += coefficient
    return (total * inverse + 0.5 / np.sqrt(np.pi)) * inverse


@cache
def _taylor_series() -> Floats:
    """Of `scaled_tail` about each knot, highest power first. Its slope is x times itself, less a constant."""
    knots = np.arange(_NO_TAIL * _KNOTS + 1) / _KNOTS
    series = [scaled_tail(knots)]
    series.append(knots * series[0] - 1 / np.sqrt(2 * np.pi))
    for power in range(2, 6):
        series.append((knots * series[-1] + series[-2]) / power)
    return np.array(series[::-1])


def normal_cdf(x: Floats) -> Floats:
    flat = np.ravel(x)

    def block(part: slice) -> Floats:
        size = np.minimum(np.abs(flat[part]), _NO_TAIL)
        knot = np.rint(np.fmin(size, _NO_TAIL) * _KNOTS)  # even NaN needs one
        step, knot, tail = size - knot / _KNOTS, knot.astype(np.intp), np.zeros(len(size))
        for coefficients in _taylor_series():
            tail *= step
            tail += coefficients.take(knot)
        tail *= np.exp(-0.5 * size * size)
        return np.abs((flat[part] > 0) - tail)

    return in_blocks(block, len(flat)).reshape(np.shape(x))


def black(sign: Floats, asset: Floats, strike: Floats, deviation: Floats) -> Floats:
    """The value of max(sign x (asset - strike), 0), both given as present values.

    `sign` is 1 for a call and -1 for a put. `deviation` is volatility x the square root of time.
    """
    intrinsic = np.maximum(sign * (asset - strike), 0)
    with np.errstate(all="ignore"):
        upper = np.log(asset / strike) / deviation + deviation / 2
        value = sign * (asset * normal_cdf(sign * upper) - strike * normal_cdf(sign * (upper - deviation)))
    return np.where((deviation > 0) & (asset > 0) & (strike > 0), value, intrinsic)
