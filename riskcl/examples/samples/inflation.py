"""Inflation-linked bonds and swaps, with an invented history of each index."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.examples.world import INFLATION_INDICES, VALUATION_DATE, Sample, Sampler, Sampling, look_up
from riskcl.market.dates import add_months, first_of_month, month_number

_HISTORY = 144  # months


def _fixings() -> dict[str, pd.DataFrame]:
    months = month_number(VALUATION_DATE) - np.arange(_HISTORY, 0, -1)
    seasons, years = 0.003 * np.sin(months * np.pi / 6), np.arange(_HISTORY) / 12
    levels = {
        index: (100 * np.exp((0.02 + 0.004 * number) * years + seasons)).round(3)
        for number, index in enumerate(INFLATION_INDICES)
    }
    wide = pd.DataFrame({"date": first_of_month(months), **levels})
    return {"fixings": wide.melt("date", var_name="index")[["index", "date", "value"]]}


def linkers(sampling: Sampling) -> Sample:
    index = sampling.choice(INFLATION_INDICES)
    currency = look_up(INFLATION_INDICES, index)
    columns = {
        "type": "inflation_bond",
        "currency": currency,
        "quantity": sampling.amounts(currency),
        "index": index,
        "start_date": sampling.dates(-10, -0.1),
        "maturity": sampling.dates(1, 30),
        "coupon": sampling.uniform(0.001, 0.025),
        "frequency": np.where(currency == "EUR", 1, 2),
        "principal_floor": np.where(currency == "GBP", "no", "yes"),
        "index_decimals": 5,
        "spread_curve": "AA",
        "price": sampling.uniform(94, 104, 3),
    }
    return Sample(columns, _fixings())


def swaps(sampling: Sampling) -> Sample:
    index, start = sampling.choice(INFLATION_INDICES), sampling.dates(-4, 0.5)
    currency = look_up(INFLATION_INDICES, index)
    columns = {
        "type": "inflation_swap",
        "currency": currency,
        "quantity": sampling.amounts(currency),
        "index": index,
        "start_date": start,
        "maturity": add_months(start, 12 * sampling.random.integers(5, 31, len(sampling))),
        "fixed_rate": sampling.uniform(0.015, 0.035),
        "lag_months": np.where(currency == "GBP", 2, 3),
        "interpolation": np.where(currency == "USD", "daily", "monthly"),
    }
    return Sample(columns, _fixings())


SAMPLERS: list[tuple[float, Sampler]] = [(0.03, linkers), (0.01, swaps)]
