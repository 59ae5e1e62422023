"""A bond's prices, yield and durations, for a buyer on its settlement date."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from riskcl.arrays import Array, Floats, sum_lists
from riskcl.instruments.flows.bond_flows import BondFlows
from riskcl.instruments.models.yields import YieldRule, Yields, years_to_periods


class BondFigures:
    """Values are for a quantity of one. A *shift* is added to every continuous rate."""

    def __init__(self, bonds: BondFlows, rule: YieldRule, quoted: BondFlows | None = None) -> None:
        """`quoted` are the flows that prices and yields are of, if not the bonds' own."""
        trades, schedule = bonds.trades, bonds.schedule
        self._bonds, self._quoted, self._rule = bonds, quoted or bonds, rule
        self.curves, self.settles = trades.discounting(), trades.years_to(bonds.settlement)
        time, owner = trades.years_to(schedule.payment), schedule.owner
        self._discount = self.curves.discount(time, owner) / self.curves.discount(self.settles)[owner]
        self._time, self.amounts = time - self.settles[owner], bonds.bought(bonds.settlement)

    def value_of(self, amounts: Floats, shift: float) -> Floats:
        return sum_lists(amounts * self._discount * np.exp(-shift * self._time), self._bonds.schedule.starts)

    @cached_property
    def years(self) -> Floats:
        """To each period, as a yield counts them."""
        return years_to_periods(self._bonds.schedule, self._bonds.settlement, self._rule)

    def years_within(self, periods: Array, accrued: Floats) -> Floats:
        """To the dates by which those periods have accrued so much."""
        schedule = self._bonds.schedule
        ends = years_to_periods(schedule, self._bonds.settlement, "street")
        return ends[periods] - schedule.fraction[periods] + accrued

    def yields_of(self, frequency: Floats, owner: Array, years: Floats, amount: Floats) -> Yields:
        paid = amount != 0
        return Yields.of(frequency, owner[paid], years[paid], amount[paid], self._rule)

    def figures(self, added: Callable[[float], Floats] | None = None, step: float = 1e-4) -> dict[str, Array]:
        """`added` is what a bond is worth beyond today's amounts, under a shift of zero or one `step`."""
        bonds, quoted, schedule = self._bonds, self._quoted, self._bonds.schedule
        values = self.amounts * self._discount
        value, first, second = (sum_lists(values * self._time**power, schedule.starts) for power in range(3))
        spread_slope = first
        if added:
            down, value, up = (self.value_of(self.amounts, at) + added(at) for at in (-step, 0.0, step))
            first, second = (down - up) / (2 * step), (down + up - 2 * value) / step**2
        face = bonds.face_at_settlement()
        face = np.where(face > 0, face, np.nan)
        dirty, accrued = value / face, bonds.accrued_at_settlement() / face
        amounts = self.amounts if quoted is bonds else quoted.bought(bonds.settlement)
        flows = self.yields_of(bonds.trades["frequency"], schedule.owner, self.years, amounts)
        yields = flows.solved(dirty * quoted.face_at_settlement())
        duration, convexity = flows.slopes(yields)
        return {
            "settlement_date": bonds.settlement,
            "clean_price": 100 * (dirty - accrued),
            "accrued_interest": 100 * accrued,
            "dirty_price": 100 * dirty,
            "yield": yields,
            "spread": self.curves.spread,
            "modified_duration": duration,
            "convexity": convexity,
            "spread_duration": spread_slope / value,
            "effective_duration": first / value,
            "effective_convexity": second / value,
        }
