"""Between a bond's price and its yield, for many bonds at once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Dates, Floats, Ints, starts_of_owners, sum_lists
from riskcl.instruments.flows.schedule import Schedule

# `compound` discounts from the payment dates, and the others from the coupon dates before any roll.
# `street` has simple interest in a bond's last period, and `treasury` up to its next regular coupon date.
YieldRule = Literal["compound", "street", "treasury"]


def years_to_periods(schedule: Schedule, dates: Dates, rule: YieldRule) -> Floats:
    """By its day count, from each trade's date to each period that is paid later. Others are meaningless."""

    def between(owner: Ints, start: Dates, end: Dates) -> Floats:
        years = schedule.fractions_between(owner, np.minimum(start, end), np.maximum(start, end))
        return np.where(start <= end, years, -years)

    owner = schedule.owner
    is_later = schedule.payment > dates[owner]
    first = np.flatnonzero(is_later & ((np.diff(owner, prepend=-1) > 0) | ~np.roll(is_later, 1)))
    steps = schedule.fraction * is_later
    steps[first] -= between(owner[first], schedule.accrual_start[first], dates[owner[first]])
    years = pd.Series(steps).groupby(owner).cumsum().to_numpy(copy=True)
    if rule == "compound":
        rolled = np.flatnonzero(schedule.payment != schedule.accrual_end)
        years[rolled] += between(owner[rolled], schedule.accrual_end[rolled], schedule.payment[rolled])
    return years


@dataclass(frozen=True)
class Yields:
    """Amounts that one yield discounts, which is compounded at each bond's `frequency`."""

    frequency: Floats  # this and the next two are by bond
    simple: Floats  # the part of a period that has simple interest
    starts: Ints
    owner: Array  # this and the rest are by amount
    periods: Floats  # that are compounded
    amount: Floats

    @classmethod
    def of(cls, frequency: Floats, owner: Array, years: Floats, amount: Floats, rule: YieldRule) -> Yields:
        """`owner` ascends, and so do each bond's years."""
        starts, periods = starts_of_owners(owner, len(frequency)), years * frequency[owner]
        first = np.append(periods, np.nan)[starts[:-1]]
        is_last = (np.append(periods, np.nan)[starts[1:] - 1] == first) & (first <= 1)
        simple = {"compound": 0 * frequency, "street": first * is_last, "treasury": first % 1}[rule]
        return cls(frequency, simple, starts, owner, periods - simple[owner], amount)

    def prices(self, yields: Floats) -> Floats:
        """Dirty."""
        rate = yields / self.frequency
        return sum_lists(self._values(np.log1p(rate)), self.starts) / (1 + self.simple * rate)

    def solved(self, dirty: Floats) -> Floats:
        """NaN where no yield gives the price."""
        growth = np.zeros(len(dirty))  # the log of a period's, in which the price's log is nearly linear
        for _ in range(60):
            values, interest = self._values(growth), 1 + self.simple * np.expm1(growth)
            total = sum_lists(values, self.starts)
            miss = np.log(total / interest / dirty)
            mean = sum_lists(values * self.periods, self.starts) / total
            growth += miss / (mean + self.simple * np.exp(growth) / interest)
            if not (np.abs(miss) > 1e-9).any():  # convergence is quadratic, so that step was the last
                break
        return np.where(np.abs(miss) <= 1e-9, self.frequency * np.expm1(growth), np.nan)

    def slopes(self, yields: Floats) -> tuple[Floats, Floats]:
        """Modified duration and convexity: the price's two derivatives by the yield, over the price."""
        values, rise = self._values(np.log1p(yields / self.frequency)), 1 / (self.frequency + yields)
        total, first, second = (
            sum_lists(values * weight, self.starts)
            for weight in (1, self.periods, self.periods * (self.periods + 1))
        )
        compounded, simple = rise * first / total, self.simple / (self.frequency + self.simple * yields)
        return compounded + simple, rise**2 * second / total + 2 * simple * (compounded + simple)

    def _values(self, growth: Floats) -> Floats:
        return self.amount * np.exp(-growth[self.owner] * self.periods)
