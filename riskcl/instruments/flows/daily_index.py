"""The monthly price index behind a daily reference index.

On the first of a month the reference index is the monthly one of three months before, and it runs in a
straight line to the next first.
"""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Array, Dates, Floats, Ints
from riskcl.market.dates import days_between, first_of_month, month_number

DAILY_LAG = 3  # months
_RELEASE_DAY = 15  # from which the month before counts as published
_ROUNDING = 5e-5  # relative: an index near 100 with two decimals


def last_published(date: np.datetime64) -> int:
    """The latest month whose index is known on a date. A daily table does not say when each came out."""
    month = month_number(date)
    return int(month - 1 - (days_between(first_of_month(month), date) + 1 < _RELEASE_DAY))


def monthly_values(dates: Dates, values: Floats) -> tuple[Ints, Floats]:
    """The months that it determines, and their values. Raises ValueError if it is no reference index."""
    month = month_number(dates)
    first = first_of_month(month)
    share = days_between(first, dates) / days_between(first, first_of_month(month + 1))
    at = month - month[0]

    def summed(weights: Floats) -> Array:
        return np.bincount(at, weights)

    # A table may lack a first, as on a weekend or at its end. The line through its neighbours then gives it.
    count = np.bincount(at)
    with np.errstate(all="ignore"):
        middle, mean = summed(share) / count, summed(values) / count
        slope = summed((share - middle[at]) * (values - mean[at])) / summed((share - middle[at]) ** 2)
    start, end = np.append(mean - slope * middle, np.nan), np.append(np.nan, mean + slope * (1 - middle))
    firsts = np.where(np.append(count, 0) >= np.append(0, count), start, end)
    firsts = np.where(np.abs(firsts.round(3) - firsts) < 1e-5, firsts.round(3), firsts)  # as it was published
    firsts[at[share == 0]] = values[share == 0]

    errors = np.nan_to_num(np.abs(firsts[at] * (1 - share) + firsts[at + 1] * share - values))
    if (is_off := errors > _ROUNDING * np.abs(values)).any():
        in_month = errors * (at == at[is_off.argmax()])
        raise ValueError(
            f"its value on {dates[in_month.argmax()]} is off the line between two firsts of a month"
        )
    known = np.flatnonzero(~np.isnan(firsts))
    return known + month[0] - DAILY_LAG, firsts[known]
