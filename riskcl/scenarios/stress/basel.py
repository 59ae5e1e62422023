"""The six shocks of Basel's standard on interest-rate risk in the banking book (SRP31)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from riskcl.market.factors import Factor
from riskcl.market.market import Market
from riskcl.scenarios.stress.named import Stress

Sizes = tuple[float, float, float]  # parallel, short and long

# Basis points, by the year of the calibration: BCBS d368, and BCBS d578, which applies from 2026.
_SIZES = {
    2016: {
        "ARS": (400, 500, 300), "AUD": (300, 450, 200), "BRL": (400, 500, 300), "CAD": (200, 300, 150),
        "CHF": (100, 150, 100), "CNY": (250, 300, 150), "EUR": (200, 250, 100), "GBP": (250, 300, 150),
        "HKD": (200, 250, 100), "IDR": (400, 500, 350), "INR": (400, 500, 300), "JPY": (100, 100, 100),
        "KRW": (300, 400, 200), "MXN": (400, 500, 300), "RUB": (400, 500, 300), "SAR": (200, 300, 150),
        "SEK": (200, 300, 150), "SGD": (150, 200, 100), "TRY": (400, 500, 300), "USD": (200, 300, 150),
        "ZAR": (400, 500, 300),
    },
    2024: {
        "ARS": (400, 500, 300), "AUD": (350, 425, 300), "BRL": (400, 500, 300), "CAD": (200, 275, 175),
        "CHF": (175, 250, 200), "CNY": (225, 300, 150), "EUR": (225, 350, 200), "GBP": (275, 425, 250),
        "HKD": (225, 375, 200), "IDR": (400, 500, 300), "INR": (325, 475, 225), "JPY": (100, 100, 100),
        "KRW": (225, 350, 225), "MXN": (400, 500, 200), "RUB": (400, 500, 300), "SAR": (275, 375, 250),
        "SEK": (275, 425, 200), "SGD": (175, 250, 225), "TRY": (400, 500, 300), "USD": (200, 300, 225),
        "ZAR": (325, 500, 300),
    },
}  # fmt: skip
_DECAY_YEARS = 4.0
# The weights of the parallel, short and long shapes.
_SHAPES = {
    "Basel parallel up": (1, 0, 0),
    "Basel parallel down": (-1, 0, 0),
    "Basel steepener": (0, -0.65, 0.9),
    "Basel flattener": (0, 0.8, -0.6),
    "Basel short rates up": (0, 1, 0),
    "Basel short rates down": (0, -1, 0),
}
# Lines between these pillars stay within 0.1 bp of the exponentials.
_MONTHS = [*range(12), *range(12, 72, 2), *range(72, 120, 3), *range(120, 240, 6), *range(240, 601, 24)]


def published_sizes(curve: str, calibration: int) -> Sizes | None:
    """For a curve that is named after its currency, such as rate/USD or rate/USD-SOFR."""
    name = curve.partition("/")[2]
    if name[3:4].isalpha() or name[:3] not in _SIZES[calibration]:
        return None
    parallel, short, long = _SIZES[calibration][name[:3]]
    return parallel / 1e4, short / 1e4, long / 1e4


def basel_stresses(
    sizes: Mapping[str, Sizes], market: Market, floor: float | None, floor_slope: float
) -> dict[str, Stress]:
    """No rate is shocked below `floor` + `floor_slope` x years, at most zero; one already below it stays."""
    stresses: dict[str, Stress] = {label: {} for label in _SHAPES}
    for name, (parallel, short, long) in sizes.items():
        curve, times = market.levels[name], market.month_times(name, _MONTHS)
        if floor is None:
            room = np.full(len(times), np.inf)
        else:
            times = np.union1d(times, curve.times)
            room = np.maximum(curve.at(times) - np.minimum(floor + floor_slope * times, 0), 0)
        decay = np.exp(-times / _DECAY_YEARS)
        shapes = np.stack([np.full(len(times), parallel), short * decay, long * (1 - decay)])
        for label, weights in _SHAPES.items():
            shocks = np.maximum(np.array(weights) @ shapes, -room)
            stresses[label] |= {Factor(name, time): shock for time, shock in zip(times, shocks, strict=True)}
    return stresses
