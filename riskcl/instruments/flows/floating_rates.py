"""The rate of each floating period: fixed already, projected, or compounded from both."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Dates, Floats, Ints, Mask, Texts
from riskcl.instruments.flows.overnight import compound_fixings
from riskcl.instruments.flows.schedule import Schedule
from riskcl.instruments.flows.to_legs import Growth, add_projections
from riskcl.instruments.observables import Curves
from riskcl.instruments.terms.columns import Choice, Column, Text
from riskcl.instruments.terms.date_columns import BusinessDays, Calendar
from riskcl.instruments.terms.fixings import first_dates, fixings_of
from riskcl.instruments.terms.leg_terms import LegTerms
from riskcl.instruments.trades import Trades
from riskcl.market.calendars import MODIFIED_FOLLOWING, PRECEDING, Calendars
from riskcl.market.dates import add_months, days_between, month_number, on_day

OVERNIGHT = "ON"
_MONTHS = {"1M": 1, "2M": 2, "3M": 3, "6M": 6, "9M": 9, "12M": 12}
_OVERNIGHT_NAMES = re.compile(r"SOFR|SONIA|[E€]STE?R|EONIA|SARON|TONA|CORRA|AONIA|FED.?FUNDS|EFFR", re.I)
_TERM_LAG = 2
_LARGEST_FIXING = 1.0  # more than this is a percentage without its sign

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
}


@dataclass(frozen=True)
class FloatingRates:
    """By period. In a scenario the rate changes by `weight` x the relative change in the growth.

    A rate that is known has no weight, and its growth runs from time zero to time zero.
    """

    rate: Floats  # at base, without any margin
    weight: Floats
    growth: Growth
    fixing_date: Dates  # of an overnight period, its first

    @property
    def known(self) -> Mask:
        return self.weight == 0

    def accruing(self, trades: Trades, schedule: Schedule, date: Dates, prefix: str = "") -> Floats:
        """The rate at which each period has accrued by its `date`. Overnight, that is compounded so far."""
        overnight = LegTerms(trades, prefix)("index_tenor", "") == OVERNIGHT
        running = overnight[schedule.owner] & (schedule.accrual_start < date) & (date < schedule.accrual_end)
        rate = self.rate.copy()
        if running.any():
            so_far = replace(schedule.only(running), accrual_end=date[running])
            rate[running] = floating_rates(trades, so_far, prefix).rate
        return rate

    def add_moves(self, trades: Trades, schedule: Schedule, notional: Floats, curves: Curves) -> None:
        """Make the coupons on each period's notional move with the projection curve."""
        amount = notional * schedule.fraction * self.weight
        moves = amount != 0
        growth = Growth(self.growth.curves, self.growth.start[moves], self.growth.end[moves])
        time = trades.years_to(schedule.payment[moves])
        add_projections(trades, schedule.owner[moves], time, amount[moves], curves, growth)


def floating_rates(trades: Trades, schedule: Schedule, prefix: str = "") -> FloatingRates:
    """Reads INDEX_COLUMNS, as far as the product has them. Rejects a trade that lacks a fixing."""
    terms, owner, today = LegTerms(trades, prefix), schedule.owner, trades.valuation_date
    index = terms("index", terms("projection_curve", terms("currency")))
    tenor = terms("index_tenor", "")
    _check(terms, index, tenor)
    overnight = (tenor == OVERNIGHT)[owner]
    calendars = Calendars.of(terms("fixing_calendar", terms("calendar", "")))[owner]
    year = np.where(terms("index_day_count", terms("day_count")) == "ACT/365F", 365, 360)[owner]  # days
    fixing_date, start, end = _index_dates(terms, schedule, calendars, tenor)
    index_fraction = days_between(start, end) / year
    # Holidays can leave a period without a day. It pays nothing, and needs no rate.
    accrues = (index_fraction > 0) & (schedule.fraction != 0)

    fixings, rate = fixings_of(trades), np.zeros(len(owner))
    due = np.flatnonzero(accrues & ~overnight & (fixing_date <= today))
    rate[due] = fixings.at(index[owner[due]], fixing_date[due])
    missing = np.where(np.isnan(rate) & (fixing_date < today), fixing_date, np.datetime64("NaT", "D"))
    projected = accrues.copy()
    projected[due] = np.isnan(rate[due]) & (fixing_date[due] == today)  # today's fixing may not be out yet

    begun = np.flatnonzero(accrues & overnight & (fixing_date <= today))
    compounded = np.ones(len(owner))
    compounded[begun], start[begun], missing[begun] = compound_fixings(
        fixings, index[owner[begun]], calendars[begun], year[begun], start[begun], end[begun], today
    )
    projected[begun] = start[begun] < end[begun]
    rate[begun] = (compounded[begun] - 1) / index_fraction[begun]
    _check_fixings(terms, index, owner, missing, rate)

    times = (np.where(projected, trades.years_to(dates), 0.0) for dates in (start, end))
    growth = Growth(_projection_curves(terms, index), *times)
    log_growth = growth.curves.exponent(growth.end, owner) - growth.curves.exponent(growth.start, owner)
    per_year = np.where(projected, compounded / np.where(projected, index_fraction, 1), 0.0)
    rate = np.nan_to_num(rate) + per_year * np.expm1(log_growth)
    return FloatingRates(rate, per_year * np.exp(log_growth), growth, fixing_date)


def _index_dates(
    terms: LegTerms, schedule: Schedule, calendars: Calendars, tenor: Texts
) -> tuple[Dates, Dates, Dates]:
    """When each rate is fixed, and the start and end of the period that the index measures."""
    owner, overnight = schedule.owner, tenor == OVERNIGHT
    lag = terms("fixing_lag", np.where(overnight, 0, _TERM_LAG))
    shifted = calendars.advance(schedule.accrual_start, -lag[owner])
    fixing_date = calendars.roll(shifted, np.where(lag == 0, PRECEDING, 0)[owner])
    start = np.where(overnight[owner], shifted, schedule.accrual_start)
    end = calendars.advance(schedule.accrual_end, -(lag * overnight)[owner])
    months: Ints = pd.Series(tenor).map(_MONTHS).fillna(0).to_numpy(np.int64)[owner]
    own = np.flatnonzero(months)
    start[own] = calendars[own].advance(fixing_date[own], terms("index_lag", lag)[owner[own]])
    end[own] = _deposit_end(calendars[own], start[own], months[own])
    # Without a tenor, an index lag moves both ends of the accrual period.
    index_lag = terms("index_lag", np.nan)[owner]
    moved = np.flatnonzero(~np.isnan(index_lag) & (tenor == "")[owner])
    next_fixing = calendars[moved].advance(schedule.accrual_end[moved], -lag[owner[moved]])
    start[moved] = calendars[moved].advance(fixing_date[moved], index_lag[moved])
    end[moved] = calendars[moved].advance(next_fixing, index_lag[moved])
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


def _check_fixings(terms: LegTerms, index: Texts, owner: Ints, missing: Dates, rate: Floats) -> None:
    trades, lacking = terms.trades, ~np.isnat(missing)
    fixings, first = fixings_of(trades), first_dates(len(trades), owner[lacking], missing[lacking])
    terms.reject(~np.isnat(first), "index", lambda at: fixings.lacks(index[at], first[at]))
    terms.reject(
        np.bincount(owner[np.abs(rate) > _LARGEST_FIXING], minlength=len(trades)) > 0,
        "index",
        lambda at: (
            f"has fixings of {index[at]} above 100% in {fixings.source}; write them like 0.0425 or 4.25%"
        ),
    )
