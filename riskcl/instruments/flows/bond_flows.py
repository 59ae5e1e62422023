"""What a bond pays its holder and its buyer, and the spread that its price implies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Dates, Floats, Mask
from riskcl.instruments.flows.schedule import Schedule
from riskcl.instruments.models.solve import solve_spreads
from riskcl.instruments.observables import Curves
from riskcl.instruments.terms.columns import Column, Number
from riskcl.instruments.terms.date_columns import BusinessDays, CalendarDays
from riskcl.instruments.terms.leg_terms import LegTerms
from riskcl.instruments.terms.steps import Steps, repayments
from riskcl.instruments.trades import UNMOVED_SPREAD, Trades
from riskcl.market.dates import DAY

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


@dataclass(frozen=True)
class BondFlows:
    """Arrays by period, for a quantity of one. Every trade has at least one period."""

    trades: Trades
    schedule: Schedule
    rate: Floats
    outstanding: Floats
    ex_date: Dates  # the first day on which the bond is held without the period's coupon
    settlement: Dates  # by trade: the date of its price

    @classmethod
    def of(cls, trades: Trades, schedule: Schedule, rate: Floats, steps: Steps) -> BondFlows:
        """Reads QUOTE_COLUMNS, as far as the product has them."""
        terms, calendars, owner = LegTerms(trades), schedule.calendars, schedule.owner
        ex_date, ex_days = schedule.payment, terms("ex_dividend_days", 0)
        if ex_days.any():
            ex_date = calendars[owner].advance(ex_date, -ex_days[owner])
        if (days := terms("ex_dividend_calendar_days", 0).astype(np.int64)).any():
            problem = "is given with ex_dividend_days, which counts business days; keep one"
            trades.reject((days > 0) & (ex_days > 0), "ex_dividend_calendar_days", problem)
            coupon_date = np.minimum(schedule.accrual_end, schedule.payment)
            ex_date = np.where(days[owner] > 0, coupon_date - days[owner] * DAY, ex_date)
        settlement = calendars.advance(trades.valuation_date, terms("settlement_days", 0))
        return cls(trades, schedule, rate, steps.outstanding(schedule), ex_date, settlement)

    @classmethod
    def fixed(cls, trades: Trades, schedule: Schedule) -> BondFlows:
        """Of the `coupon` column, with the trades' rows in `schedules`."""
        steps = Steps.of(trades)
        return cls.of(trades, schedule, steps.by_period("coupon", schedule, trades["coupon"]), steps)

    def coupons(self, date: Dates | np.datetime64) -> Floats:
        """Those due to whoever holds the bond on `date`, which is one date or one for each period."""
        coupons = self.rate * self.outstanding
        coupons *= self.schedule.fraction
        coupons[self.ex_date <= date] = 0
        return coupons

    def principal(self) -> Floats:
        return repayments(self.schedule, self.outstanding)

    def amounts(self) -> Floats:
        """All that today's holder is paid on each payment date."""
        amounts = self.coupons(self.trades.valuation_date)
        amounts += self.principal()
        return amounts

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

    def discounting(self, accrued: Floats | None = None) -> Curves:
        """The trades' curves, with the spread that each `price` implies. `accrued` is at settlement."""
        trades, curves = self.trades, self.trades.discounting()
        face = self.face_at_settlement()
        accrued = self.accrued(self.settlement) if accrued is None else accrued
        priced: Mask = ~np.isnan(trades["price"])
        if priced.any():
            reject_price_with_spread(trades)
            trades.reject(trades["price"] == 0, "price", "must be positive until the bond has matured")
            trades.reject(
                priced & (face == 0),
                "price",
                "is for a settlement date by which the bond is repaid; remove it",
            )
            solved = self._spreads(curves, priced, trades["price"] / 100 * face + accrued)
            trades.reject(
                priced & np.isnan(solved), "price", "cannot be reached by any spread; it is per 100"
            )
            curves = curves.with_spread(np.where(priced, solved, curves.spread))
            years = trades.years_to(trades["maturity"])
            is_credit = (solved > _CREDIT_SPREAD) & (solved * years > _CREDIT_DISCOUNT)
            trades.warn(trades.hold_at_own_spread(priced) & is_credit, UNMOVED_SPREAD)
        trades.note("settlement date", self.settlement)
        trades.note("accrued interest per 100", 100 * accrued / np.where(face > 0, face, 1))
        trades.note("spread", curves.spread)
        return curves

    def _spreads(self, curves: Curves, priced: Mask, dirty: Floats) -> Floats:
        """At which what the buyer gets is worth `dirty` on the settlement date."""
        trades, schedule = self.trades, self.schedule
        settlement = self.settlement[schedule.owner]
        amount = self.coupons(settlement) + self.principal()
        bought = priced[schedule.owner] & (schedule.payment > settlement) & (amount != 0)
        owner, time = schedule.owner[bought], trades.years_to(schedule.payment[bought])
        settles = trades.years_to(self.settlement)
        value = amount[bought] * curves.discount(time, owner)
        return solve_spreads(time - settles[owner], value, owner, dirty * curves.discount(settles))
