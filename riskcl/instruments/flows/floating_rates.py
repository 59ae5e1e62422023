"""The rate of each floating period: fixed already, projected, or compounded from both."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Dates, Floats, Ints, Mask, Texts, codes_of
from riskcl.instruments.flows.daily_moves import Daily, DailyMoves
from riskcl.instruments.flows.overnight import DailyPeriods, compound_fixings
from riskcl.instruments.flows.schedule import Schedule
from riskcl.instruments.flows.to_legs import Growth, add_projections
from riskcl.instruments.observables import Curves
from riskcl.instruments.terms.columns import Choice, Column, Text
from riskcl.instruments.terms.date_columns import YES_NO, BusinessDays, Calendar
from riskcl.instruments.terms.fixings import first_dates
from riskcl.instruments.terms.leg_terms import LegTerms
from riskcl.instruments.trades import Trades
from riskcl.market.calendars import MODIFIED_FOLLOWING, PRECEDING, Calendars
from riskcl.market.dates import add_months, days_between, month_number, on_day, years_between

OVERNIGHT = "ON"
_MONTHS = {"1M": 1, "2M": 2, "3M": 3, "6M": 6, "9M": 9, "12M": 12}
_OVERNIGHT_NAMES = re.compile(r"SOFR|SONIA|[E€]STE?R|EONIA|SARON|TONA|CORRA|AONIA|FED.?FUNDS|EFFR", re.I)
_TERM_LAG = 2
_LARGEST_FIXING = 1.0  # more than this is a percentage without its sign

OVERNIGHT_COLUMNS: Mapping[str, Column] = {
    "observation_shift": YES_NO,
    "lockout_days": BusinessDays(),
    "averaging": Choice(
        ("compound", "simple"),
        aliases={"compounded": "compound", "arithmetic": "simple", "average": "simple"},
    ),
}
INDEX_COLUMNS: Mapping[str, Column] = {
    "index": Text(),
    "projection_curve": Text(),
    "index_tenor": Choice(
        (OVERNIGHT, *_MONTHS), aliases={"overnight": OVERNIGHT, "1D": OVERNIGHT, "1Y": "12M"}
    ),
    "index_day_count": Choice(("ACT/360", "ACT/365F")),
    "fixing_calendar": Calendar(),
    "fixing_lag": BusinessDays(),
    "index_lag": BusinessDays(),
    **OVERNIGHT_COLUMNS,
}


@dataclass(frozen=True)
class FloatingRates:
    """By period. In a scenario the rate changes by `weight` x the relative change in the growth.

    A rate that is known has no weight, and its growth runs from time zero to time zero. Where no one growth
    gives an overnight rate, the change in `daily` takes its place, and the growth only spans those days.
    """

    rate: Floats  # at base, without any margin
    weight: Floats
    growth: Growth
    remaining: Floats  # years from the horizon to the end of what is still to be observed
    daily: DailyMoves

    @property
    def known(self) -> Mask:
        return self.weight == 0

    def accruing(self, trades: Trades, schedule: Schedule, date: Dates, prefix: str = "") -> Floats:
        """The rate at which each period has accrued by its `date`. Overnight, that is compounded so far."""
        overnight = LegTerms(trades, prefix)("index_tenor", "") == OVERNIGHT
        running = overnight[schedule.owner] & (schedule.accrual_start < date) & (date < schedule.accrual_end)
        rate = self.rate.copy()
        if running.any():
            rate[running] = floating_rates(trades, schedule.only(running), prefix, until=date[running]).rate
        return rate

    def add_moves(self, trades: Trades, schedule: Schedule, notional: Floats, curves: Curves) -> None:
        """Make the coupons on each period's notional move with the projection curve."""
        amount = notional * schedule.fraction * self.weight
        if self.daily.counts.any():
            time = trades.years_to(schedule.payment)
            self.daily.add_legs(trades, schedule.owner, time, amount, curves, self.growth.curves)
        moves = (amount != 0) & (self.daily.counts == 0)
        time = trades.years_to(schedule.payment[moves])
        add_projections(trades, schedule.owner[moves], time, amount[moves], curves, self.growth[moves])


def with_index_dates(trades: Trades, schedule: Schedule, prefix: str = "") -> Schedule:
    """Adds each period's `fixing_date` (overnight, its first), `index_start` and `index_end`.

    Reads and checks INDEX_COLUMNS, as far as the product has them.
    """
    terms = LegTerms(trades, prefix)
    tenor = terms("index_tenor", "")
    _check(terms, _index(terms), tenor)
    fixing_date, start, end = _index_dates(terms, schedule, _calendars(terms)[schedule.owner], tenor)
    return schedule.having(fixing_date=fixing_date, index_start=start, index_end=end)


def _index(terms: LegTerms) -> Texts:
    return terms("index", terms("projection_curve", terms("currency")))


def _calendars(terms: LegTerms) -> Calendars:
    return Calendars.of(terms("fixing_calendar", terms("calendar", "")))


