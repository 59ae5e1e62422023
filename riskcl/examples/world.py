"""The invented market of the `mixed` and `demo` jobs, and what a sampler of trades works with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Dates
from riskcl.market.dates import DAY

VALUATION_DATE = np.datetime64("2025-06-30")
CURRENCIES = ("USD", "EUR", "GBP", "JPY", "CHF")
USD_FOR_ONE = {"USD": 1.0, "EUR": 1.17, "GBP": 1.37, "JPY": 0.0069, "CHF": 1.26}
SHORT_RATES = {"USD": 0.040, "EUR": 0.019, "GBP": 0.041, "JPY": 0.005, "CHF": -0.001}
RATINGS = {"AA": 0.004, "A": 0.007, "BBB": 0.012, "HY": 0.035}  # spread/<rating>
INFLATION_INDICES = {"USCPI": "USD", "EUHICP": "EUR", "UKRPI": "GBP"}  # inflation/<index>
ISSUERS = {f"CORP{number:02}": CURRENCIES[number % 3] for number in range(20)}  # hazard/<issuer>
EQUITIES = {f"EQ{number}": CURRENCIES[number % 5] for number in range(10)}  # spot/, dividend/ and vol/
SPOTS = {name: 100.0 * (number + 1) for number, name in enumerate(EQUITIES)}
DRIVERS = tuple(f"driver/{name}" for name in ("longevity", "mortality", "lapse", "expense", "morbidity"))
PILLARS = ("1M", "3M", "6M", "1Y", "2Y", "3Y", "5Y", "7Y", "10Y", "15Y", "20Y", "30Y", "50Y")


def _curve(name: str, tenors: Sequence[str], short: float, rise: float) -> dict[str, float]:
    steps = np.linspace(0, 1, len(tenors))
    return {
        f"{name}/{tenor}": round(short + rise * step, 6) for tenor, step in zip(tenors, steps, strict=True)
    }


def rate_curve(name: str, short: float) -> dict[str, float]:
    return _curve(f"rate/{name}", PILLARS, short, 0.012)


def spread_curve(rating: str, short: float) -> dict[str, float]:
    return _curve(f"spread/{rating}", PILLARS[3:11], short, short / 2)


def market_levels() -> dict[str, float]:
    """Every factor but the drivers. Rate volatilities are normal; `<currency>-3M` projects term rates."""
    levels: dict[str, float] = {}
    for currency, short in SHORT_RATES.items():
        levels |= rate_curve(currency, short) | rate_curve(f"{currency}-3M", short + 0.002)
        levels |= _curve(f"vol/{currency}-CAP", ("1Y", "3Y", "5Y", "10Y", "20Y"), 0.009, -0.002)
        for expiry in ("6M", "2Y", "5Y", "10Y"):
            levels |= _curve(f"vol/{currency}-SWAPTION/{expiry}", ("2Y", "5Y", "10Y", "30Y"), 0.009, -0.002)
        if currency != "USD":
            levels[f"fx/{currency}USD"] = USD_FOR_ONE[currency]
            levels |= _curve(f"vol/{currency}USD", ("1M", "3M", "6M", "1Y", "3Y"), 0.08, 0.02)
    for rating, spread in RATINGS.items():
        levels |= spread_curve(rating, spread)
    for index in INFLATION_INDICES:
        levels |= _curve(f"inflation/{index}", PILLARS[3:11], 0.026, -0.003)
    for number, issuer in enumerate(ISSUERS):
        levels |= _curve(f"hazard/{issuer}", ("1Y", "3Y", "5Y", "7Y", "10Y"), 0.008 + 0.002 * number, 0.01)
    for name, spot in SPOTS.items():
        levels |= {f"spot/{name}": spot, f"dividend/{name}": 0.02}
        levels |= _curve(f"vol/{name}", ("1M", "3M", "6M", "1Y", "2Y", "3Y"), 0.18, 0.05)
    return levels


@dataclass(frozen=True)
class Sampling:
    """A request for one trade for each id."""

    ids: Array
    random: np.random.Generator

    def __len__(self) -> int:
        return len(self.ids)

    def choice(self, options: Sequence[object] | Mapping[str, object]) -> Array:
        return self.random.choice(np.array(list(options), object), len(self))

    def uniform(self, low: float, high: float, decimals: int = 5) -> Array:
        return self.random.uniform(low, high, len(self)).round(decimals)

    def dates(self, earliest: float, latest: float) -> Dates:
        """Between two times, in years from the valuation date."""
        days = self.random.integers(round(365 * earliest), round(365 * latest), len(self))
        return VALUATION_DATE + days * DAY

    def amounts(self, currencies: Array, dollars: float = 1e7) -> Array:
        """Amounts worth up to about `dollars`, a quarter of them short."""
        sign = np.where(self.random.random(len(self)) < 0.25, -1, 1)
        return sign * (self.uniform(0.1, 1) * dollars / look_up(USD_FOR_ONE, currencies)).round()


def look_up(table: Mapping[str, object], keys: Array) -> Array:
    return pd.Series(keys).map(table).to_numpy()


@dataclass(frozen=True)
class Sample:
    columns: Mapping[str, object]  # of the portfolio, `type` included, without `id`
    side_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # by [portfolio] key


Sampler = Callable[[Sampling], Sample]
