"""Jobs on paths, written to disk and priced on this process's cluster."""

import numpy as np
import pandas as pd

import riskcl
from tests.oracle import TODAY, market_frame

LEVELS = {
    **{f"rate/USD/{tenor}": rate for tenor, rate in {"3M": 0.043, "2Y": 0.038, "10Y": 0.042}.items()},
    **{f"rate/EUR/{tenor}": rate for tenor, rate in {"1M": 0.015, "3Y": 0.019, "20Y": 0.026}.items()},
    "rate/TERM": 0.046,
    "fx/EURUSD": 1.17,
    "spot/SAP": 200.0,
    "dividend/SAP": 0.02,
    "hazard/ACME/1Y": 0.01,
    "hazard/ACME/5Y": 0.03,
    "hazard/BANK": 0.005,
}
CORRELATIONS = pd.DataFrame(
    [[1, 0.5, 0.3, 0.1], [0.5, 1, -0.4, 0.3], [0.3, -0.4, 1, -0.2], [0.1, 0.3, -0.2, 1]],
    pd.Index(names := ["rate/USD", "rate/EUR", "fx/EURUSD", "spot/SAP"], name="factor"),
    names,
).reset_index()
# Every drawn job has models of these kinds, so that they share their kernels.
MODELS = {
    "rate/USD": 'model = "hull_white", reversion = 0.03, volatility = "100bp"',
    "rate/EUR": 'model = "hull_white", reversion = 0.1, volatility = { "14M" = "150bp", "30Y" = "80bp" }',
    "fx/EURUSD": 'model = "lognormal", volatility = 0.12',
    "spot/SAP": 'model = "lognormal", volatility = 0.25',
}
SWAP = {
    "type": "swap",
    "quantity": 1e7,
    "start_date": "2025-08-13",
    "maturity": "2030-08-13",
    "pay_index": "TERM",
    "receive_fixed_rate": 0.046,
    "frequency": 2,
    "day_count": "ACT/360",
}


def drawn(count, dates='{ every = "5M", until = "5Y" }', models=None, unshocked='["dividend/*"]'):
    """The sections of drawn paths."""
    entries = "".join(
        f'"{name}" = {{ {keys} }}\n' for name, keys in (MODELS | (models or {})).items() if keys
    )
    return (
        f'[market.factors."rate/TERM"]\nfollows = "rate/USD"\n'
        f'[scenarios]\nsource = "paths"\ncount = {count}\n'
        f'seed = 1\ndates = {dates}\ncorrelations = "correlations.csv"\nunshocked = {unshocked}\n'
        f"[scenarios.models]\n{entries}"
    )


def write_job(folder, trades, sections, levels=LEVELS, netting=None, output="", today=TODAY, **tables):
    """By default each trade is a netting set; with `netting` False, none is. `tables` are by file."""
    folder.mkdir(parents=True, exist_ok=True)
    portfolio = pd.DataFrame(trades)
    if netting is None:
        portfolio["netting_set"] = portfolio["id"]
        netting = pd.DataFrame({"netting_set": portfolio["id"], "counterparty": "ACME", "recovery": 0.4})
    tables = {"portfolio": portfolio, "market": market_frame(levels), "correlations": CORRELATIONS, **tables}
    if netting is not False:
        tables["netting"] = netting
        sections += '[exposure]\nnetting_sets = "netting.csv"\nown_name = "BANK"\nown_recovery = 0.3\n'
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    sides = "".join(
        f'{name} = "{name}.csv"\n' for name in ("fixings", "cashflows", "tables", "baskets") if name in tables
    )
    (folder / "job.toml").write_text(
        f'valuation_date = {today}\ncurrency = "USD"\n[portfolio]\nfile = "portfolio.csv"\n{sides}'
        f'[market]\nfile = "market.csv"\n{sections}[output]\n{output}\n'
    )
    return folder / "job.toml"


def run_job(threads, folder, *arguments, **options):
    return riskcl.run(write_job(folder, *arguments, **options), client=threads)


def years_of(results):
    dates = results.date.astype("datetime64[D]")
    return (dates - dates[0]).astype(np.int64) / 365


NETTING = pd.DataFrame(
    [
        ("E", "ACME", 0.4, None, None, None, None),
        ("B", "BETA", 0.25, 0, 0, 0, 70),
        ("C", "ACME", 0.5, 2e5, 1.5e5, 0, 140),
        ("D", "BETA", 0.4, 1e5, 5e4, -3e4, 0),
        ("A", "BANK", 0.4, 0, None, 2e5, 70),
        ("empty", "BANK", 0.4, None, None, None, None),
    ],
    columns=[
        "netting_set",
        "counterparty",
        "recovery",
        "threshold",
        "minimum_transfer",
        "independent_amount",
        "margin_period",
    ],
)


def deflators_of(rows):
    later = rows.pivot(index="date", columns="scenario", values="deflator")[
        rows["scenario"].unique()
    ].to_numpy()
    return np.vstack([np.ones(later.shape[1]), later])
