"""The `bonds` example, bent toward a real book in one way at a time."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from riskcl.examples.write import write_example

SHAPES = ("issuers", "groups")
_TO_AN_ISSUER, _TO_A_GROUP = 10, 20  # bonds
_SPREAD, _SPREAD_VARIANCE, _SPREAD_CORRELATION = 0.012, 4e-5, 0.5


def write_shape(name: str, folder: Path, instruments: int, scenarios: int) -> Path:
    config = write_example("bonds", folder, instruments, scenarios)
    book, random = pd.read_csv(folder / "portfolio.csv", dtype=str), np.random.default_rng(0)
    if name == "groups":
        book["book"] = [f"K{n}" for n in random.integers(0, -(-instruments // _TO_A_GROUP), instruments)]
        config.write_text(f'{config.read_text()}keep = "measures"\n')
    else:
        issuers, curves = -(-instruments // _TO_AN_ISSUER), np.unique(book["discount_curve"])
        issuer = random.integers(0, issuers, instruments)
        book["spread_curve"], book["discount_curve"] = [f"I{n}" for n in issuer], curves[issuer % len(curves)]
        _add_spreads(folder, [f"spread/I{n}" for n in range(issuers)])
    book.to_csv(folder / "portfolio.csv", index=False)
    return config


def _add_spreads(folder: Path, spreads: list[str]) -> None:
    """To the market, and to one dense covariance."""
    levels = pd.DataFrame({"factor": spreads, "value": _SPREAD})
    levels.to_csv(folder / "market.csv", mode="a", header=False, index=False)
    rates = pd.read_csv(folder / "covariance.csv", index_col=0)
    covariance = np.pad(rates.to_numpy(), (0, len(spreads)))
    correlation = _SPREAD_CORRELATION + (1 - _SPREAD_CORRELATION) * np.eye(len(spreads))
    covariance[len(rates) :, len(rates) :] = _SPREAD_VARIANCE * correlation
    factors = pd.Index([*rates.index, *spreads], name="factor")
    pd.DataFrame(covariance, factors, factors).to_csv(folder / "covariance.csv", float_format="%.12g")
