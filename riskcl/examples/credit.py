"""Invented ratings: their spread curves, a year's transitions between them, and issuers who have them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.arrays import Array
from riskcl.examples import world
from riskcl.examples.issuers import SECTORS

SPREADS = {"AAA": 0.002, "AA": 0.004, "A": 0.007, "BBB": 0.012, "BB": 0.025, "B": 0.04, "CCC": 0.08}
SECTION = '[credit]\nissuers = "issuers.csv"\ntransitions = "transitions.csv"\n\n'
DRIVERS = tuple(f"driver/{name}" for name in SECTORS)
_PERCENT = (  # to each rating, to default, and to not rated
    (87.0, 9.0, 0.6, 0.1, 0.08, 0.02, 0.02, 0.01, 3.17),
    (0.5, 87.2, 7.6, 0.5, 0.06, 0.06, 0.02, 0.02, 4.04),
    (0.03, 1.6, 88.5, 5.0, 0.25, 0.1, 0.02, 0.05, 4.45),
    (0.01, 0.1, 3.2, 86.5, 3.5, 0.45, 0.1, 0.16, 5.98),
    (0.01, 0.03, 0.1, 4.6, 77.8, 6.7, 0.55, 0.62, 9.59),
    (0.0, 0.02, 0.07, 0.15, 4.6, 74.6, 4.8, 3.3, 12.46),
    (0.0, 0.0, 0.1, 0.17, 0.5, 13.0, 43.5, 27.5, 15.23),
)


def spread_levels() -> dict[str, float]:
    curves = (world.spread_curve(rating, spread) for rating, spread in SPREADS.items())
    return {factor: level for curve in curves for factor, level in curve.items()}


def tables(
    names: Array, ratings: Array, economy: str, random: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """By file. Each issuer loads on the factor `economy`, and on the driver of its sector."""
    sector = random.choice(DRIVERS, len(names))
    issuers = {
        "issuer": names,
        "rating": ratings,
        "recovery": random.uniform(0.25, 0.55, len(names)).round(2),
        "recovery_deviation": 0.22,
        economy: random.uniform(0.3, 0.55, len(names)).round(2),
        **{driver: np.where(sector == driver, 0.25, np.nan) for driver in DRIVERS},
    }
    matrix = pd.DataFrame(_PERCENT, pd.Index(SPREADS, name="rating"), [*SPREADS, "D", "NR"])
    return {"issuers.csv": pd.DataFrame(issuers), "transitions.csv": matrix.reset_index()}