def floating_rates(
    trades: Trades,
    schedule: Schedule,
    prefix: str = "",
    *,
    until: Dates | None = None,
    on: Dates | None = None,
) -> FloatingRates:
    """Of a schedule `with_index_dates`, as seen at the horizon or `on` a date for each trade.

    Rejects a trade that lacks a fixing. `until` cuts each period short, which gives an overnight rate so far.
    """
    terms, owner, today = LegTerms(trades, prefix), schedule.owner, trades.valuation_date
    index, tenor, calendars = _index(terms), terms("index_tenor", ""), _calendars(terms)[owner]
    overnight = (tenor == OVERNIGHT)[owner]
    year = np.where(terms("index_day_count", terms("day_count")) == "ACT/365F", 365, 360)[owner]  # days
    fixing_date, start, whole_end = (
        schedule["fixing_date"],
        schedule["index_start"].copy(),
        schedule["index_end"],
    )
    end, seen = whole_end, np.broadcast_to(trades.horizon.date if on is None else on[owner], owner.shape)
    if until is not None:
        end = _index_dates(terms, replace(schedule, accrual_end=until), calendars, tenor)[2]
    index_fraction = days_between(start, end) / year
    # Holidays can leave a period without a day. It pays nothing, and needs no rate.
    accrues = (index_fraction > 0) & (schedule.fraction != 0)

    fixings, rate = trades.fixings, np.zeros(len(owner))
    due = np.flatnonzero(accrues & ~overnight & (fixing_date <= fixings.last))
    rate[due] = fixings.at(index[owner[due]], fixing_date[due])
    missing = np.where(np.isnan(rate) & (fixing_date < today), fixing_date, np.datetime64("NaT", "D"))
    projected = accrues.copy()
    projected[due] = np.isnan(rate[due]) & (fixing_date[due] >= today)  # today's fixing may not be out yet

    lookback, lockout, is_simple = _daily_terms(terms, tenor)
    by_day = accrues & ((lookback > 0) | (lockout > 0) | is_simple)[owner]
    if trades.rolled:  # each day on the way is fixed at the start of the curve
        by_day |= accrues & overnight & (fixing_date < seen)
    projected &= ~by_day
    begun = np.flatnonzero(accrues & overnight & ~by_day & (fixing_date <= today))
    compounded = np.ones(len(owner))
    compounded[begun], start[begun], missing[begun] = compound_fixings(
        fixings, index[owner[begun]], calendars[begun], year[begun], start[begun], end[begun], today
    )
    projected[begun] = start[begun] < end[begun]
    rate[begun] = (compounded[begun] - 1) / index_fraction[begun]
    _check_fixings(terms, index, owner, missing, rate)

    # A curve that keeps its shape starts anew on each date, until the rate is fixed.
    origin = np.clip(fixing_date, today, seen) if trades.rolled else today
    times = (np.where(projected, years_between(origin, dates), 0.0) for dates in (start, end))
    remaining = np.where(projected, np.maximum(years_between(seen, end), 0), 0.0)
    fixing = np.where(overnight, np.inf, np.maximum(years_between(today, fixing_date), 0))
    growth = Growth(_projection_curves(terms, index), next(times), next(times), fixing)
    log_growth = growth.curves.exponent(growth.end, owner) - growth.curves.exponent(growth.start, owner)
    per_year = np.where(projected, compounded / np.where(projected, index_fraction, 1), 0.0)
    rate = np.nan_to_num(rate) + per_year * np.expm1(log_growth)
    weight, daily = per_year * np.exp(log_growth), DailyMoves.none(len(owner))
    if by_day.any():
        whose = owner[by_day]
        periods = DailyPeriods(
            index[whose],
            growth.curves[whose],
            calendars[by_day],
            *(values[by_day] for values in (year, start, end, whole_end, seen)),
            *(values[whose] for values in (lookback, lockout, is_simple)),
        )
        interest, size, missing[by_day], remaining[by_day], moves = periods.accrue(
            fixings, today, trades.rolled > 0
        )
        rate[by_day], weight[by_day] = interest / index_fraction[by_day], size / index_fraction[by_day]
        _check_fixings(terms, index, whose, missing[by_day], rate[by_day])
        growth.start[by_day], growth.end[by_day] = moves.spans()
        daily = moves.among(by_day)
    return FloatingRates(rate, weight, growth, remaining, daily)


def apart_by_daily(trades: Trades, schedule: Schedule) -> Iterator[tuple[Mask, Daily]]:
    """The trades, by whether any of their rates are worked out day by day."""
    by_terms = np.any(_daily_terms(LegTerms(trades), trades["index_tenor"]), axis=0)
    has_begun = np.bincount(schedule.owner, schedule["fixing_date"] < trades.horizon.date, len(trades)) > 0
    rolls = has_begun & (trades["index_tenor"] == OVERNIGHT) & (trades.rolled > 0)
    daily = np.select([by_terms, rolls], [Daily.BY_TERMS, Daily.ROLLED], Daily.NEVER)
    for which in np.unique(daily).tolist():
        yield daily == which, Daily(which)


