"""Credit default swaps, with a default in the middle of its coupon period or by the ISDA standard model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from riskcl.arrays import Dates, Floats, Ints, Mask, sum_lists
from riskcl.book.legs import Claims
from riskcl.instruments.flows.issuer_risk import add_claims, can_migrate, migrating
from riskcl.instruments.flows.schedule import Schedule, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import Growth, add_payments, add_projections
from riskcl.instruments.observables import Curves
from riskcl.instruments.product import DatedProduct, register_product
from riskcl.instruments.stages import dates_before, seen_on
from riskcl.instruments.terms.columns import Choice, Interest, Number, Text
from riskcl.instruments.trades import Trades
from riskcl.market.dates import DAY, days_between
from riskcl.market.quoting.isda_cds import CASH_SETTLEMENT_DAYS, DAYS_IN_YEAR, Premiums, integrals, piece_ends

_SCHEDULE = schedule_columns(4, "ACT/360")
_DATE_TERMS = ("maturity", "frequency", "day_count", "start_date", "first_coupon_date", "calendar", "roll")


@register_product
class CreditDefaultSwap(DatedProduct):
    name = "cds"
    bears_credit = True
    columns: ClassVar = {
        **{term: _SCHEDULE[term] for term in _DATE_TERMS},
        "discount_curve": Text(),
        "issuer": Text(required=True),
        "coupon": Interest(required=True, minimum=0),
        "recovery": Number(default=0.4, minimum=0),
        "cds_model": Choice(("midpoint", "isda"), default="midpoint"),
    }

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        trades.reject(
            trades["recovery"] > 1, "recovery", "is more than the notional; write it like 0.4 or 40%"
        )
        is_isda = trades["cds_model"] == "isda"
        trades.reject(
            is_isda & ~np.isin(trades["day_count"], list(DAYS_IN_YEAR)),
            "day_count",
            f"is not one of the ISDA model's; use {' or '.join(DAYS_IN_YEAR)}",
        )
        roll = np.where(is_isda & (trades["roll"] == ""), "following", trades["roll"])
        trades = replace(trades, terms={**trades.terms, "roll": roll})
        trades, schedule = live_schedule(trades, adjusted=True, rolls_maturity=False)
        return trades, [schedule]

    def add_legs(self, trades: Trades, schedule: Schedule) -> None:
        """An issuer defaults before the horizon only by [credit]: at once, and so before a later start."""
        add_claims(trades, Claims.PROTECTION, ~(trades["start_date"] > trades.valuation_date + DAY))
        if trades.elapsed:
            _add_premiums_paid(trades, schedule, trades["cds_model"] == "isda")
        _add_remainder(trades, schedule, np.full(len(trades), trades.horizon.date))

    def add_path_legs(self, trades: Trades, dates: Dates, schedule: Schedule) -> None:
        """No issuer defaults on the way, and each date has its own dates of default."""
        trade, date = dates_before(schedule.payment[schedule.starts[1:] - 1], dates)
        _add_remainder(seen_on(trades.take(trade), date), schedule.take(trade), date)


def _add_remainder(trades: Trades, schedule: Schedule, seen: Dates) -> None:
    """What is left of each trade on its own date."""
    is_isda, later = trades["cds_model"] == "isda", schedule.after(seen[schedule.owner])
    for model, add_model in ((~is_isda, _add_midpoint), (is_isda, _add_isda)):
        if (chosen := model & (later.counts > 0)).any():
            own = trades.take(chosen)
            rates, hazards = own.discounting(), _hazards(own)
            add_model(own, later.take(chosen), rates, hazards, seen[chosen])


def _hazards(trades: Trades) -> Curves:
    loss = 1 - trades["recovery"]
    problem = "leaves no loss, so a change of the issuer's spread implies no hazard; give one below 1"
    trades.reject((loss == 0) & can_migrate(trades), "recovery", problem)
    return migrating(trades, trades.curves("hazard", trades["issuer"], "issuer"), 1 / np.where(loss, loss, 1))


def _premiums(trades: Trades, schedule: Schedule, today: Dates | np.datetime64) -> Premiums:
    return Premiums(
        start=days_between(today, schedule.accrual_start),
        end=days_between(today, schedule.accrual_end),
        payment=days_between(today, schedule.payment),
        is_last=np.diff(schedule.owner, append=-1) != 0,
        year=pd.Series(trades["day_count"]).map(DAYS_IN_YEAR).fillna(360).to_numpy(np.int64)[schedule.owner],
    )


def _add_premiums_paid(trades: Trades, schedule: Schedule, is_isda: Mask) -> None:
    """Those that today's value includes, and the horizon's no longer does."""
    owner, days = schedule.owner, _premiums(trades, schedule, trades.valuation_date)
    fraction = np.where(is_isda[owner], (days.end - days.start + days.is_last) / days.year, schedule.fraction)
    due = schedule.payment - is_isda[owner] * DAY  # the ISDA model's buyer steps in a day later
    paid = (due > trades.valuation_date) & (due <= trades.horizon.date)
    amount = -(trades["quantity"] * trades["coupon"])[owner] * fraction
    time = np.minimum(trades.years_to(schedule.payment[paid]), trades.elapsed)
    risky = trades.discounting() + _hazards(trades)
    add_payments(trades, owner[paid], time, amount[paid], risky)


def _note(trades: Trades, accrued: Floats, annuity: Floats, protection: Floats) -> None:
    """Each trade's accrued year fraction, risky annuity and protection, for a notional of one."""
    trades.note("accrued premium per 100", 100 * trades["coupon"] * accrued)
    trades.note("risky annuity", annuity)
    trades.note("protection per 100", 100 * protection)


