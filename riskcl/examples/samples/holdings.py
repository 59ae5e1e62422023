"""Cash, shares, and lists of payments."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.arrays import places
from riskcl.examples.world import (
    CURRENCIES,
    EQUITIES,
    INFLATION_INDICES,
    SPOTS,
    Sample,
    Sampler,
    Sampling,
    look_up,
)
from riskcl.market.dates import DAY


def cash(sampling: Sampling) -> Sample:
    currency = sampling.choice(CURRENCIES)
    return Sample({"type": "cash", "currency": currency, "quantity": sampling.amounts(currency)})


def shares(sampling: Sampling) -> Sample:
    underlying = sampling.choice(EQUITIES)
    currency = look_up(EQUITIES, underlying)
    quantity = (sampling.amounts(currency, 2e6) / look_up(SPOTS, underlying)).round(2)
    return Sample({"type": "spot", "currency": currency, "quantity": quantity, "underlying": underlying})


def liabilities(sampling: Sampling) -> Sample:
    """Books of annuities: about 100 half-yearly payments that run off. Some rise with prices."""
    currency = sampling.choice(CURRENCIES)
    indices = dict.fromkeys(CURRENCIES, "") | {home: index for index, home in INFLATION_INDICES.items()}
    counts = sampling.random.integers(60, 141, len(sampling))
    owner, period = np.repeat(np.arange(len(sampling)), counts), places(counts)
    payments = {
        "id": sampling.ids[owner],
        "date": sampling.dates(0.01, 0.5)[owner] + (182.625 * period).astype(np.int64) * DAY,
        "amount": (0.03 * np.exp(-3 * (period / counts[owner]) ** 2)).round(8),
    }
    columns = {
        "type": "cashflows",
        "currency": currency,
        "quantity": -np.abs(sampling.amounts(currency, 3e7)),
        "spread": sampling.uniform(0, 0.004),
        "index": np.where(sampling.uniform(0, 1) < 0.4, look_up(indices, currency), ""),
    }
    return Sample(columns, {"cashflows": pd.DataFrame(payments)})


SAMPLERS: list[tuple[float, Sampler]] = [(0.005, cash), (0.025, shares), (0.04, liabilities)]
