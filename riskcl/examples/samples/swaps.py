"""Swaps for the `mixed` job, and the past rates that they need."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Mask
from riskcl.examples.world import (
    CURRENCIES,
    SHORT_RATES,
    USD_FOR_ONE,
    VALUATION_DATE,
    Sample,
    Sampler,
    Sampling,
    look_up,
)
from riskcl.market.dates import DAY, add_months

CALENDARS = {"USD": "US-SOFR", "EUR": "TARGET", "GBP": "UK", "JPY": "JP", "CHF": "CH"}
_DAY_COUNTS = {"USD": "ACT/360", "EUR": "ACT/360", "GBP": "ACT/365F", "JPY": "ACT/365F", "CHF": "ACT/360"}


def rate_fixings() -> pd.DataFrame:
    """`<currency>-3M` and the overnight `<currency>-ON`, on every weekday of the last 400 days."""
    age = np.arange(400, -1, -1)
    age = age[np.is_busday(VALUATION_DATE - age * DAY)]
    return pd.concat(
        [
            pd.DataFrame(
                {
                    "index": f"{currency}-{tenor}",
                    "date": VALUATION_DATE - age * DAY,
                    "value": (short + basis + 1e-5 * age).round(6),
                }
            )
            for currency, short in SHORT_RATES.items()
            for tenor, basis in (("ON", 0.0), ("3M", 0.002))
        ],
        ignore_index=True,
    )


def floating_terms(
    prefix: str, currency: Array, overnight: Mask | bool, overnight_frequency: int = 4
) -> dict[str, Array]:
    """An overnight rate is projected on its currency's own curve."""
    terms = {
        "index": np.where(overnight, currency + "-ON", currency + "-3M"),
        "projection_curve": np.where(overnight, currency, ""),
        "index_tenor": np.where(overnight, "ON", np.full(len(currency), "")),
        "frequency": np.where(overnight, overnight_frequency, np.full(len(currency), 4)),
        "day_count": look_up(_DAY_COUNTS, currency),
    }
    return {prefix + term: values for term, values in terms.items()}


def _swaps(sampling: Sampling, currency: Array, longest: int) -> dict[str, object]:
    start = sampling.dates(-1.9, 0.5)
    return {
        "type": "swap",
        "currency": currency,
        "quantity": sampling.amounts(currency, 5e7),
        "start_date": start,
        "maturity": add_months(start, 12 * sampling.choice(range(2, longest + 1)).astype(int)),
        "calendar": look_up(CALENDARS, currency),
    }


def fixed_for_floating(sampling: Sampling) -> Sample:
    currency, overnight = sampling.choice(CURRENCIES), sampling.uniform(0, 1) < 0.6
    columns = {
        **_swaps(sampling, currency, longest=30),
        **floating_terms("pay_", currency, overnight, overnight_frequency=1),
        "payment_lag": np.where(overnight, 2, np.nan),
        "receive_fixed_rate": (look_up(SHORT_RATES, currency) + sampling.uniform(0, 0.015)).round(5),
        "receive_frequency": 1,
        "receive_day_count": np.where(overnight, look_up(_DAY_COUNTS, currency), "30/360"),
    }
    return Sample(columns, {"fixings": rate_fixings()})


def basis_swaps(sampling: Sampling) -> Sample:
    currency = sampling.choice(CURRENCIES)
    columns = {
        **_swaps(sampling, currency, longest=10),
        **floating_terms("pay_", currency, overnight=False),
        **floating_terms("receive_", currency, overnight=True),
        "receive_margin": sampling.uniform(0.001, 0.003),
    }
    return Sample(columns, {"fixings": rate_fixings()})


def cross_currency_swaps(sampling: Sampling) -> Sample:
    currency, dollars = sampling.choice(CURRENCIES[1:]), np.full(len(sampling), "USD", object)
    columns = _swaps(sampling, currency, longest=10)
    struck = look_up(USD_FOR_ONE, currency) * sampling.uniform(0.95, 1.05)
    columns |= {
        **floating_terms("pay_", dollars, overnight=True),
        **floating_terms("receive_", currency, overnight=True),
        "pay_currency": "USD",
        "pay_notional": np.abs(columns["quantity"] * struck).round(),
        "pay_fixing_calendar": CALENDARS["USD"],
        "receive_fixing_calendar": columns["calendar"],
        "calendar": look_up(CALENDARS, currency) + "+US",
        "receive_margin": sampling.uniform(-0.004, 0.001),
    }
    return Sample(columns, {"fixings": rate_fixings()})


SAMPLERS: list[tuple[float, Sampler]] = [
    (0.11, fixed_for_floating),
    (0.015, basis_swaps),
    (0.015, cross_currency_swaps),
]
