"""Invented issuers, whose spreads move with a few common factors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

# Share of the issuers, five-year spread, and the standard deviation of its move in a year.
_RATINGS = {
    "AA": (0.10, 0.0045, 0.0016),
    "A": (0.30, 0.0075, 0.0027),
    "BBB": (0.40, 0.0120, 0.0045),
    "BB": (0.14, 0.0230, 0.0090),
    "B": (0.06, 0.0380, 0.0150),
}
# Beside five years: the level, the size of the move, and the loading on a steepening.
_PILLARS = {"2Y": (0.75, 0.95, -0.2), "5Y": (1.0, 1.0, 0.0), "10Y": (1.25, 0.95, 0.2)}
SECTORS = ("banks", "consumer", "energy", "health", "industry", "property", "technology", "utilities")
DRIVERS = tuple(f"driver/{name}" for name in ("credit", "credit_slope", *SECTORS))


def sample(count: int, curves: Sequence[str], random: np.random.Generator) -> pd.DataFrame:
    """Each issuer's name, base curve and sector, and its five-year spread with that spread's deviation."""
    share, spread, deviation = np.array(list(_RATINGS.values())).T
    rating, size = random.choice(len(share), count, p=share), random.uniform(0.75, 1.25, count)
    return pd.DataFrame(
        {
            "issuer": [f"ISSUER{number:04}" for number in range(count)],
            "curve": random.choice(curves, count),
            "sector": random.choice(SECTORS, count),
            "spread": spread[rating] * size,
            "deviation": deviation[rating] * size,
        }
    )


def spread_curves(issuers: pd.DataFrame) -> tuple[dict[str, float], pd.DataFrame]:
    """The spreads' levels, and their table of loadings. Spreads widen as their base curve falls."""
    rows = issuers.loc[issuers.index.repeat(len(_PILLARS))].reset_index(drop=True)
    level, size, slope = np.tile(list(_PILLARS.values()), (len(issuers), 1)).T
    factors = "spread/" + rows["issuer"] + "/" + np.tile(list(_PILLARS), len(issuers))
    deviation = rows["deviation"] * size
    loadings = {
        "specific": 0.35 * deviation,
        "driver/credit": 0.7 * deviation,
        "driver/credit_slope": slope * deviation,
        **{f"driver/{name}": 0.35 * deviation * (rows["sector"] == name) for name in SECTORS},
        **{
            f"rate/{name}/5Y": -35 * deviation * (rows["curve"] == name)
            for name in sorted(set(rows["curve"]))
        },
    }
    table = pd.DataFrame(loadings).round(6).replace(0, np.nan)
    table.insert(0, "factor", factors)
    return dict(zip(factors, (rows["spread"] * level).round(6), strict=True)), table
