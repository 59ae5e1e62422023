"""Black's formula in float64, for base values and implied volatilities."""

from __future__ import annotations

import math

import numpy as np

from riskcl.arrays import Array, Floats


def _weideman(terms: int) -> tuple[float, list[float]]:
    """The scale and the coefficients, highest first, of Weideman's rational series for erfcx."""
    scale, angle = np.sqrt(terms / np.sqrt(2)), np.arange(1 - 2 * terms, 2 * terms) * np.pi / (2 * terms)
    square = (scale * np.tan(angle / 2)) ** 2
    samples = np.cos(np.outer(np.arange(terms, 0, -1), angle)) * np.exp(-square) * (scale**2 + square)
    return scale, [math.fsum(row) / (4 * terms) for row in samples.tolist()]


_SCALE, _SERIES = _weideman(40)  # within 2e-15 on the real axis


def scaled_tail(x: Array) -> Array:
    """normal_cdf(-x) exp(x^2 / 2), for x whose real part is not negative.

    SciPy has this, but takes longer to import than most books take to resolve.
    """
    inverse = 1 / (_SCALE + x / np.sqrt(2))
    ratio, total = 2 * _SCALE * inverse - 1, 0 * inverse
    for coefficient in _SERIES:
        total *= ratio
        total += coefficient
    return (total * inverse + 0.5 / np.sqrt(np.pi)) * inverse


def normal_cdf(x: Floats) -> Floats:
    size = np.minimum(np.abs(x), 40)  # where the tail is zero
    tail = scaled_tail(size) * np.exp(-size * size / 2)
    return np.where(x > 0, 1 - tail, tail)


def black(sign: Floats, asset: Floats, strike: Floats, deviation: Floats) -> Floats:
    """The value of max(sign x (asset - strike), 0), both given as present values.

    `sign` is 1 for a call and -1 for a put. `deviation` is volatility x the square root of time.
    """
    intrinsic = np.maximum(sign * (asset - strike), 0)
    with np.errstate(all="ignore"):
        upper = np.log(asset / strike) / deviation + deviation / 2
        value = sign * (asset * normal_cdf(sign * upper) - strike * normal_cdf(sign * (upper - deviation)))
    return np.where((deviation > 0) & (asset > 0) & (strike > 0), value, intrinsic)
