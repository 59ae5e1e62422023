"""What every source of scenarios offers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from riskcl.arrays import Array, Ints, Mask
from riskcl.kernels.draws import Draws
from riskcl.market.coverage import NO_COLUMN
from riskcl.market.factors import kind_of
from riskcl.market.shock_rules import ShockRules

BELOW_ZERO = "would make a price negative; a relative shock is a decimal, and at least -1"


@dataclass(kw_only=True)
class ScenarioSource:
    """Shocks in the units of the factor names: added to continuous rates, and relative to prices."""

    # Who can call `block`: the driver alone, any process that sees its files, or any process at all.
    # A source that others can read is sent to them, without its labels, so it must be small.
    readable_by: ClassVar[Literal["driver", "host", "anyone"]]

    name: str  # for messages
    columns: Sequence[str]
    count: int
    labels: Array | None = None  # text; without them scenarios count from zero
    is_stress: bool = False  # named stresses shock only what they name, and have no VaR
    notes: list[str] = field(default_factory=list)  # for the summary

    @property
    def is_quick_to_read(self) -> bool:
        """Whether a block costs little more than its copy, with nothing to unpack or convert."""
        return True

    def block(self, start: int, stop: int) -> Array | Draws:
        """Scenario x column. Raises InputError for a bad value that opening the source did not find."""
        raise NotImplementedError

    def take(self, scenarios: Ints) -> Array | Draws:
        """Any scenarios, given in ascending order."""
        raise NotImplementedError

    def label(self, scenario: int) -> str:
        return str(scenario if self.labels is None else self.labels[scenario])

    def locate(self, column: int) -> str:
        """Where the user named a column, to begin a message."""
        return f"{self.name}, column {self.columns[column]!r}:"

    @property
    def lacking(self) -> tuple[str, str]:
        """What would shock a further name, and the words that follow "add"."""
        return NO_COLUMN

    def factor_counts(self) -> dict[str, int]:
        """The counts that `riskcl.limits` bounds."""
        return {"factors": len(self.columns)}

    def close(self) -> None:
        """Remove any temporary file."""


@dataclass(kw_only=True)
class ArrayScenarios(ScenarioSource):
    """Scenarios in the driver's memory."""

    readable_by: ClassVar = "driver"
    shocks: Array

    def block(self, start: int, stop: int) -> Array:
        return self.shocks[start:stop]

    def take(self, scenarios: Ints) -> Array:
        return self.shocks[scenarios]


def price_columns(columns: Sequence[str], rules: ShockRules) -> Mask:
    """The columns whose shocks cannot be below -1. Volatilities and absolute shocks are floored."""
    return np.array([kind_of(at.lower()) in ("spot", "fx") and rules.is_ordinary(at) for at in columns], bool)
