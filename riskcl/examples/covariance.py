"""An invented covariance of one year's moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from riskcl.examples.world import VALUATION_DATE
from riskcl.market.factors import kind_of, parse_factor

# Standard deviation, and loading on one common factor that is high in good times.
_KINDS = {
    "rate": (0.008, 0.4),
    "spread": (0.004, -0.6),
    "inflation": (0.004, 0.3),
    "hazard": (0.002, -0.6),
    "dividend": (0.002, -0.2),
    "spot": (0.17, 0.75),
    "fx": (0.09, 0.3),
    "vol": (0.2, -0.5),
    "driver": (1.0, 0.0),
}


def covariance_table(factors: Sequence[str], deviations: Mapping[str, float] | None = None) -> pd.DataFrame:
    """Factors move with the economy, with their kind, and with their neighbours on the same curve.

    `deviations` replace those of some kinds.
    """
    parsed = [parse_factor(factor, VALUATION_DATE) for factor in factors]
    name, kind = (
        np.array([factor.name for factor in parsed]),
        np.array([kind_of(factor) for factor in factors]),
    )
    deviation, common = np.array([_KINDS[each] for each in kind]).T
    for each, own in (deviations or {}).items():
        deviation[kind == each] = own
    place = np.log1p([[factor.time or 0.0, factor.second or 0.0] for factor in parsed])
    along_curve = np.exp(-0.25 * np.abs(place[:, None] - place).sum(axis=2))
    own = (name[:, None] == name) * 0.7 * along_curve + (kind[:, None] == kind) * 0.3 * along_curve
    rest = np.sqrt(1 - common**2)
    correlation = np.outer(common, common) + np.outer(rest, rest) * own
    return pd.DataFrame(
        correlation * np.outer(deviation, deviation), pd.Index(factors, name="factor"), factors
    )
