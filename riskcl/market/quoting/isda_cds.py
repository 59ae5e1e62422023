"""The ISDA standard model of a credit default swap, as sums of discount factor x chance of survival.

The model integrates over the date of default. Here each piece of that integral takes the payout and
survival as quadratics through its ends and middle, as Simpson's rule does. So a swap is linear in such
products, as legs and the bootstrap need. Pieces end wherever the payout jumps or a forward rate may.

Days count from the valuation date, and day d stands for the end of that day.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints, Mask, owners, ranges, starts_of
from riskcl.market.dates import add_months, days_between

CASH_SETTLEMENT_DAYS = 3  # business days to the payment of an upfront
DAYS_IN_YEAR = {"ACT/360": 360, "ACT/365F": 365}
# Each term's place in the piece for the payout, likewise for survival, and its weight.
_PAID, _SURVIVED, _WEIGHT = np.array(
    [
        *((0, 0, 1 / 2), (1, 1, -1 / 2), (0, 1, 1 / 6), (1, 0, -1 / 6)),
        *((0.5, 0, 2 / 3), (0, 0.5, -2 / 3), (1, 0.5, 2 / 3), (0.5, 1, -2 / 3)),
    ]
).T
_STEEP = 0.15  # a yearly rate of default plus interest beyond which a quarter is too long a piece
_LONGEST = 10_000_000  # days: beyond any date


@dataclass(frozen=True)
class Premiums:
    """The periods of some swaps, in days."""

    start: Ints
    end: Ints  # a swap's last is its maturity
    payment: Ints
    is_last: Mask
    year: Ints  # days

    @property
    def is_due(self) -> Mask:
        """A buyer steps in tomorrow, so tomorrow's premium is gone."""
        return self.payment > 1

    @property
    def accrued(self) -> Floats:
        """The year fraction up to tomorrow."""
        return self.is_due * np.clip(1 - self.start, 0, self.end - self.start + self.is_last) / self.year


@dataclass(frozen=True)
class Integrals:
    """Terms that are each multiplied by the discount factor at `paid` and the survival to `survived`."""

    period: Ints
    paid: Floats  # years
    survived: Floats
    protection: Floats  # for a loss of one
    annuity: Floats  # for a coupon of one


def piece_ends(pillars: Floats, fastest: float, today: np.datetime64) -> Ints:
    """The days on which forward rates may jump: the curves' pillars, and the usual ones of their shocks."""
    months = np.arange(1, 1201)
    if fastest <= _STEEP:
        months = months[months % np.select([months <= 6, months <= 24, months <= 60], [1, 3, 6], 12) == 0]
    return np.union1d(days_between(today, add_months(today, months)), np.rint(365 * pillars).astype(np.int64))


def integrals(premiums: Premiums, cuts: Sequence[Ints], which_cuts: Ints) -> Integrals:
    """Each period is cut on the days `cuts[which_cuts[period]]`, which ascend."""
    each, origin = np.arange(len(premiums.start)), premiums.start - 1
    begin = np.maximum(origin, 0)
    accrues_to = np.where(premiums.end > 1, np.maximum(premiums.payment - 1, begin), begin)
    protects_to = np.maximum(np.where(premiums.is_last, premiums.end, premiums.payment - 1), begin)
    # Two windows for each period: until the first of those ends, and until the other.
    first, second = np.minimum(accrues_to, protects_to), np.maximum(accrues_to, protects_to)
    low, high = np.stack([begin, first], axis=1).ravel(), np.stack([first, second], axis=1).ravel()
    period, low, high = (values[low < high] for values in (np.repeat(each, 2), low, high))
    window, low, high = _pieces(low, high, cuts, which_cuts[period])
    period = period[window]

    paid, survived = (low[:, None] + (high - low)[:, None] * places for places in (_PAID, _SURVIVED))
    protection = (high <= protects_to[period])[:, None] * _WEIGHT
    # The model adds half a day to the premium that has accrued at default.
    accrued = (paid + (0.5 - origin[period])[:, None]) / premiums.year[period, None]
    annuity = (high <= accrues_to[period])[:, None] * _WEIGHT * accrued

    due = np.flatnonzero(premiums.is_due)
    fraction = (premiums.end - premiums.start + premiums.is_last) / premiums.year
    return Integrals(
        np.append(np.repeat(period, len(_WEIGHT)), due),
        np.append(paid, premiums.payment[due]) / 365,
        np.append(survived, premiums.payment[due] - 1) / 365,
        np.append(protection, np.zeros(len(due))),
        np.append(annuity, fraction[due]),
    )


def _pieces(low: Ints, high: Ints, cuts: Sequence[Ints], which: Ints) -> tuple[Ints, Ints, Ints]:
    """Each piece's window, and its ends. Laying the cuts end to end lets one search serve all."""
    axis = np.concatenate([[-1], *(days + _LONGEST * number for number, days in enumerate(cuts)), [2**62]])
    offset = _LONGEST * which
    first = np.searchsorted(axis, low + offset, "right")
    counts = np.searchsorted(axis, high + offset) - first + 1
    window, at = owners(starts_of(counts)), ranges(first, counts)
    return (
        window,
        np.maximum(axis[at - 1] - offset[window], low[window]),
        np.minimum(axis[at] - offset[window], high[window]),
    )
