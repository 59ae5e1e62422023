"""A portfolio's rates and prices."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats, Mask
from riskcl.tabular.table import Table
from riskcl.tabular.units import units_advice

_USUAL_RATE = 0.2
_PERCENTAGES = (0.1, 20)  # the range of coupons and spreads, when written in percent
_USUAL_PRICES = (2, 250)
_FAR_FROM_CURVE = 0.02
ODD_PRICE = (
    f"priced below {_USUAL_PRICES[0]} or above {_USUAL_PRICES[1]}, far from what the curves give; `price` is"
    " per 100 of face, so write par as 100"
)


def doubt_rates(table: Table, column: str, values: Floats, least: float) -> None:
    """Of coupons or spreads, NaN where unusable. The largest of a column is seldom under `least`."""
    sizes = np.nan_to_num(np.abs(values))
    power = table.powers.get(table.find(column) or column)
    if least <= sizes.max(initial=0) <= _USUAL_RATE or not sizes.any() or power == 0:
        return
    sizes = sizes * table.unitless(column)
    at = int(np.argmax(sizes))
    others = int(np.count_nonzero(sizes > _USUAL_RATE)) - 1
    if power is None and sizes[at] > _USUAL_RATE:
        likely, remedy = units_advice(table, column, values[at], [column], *_PERCENTAGES)
        doubt = f"if it is {likely}, {remedy}"
    elif power and sizes[at] > 1:
        doubt = "if it is not in the unit that `units` gives its column, write its own in the cell"
    elif power and 0 < sizes[at] < least:
        doubt = "if the column holds decimals, take it out of `units`"
    else:
        return
    table.faults.warn(
        f"{table.locate(at, column)} is read as {100 * values[at]:.6g}%"
        f"{f' (and {others:,} more above {_USUAL_RATE:.0%})' if others > 0 else ''}. If it is right, write it"
        f" so; {doubt}",
        topic=f"{table.name}: {column}",
    )


def are_odd_prices(price: Floats, solved_spread: Floats) -> Mask:
    """Those that look like a price per 1, or per 1,000 or more. A very long bond may truly have one."""
    is_low = (price < _USUAL_PRICES[0]) & (solved_spread > _FAR_FROM_CURVE)
    return is_low | ((price > _USUAL_PRICES[1]) & (solved_spread < -_FAR_FROM_CURVE))
