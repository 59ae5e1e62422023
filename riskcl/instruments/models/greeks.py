"""An option's derivatives, by central differences of the float64 formula that gives its base value."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from riskcl.arrays import Floats

STEP = 1e-3  # of the underlying's deviation at expiry; errors go as its square
_SHARE = 1e-4  # of the volatility, and of the time left


def greeks(
    value_at: Callable[..., Floats], move: Floats, volatility: Floats, point: Floats | float, time: Floats
) -> dict[str, Floats]:
    """`value_at` takes a `move` in the underlying, `more` volatility, or the years that have `passed`.

    The arguments give each option's move to try, and its years to expiry. `point` is the unit of vega.
    """
    price, up, down = value_at(), value_at(move=move), value_at(move=-move)
    more, passed = _SHARE * np.maximum(volatility, point), _SHARE * time
    less = np.minimum(more, volatility)
    return {
        "price": price,
        "implied_volatility": volatility,
        "delta": (up - down) / (2 * move),
        # Without variance it is zero or infinite, and the differences would show only rounding.
        "gamma": np.where(volatility * time > 0, (up + down - 2 * price) / move**2, 0.0),
        "vega": point * (value_at(more=more) - value_at(more=-less)) / (more + less),
        "theta": (value_at(passed=passed) - value_at(passed=-passed)) / (2 * 365 * passed),
    }
