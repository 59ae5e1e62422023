"""What a bond pays its holder and its buyer, and the spread that its price implies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcl.arrays import Dates, Floats, in_blocks
from riskcl.book.legs import Claims
from riskcl.instruments.flows.issuer_risk import add_claims, can_default, migrating
from riskcl.instruments.flows.schedule import Schedule
from riskcl.instruments.models.solve import solve_spreads
from riskcl.instruments.observables import Curves
from riskcl.instruments.terms.columns import Column, Number
from riskcl.instruments.terms.date_columns import BusinessDays, CalendarDays
from riskcl.instruments.terms.leg_terms import LegTerms
from riskcl.instruments.terms.steps import Steps, repayments
from riskcl.instruments.trades import UNMOVED_SPREAD, Trades
from riskcl.market.dates import DAY
from riskcl.market.plausible.terms import ODD_PRICE, are_odd_prices

QUOTE_COLUMNS: Mapping[str, Column] = {
    "price": Number(minimum=0),  # holdings files price a matured bond at zero
    "settlement_days": BusinessDays(),
    "ex_dividend_days": BusinessDays(),
    "ex_dividend_calendar_days": CalendarDays(),
}
# A government's bonds lie within the first of its curve, or else within the second in value.
_CREDIT_SPREAD, _CREDIT_DISCOUNT = 0.003, 0.002


def reject_price_with_spread(trades: Trades) -> None:
    trades.reject(trades.given("price") & trades.given("spread"), "spread", "is given with a price; keep one")


def with_coupons(trades: Trades, schedule: Schedule, column: str = "coupon") -> Schedule:
    """Adds each period's `rate`, its `outstanding` face, and its `ex_date`.

    That is the first day on which the bond is held without the period's coupon. The rate is that of `column`,
    with the trades' rows in `schedules`. Reads QUOTE_COLUMNS, as far as the product has them.
    """
    steps = Steps.of(trades)
    rate = steps.by_period(column, schedule, trades[column])
    terms, calendars, owner = LegTerms(trades), schedule.calendars, schedule.owner
    ex_date, ex_days = schedule.payment, terms("ex_dividend_days", 0)
    if ex_days.any():
        ex_date = calendars[owner].advance(ex_date, -ex_days[owner])
    if (days := terms("ex_dividend_calendar_days", 0).astype(np.int64)).any():
        problem = "is given with ex_dividend_days, which counts business days; keep one"
        trades.reject((days > 0) & (ex_days > 0), "ex_dividend_calendar_days", problem)
        coupon_date = np.minimum(schedule.accrual_end, schedule.payment)
        ex_date = np.where(days[owner] > 0, coupon_date - days[owner] * DAY, ex_date)
    return schedule.having(rate=rate, outstanding=steps.outstanding(schedule), ex_date=ex_date)


@dataclass(frozen=True)
class BondFlows:
    """Arrays by period, for a quantity of one. Every trade has at least one period."""

    trades: Trades
    schedule: Schedule  # as `with_coupons` gives it
    rate: Floats

    @property
    def outstanding(self) -> Floats:
        return self.schedule["outstanding"]

    @property
    def ex_date(self) -> Dates:
        return self.schedule["ex_date"]

    @cached_property
    def settlement(self) -> Dates:
        """By trade: the date of its price."""
        days = LegTerms(self.trades)("settlement_days", 0)
        return self.schedule.calendars.advance(self.trades.valuation_date, days)

    def coupons(self, date: Dates | np.datetime64) -> Floats:
        """Those due to whoever holds the bond on `date`, which is one date or one for each period."""
        rate, outstanding, fraction = self.rate, self.outstanding, self.schedule.fraction
        ex_date, held = self.ex_date, np.broadcast_to(date, rate.shape)

        def due(at: slice) -> Floats:
            return np.where(ex_date[at] <= held[at], 0.0, rate[at] * outstanding[at] * fraction[at])

        return in_blocks(due, len(rate))

    def principal(self) -> Floats:
        return repayments(self.schedule, self.outstanding)

    def amounts(self) -> Floats:
        """All that today's holder is paid on each payment date."""
        amounts = self.coupons(self.trades.valuation_date)
        amounts += self.principal()
        return amounts

    def bought(self, dates: Dates) -> Floats:
        """All that is paid to whoever buys each trade on its own date."""
        date = dates[self.schedule.owner]
        return (self.coupons(date) + self.principal()) * (self.schedule.payment > date)

    def accrued(self, dates: Dates) -> Floats:
        """Each trade's interest up to its own date. It is negative once the bond has gone ex-dividend."""
        schedule, latest = self.schedule, np.append(dates, self.trades.valuation_date).max()
        near = np.flatnonzero((schedule.accrual_start < latest) | (self.ex_date <= latest))
        current = near[schedule.payment[near] > dates[schedule.owner[near]]]
        owner = schedule.owner[current]
        fraction = schedule.accrued_fractions(current, dates[owner])
        if (is_ex := self.ex_date[current] <= dates[owner]).any():
            ex, whose = current[is_ex], owner[is_ex]
            reached = np.maximum(dates[whose], schedule.accrual_start[ex])
            fraction[is_ex] = -schedule.fractions_between(whose, reached, schedule.accrual_end[ex])
        interest = self.rate[current] * self.outstanding[current] * fraction
        return np.bincount(owner, interest, len(dates)).astype(float)

    def face_at_settlement(self) -> Floats:
        """What a price is quoted on. Zero if the bond is repaid by then."""
        schedule = self.schedule
        near = np.flatnonzero(
            schedule.payment <= np.append(self.settlement, self.trades.valuation_date).max()
        )
        owner = schedule.owner[near]
        paid = np.bincount(
            owner[schedule.payment[near] <= self.settlement[owner]], minlength=len(self.trades)
        )
        current = schedule.starts[:-1] + np.minimum(paid, schedule.counts - 1)
        return np.where(paid < schedule.counts, self.outstanding[current], 0.0)

    def accrued_at_settlement(self) -> Floats:
        return self.accrued(self.settlement)

    def calibrate(self) -> dict[str, Floats]:
        """The spread that each trade's `price` implies."""
        trades, face = self.trades, self.face_at_settlement()
        curves = trades.discounting()
        reject_price_with_spread(trades)
        trades.reject(trades["price"] == 0, "price", "must be positive until the bond has matured")
        trades.reject(face == 0, "price", "is for a settlement date by which the bond is repaid; remove it")
        solved = self._spreads(curves, trades["price"] / 100 * face + self.accrued_at_settlement())
        trades.reject(np.isnan(solved), "price", "cannot be reached by any spread; it is per 100")
        years = trades.years_to(trades["maturity"])
        is_credit = (solved > _CREDIT_SPREAD) & (solved * years > _CREDIT_DISCOUNT)
        trades.warn(is_odd := are_odd_prices(trades["price"], solved), ODD_PRICE)
        trades.warn(trades.lacks_spread_curve & is_credit & ~is_odd, UNMOVED_SPREAD)
        return {"spread": solved}

    def discounting(self) -> Curves:
        """The trades' curves, with any migration. Notes the figures that a price is reconciled with."""
        trades, curves = self.trades, self.trades.discounting()
        if trades.keeps_notes:
            face, accrued = self.face_at_settlement(), self.accrued_at_settlement()
            trades.note("settlement date", self.settlement)
            trades.note("accrued interest per 100", 100 * accrued / np.where(face > 0, face, 1))
            trades.note("spread", curves.spread)
        return migrating(trades, curves)

    def face(self) -> Floats:
        """By trade: what is outstanding today."""
        return self.outstanding[self.schedule.starts[:-1]]

    def add_claims(self) -> None:
        if can_default(self.trades).any():
            add_claims(self.trades, Claims.ON_FACE, self.face())

    def _spreads(self, curves: Curves, dirty: Floats) -> Floats:
        """At which what the buyer gets is worth `dirty` on the settlement date."""
        trades, schedule = self.trades, self.schedule
        bought = (amount := self.bought(self.settlement)) != 0
        owner, time = schedule.owner[bought], trades.years_to(schedule.payment[bought])
        settles = trades.years_to(self.settlement)
        value = amount[bought] * curves.discount(time, owner)
        return solve_spreads(time - settles[owner], value, owner, dirty * curves.discount(settles))
