"""Calendar arithmetic on whole arrays of dates."""

from __future__ import annotations

import datetime
import re
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from riskcl.arrays import Dates, Floats, Ints, Mask

DAY = np.timedelta64(1, "D")
_NO_DAYS = np.iinfo(np.int64).min  # NaT
_MONTHS = np.arange(12 * (1950 - 1970), 12 * (2200 - 1970), dtype=np.int64)  # those that are looked up
_FIRSTS = _MONTHS.view("datetime64[M]").astype("datetime64[D]").view(np.int64)
_MONTH_OF = np.repeat(_MONTHS[:-1], np.diff(_FIRSTS))  # by day
_TENOR = re.compile(r"(?=.)(?:(\d{1,3})Y)?(?:(\d{1,4})M)?(?:(\d{1,4})W)?(?:(\d{1,5})D)?", re.IGNORECASE)


def days_between(start: Dates | np.datetime64, end: Dates | np.datetime64) -> Ints:
    return np.asarray(end - start).view(np.int64)


def years_between(start: Dates | np.datetime64, end: Dates | np.datetime64) -> Floats:
    """ACT/365F, the time axis of every curve. NaT gives NaN."""
    span = np.asarray(end - start)
    if span.dtype != DAY.dtype or span.view(np.int64).min(initial=0) == _NO_DAYS:
        return np.asarray(span / DAY / 365.0)
    return np.asarray(span.view(np.int64) / 365.0)  # NumPy's division of durations is far slower


def dates_after(start: np.datetime64, years: Floats) -> Dates:
    """The inverse of `years_between`, to the nearest day."""
    return start + np.rint(365 * years).astype("timedelta64[D]")


def _looked_up(table: Ints, first: int, numbers: Ints) -> Ints | None:
    """None unless the table has them all. NumPy's calendar is slow on many dates."""
    if numbers.size > 1 and first <= numbers.min() and numbers.max() < first + len(table):
        return table.take(numbers - first)
    return None


def month_number(dates: Dates | np.datetime64) -> Ints:
    """Months since January 1970."""
    dates = np.asarray(dates)
    found = (
        _looked_up(_MONTH_OF, _FIRSTS[0], dates.view(np.int64)) if dates.dtype == "datetime64[D]" else None
    )
    return dates.astype("datetime64[M]").astype(np.int64) if found is None else found


def first_of_month(month: Ints) -> Dates:
    """The first day of each month, numbered from January 1970."""
    month = np.asarray(month, np.int64)
    found = _looked_up(_FIRSTS, _MONTHS[0], month)
    return (
        month.view("datetime64[M]").astype("datetime64[D]") if found is None else found.view("datetime64[D]")
    )


def day_of_month(dates: Dates | np.datetime64) -> Ints:
    return days_between(first_of_month(month_number(dates)), dates) + 1


def is_month_end(dates: Dates | np.datetime64) -> Mask:
    return day_of_month(dates + DAY) == 1


def on_day(month: Ints, day: Ints) -> Dates:
    """That day of each month, cut to the month's last."""
    if np.size(month) == 0:
        return first_of_month(month)
    earliest = np.min(month)
    firsts = first_of_month(np.arange(earliest, np.max(month) + 2))
    # Integers, because NumPy checks each date for NaT, which doubles the time.
    eves, place = firsts.view(np.int64) - 1, month - earliest
    days = np.asarray(np.minimum(day, np.diff(eves).take(place)))
    days += eves.take(place)
    return days.view("datetime64[D]")


def add_months(dates: Dates | np.datetime64, months: ArrayLike) -> Dates:
    """Dates moved by whole months, and cut to the month's last day."""
    return on_day(month_number(dates) + np.asarray(months), day_of_month(dates))


@lru_cache(4096)
def parse_period(text: str) -> tuple[int, int] | None:
    """The months and days of a period such as 2W, 6M or 1Y6M; None if it is not one."""
    match = _TENOR.fullmatch(text)
    if not match:
        return None
    years, months, weeks, days = (int(part or 0) for part in match.groups())
    return 12 * years + months, 7 * weeks + days


def period_years(months: int, days: int) -> float:
    """With one rounding, so that every spelling of a period gives the same bits."""
    return (365 * months + 12 * days) / (12 * 365)


def tenor_date(text: str, valuation_date: np.datetime64) -> np.datetime64:
    """The date that a tenor or an ISO date stands for. Raises ValueError for anything else."""
    if period := parse_period(text):
        return np.datetime64(str(add_months(valuation_date, period[0]) + period[1] * DAY))
    try:
        return np.datetime64(datetime.date.fromisoformat(text), "D")
    except ValueError:
        raise ValueError(f"{text!r} is not a tenor; write it like 2W, 6M, 5Y or 2031-06-30") from None
