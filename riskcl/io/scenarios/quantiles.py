"""Reading an empirical margin."""

from __future__ import annotations

import numpy as np

from riskcl.config.table_file import TableFile
from riskcl.errors import Faults
from riskcl.io.tables.reading import read_table
from riskcl.scenarios.margins import Quantiles
from riskcl.scenarios.source import BELOW_ZERO

_LARGEST_SHOCK = 1e30  # keeps the draws within float32


def read_quantiles(source: TableFile, is_price: bool) -> Quantiles:
    """The rows may come in any order. With `is_price`, the shocks are relative to a price."""
    faults = Faults()
    table = read_table(source, faults)
    if table.require_columns("probability", "shock") and not len(table):
        faults.add(f"{table.name}: has no rows; give one for each quantile")
    faults.raise_if_any()
    table.require_filled("probability")
    table.require_filled("shock")
    probabilities, shocks = table.numbers("probability"), table.numbers("shock")
    table.reject(
        (probabilities < 0) | (probabilities > 1),
        "probability",
        'is not from 0 to 1; write it like 0.995 or 99.5%, or set units = { probability = "percent" } for'
        " this file",
    )
    table.reject(np.abs(shocks) > _LARGEST_SHOCK, "shock", "is too large to draw; check its units")
    if is_price:
        remedy = '. If the column is in percent, set units = { shock = "percent" } for this file'
        table.reject(shocks < -1, "shock", BELOW_ZERO + remedy)
    faults.raise_if_any()
    order = np.argsort(probabilities, kind="stable")
    before = np.roll(order, 1)[np.argsort(order)]  # the row with the next lower probability
    is_repeat = np.diff(probabilities[order]) == 0
    table.reject(order[1:][is_repeat], "probability", "is repeated; keep one row")
    table.reject(
        order[1:][~is_repeat & (np.diff(shocks[order]) < 0)],
        "shock",
        lambda at: (
            f"is below {shocks[before[at]]:g}, the shock at the lower probability"
            f" {probabilities[before[at]]:g}; quantiles must not fall as the probability rises"
        ),
    )
    faults.raise_if_any()
    return Quantiles(table.name, probabilities[order], shocks[order])
