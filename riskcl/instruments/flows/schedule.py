"""Coupon schedules for many trades at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from riskcl.arrays import Array, Dates, Floats, Ints, Mask, in_blocks, owners, starts_of, take_lists
from riskcl.instruments.terms.columns import Choice, Column, Date, Number
from riskcl.instruments.terms.date_columns import (
    YES_NO,
    BusinessDays,
    Calendar,
    day_count_column,
    roll_column,
)
from riskcl.instruments.terms.leg_terms import LegTerms
from riskcl.instruments.trades import Trades
from riskcl.market.calendars import UNADJUSTED, Calendars, roll_codes
from riskcl.market.dates import DAY, day_of_month, days_between, is_month_end, month_number, on_day
from riskcl.market.daycount import (
    CANADIAN,
    DAY_COUNTS,
    ICMA,
    canadian_fractions,
    day_count_codes,
    year_fractions,
)

FREQUENCIES = (1, 2, 4, 12)
_NO_DATE = np.datetime64("NaT", "D")
_LONGEST_ROLL = 15 * DAY
_ICMA_CODE, _CANADIAN_CODE = DAY_COUNTS.index(ICMA), DAY_COUNTS.index(CANADIAN)
FIXED_COUPON_COLUMNS: Mapping[str, Column] = {"equal_coupons": YES_NO}


def schedule_columns(frequency: float = 2, day_count: str = ICMA) -> dict[str, Column]:
    """What `schedule_of` reads besides FIXED_COUPON_COLUMNS. A product needs only the first three."""
    return {
        "maturity": Date(required=True),
        "frequency": Number(default=frequency, one_of=FREQUENCIES),
        "day_count": day_count_column(day_count),
        "start_date": Date(),
        "first_coupon_date": Date(),
        "last_coupon_date": Date(),
        "end_of_month": YES_NO,
        "calendar": Calendar(),
        "roll": roll_column(),
        "accrual_dates": Choice(("adjusted", "unadjusted")),
        "payment_lag": BusinessDays(),
    }


@dataclass(frozen=True)
class Cycle:
    """Each trade's regular coupon dates, without end. Date 0 is the last up to its maturity."""

    month: Ints  # of date 0
    step: Ints  # months
    day: Ints  # of the month; 31 for month ends
    calendars: Calendars
    roll: Ints  # of accrual dates

    def __getitem__(self, chosen: Array) -> Cycle:
        return Cycle(*(each[chosen] for each in vars(self).values()))

    def unadjusted(self, number: Ints) -> Dates:
        return on_day(self.month + number * self.step, self.day)

    def unadjusted_periods(self, owner: Ints, shift: Ints) -> Dates:
        """Of many periods. The number of each is its position plus its trade's `shift`."""
        origin = self.month + shift * self.step

        def dates(block: slice) -> Dates:
            own = owner[block]
            month = np.arange(block.start, block.start + len(own)) * self.step.take(own) + origin.take(own)
            return on_day(month, self.day.take(own))

        return in_blocks(dates, len(owner), "datetime64[D]")

    def number_by(self, dates: Dates) -> Ints:
        """The number of the last unadjusted date on or before each date."""
        number = (month_number(dates) - self.month) // self.step
        return np.asarray(number - (self.unadjusted(number) > dates))

    def icma_fractions(self, start: Dates, end: Dates) -> Floats:
        """Each part of a period counts against the regular period that it lies in."""
        (first, gone, first_length), (last, days, last_length) = self._place(start), self._place(end)
        return ((last - first) + (days / last_length - gone / first_length)) * self.step / 12

    def canadian_fractions(self, start: Dates, end: Dates) -> Floats:
        """Likewise."""
        (first, gone, first_length), (last, days, last_length) = self._place(start), self._place(end)
        regular, within = self.step / 12, first == last
        head = canadian_fractions(np.where(within, days, first_length) - gone, first_length, regular)
        rest = (last - first - 1) * regular + canadian_fractions(days, last_length, regular)
        return head + np.where(within, 0.0, rest)

    def _place(self, dates: Dates) -> tuple[Ints, Ints, Ints]:
        """The number of each date's regular period, the days since that began, and its length in days."""
        number = self.number_by(dates)
        number = number - (self._adjusted(number) > dates) + (self._adjusted(number + 1) <= dates)
        begin = self._adjusted(number)
        return number, days_between(begin, dates), days_between(begin, self._adjusted(number + 1))

    def _adjusted(self, number: Ints) -> Dates:
        return self.calendars.roll(self.unadjusted(number), self.roll)


