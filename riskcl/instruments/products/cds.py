"""Credit default swaps, with a default in the middle of its coupon period or by the ISDA standard model."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from riskcl.arrays import Floats, Ints, sum_lists
from riskcl.instruments.flows.schedule import Schedule, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import Growth, add_payments, add_projections
from riskcl.instruments.observables import Curves
from riskcl.instruments.product import Product, register_product
from riskcl.instruments.terms.columns import Choice, Number, Rate, Text
from riskcl.instruments.trades import Trades
from riskcl.market.dates import days_between
from riskcl.market.isda_cds import CASH_SETTLEMENT_DAYS, DAYS_IN_YEAR, Premiums, integrals, piece_ends

_SCHEDULE = schedule_columns(4, "ACT/360")
_DATE_TERMS = ("maturity", "frequency", "day_count", "start_date", "first_coupon_date", "calendar", "roll")


@register_product
class CreditDefaultSwap(Product):
    name = "cds"
    columns: ClassVar = {
        **{term: _SCHEDULE[term] for term in _DATE_TERMS},
        "discount_curve": Text(),
        "issuer": Text(required=True),
        "coupon": Rate(required=True, minimum=0),
        "recovery": Number(default=0.4, minimum=0),
        "cds_model": Choice(("midpoint", "isda"), default="midpoint"),
    }

    def resolve(self, trades: Trades) -> None:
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
        for chosen, add_legs in ((~is_isda, _add_midpoint), (is_isda, _add_isda)):
            if not chosen.any():
                continue
            own, schedule = live_schedule(trades.take(chosen), adjusted=True, rolls_maturity=False)
            if len(own):
                rates, hazards = own.discounting(), own.curves("hazard", own["issuer"], "issuer")
                accrued, annuity, protection = add_legs(own, schedule, rates, hazards)
                own.note("accrued premium per 100", 100 * own["coupon"] * accrued)
                own.note("risky annuity", annuity)
                own.note("protection per 100", 100 * protection)


def _add_midpoint(
    trades: Trades, schedule: Schedule, rates: Curves, hazards: Curves
) -> tuple[Floats, Floats, Floats]:
    """Gives each trade's accrued year fraction, risky annuity and protection, for a notional of one."""
    risky, owner, today = rates + hazards, schedule.owner, trades.valuation_date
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
    to_begin, to_end = Growth(hazards, begin, middle), Growth(rates - risky, middle, end)
    at_begin, at_end = to_begin.factor(owner), to_end.factor(owner)
    add_projections(trades, owner, middle, claim * at_begin, risky, to_begin)
    add_projections(trades, owner, middle, -claim * at_end, risky, to_end)
    times = np.stack([middle, paid], axis=1).ravel()
    amounts = np.stack([claim * (at_begin - at_end), -notional * coupon[owner] * fraction], axis=1)
    add_payments(trades, np.repeat(owner, 2), times, amounts.ravel(), risky)

    default = (at_begin - at_end) * risky.discount(middle, owner)
    annuity = sum_lists(fraction * risky.discount(paid, owner) + accrual * default, schedule.starts)
    accrued = schedule.accrued_fractions(schedule.starts[:-1], today)
    return accrued, annuity, sum_lists(loss * default, schedule.starts)


def _add_isda(
    trades: Trades, schedule: Schedule, rates: Curves, hazards: Curves
) -> tuple[Floats, Floats, Floats]:
    """Likewise."""
    risky, today, coupon = rates + hazards, trades.valuation_date, trades["coupon"]
    premiums = Premiums(
        start=days_between(today, schedule.accrual_start),
        end=days_between(today, schedule.accrual_end),
        payment=days_between(today, schedule.payment),
        is_last=np.diff(schedule.owner, append=-1) != 0,
        year=pd.Series(trades["day_count"]).map(DAYS_IN_YEAR).to_numpy(np.int64)[schedule.owner],
    )
    signals, which = np.unique(risky.signal, return_inverse=True)
    cuts = [
        piece_ends(knots, np.abs(coefficients[:, 1]).max(), today)
        for knots, coefficients in risky.table.base_quadratics(signals.tolist())
    ]
    terms = integrals(premiums, cuts, which[schedule.owner])
    owner, loss = schedule.owner[terms.period], 1 - trades["recovery"]
    amount = trades["quantity"][owner] * (loss[owner] * terms.protection - coupon[owner] * terms.annuity)

    # A term is paid on the risky curve at the later of its two times. A growth takes the other curve back.
    earlier, time = np.minimum(terms.paid, terms.survived), np.maximum(terms.paid, terms.survived)
    factor = np.ones(len(time))
    for curves, back in ((rates, terms.paid < time), (hazards, terms.survived < time)):
        growth = Growth(curves, earlier[back], time[back])
        factor[back] = growth.factor(owner[back])
        add_projections(trades, owner[back], time[back], amount[back] * factor[back], risky, growth)
    add_payments(trades, *_netted(owner, time, amount * factor), risky)

    value = factor * risky.discount(time, owner)
    annuity, default = (
        np.bincount(owner, each * value, len(trades)).astype(float)
        for each in (terms.annuity, terms.protection)
    )
    accrued = sum_lists(premiums.accrued, schedule.starts)
    settles = trades.years_to(schedule.calendars.advance(today, CASH_SETTLEMENT_DAYS))
    upfront = (loss * default - coupon * annuity) / rates.discount(settles) + coupon * accrued
    trades.note("clean upfront per 100", 100 * upfront)
    return accrued, annuity, loss * default


def _netted(owner: Ints, time: Floats, amount: Floats) -> tuple[Ints, Floats, Floats]:
    """One amount for each trade and time. The terms of an integral nearly cancel."""
    order = np.lexsort((time, owner))
    owner, time = owner[order], time[order]
    first = np.flatnonzero((np.diff(owner, prepend=-1) != 0) | (np.diff(time, prepend=-1) != 0))
    return owner[first], time[first], np.add.reduceat(amount[order], first)
