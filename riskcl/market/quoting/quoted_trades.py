"""The deposit, FRA, future, par bond, swap or CDS behind a quote. Each is worth zero on the right curve."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from riskcl.arrays import Dates, Floats, Ints
from riskcl.market.calendars import business_calendar
from riskcl.market.dates import (
    DAY,
    add_months,
    day_of_month,
    days_between,
    is_month_end,
    month_number,
    on_day,
    tenor_date,
    years_between,
)
from riskcl.market.daycount import CANADIAN, DAY_COUNTS, ICMA, canadian_fractions, year_fractions
from riskcl.market.quoting.conventions import Convention
from riskcl.market.quoting.isda_cds import CASH_SETTLEMENT_DAYS, DAYS_IN_YEAR, Premiums, integrals
from riskcl.market.quoting.periods import ForwardPeriod

FREQUENCIES = {"par_yield": 2, "swap": 1, "cds": 4}
_DAY_COUNTS = {"deposit": "ACT/360", "par_yield": ICMA, "swap": "ACT/360", "cds": "ACT/360"}


@dataclass(frozen=True)
class Terms:
    """A value: the sum of (fixed + per_quote x quote) x P(end) / P(start) x D(paid).

    P is the curve that is sought, and D the discount curve. Times are years, and a time of zero gives 1.
    """

    fixed: Floats
    per_quote: Floats
    start: Floats
    end: Floats
    paid: Floats

    @property
    def last_time(self) -> float:
        return float(max(self.start.max(), self.end.max()))


@lru_cache(maxsize=512)  # a date's market and its history's moves ask for the same trades
def quoted_trade(
    convention: Convention,
    tenor_end: np.datetime64,
    today: np.datetime64,
    period: ForwardPeriod | None = None,
) -> Terms:
    trade = _Trade(convention, tenor_end, today)
    if period:
        day_count = trade.day_count if convention.quotes == "deposit" else convention.deposit_day_count
        parts = trade.forward(period, day_count)
    elif convention.quotes == "deposit":
        parts = trade.deposit(trade.day_count)
    elif convention.deposits_to and tenor_end <= tenor_date(convention.deposits_to, today):
        parts = trade.deposit(convention.deposit_day_count)
    else:
        parts = {"par_yield": trade.par_bond, "swap": trade.swap, "cds": trade.cds}[convention.quotes]()
    return Terms(*np.hstack(parts))


def standard_cds(convention: Convention, tenor_end: np.datetime64, today: np.datetime64, cuts: Ints) -> Terms:
    """A standard contract that is traded today, by the ISDA model. Its quote is clean of accrued premium.

    `cuts` are the days at which the discount curve's forward rate may jump.
    """
    calendar, last_month = business_calendar(convention.calendar), _standard_maturity(tenor_end, today)
    dates = on_day(np.arange(_roll_month(today) - 3, last_month + 1, 3), np.array(20))
    days = days_between(today, np.busday_offset(dates, 0, "following", busdaycal=calendar))
    is_last, year = dates[1:] == dates[-1], DAYS_IN_YEAR[convention.day_count or "ACT/360"]
    end = np.where(is_last, days_between(today, dates[-1]), days[1:])
    premiums = Premiums(days[:-1], end, days[1:], is_last, np.full(len(end), year))
    # A pillar lies on the day after a contract's last payment.
    terms = integrals(premiums, [np.union1d(cuts, days + 1)], np.zeros(len(end), np.int64))
    settles = years_between(
        today, np.busday_offset(today, CASH_SETTLEMENT_DAYS, "preceding", busdaycal=calendar)
    )
    # The two last terms are the cash that settles the trade, and nothing, to place the pillar.
    protection = np.append((1 - convention.recovery) * terms.protection, [0, 0])
    annuity, upfront = np.append(terms.annuity, [-premiums.accrued.sum(), 0]), np.zeros(len(protection))
    survived, paid = np.append(terms.survived, [0, (days[-1] + 1) / 365]), np.append(terms.paid, [settles, 0])
    if convention.quotes == "cds":
        return Terms(-protection, annuity, 0 * paid, survived, paid)
    upfront[-2] = 1
    return Terms((convention.coupon or 0.0) * annuity - protection, upfront, 0 * paid, survived, paid)


def _roll_month(date: np.datetime64) -> int:
    """Of the latest 20 March, June, September or December up to the date."""
    month = int(month_number(date)) - int(day_of_month(date) < 20)
    return month - (month + 1) % 3


def _standard_maturity(tenor_end: np.datetime64, today: np.datetime64) -> int:
    """Its month. Whole quarters count from 20 June or 20 December, which change on 20 March and 20 September.

    Any other date moves on to the next 20th of a quarter's last month.
    """
    months, current = int(month_number(tenor_end) - month_number(today)), _roll_month(today)
    if months % 3 == 0 and add_months(today, months) == tenor_end:
        return current + (3 if current % 6 == 2 else 0) + months
    return _roll_month(tenor_end - DAY) + 3


class _Trade:
    """It starts on the spot date, and runs for the quote's tenor. Its methods give rows of `Terms`."""

    def __init__(self, convention: Convention, tenor_end: np.datetime64, today: np.datetime64) -> None:
        self.convention, self.today, self.start = convention, today, convention.spot_date(today)
        if tenor_end == today + DAY:  # overnight
            self.start = today
        self.frequency = convention.frequency or FREQUENCIES.get(convention.quotes, 1)
        self.day_count = convention.day_count or _DAY_COUNTS[convention.quotes]
        months = month_number(tenor_end) - month_number(today)
        is_months = add_months(today, months) == tenor_end
        self.maturity = add_months(self.start, months)[()] if is_months else tenor_end + (self.start - today)

    def deposit(self, day_count: str) -> list[Floats]:
        start = np.array([self.start])
        end = self._rolled(np.array([self.maturity]))
        if end[0] <= self.start:  # a few days' deposit must not roll back at a month's end
            end = np.busday_offset(start, 1, "preceding", busdaycal=self._calendar)
        fraction = _fractions(day_count, start, end, days_between(start, end) / 365)
        return [self._terms(-1, 0, end=start), self._terms(1, fraction, end=end)]

    def forward(self, period: ForwardPeriod, day_count: str) -> list[Floats]:
        """A FRA or a future. A future's convexity is that of Ho and Lee's model."""
        start, end = (np.array([date]) for date in period.dates(self.start))
        is_overnight = period.is_future and self.convention.futures == "overnight"
        if not is_overnight:
            start = self._rolled(start)
            end = self._rolled(add_months(start, period.months))
        fraction = _fractions(day_count, start, end, days_between(start, end) / 365)
        begins, length = years_between(self.today, start), years_between(start, end)
        variance = period.is_future * self.convention.futures_volatility**2
        if period.is_averaged:
            drift = variance * ((begins + length) ** 3 - begins**3) / 6
            return [self._terms(drift, -fraction), *self._daily_interest(start[0], end[0])]
        kept = np.exp(-variance * length * (begins**2 / 2 + begins * length + is_overnight * length**2 / 3))
        return [self._terms(-1, 0, end=start), self._terms(kept, kept * fraction, end=end)]

    def _daily_interest(self, start: np.datetime64, end: np.datetime64) -> list[Floats]:
        """The sum of each day's simple interest, at the overnight rate of the latest business day."""
        observed = np.busday_offset(np.arange(start, end), 0, "preceding", busdaycal=self._calendar)
        observed, days = np.unique(np.maximum(observed, self.today), return_counts=True)
        until = np.busday_offset(observed, 1, "preceding", busdaycal=self._calendar)
        share = days / days_between(observed, until)
        return [self._terms(share, 0, start=until, end=observed), self._terms(-share, 0)]

    def par_bond(self) -> list[Floats]:
        _, ends, fractions = self._periods(self.frequency)
        return [
            self._terms(-1, 0, end=np.array([self.start])),
            self._terms(0, fractions, end=ends),
            self._terms(1, 0, end=ends[-1:]),
        ]

    def swap(self) -> list[Floats]:
        if self.convention.discount_curve is None:
            return self.par_bond()  # on one curve the floating leg, with the notional, is worth par
        _, ends, fractions = self._periods(self.frequency)
        float_starts, float_ends, _ = self._periods(self.convention.float_frequency)
        return [
            self._terms(0, fractions, paid=ends),
            self._terms(-1, 0, start=float_ends, end=float_starts, paid=float_ends),
            self._terms(1, 0, paid=float_ends),
        ]

    def cds(self) -> list[Floats]:
        """Default falls at a period's middle, and pays the loss less the premium accrued until then."""
        starts, ends, fractions = self._periods(self.frequency, rolls_maturity=False)
        payments = self._rolled(ends)
        middles = starts + days_between(starts, ends) // 2 * DAY
        share = days_between(starts, middles) / np.maximum(days_between(starts, ends), 1)
        accrued = _fractions(self.day_count, starts, middles, fractions * share)
        loss = 1 - self.convention.recovery
        return [
            self._terms(0, fractions, end=payments, paid=payments),
            self._terms(-loss, accrued, end=starts, paid=middles),
            self._terms(loss, -accrued, end=ends, paid=middles),
        ]

    def _periods(self, frequency: int, rolls_maturity: bool = True) -> tuple[Dates, Dates, Floats]:
        """Starts, ends and year fractions. Dates count back from the maturity, as a bond's do."""
        step, last_month = 12 // frequency, int(month_number(self.maturity))
        months = np.arange(last_month, int(month_number(self.start)) - step - 1, -step)[::-1]
        dates = on_day(months, np.where(is_month_end(self.maturity), 31, day_of_month(self.maturity)))
        dates = dates[np.searchsorted(dates, self.start, side="right") - 1 :]
        days, length = days_between(np.maximum(dates[:-1], self.start), dates[1:]), np.diff(dates).astype(int)
        ends = self._rolled(dates[1:])
        if not rolls_maturity:
            ends[-1] = dates[-1]
        starts = np.concatenate([[self.start], ends[:-1]])
        is_canadian = self.day_count == CANADIAN
        by_period = (
            canadian_fractions(days, length, 1 / frequency) if is_canadian else days / length / frequency
        )
        fractions = _fractions(self.day_count, starts, ends, by_period)
        return (
            starts,
            ends,
            np.where(self.convention.equal_coupons & (days == length), 1 / frequency, fractions),
        )

    @property
    def _calendar(self) -> np.busdaycalendar:
        return business_calendar(self.convention.calendar)

    def _rolled(self, dates: Dates) -> Dates:
        if not self.convention.calendar:
            return dates
        return np.busday_offset(dates, 0, "modifiedfollowing", busdaycal=self._calendar)

    def _terms(self, fixed: ArrayLike, per_quote: ArrayLike, **dates: Dates) -> Floats:
        times = [years_between(self.today, dates.get(key, self.today)) for key in ("start", "end", "paid")]
        return np.array(np.broadcast_arrays(fixed, per_quote, *times), float)


def _fractions(day_count: str, starts: Dates, ends: Dates, by_period: Floats) -> Floats:
    return year_fractions(np.full(len(starts), DAY_COUNTS.index(day_count)), starts, ends, by_period)