def _daily_terms(terms: LegTerms, tenor: Texts) -> tuple[Ints, Ints, Mask]:
    """By trade: the days of a lookback without an observation shift, those of a lockout, and whether the
    average is simple. With any of these a rate is worked out day by day."""
    overnight = tenor == OVERNIGHT
    lookback = terms("fixing_lag", 0) * (overnight & (terms("observation_shift", "") == "no"))
    lockout = terms("lockout_days", 0) * overnight
    return (
        lookback.astype(np.int64),
        lockout.astype(np.int64),
        overnight & (terms("averaging", "") == "simple"),
    )


def _index_dates(
    terms: LegTerms, schedule: Schedule, calendars: Calendars, tenor: Texts
) -> tuple[Dates, Dates, Dates]:
    """When each rate is fixed, and the start and end of the period that the index measures."""
    owner, overnight = schedule.owner, tenor == OVERNIGHT
    lag = terms("fixing_lag", np.where(overnight, 0, _TERM_LAG))
    shifted = calendars.advance(schedule.accrual_start, -lag[owner])
    fixing_date = calendars.roll(shifted, np.where(lag == 0, PRECEDING, 0)[owner])
    shifts = overnight & (terms("observation_shift", "") != "no")
    start = np.where(shifts[owner], shifted, schedule.accrual_start)
    end = calendars.advance(schedule.accrual_end, -(lag * shifts)[owner])
    months = np.array([*_MONTHS.values(), 0])[codes_of(tenor, list(_MONTHS))][owner]
    own = np.flatnonzero(months)
    start[own] = calendars[own].advance(fixing_date[own], terms("index_lag", lag)[owner[own]])
    end[own] = _deposit_end(calendars[own], start[own], months[own])
    # Without a tenor, an index lag moves both ends of the accrual period.
    index_lag = terms("index_lag", np.nan)
    moved = np.flatnonzero((~np.isnan(index_lag) & (tenor == ""))[owner])
    next_fixing = calendars[moved].advance(schedule.accrual_end[moved], -lag[owner[moved]])
    start[moved] = calendars[moved].advance(fixing_date[moved], index_lag[owner[moved]])
    end[moved] = calendars[moved].advance(next_fixing, index_lag[owner[moved]])
    return fixing_date, start, end


def _deposit_end(calendars: Calendars, start: Dates, months: Ints) -> Dates:
    """Modified following; and from a month's last business day to another's."""
    month = month_number(start)
    from_month_end = month_number(calendars.advance(start, 1)) != month
    end = np.where(from_month_end, on_day(month + months, np.array(31)), add_months(start, months))
    return calendars.roll(end, MODIFIED_FOLLOWING)


def _projection_curves(terms: LegTerms, index: Texts) -> Curves:
    trades, named = terms.trades, terms("projection_curve", "")
    # The first two look-ups only blame the right cell for a curve that the market lacks.
    trades.curves("rate", named, terms.prefix + "projection_curve")
    trades.curves("rate", np.where(named == "", terms("index", ""), ""), terms.prefix + "index")
    return trades.curves("rate", np.where(named == "", index, named), "currency")


def _check(terms: LegTerms, index: Texts, tenor: Texts) -> None:
    codes, names = pd.factorize(index)
    sounds_overnight = np.array([bool(_OVERNIGHT_NAMES.search(name)) for name in names], bool)[codes]
    if terms.prefix + "index_tenor" in terms.trades.terms:
        terms.reject(
            sounds_overnight & (tenor == ""),
            "index_tenor",
            lambda at: f"is empty; write ON if {index[at]} is compounded daily, or a tenor such as 3M",
        )
    terms.reject(
        ~np.isnan(terms("index_lag", np.nan)) & (tenor == OVERNIGHT),
        "index_lag",
        "does not apply to an overnight index; use fixing_lag",
    )
    check_overnight_terms(terms.trades, terms.prefix, tenor == OVERNIGHT)


def check_overnight_terms(trades: Trades, prefix: str, overnight: Mask) -> None:
    """Reject a convention that would go unused. A column's neutral value may stand on any row."""
    for column in (prefix + term for term in OVERNIGHT_COLUMNS):
        if column in trades.filled:
            values = trades[column]
            is_set = values > 0 if values.dtype == float else values == "simple"
            problem = "is for an overnight rate; write ON as the index_tenor, or empty this cell"
            trades.reject(is_set & ~overnight, column, problem)


def _check_fixings(terms: LegTerms, index: Texts, owner: Ints, missing: Dates, rate: Floats) -> None:
    trades, lacking = terms.trades, ~np.isnat(missing)
    fixings, first = trades.fixings, first_dates(len(trades), owner[lacking], missing[lacking])
    terms.reject(~np.isnat(first), "index", lambda at: fixings.lacks(index[at], first[at]))
    terms.reject(
        np.bincount(owner[np.abs(rate) > _LARGEST_FIXING], minlength=len(trades)) > 0,
        "index",
        lambda at: (
            f"has fixings of {index[at]} above 100% in {fixings.source}; write them like 0.0425 or 4.25%"
        ),
    )
