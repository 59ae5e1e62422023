"""What is doubtful in the shocks of extrapolated curves."""

from __future__ import annotations

from collections.abc import Sequence

from riskcl.errors import listing
from riskcl.market.shocks import ShockLayout


def unused_warnings(source: str, columns: Sequence[str], layout: ShockLayout) -> list[str]:
    """A column is unused if any curve that takes it, as its own or on loan, is extrapolated before then."""
    market, unused = layout.market, dict[str, list[str]]()
    for name, long_end in market.long_ends.items() if market else ():
        lender = layout.lent.get(name, name)
        if market and lender != name and market.long_ends.get(lender) is long_end:
            continue
        for column, at in zip(columns, layout.factors, strict=True):
            if at and at.name == lender and not at.is_final and (at.time or 0) > long_end.reach:
                unused.setdefault(name, []).append(column)
    if not unused:
        return []
    listed = listing(dict.fromkeys(column for own in unused.values() for column in own), 4)
    return [
        f"{source}: shocks beyond the last liquid point of {listing(unused)} are unused, since extrapolation"
        f" gives the curve there: {listed}"
    ]
