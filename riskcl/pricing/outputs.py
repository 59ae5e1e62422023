"""What is asked of a pricing, and what it gives."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from riskcl.arrays import Array, Floats, Ints
from riskcl.errors import InputError, listing
from riskcl.risk.windows import Tally, Windows

NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Wanted:
    """What leaves the device, besides the total and each instrument's worst P&L."""

    kept: Ints = field(default_factory=lambda: NOTHING)  # distinct instruments, whose P&L makes the cube
    groups: Ints | None = None  # whose sums are wanted, ascending; by default all
    windows: Windows | None = None  # against which groups' sums are tallied


@dataclass(frozen=True)
class Priced:
    sums: Floats  # (each wanted group, then the total) x scenario
    worst: Floats  # by instrument
    cube: Array  # kept instrument x scenario, in the run's precision
    tally: Tally | None
    warnings: dict[str, Ints]  # the instruments that each applies to
    # device: drawing, launches and copies. prepare: building kernels and laying out the book, on first use
    seconds: dict[str, float]
    devices: frozenset[str]  # the kinds that priced it


class NotFinite(InputError):
    """Some P&L is NaN or infinite. `scenario` is its position in the block that was priced."""

    def __init__(self, ids: list[str], scenario: int, label: object = None) -> None:
        super().__init__(
            f"the P&L of {listing(ids)} is not finite in scenario {scenario if label is None else label};"
            " check that scenario's shocks, and their units"
        )
        self.ids, self.scenario, self.label = ids, scenario, label

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return NotFinite, (self.ids, self.scenario, self.label)
