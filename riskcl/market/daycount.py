"""Day-count conventions: the year fraction of an accrual period."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from riskcl.arrays import Array, Dates, Floats, Ints, Mask, codes_of
from riskcl.market.dates import day_of_month, days_between, first_of_month, is_month_end, month_number

ICMA, CANADIAN = "ACT/ACT ICMA", "ACT/365 Canadian"
BY_PERIOD = (ICMA, CANADIAN)  # they measure against the regular coupon period


def _thirty_360(start: Dates, end: Dates, start_day: Ints, end_day: Ints) -> Floats:
    return (30 * (month_number(end) - month_number(start)) + end_day - start_day) / 360


def _bond_basis(start: Dates, end: Dates) -> Floats:
    start_day, end_day = np.minimum(day_of_month(start), 30), day_of_month(end)
    return _thirty_360(start, end, start_day, np.where((end_day == 31) & (start_day == 30), 30, end_day))


def _ends_february(dates: Dates) -> Mask:
    return (month_number(dates) % 12 == 1) & is_month_end(dates)


def _thirty_us(start: Dates, end: Dates) -> Floats:
    from_february = _ends_february(start)
    start_day = np.where(from_february, 30, np.minimum(day_of_month(start), 30))
    end_day = day_of_month(end)
    is_thirty = (from_february & _ends_february(end)) | ((end_day == 31) & (start_day == 30))
    return _thirty_360(start, end, start_day, np.where(is_thirty, 30, end_day))


def _thirty_european(start: Dates, end: Dates) -> Floats:
    return _thirty_360(start, end, np.minimum(day_of_month(start), 30), np.minimum(day_of_month(end), 30))


def _year_and_part(dates: Dates) -> tuple[Ints, Floats]:
    year = month_number(dates) // 12
    january = first_of_month(12 * year)
    return year, days_between(january, dates) / days_between(january, first_of_month(12 * year + 12))


def _actual_isda(start: Dates, end: Dates) -> Floats:
    (start_year, start_part), (end_year, end_part) = _year_and_part(start), _year_and_part(end)
    return (end_year - start_year) + (end_part - start_part)


_BY_DATES_ALONE = {
    "ACT/ACT ISDA": _actual_isda,
    "ACT/360": lambda start, end: days_between(start, end) / 360,
    "ACT/365F": lambda start, end: days_between(start, end) / 365,
    "30/360": _bond_basis,
    "30/360 US": _thirty_us,
    "30E/360": _thirty_european,
}
DAY_COUNTS = (*BY_PERIOD, *_BY_DATES_ALONE)


def canadian_fractions(days: Ints, length: Ints, regular: Floats | float) -> Floats:
    """Of some days in a regular period, which has `length` days and pays the year fraction `regular`.

    Days count over 365 until that would reach the whole coupon. From then on, the days left are taken off it.
    """
    return np.where((days / 365 < regular) & (days < length), days / 365, regular - (length - days) / 365)


def day_count_codes(names: Array) -> Ints:
    """Each name's position in DAY_COUNTS. Codes are far quicker than names to repeat for each period."""
    return codes_of(names, DAY_COUNTS).astype(np.int8)


def year_fractions(code: Ints, start: Dates, end: Dates, by_period: ArrayLike = np.nan) -> Floats:
    """The year fraction of each period under its own convention.

    Those of BY_PERIOD depend on the schedule, not on the two dates alone, so they are given in `by_period`.
    """
    fractions = np.array(np.broadcast_to(by_period, code.shape), float)
    for name, convention in _BY_DATES_ALONE.items():
        if (chosen := code == DAY_COUNTS.index(name)).any():
            fractions[chosen] = convention(start[chosen], end[chosen])
    return fractions
