"""Black's formula in float64, for base values and implied volatilities."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats


def normal_cdf(x: Floats) -> Floats:
    from scipy.special import ndtr  # slow to import, and many books have no options

    return ndtr(x)


def black(sign: Floats, asset: Floats, strike: Floats, deviation: Floats) -> Floats:
    """The value of max(sign x (asset - strike), 0), both given as present values.

    `sign` is 1 for a call and -1 for a put. `deviation` is volatility x the square root of time.
    """
    intrinsic = np.maximum(sign * (asset - strike), 0)
    with np.errstate(all="ignore"):
        upper = np.log(asset / strike) / deviation + deviation / 2
        value = sign * (asset * normal_cdf(sign * upper) - strike * normal_cdf(sign * (upper - deviation)))
    return np.where((deviation > 0) & (asset > 0) & (strike > 0), value, intrinsic)