@dataclass(frozen=True)
class Schedule:
    """Periods, in date order within each trade. `schedule["rate"]` is one of their further figures."""

    cycle: Cycle  # this and the next two are by trade
    roll: Ints  # of payments
    day_count: Ints
    starts: Ints
    owner: Ints  # this and the rest are by period
    accrual_start: Dates
    accrual_end: Dates
    payment: Dates
    fraction: Floats  # of a year
    figures: Mapping[str, Array] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Array:
        return self.figures[name]

    def having(self, **figures: Array) -> Schedule:
        return replace(self, figures={**self.figures, **figures})

    def after(self, date: Dates | np.datetime64) -> Schedule:
        """The same trades, with the periods that are paid after the date."""
        return self.only(self.figures.get("kept_until", self.payment) > date)

    @property
    def calendars(self) -> Calendars:
        return self.cycle.calendars

    @property
    def counts(self) -> Ints:
        return np.diff(self.starts)

    def take(self, chosen: Mask | Ints) -> Schedule:
        """The schedules of the chosen trades."""
        if chosen.dtype == bool and chosen.all():
            return self
        starts, periods = take_lists(self.starts, chosen)
        return replace(
            self._only(periods, starts),
            cycle=self.cycle[chosen],
            roll=self.roll[chosen],
            day_count=self.day_count[chosen],
        )

    def only(self, periods: Mask) -> Schedule:
        """The same trades, with only the chosen periods."""
        if periods.all():
            return self
        kept = np.flatnonzero(periods)
        return self._only(kept, np.searchsorted(kept, self.starts))

    def _only(self, periods: Array, starts: Ints) -> Schedule:
        by_period: tuple[Array, ...] = (self.accrual_start, self.accrual_end, self.payment, self.fraction)
        # One array often serves as several, such as the ends of the periods and their payment dates.
        distinct = {id(values): values for values in (*by_period, *self.figures.values())}
        taken = {key: values[periods] for key, values in distinct.items()}
        figures = {name: taken[id(values)] for name, values in self.figures.items()}
        by_trade = self.cycle, self.roll, self.day_count
        start, end, payment, fraction = (taken[id(values)] for values in by_period)
        return Schedule(*by_trade, starts, owners(starts), start, end, payment, fraction, figures)

    def fractions_between(self, owner: Array, start: Dates, end: Dates) -> Floats:
        """Year fractions, each under the conventions of the trade `owner`."""
        code = self.day_count[owner]
        fractions = year_fractions(code, start, end)
        icma = code == _ICMA_CODE
        fractions[icma] = self.cycle[owner[icma]].icma_fractions(start[icma], end[icma])
        if (canadian := code == _CANADIAN_CODE).any():
            fractions[canadian] = self.cycle[owner[canadian]].canadian_fractions(
                start[canadian], end[canadian]
            )
        return np.where(start < end, fractions, 0.0)

    def accrued_fractions(self, periods: Ints, dates: Dates | np.datetime64) -> Floats:
        """Of each of these periods by its date. One that has ended has accrued its whole coupon."""
        start, end = self.accrual_start[periods], self.accrual_end[periods]
        so_far = self.fractions_between(self.owner[periods], start, np.clip(dates, start, end))
        return np.where(dates < end, so_far, self.fraction[periods])


def live_schedule(
    trades: Trades, *, adjusted: bool = False, rolls_maturity: bool = True
) -> tuple[Trades, Schedule]:
    """The usable trades that have a payment to come, and their schedule. The others count as matured."""
    schedule = schedule_of(trades, adjusted=adjusted, rolls_maturity=rolls_maturity)
    live = schedule.counts > 0
    return trades.alive(live), schedule.take(live & trades.usable)


