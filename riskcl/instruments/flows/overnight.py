"""Compounding the daily fixings of overnight periods that have begun."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.arrays import Dates, Floats, Ints, Texts, members
from riskcl.instruments.terms.fixings import Fixings
from riskcl.market.calendars import Calendars, business_calendar
from riskcl.market.dates import DAY, days_between


def compound_fixings(
    fixings: Fixings,
    index: Texts,
    calendars: Calendars,
    year: Ints,
    start: Dates,
    end: Dates,
    today: np.datetime64,
) -> tuple[Floats, Dates, Dates]:
    """Each period's growth so far, the date up to which that runs, and its first missing fixing or NaT.

    `year` is the days in the index's year. A fixing runs to the next business day. Today's is optional.
    """
    growth, known_to, missing = np.ones(len(start)), start.copy(), start.copy()
    key = (pd.factorize(index)[0] * len(calendars.names) + calendars.code) * 1000 + year
    for _, chosen in members(key):
        one = chosen[0]
        calendar = business_calendar(calendars.names[calendars.code[one]])
        days = np.arange(
            np.busday_offset(start[chosen].min(), 0, "preceding", busdaycal=calendar), today + DAY
        )
        days = days[np.is_busday(days, busdaycal=calendar)]
        rates = fixings.on(index[one], days) / year[one]
        if days[-1] == today and np.isnan(rates[-1]):
            rates = rates[:-1]
        else:
            days = np.append(days, np.busday_offset(days[-1], 1, busdaycal=calendar))
        known_to[chosen] = np.clip(days[-1], start[chosen], end[chosen])
        growth[chosen], missing[chosen] = _compound(days, rates, start[chosen], known_to[chosen])
    return growth, known_to, missing


def _compound(days: Dates, rates: Floats, start: Dates, stop: Dates) -> tuple[Floats, Dates]:
    """`rates[i]` is the interest for one day, from `days[i]` to `days[i + 1]`."""
    growth, missing = np.ones(len(start)), np.full(len(start), "NaT", "datetime64[D]")
    some = start < stop
    start, stop = start[some], stop[some]
    first, last = np.searchsorted(days, start, "right") - 1, np.searchsorted(days, stop) - 1
    gaps = np.append(np.flatnonzero(np.isnan(rates)), len(rates))
    gap = gaps[np.searchsorted(gaps, first)]
    missing[some] = np.where(gap <= last, days[gap], np.datetime64("NaT", "D"))
    rates = np.nan_to_num(rates)
    log_index = np.append(0.0, np.cumsum(np.log1p(rates * days_between(days[:-1], days[1:]))))
    # A period may start or stop on a holiday, part of the way through a fixing's days.
    head = 1 + rates[first] * days_between(start, np.minimum(days[first + 1], stop))
    rest = np.exp(log_index[last] - log_index[first + 1]) * (1 + rates[last] * days_between(days[last], stop))
    growth[some] = head * np.where(last > first, rest, 1.0)
    return growth, missing
