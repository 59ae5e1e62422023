"""Barrier and digital options in float64. barriers.cl, barrier.cl and digital.cl have the same formulas.

The log of the spot is a Brownian motion, turned so that it starts at `distance` above the barrier and touches
it at zero. The textbook formulas multiply a huge power of barrier / spot by a tiny normal tail. Here each
such product is a Gaussian times a scaled tail, both at most one, so that low volatility loses no digits.
"""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats
from riskcl.instruments.models.black import normal_cdf, scaled_tail
from riskcl.instruments.models.lognormal import Lognormal

_LEAST_DEVIATION = 1e-12
_OUT_OF_REACH = 1e4  # a distance in log spot that no shock covers


def log_ratio(spot: Floats, level: Floats) -> Floats:
    """Finite where either is zero. No shock brings a spot down to a level of zero."""
    return np.where(level > 0, np.log(np.maximum(spot, 1e-200) / level), _OUT_OF_REACH)


def distance_to(barrier: Floats, side: Floats, spot: Floats) -> Floats:
    """Today's. `side` is 1 for a barrier below the spot and -1 for one above. Once reached, it stays so."""
    distance = side * log_ratio(spot, barrier)
    return np.where(distance > 0, distance, -_OUT_OF_REACH)


def _survival(start: Floats, drift: Floats, floor: Floats) -> Floats:
    """The chance of ending above `floor` without touching zero. All are in deviations."""
    direct, mirrored = start - floor + drift, drift - start - floor
    tail = np.exp(-(direct**2) / 2 - 2 * start * floor) * scaled_tail(np.abs(mirrored))
    return normal_cdf(direct) - np.where(mirrored < 0, tail, np.exp(-2 * start * np.abs(drift)) - tail)


def _in_deviations(options: Lognormal, side: Floats, distance: Floats) -> tuple[Floats, Floats, Floats]:
    deviation = np.maximum(options.deviation, _LEAST_DEVIATION)
    drift = side * ((options.rate - options.dividend) / deviation - deviation / 2)
    return deviation, np.maximum(distance, 0) / deviation, drift


def paid_at_hit(options: Lognormal, side: Floats, distance: Floats) -> Floats:
    """The value of one, paid when the barrier is first touched before expiry."""
    _, start, drift = _in_deviations(options, side, distance)
    gaussian = np.exp(-((start + drift) ** 2) / 2 - options.rate)
    square = drift**2 + 2 * options.rate
    root = np.sqrt(np.abs(square))
    near, far = gaussian * scaled_tail(np.abs(start - root)), gaussian * scaled_tail(start + root)
    decay = np.where(drift < 0, 2 * options.rate / (root + np.abs(drift)), drift + root)  # drift + root
    value = far + np.where(start > root, near, np.exp(-start * decay) - near)
    # Negative rates can make the root imaginary, and the two terms conjugate.
    value = np.where(square < 0, 2 * gaussian * scaled_tail(start + 1j * root).real, value)
    return np.where(distance > 0, value, 1.0)


def barrier_option(
    options: Lognormal, side: Floats, distance: Floats, floor: Floats, knocks_in: Floats, rebate: Floats
) -> Floats:
    """`floor` is the strike's distance from the barrier, or zero if it lies beyond it."""
    deviation, start, drift = _in_deviations(options, side, distance)

    def chances(drift: Floats) -> tuple[Floats, Floats]:
        untouched, past_strike = (
            _survival(start, drift, 0 * floor),
            _survival(start, drift, floor / deviation),
        )
        in_the_money = np.where(options.sign == side, past_strike, untouched - past_strike)
        return np.where(distance > 0, untouched, 0), np.where(distance > 0, in_the_money, 0)

    (untouched, by_cash), (_, by_asset) = chances(drift), chances(drift + side * deviation)
    knock_out = options.sign * (options.asset_today * by_asset - options.strike_today * by_cash)
    knock_in = options.european() - knock_out + rebate * np.exp(-options.rate) * untouched
    return np.where(knocks_in, knock_in, knock_out + rebate * paid_at_hit(options, side, distance))


def digital_at_expiry(options: Lognormal, moneyness: Floats, pays_asset: Floats) -> Floats:
    """One unit of cash or of the asset. `moneyness` is log(spot / strike)."""
    forward, deviation = options.sign * (moneyness + options.rate - options.dividend), options.deviation
    convexity = options.sign * (pays_asset - 0.5) * deviation
    chance = normal_cdf(forward / np.maximum(deviation, _LEAST_DEVIATION) + convexity)
    payment = np.where(pays_asset, options.asset_today, np.exp(-options.rate))
    return payment * np.where(deviation > 0, chance, forward > 1e-14)  # as in digital.cl


def digital_at_hit(options: Lognormal, distance: Floats, pays_asset: Floats) -> Floats:
    """One unit of cash or of the asset, paid when the spot first reaches the strike."""
    payment = np.where(pays_asset, np.where(distance > 0, options.strike, options.spot), 1.0)
    return payment * paid_at_hit(options, -options.sign, distance)
