"""What a report shows, and how it writes amounts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from riskcl.arrays import Floats
from riskcl.market.shock_rules import ShockRules

_UNITS = ((1e10, "billions", "bn"), (1e7, "millions", "m"), (1e4, "thousands", "k"))


@dataclass(frozen=True)
class Content:
    facts: Mapping[str, Any]
    summary: pd.DataFrame  # by group, with the total last
    tree: list[tuple[str, str, int]]  # each group's parent, label and hierarchy
    pnl: Floats  # the total's
    focus: str  # the measure or stress that the contributors explain
    contributors: pd.DataFrame  # by instrument: labels, base_value, share; largest loss first
    window: int  # that smooths their shares
    worst: Mapping[str, pd.DataFrame]  # as `Results.tail` gives, by module and by curve
    shock_rules: ShockRules  # the units of its shocks
    provenance: list[tuple[str, str]]
    confidences: list[float]  # none for stresses
    group_shares: Floats | None = None  # of the focus
    intervals: pd.DataFrame | None = None
    risk_classes: pd.DataFrame | None = None
    capital: pd.DataFrame | None = None
    biting: pd.DataFrame | None = None


@dataclass(frozen=True)
class Unit:
    """One unit for the whole page, so that its figures compare at a glance."""

    size: float
    name: str
    suffix: str
    decimals: int

    @classmethod
    def suiting(cls, amount: float, currency: str) -> Unit:
        for (least, name, suffix), size in zip(_UNITS, (1e9, 1e6, 1e3), strict=True):
            if amount >= least:
                return cls(size, f"{currency} {name}", suffix, 2 if amount < 1e3 * size else 1)
        return cls(1, currency, "", 2)

    def __call__(self, amount: float) -> str:
        return f"{round(amount / self.size, self.decimals) + 0.0:,.{self.decimals}f}".replace(
            "-", "\N{MINUS SIGN}"
        )
