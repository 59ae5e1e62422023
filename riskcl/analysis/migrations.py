"""The issuers that move or default in some scenarios of a run, and what that alone does to the P&L."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.analysis.capital.alone import Alone
from riskcl.analysis.run import Run
from riskcl.arrays import Ints
from riskcl.market.factors import CREDIT

COLUMNS = ["position", "scenario", "issuer", "from", "to", "recovery", "effect"]


def migrations(run: Run, scenarios: Ints, instruments: Ints) -> pd.DataFrame:
    """A row for each issuer of these instruments that moves: by scenario, and then largest effect first."""
    from riskcl.kernels.credit import outcomes

    credit, scenarios = run.model.book.credit, np.unique(scenarios)
    held = np.intersect1d(run.dependents.get(CREDIT, []) if credit else [], instruments).astype(np.int64)
    if credit is None or not len(held) or not len(scenarios):
        return pd.DataFrame(columns=COLUMNS)
    issuers, owner = np.unique(credit.numbers_of(run.model.labels["issuer"][held]), return_inverse=True)
    pricer, ratings = (
        Alone(run, {CREDIT}, held, np.array([run.group_count])).pricer(),
        np.array(credit.ratings, object),
    )
    by_owner, tables = np.argsort(owner, kind="stable"), []
    first = np.searchsorted(owner[by_owner], np.arange(len(issuers)))
    for part, shocks in run.blocks(scenarios, len(held)):
        rating, recovery = outcomes(run.device, run.facts["precision"], credit, shocks, issuers)
        with run.naming(scenarios[part]):
            effect = np.add.reduceat(pricer.price(shocks, by_owner).cube, first, dtype=np.float64).T
        moved = at, who = np.nonzero((rating != credit.rating[issuers]) | (rating == credit.default))
        names = credit.issuers[issuers[who]], ratings[credit.rating[issuers[who]]], ratings[rating[moved]]
        columns = scenarios[part][at], run.labels(scenarios[part])[at], *names, recovery[moved], effect[moved]
        table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
        tables.append(table.iloc[np.lexsort((-np.abs(effect[moved]), at))])
    return pd.concat(tables, ignore_index=True)
