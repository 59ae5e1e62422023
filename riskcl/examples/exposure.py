"""The `exposure` job: derivatives in netting sets, along paths of five currencies."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.examples.books import ExampleBook, sampled
from riskcl.examples.samples import forwards, options, rate_options, swaps
from riskcl.examples.world import CURRENCIES, Sampler, Sampling

PATHS = 20_000
_TRADES_A_SET = 10
_SAMPLERS: list[tuple[float, Sampler]] = [
    (0.62, swaps.fixed_for_floating),
    (0.08, swaps.basis_swaps),
    (0.08, forwards.fx_forwards),
    (0.07, swaps.cross_currency_swaps),
    (0.05, options.fx_options),
    (0.05, rate_options.caps_and_floors),
    (0.05, rate_options.swaptions),
]
SECTIONS = """\
[market.factors]
"rate/USD-3M" = {{ follows = "rate/USD" }}
"rate/EUR-3M" = {{ follows = "rate/EUR" }}
"rate/GBP-3M" = {{ follows = "rate/GBP" }}
"rate/JPY-3M" = {{ follows = "rate/JPY" }}
"rate/CHF-3M" = {{ follows = "rate/CHF" }}

[scenarios]
source = "paths"
count = {count:_}
seed = 1
dates = {{ every = "3M", until = "25Y" }}
correlations = "correlations.csv"
unshocked = ["vol/*"]

[scenarios.models]
"rate/*" = {{ model = "hull_white", reversion = 0.03, volatility = "90bp" }}
"fx/*" = {{ model = "lognormal", volatility = "10%" }}

[exposure]
netting_sets = "netting.csv"
own_name = "BANK"
own_recovery = 0.4

[output]
file = "results.h5"
confidence = [0.975]
"""


def exposure(sampling: Sampling) -> ExampleBook:
    """Half the sets have collateral, and some counterparties have two."""
    book, number = sampled(sampling, _SAMPLERS), np.arange(-(-len(sampling) // _TRADES_A_SET))
    sets = Sampling(np.array([f"SET{each:04}" for each in number], object), sampling.random)
    book.portfolio.insert(
        2, "netting_set", sets.ids[sampling.random.permutation(len(sampling)) // _TRADES_A_SET]
    )
    terms = {
        "threshold": sets.choice([0, 0, 1e6, 5e6]),
        "minimum_transfer": sets.choice([0, 1e5, 5e5]),
        "independent_amount": sets.choice([0, 0, 0, 1e6]),
        "margin_period": sets.choice([14, 14, 28]),
    }
    netting = pd.DataFrame(
        {
            "netting_set": sets.ids,
            "counterparty": [f"PARTY{4 * each // 5:04}" for each in number],
            "recovery": 0.4,
            **{name: np.where(number % 2, own.astype(float), np.nan) for name, own in terms.items()},
        }
    )
    levels = {name: level for name, level in book.levels.items() if _is_read(name)}
    for party, hazard in zip(
        ["BANK", *netting["counterparty"].unique()], [0.005, *sets.uniform(0.002, 0.03)], strict=False
    ):
        levels[f"hazard/{party}"] = hazard
    tables = {"netting.csv": netting, "correlations.csv": _correlations()}
    return ExampleBook(book.portfolio, levels, side_tables=book.side_tables, tables=tables)


def _is_read(factor: str) -> bool:
    return factor.startswith(("rate/", "fx/", "vol/")) and factor.split("/")[1][:3] in CURRENCIES


def _correlations() -> pd.DataFrame:
    names = [*(f"rate/{each}" for each in CURRENCIES), *(f"fx/{each}USD" for each in CURRENCIES[1:])]
    is_rate = np.array([name.startswith("rate/") for name in names])
    matrix = np.where(is_rate[:, None] == is_rate, 0.5, 0.1)
    np.fill_diagonal(matrix, 1)
    return pd.DataFrame(matrix, pd.Index(names, name="factor"), names).reset_index()
