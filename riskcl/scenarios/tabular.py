"""Scenarios from a table with a column for each factor."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from riskcl.arrays import Floats
from riskcl.market.shock_rules import ShockRules
from riskcl.scenarios.source import BELOW_ZERO, price_columns
from riskcl.tabular.table import Table

LABEL_COLUMN = "scenario"


def factor_columns(table: Table) -> list[str]:
    label = table.find(LABEL_COLUMN)
    return [column for column in table.columns if column != label]


def table_shocks(table: Table, rules: ShockRules, ignored: Collection[str] = ()) -> Floats:
    """Scenario x factor. Faults go to the table's collector; ignored columns are not read, and are zero."""
    columns = factor_columns(table)
    shocks = np.zeros((len(columns), len(table)))
    for position, (column, is_price) in enumerate(zip(columns, price_columns(columns, rules), strict=True)):
        if column in ignored:
            continue
        shocks[position] = values = table.numbers(column)
        if np.isnan(values).any():
            table.reject(~table.filled(column), column, "is empty; write 0 for no shock")
        if is_price:
            remedy = (
                f'. If the column is in percent, set units = {{ "{column.partition("/")[0]}/*" = "percent" }}'
            )
            table.reject(values < -1, column, BELOW_ZERO + (remedy if table.has_options else ""))
    return np.ascontiguousarray(shocks.T)
