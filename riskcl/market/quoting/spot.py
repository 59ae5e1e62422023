"""FX rates that are quoted for a spot date. The market holds the rate for today."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from riskcl.arrays import Floats
from riskcl.market.curves import Curve, Surface


def carry_curves(pair: str) -> list[tuple[str, int]]:
    """The curves, each with its sign, whose sum accrues between today's rate and the quote."""
    return [(f"rate/{pair[3:6]}", 1), (f"rate/{pair[6:]}", -1)]


def today_over_spot(pair: str, time: float, levels: Mapping[str, Curve | Surface]) -> Floats:
    """By date, if the curves have a date axis. A curve that `levels` lacks counts as zero."""
    rates = (
        sign * levels[name].at(np.array([time]))[0] for name, sign in carry_curves(pair) if name in levels
    )
    return np.exp(time * sum(rates))
