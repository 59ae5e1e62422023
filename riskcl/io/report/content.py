"""What the pages show, and how they write amounts."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskcl.arrays import Floats
from riskcl.book.groups import Groups
from riskcl.market.shock_rules import ShockRules

_UNITS = ((1e10, "billions", "bn"), (1e7, "millions", "m"), (1e4, "thousands", "k"))
_MOST_DECIMALS = 6


class Hierarchy(NamedTuple):
    columns: Sequence[str]
    groups: Groups  # of it alone. Its first instruments are the positions


class Positions(NamedTuple):
    terms: pd.DataFrame  # by instrument, as text: product, currency and maturity, where they are known
    labels: pd.DataFrame
    hierarchies: Sequence[Hierarchy]


@dataclass(frozen=True)
class Content:
    """Of a run."""

    facts: Mapping[str, Any]
    summary: pd.DataFrame  # by group, with the total last
    pnl: Floats  # the total's
    positions: Positions
    base_values: Floats
    shares: pd.DataFrame  # by instrument: of one measure, or the P&L of the worst stresses, worst first
    window: int  # that smooths them
    worst: Mapping[str, pd.DataFrame]  # as `Results.tail` gives, by module, by curve and perhaps by issuer
    shock_rules: ShockRules  # the units of its shocks
    outside_fits: pd.DataFrame  # as `Results.outside_fits` gives
    provenance: list[tuple[str, str]]
    confidences: list[float]  # none for stresses
    group_shares: pd.Series | None = None  # of the measure
    intervals: pd.DataFrame | None = None
    risk_classes: pd.DataFrame | None = None
    capital: pd.DataFrame | None = None
    biting: pd.DataFrame | None = None  # by curve, largest effect first: shock, effect


def with_minus(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")


def module_title(name: str, facts: Mapping[str, Any]) -> str:
    """Also of the rows beside the modules. A job's own modules keep their spelling."""
    return name if name in facts["modules"] else "FX" if name == "fx" else name.capitalize()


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

    def showing(self, amounts: Floats) -> Unit:
        """With the decimals that most of these need not to read as zero, down to cents."""
        if not amounts.any():
            return self
        needed = -math.floor(math.log10(np.median(np.abs(amounts[amounts != 0])) / self.size))
        most = min(round(math.log10(self.size)) + 2, _MOST_DECIMALS)
        return replace(self, decimals=max(self.decimals, min(needed, most)))

    def __call__(self, amount: float) -> str:
        return with_minus(f"{round(float(amount) / self.size, self.decimals) + 0.0:,.{self.decimals}f}")
