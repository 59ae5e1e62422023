"""Overnight rates: compounding the fixings so far, and the conventions that must be followed day by day."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskcl.arrays import (
    Dates,
    Floats,
    Ints,
    Mask,
    Texts,
    members,
    owners,
    ranges,
    ranked,
    starts_of,
    sum_lists,
)
from riskcl.instruments.flows.daily_moves import DailyMoves
from riskcl.instruments.observables import Curves
from riskcl.instruments.terms.fixings import Fixings, first_dates
from riskcl.market.calendars import Calendars, business_calendar
from riskcl.market.dates import DAY, days_between, years_between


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


@dataclass(frozen=True)
class DailyPeriods:
    """Periods with a lookback that has no observation shift, a lockout, a simple average, or rolled days.

    A day is *rolled* if it comes before a horizon with constant curves. Its rate is at the curve's start.

    Each business day bears interest until the next, at the rate of the day that it observes.
    """

    index: Texts
    curves: Curves
    calendars: Calendars
    year: Ints  # days
    start: Dates  # this and the ends are after any observation shift
    end: Dates
    whole_end: Dates  # from which a lockout counts, even if `end` cuts the period short
    seen: Dates  # the horizon
    lookback: Ints
    lockout: Ints
    is_simple: Mask

    def accrue(
        self, fixings: Fixings, today: np.datetime64, rolls: bool
    ) -> tuple[Floats, Floats, Dates, Floats, DailyMoves]:
        """Each period's interest, the weight on its moves, its first missing fixing or NaT, its years left
        to observe at the horizon, and its moves."""
        conventions = [pd.factorize(self.index)[0], self.curves.signal, self.calendars.code, self.year]
        conventions += [self.lookback, self.lockout, self.is_simple, self.seen]
        # Trades share most of their periods, and each period has many days.
        convention = ranked(*(each.astype(np.int64) for each in conventions))[1]
        days = (each.astype(np.int64) for each in (self.start, self.end, self.whole_end))
        distinct, period = ranked(convention, *days)
        groups = [distinct[chosen] for _, chosen in members(convention[distinct])]
        *figures, moves = zip(
            *(self._accrue(chosen, fixings, today, rolls) for chosen in groups), strict=True
        )
        place = np.argsort(period[np.concatenate(groups)])[period]
        interest, weight, missing, remaining = (np.concatenate(parts)[place] for parts in figures)
        return interest, weight, missing, remaining, DailyMoves.join(moves).take(place)

    def _accrue(
        self, chosen: Ints, fixings: Fixings, today: np.datetime64, rolls: bool
    ) -> tuple[Floats, Floats, Dates, Floats, DailyMoves]:
        """Of periods that differ only in their dates."""
        one, start, end = chosen[0], self.start[chosen], self.end[chosen]
        lookback, is_simple = self.lookback[one], bool(self.is_simple[one])
        calendar = business_calendar(self.calendars.names[self.calendars.code[one]])
        days = np.arange(
            np.busday_offset(start.min(), -lookback, "preceding", busdaycal=calendar),
            np.busday_offset(self.whole_end[chosen].max(), 0, "following", busdaycal=calendar) + DAY,
        )
        days = days[np.is_busday(days, busdaycal=calendar)]
        seen, lengths = self.seen[one], days_between(days[:-1], days[1:])
        origin = np.clip(days[:-1], today, seen) if rolls else today
        begins, ends = (np.maximum(years_between(origin, each), 0) for each in (days[:-1], days[1:]))
        curve, owner = self.curves[chosen[:1]], np.zeros(len(lengths), np.int64)
        forward = np.expm1(curve.exponent(ends, owner) - curve.exponent(begins, owner))
        fixed = fixings.on(self.index[one], days[:-1]) / self.year[one]
        is_open = np.isnan(fixed) & (days[:-1] >= today)
        daily_rate = np.where(is_open, forward / lengths, fixed)

        first = np.searchsorted(days, start, "right") - 1
        counts = np.searchsorted(days, end) - first
        last_observed = np.searchsorted(days, self.whole_end[chosen]) - 1 - self.lockout[one]
        starts, day = starts_of(counts), ranges(first, counts)
        period = owners(starts)
        observed = np.minimum(day, np.maximum(last_observed, first)[period]) - lookback
        span = days_between(np.maximum(days[day], start[period]), np.minimum(days[day + 1], end[period]))
        earned = daily_rate[observed] * span
        gaps = np.isnan(earned)
        missing, earned[gaps] = first_dates(len(chosen), period[gaps], days[observed[gaps]]), 0
        interest = sum_lists(earned, starts) if is_simple else np.expm1(sum_lists(np.log1p(earned), starts))

        period, observed, span, earned = (
            each[is_open[observed]] for each in (period, observed, span, earned)
        )
        share = span / lengths[observed] * (1 + forward[observed]) / (1 if is_simple else 1 + earned)
        # Compounded days that each bear their observed day's own interest make one growth together.
        is_whole = (span == lengths[observed]) & (not is_simple)
        is_later, remaining = days[observed] >= seen, np.zeros(len(chosen))
        np.maximum.at(remaining, period[is_later], years_between(seen, days[observed[is_later] + 1]))
        may_join = is_whole & (is_later | (not rolls))
        joins = np.zeros(len(period), bool)
        joins[1:] = may_join[1:] & may_join[:-1] & (np.diff(period) == 0) & (np.diff(observed) == 1)
        heads, tails = ~joins, ~np.roll(joins, -1)
        moves = DailyMoves(
            np.bincount(period[heads], minlength=len(chosen)),
            np.full(len(chosen), not is_simple),
            np.where(is_whole, 1.0, share)[heads],
            begins[observed[heads]],
            ends[observed[tails]],
            np.ones(heads.sum()),
        )
        weight = np.where(moves.counts > 0, 1.0 if is_simple else 1 + interest, 0.0)
        return interest, weight, missing, remaining, moves.merged() if rolls else moves