def _add_midpoint(trades: Trades, schedule: Schedule, rates: Curves, hazards: Curves, seen: Dates) -> None:
    risky, owner, today = rates + hazards, schedule.owner, seen[schedule.owner]
    coupon, notional = trades["coupon"], trades["quantity"][owner]

    first, last, payment = (
        np.maximum(dates, today) for dates in (schedule.accrual_start, schedule.accrual_end, schedule.payment)
    )
    default_date = first + (days_between(first, last) // 2).astype("timedelta64[D]")
    begin, middle, end, paid = (trades.years_to(date) for date in (first, default_date, last, payment))
    accrual = schedule.fractions_between(owner, schedule.accrual_start, default_date)
    loss, fraction = 1 - trades["recovery"][owner], schedule.fraction * (payment > today)
    claim = notional * (loss - coupon[owner] * accrual)

    # On the risky curve a payment in the middle bears the survival to then. Each growth moves that to one
    # end of the period, and the two differ by the chance of a default within it.
    on_curve = [time - trades.rolled for time in (begin, middle, end)]
    to_begin, to_end = Growth(hazards, *on_curve[:2]), Growth(rates - risky, *on_curve[1:])
    at_begin, at_end = to_begin.factor(owner), to_end.factor(owner)
    add_projections(trades, owner, middle, claim * at_begin, risky, to_begin)
    add_projections(trades, owner, middle, -claim * at_end, risky, to_end)
    times = np.stack([middle, paid], axis=1).ravel()
    amounts = np.stack([claim * (at_begin - at_end), -notional * coupon[owner] * fraction], axis=1)
    add_payments(trades, np.repeat(owner, 2), times, amounts.ravel(), risky)

    if trades.keeps_notes:
        default = (at_begin - at_end) * risky.discount(middle, owner)
        annuity = sum_lists(fraction * risky.discount(paid, owner) + accrual * default, schedule.starts)
        accrued = schedule.accrued_fractions(schedule.starts[:-1], seen)
        _note(trades, accrued, annuity, sum_lists(loss * default, schedule.starts))


def _add_isda(trades: Trades, schedule: Schedule, rates: Curves, hazards: Curves, seen: Dates) -> None:
    risky, coupon, premiums = (
        rates + hazards,
        trades["coupon"],
        _premiums(trades, schedule, seen[schedule.owner]),
    )
    origin = trades.horizon.date if trades.rolled else trades.valuation_date  # of the curves' pillars
    signals, curve = np.unique(risky.signal, return_inverse=True)
    ends = [
        piece_ends(knots, np.abs(coefficients[:, 1]).max(), origin)
        for knots, coefficients in risky.table.base_quadratics(signals.tolist())
    ]
    views, which = np.unique(days_between(origin, seen) * len(signals) + curve, return_inverse=True)
    cuts = [ends[own] - days for days, own in zip(*np.divmod(views, len(signals)), strict=True)]
    terms = integrals(premiums, cuts, which[schedule.owner])
    owner, loss = schedule.owner[terms.period], 1 - trades["recovery"]
    amount = trades["quantity"][owner] * (loss[owner] * terms.protection - coupon[owner] * terms.annuity)

    # A term is paid on the risky curve at the later of its two times. A growth takes the other curve back.
    earlier, time = np.minimum(terms.paid, terms.survived), np.maximum(terms.paid, terms.survived)
    factor, elapsed = np.ones(len(time)), trades.years_to(seen)[owner]
    on_curve = elapsed - trades.rolled
    for curves, back in ((rates, terms.paid < time), (hazards, terms.survived < time)):
        growth = Growth(curves, (earlier + on_curve)[back], (time + on_curve)[back])
        factor[back] = growth.factor(owner[back])
        add_projections(
            trades, owner[back], (time + elapsed)[back], amount[back] * factor[back], risky, growth
        )
    add_payments(trades, *_netted(owner, time + elapsed, amount * factor), risky)
    if not trades.keeps_notes:
        return

    value = factor * risky.discount(time, owner)
    annuity, default = (
        np.bincount(owner, each * value, len(trades)).astype(float)
        for each in (terms.annuity, terms.protection)
    )
    accrued = sum_lists(premiums.accrued, schedule.starts)
    settles = trades.years_to(schedule.calendars.advance(seen, CASH_SETTLEMENT_DAYS))
    upfront = (loss * default - coupon * annuity) / rates.discount(settles) + coupon * accrued
    trades.note("clean upfront per 100", 100 * upfront)
    _note(trades, accrued, annuity, loss * default)


def _netted(owner: Ints, time: Floats, amount: Floats) -> tuple[Ints, Floats, Floats]:
    """One amount for each trade and time. The terms of an integral nearly cancel."""
    order = np.lexsort((time, owner))
    owner, time = owner[order], time[order]
    first = np.flatnonzero((np.diff(owner, prepend=-1) != 0) | (np.diff(time, prepend=-1) != 0))
    return owner[first], time[first], np.add.reduceat(amount[order], first)