def schedule_of(
    trades: Trades, prefix: str = "", *, adjusted: bool = False, rolls_maturity: bool = True
) -> Schedule:
    """Reject impossible dates. A trade that is rejected or has matured has no periods.

    `adjusted` gives the defaults of swaps: accrual dates roll with the payments, and a calendar implies
    modified following. Otherwise they are those of bonds: only payments roll, to the following day.
    Without `rolls_maturity` the last period ends on the maturity, and is kept until then even if it is paid.
    """
    terms = LegTerms(trades, prefix)
    start, maturity = terms("start_date", _NO_DATE), terms("maturity")
    first, last = terms("first_coupon_date", _NO_DATE), terms("last_coupon_date", _NO_DATE)
    last = np.where(last == maturity, _NO_DATE, last)
    calendar, lag = terms("calendar", ""), terms("payment_lag", 0)
    usual_roll = "modified_following" if adjusted else "following"
    roll = roll_codes(terms("roll", np.where(calendar == "", "unadjusted", usual_roll)))
    rolls_accruals = terms("accrual_dates", "adjusted" if adjusted else "unadjusted") == "adjusted"
    calendars = Calendars.of(calendar)
    cycle = _cycle(
        terms, np.fmin(last, maturity), first, calendars, np.where(rolls_accruals, roll, UNADJUSTED)
    )
    _check_dates(terms, cycle, start, first, last, maturity)

    # A period that has ended may still be waiting for its payment.
    since = calendars.advance(trades.since, -lag) - _LONGEST_ROLL * (roll != UNADJUSTED)
    since = np.fmax(since, np.fmax(start, first - DAY))
    has_stub = ~np.isnat(last)
    earliest = np.minimum(cycle.number_by(since) + 1, has_stub)
    counts = np.where(trades.usable & (maturity > since), 1 + has_stub - earliest, 0)
    starts = starts_of(counts)
    owner, filled = owners(starts), np.flatnonzero(counts)
    head, tail = starts[filled], starts[filled + 1] - 1
    end = cycle.unadjusted_periods(owner, earliest - starts[:-1])
    end[tail] = maturity[filled]
    begin = np.roll(end, 1)
    regular = cycle.unadjusted(earliest - 1)[filled]
    begin[head] = np.where(end[head] == first[filled], start[filled], np.fmax(regular, start[filled]))
    stubs = np.concatenate([head[begin[head] != regular], tail[has_stub[filled]]])

    payment = end
    if roll.any() or lag.any():
        by_period = calendars[owner]
        payment = by_period.roll(end, roll[owner])
        begin, end = by_period.roll(begin, cycle.roll[owner]), np.where(rolls_accruals[owner], payment, end)
        # A lag counts from the end of the accrual period, even if that is a holiday.
        if lag.any():
            payment = np.where((lag > 0)[owner], by_period.advance(end, lag[owner]), payment)
    if not rolls_maturity:
        end[tail] = maturity[filled]
        begin = np.minimum(begin, end)
    day_count = day_count_codes(terms("day_count"))
    code, regular_years = np.repeat(day_count, counts), cycle.step / 12
    fraction = in_blocks(
        lambda at: year_fractions(code[at], begin[at], end[at], regular_years.take(owner[at])), len(owner)
    )
    if (equal := terms("equal_coupons", "") == "yes").any():
        fraction = np.where(equal[owner], regular_years[owner], fraction)
    schedule = Schedule(cycle, roll, day_count, starts, owner, begin, end, payment, fraction)
    fraction[stubs] = schedule.fractions_between(owner[stubs], begin[stubs], end[stubs])
    if not rolls_maturity:
        schedule = schedule.having(kept_until=np.maximum(payment, end))
    return schedule.after(trades.since)


def _cycle(terms: LegTerms, anchor: Dates, first: Dates, calendars: Calendars, roll: Ints) -> Cycle:
    """`anchor` is date 0. A first coupon date tells the 30th from a month end, where the anchor cannot."""
    rule, other = terms("end_of_month", ""), np.fmin(first, anchor)
    ends_month = is_month_end(anchor) & is_month_end(other) & (rule != "no")
    ends_month |= month_number(calendars.advance(anchor, rule == "yes")) != month_number(anchor)
    day = np.where(
        is_month_end(anchor), np.maximum(day_of_month(anchor), day_of_month(other)), day_of_month(anchor)
    )
    step = 12 // terms("frequency").astype(np.int64)
    return Cycle(month_number(anchor), step, np.where(ends_month, 31, day), calendars, roll)


def _check_dates(
    terms: LegTerms, cycle: Cycle, start: Dates, first: Dates, last: Dates, maturity: Dates
) -> None:
    terms.reject(start >= maturity, "maturity", "is not after the start_date")
    for term, dates in (("first_coupon_date", first), ("last_coupon_date", last)):
        terms.reject(dates <= start, term, "is not after the start_date")
        terms.reject(dates > maturity, term, "is after the maturity")
    terms.reject(first > last, "first_coupon_date", "is after the last_coupon_date")
    terms.reject(~np.isnat(first) & np.isnat(start), "first_coupon_date", "needs a start_date")
    anchor = np.fmin(last, maturity)
    regular = cycle.unadjusted(cycle.number_by(np.fmin(first, anchor)))
    terms.reject(
        (first < anchor) & (first != regular),
        "first_coupon_date",
        lambda at: (
            f"is not a whole number of periods before {anchor[at]}, as {regular[at]} is; give the unadjusted"
            " date, and a last_coupon_date if the last period is irregular"
        ),
    )
