"""What is doubtful in the shocks of extrapolated curves."""

from __future__ import annotations

from collections.abc import Sequence

from riskcl.errors import listing
from riskcl.market.shocks import ShockLayout


def unused_warnings(source: str, columns: Sequence[str], layout: ShockLayout) -> list[str]:
    """A column is unused if any curve that takes it, as its own or on loan, is extrapolated before then."""
    market, warnings = layout.market, []
    for name, long_end in market.long_ends.items() if market else ():
        lender = layout.lent.get(name, name)
        if market and lender != name and market.long_ends.get(lender) is long_end:
            continue
        unused = [
            column
            for column, at in zip(columns, layout.factors, strict=True)
            if at and at.name == lender and not at.is_final and (at.time or 0) > long_end.reach
        ]
        if unused:
            warnings.append(
                f"{source}: shocks beyond the last liquid point of {name} are unused, since the curve is"
                f" extrapolated there: {listing(unused, 4)}"
            )
    return warnings
