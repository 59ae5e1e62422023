"""Netting sets, with their counterparties and their terms of collateral."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskcl.arrays import Floats, Ints, Texts
from riskcl.book.groups import TOTAL
from riskcl.config.paths import ExposureConfig
from riskcl.errors import Faults, suggestion
from riskcl.instruments.terms.columns import Column, Number, Text
from riskcl.io.tables.reading import read_table
from riskcl.market.market import Market
from riskcl.paths.sources.base import YEAR, Paths
from riskcl.tabular.table import Table

NETTING_SET = "netting_set"
_COLLATERAL: dict[str, Column] = {
    "minimum_transfer": Number(default=0.0, minimum=0),
    "independent_amount": Number(default=0.0),
    "margin_period": Number(default=0.0, minimum=0),
}
_COLUMNS: dict[str, Column] = {
    NETTING_SET: Text(),
    "counterparty": Text(),
    "recovery": Number(minimum=0),
    "threshold": Number(minimum=0),
    **_COLLATERAL,
}


@dataclass(frozen=True)
class NettingSets:
    """The arrays are by set, in order of name. Amounts are in the reporting currency."""

    netting_set: Texts
    counterparty: Texts
    recovery: Floats
    threshold: Floats  # NaN for no collateral
    minimum_transfer: Floats
    independent_amount: Floats
    margin_period: Floats  # days
    own_name: str = ""
    own_recovery: float = 0.0

    def __len__(self) -> int:
        return len(self.netting_set)

    @property
    def parties(self) -> tuple[Texts, Ints]:
        """The counterparties, in order of name, and each set's among them."""
        return np.unique(self.counterparty, return_inverse=True)

    def call_days(self, sets: Ints, paths: Paths) -> Ints:
        """Set x date: the day whose value the date's margin call is made on. None comes before today."""
        return paths.seen(np.maximum(paths.days - self.margin_period[sets, None].astype(np.int64), 0))

    def losses(self, sets: Ints, paths: Paths) -> Floats:
        """Set x date x (ours, theirs): the loss given default, times its chance since the date before."""
        names, which = np.unique(np.append(self.counterparty[sets], self.own_name), return_inverse=True)
        time = paths.days / YEAR
        survivals = np.exp(-np.array([paths.exponent(f"hazard/{name}", time) for name in names]))
        defaults = -np.diff(survivals, prepend=1.0)[which]
        ours, theirs = (1 - self.recovery[sets, None]) * defaults[:-1], (1 - self.own_recovery) * defaults[-1]
        return np.stack(np.broadcast_arrays(ours, theirs), axis=2)

    def sets_of(self, tables: Sequence[Table], source: str) -> Ints:
        """Of each row of a portfolio's tables."""
        found = []
        for table in tables:
            names = table.texts(NETTING_SET)
            found.append(pd.Index(self.netting_set).get_indexer(names))
            table.reject(names == "", NETTING_SET, f"is empty; give the trade a netting set of {source}")
            table.reject(
                (found[-1] < 0) & (names != ""),
                NETTING_SET,
                lambda at, names=names: (  # type: ignore[misc]
                    f"is not a netting set of {source}{suggestion(names[at], self.netting_set)}; correct or"
                    " add it"
                ),
            )
        return np.concatenate(found)


def read_netting_sets(section: ExposureConfig, market: Market, faults: Faults) -> NettingSets:
    table, required = read_table(section.netting_sets, faults), (NETTING_SET, "counterparty", "recovery")
    table.allow_columns(*_COLUMNS)
    if not table.require_columns(*required):
        faults.raise_if_any()
    for column in required:
        table.require_filled(column)
    columns = {name: kind.read(table, name)[0] for name, kind in _COLUMNS.items()}
    names, parties = columns[NETTING_SET], columns["counterparty"]
    is_repeated = pd.Index(names).duplicated()
    table.reject(is_repeated & (names != ""), NETTING_SET, "is repeated; keep one row")
    for column in required[:2]:
        table.reject(columns[column] == TOTAL, column, "names the whole book; rename it")
    table.reject(columns["recovery"] > 1, "recovery", "is more than the whole; write it like 0.4 or 40%")
    table.reject(columns["margin_period"] % 1 > 0, "margin_period", "must be a whole number of calendar days")
    known = [name.removeprefix("hazard/") for name in market.levels if name.startswith("hazard/")]

    def unknown(name: str) -> str:
        return f"needs hazard/{name}, which the market lacks{suggestion(name, known)}; correct or add it"

    is_unknown = ~pd.Index(parties).isin(known) & (parties != "")
    table.reject(
        is_unknown, "counterparty", lambda at: f"is an unknown counterparty: it {unknown(parties[at])}"
    )
    if section.own_name and section.own_name not in known:
        faults.add(f"[exposure] own_name = {section.own_name!r}: {unknown(section.own_name)}")
    for column in _COLLATERAL:
        is_open = ~table.filled("threshold")
        for at in np.flatnonzero(is_open & (columns[column] != 0)).tolist():
            problem = "is unused, since a set with no threshold has no collateral; a threshold may be 0"
            faults.warn(f"{table.locate(at, column)} {problem}", topic=f"unused {column}")
        columns[column] = np.where(is_open, 0.0, np.nan_to_num(columns[column]))
    order = np.flatnonzero(~is_repeated)[np.argsort(names[~is_repeated])]
    by_set: dict[str, Any] = {name: columns[name][order] for name in _COLUMNS}
    return NettingSets(**by_set, own_name=section.own_name or "", own_recovery=section.own_recovery)
