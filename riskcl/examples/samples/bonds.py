"""Fixed and floating bonds for the `mixed` job."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.arrays import Array
from riskcl.examples.samples.swaps import CALENDARS, floating_terms, rate_fixings
from riskcl.examples.world import CURRENCIES, RATINGS, SHORT_RATES, Sample, Sampler, Sampling, look_up
from riskcl.market.dates import add_months, is_month_end, month_number, on_day
from riskcl.market.daycount import ICMA


def _holdings(sampling: Sampling) -> dict[str, Array]:
    currency = sampling.choice(CURRENCIES)
    return {
        "currency": currency,
        "quantity": sampling.amounts(currency),
        "spread_curve": sampling.choice(["", *RATINGS]),
    }


def _rated(spread_curve: Array, is_priced: Array | bool) -> Array:
    """A price implies a spread, which only a spread curve moves."""
    return np.where(is_priced & (spread_curve == ""), "AA", spread_curve)


def plain_bonds(sampling: Sampling) -> Sample:
    """Half of them are held at a market price."""
    terms = _holdings(sampling)
    coupon = np.maximum(look_up(SHORT_RATES, terms["currency"]) + sampling.uniform(0, 0.025), 0).round(4)
    priced = sampling.uniform(0, 1) < 0.5
    terms["spread_curve"] = _rated(terms["spread_curve"], priced)
    return Sample(
        {
            "type": "bond",
            **terms,
            "maturity": sampling.dates(1, 30),
            "coupon": coupon,
            "frequency": sampling.choice([1, 1, 2, 2, 2, 4]).astype(int),
            "day_count": sampling.choice([ICMA, ICMA, "30/360", "30E/360", "ACT/365F"]),
            "price": np.where(priced, sampling.uniform(92, 104, 3), np.nan),
        }
    )


def issued_bonds(sampling: Sampling) -> Sample:
    """On calendars, with stubs. Each steps its coupon up and repays half two years before its maturity."""
    terms, maturity = _holdings(sampling), sampling.dates(3, 30)
    terms["spread_curve"] = _rated(terms["spread_curve"], True)
    coupon = sampling.uniform(0.01, 0.06, 4)
    change = add_months(maturity, -24)
    change = np.where(is_month_end(maturity), on_day(month_number(change), np.array(31)), change)
    columns = {
        "type": "bond",
        **terms,
        "start_date": sampling.dates(-2, 0),
        "maturity": maturity,
        "coupon": coupon,
        "frequency": sampling.choice([1, 2]).astype(int),
        "calendar": look_up(CALENDARS, terms["currency"]),
        "settlement_days": sampling.choice([1, 2]).astype(int),
        "ex_dividend_days": np.where(terms["currency"] == "GBP", 6, np.nan),
        "price": sampling.uniform(88, 108, 3),
    }
    steps = {"id": sampling.ids, "date": change, "outstanding": 0.5, "coupon": (coupon + 0.005).round(4)}
    return Sample(columns, {"schedules": pd.DataFrame(steps)})


def floating_rate_notes(sampling: Sampling) -> Sample:
    terms = _holdings(sampling)
    columns = {
        "type": "floating_rate_note",
        **terms,
        **floating_terms("", terms["currency"], overnight=sampling.uniform(0, 1) < 0.5),
        "start_date": sampling.dates(-3, 0),
        "maturity": sampling.dates(0.5, 10),
        "calendar": look_up(CALENDARS, terms["currency"]),
        "margin": sampling.uniform(0.001, 0.02),
    }
    return Sample(columns, {"fixings": rate_fixings()})


SAMPLERS: list[tuple[float, Sampler]] = [
    (0.32, plain_bonds),
    (0.08, issued_bonds),
    (0.05, floating_rate_notes),
]
