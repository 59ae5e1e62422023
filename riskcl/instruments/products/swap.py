"""Swaps of two legs, each fixed or floating, and each in its own currency."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Floats, Mask
from riskcl.instruments.flows.floating_rates import (
    INDEX_COLUMNS,
    OVERNIGHT,
    OVERNIGHT_COLUMNS,
    check_overnight_terms,
    floating_rates,
    with_index_dates,
)
from riskcl.instruments.flows.schedule import FIXED_COUPON_COLUMNS, Schedule, schedule_columns, schedule_of
from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.product import DISCOUNTING, DatedProduct, register_product
from riskcl.instruments.terms.columns import Choice, Column, Interest, Number, Spread, Text
from riskcl.instruments.terms.leg_terms import LegTerms
from riskcl.instruments.terms.steps import Steps, repayments
from riskcl.instruments.trades import Trades

_SIGNS = {"pay_": -1.0, "receive_": 1.0}
_FIXING_TERMS = ("fixing_calendar", "fixing_lag", "index_lag", "index_day_count", *OVERNIGHT_COLUMNS)
_SHARED: Mapping[str, Column] = {
    **DISCOUNTING,
    **schedule_columns(frequency=np.nan, day_count=""),
    **{term: INDEX_COLUMNS[term] for term in _FIXING_TERMS},
    "notional_exchange": Choice(("none", "final", "both")),
}
_MAY_DIFFER = (
    "frequency",
    "day_count",
    "calendar",
    "first_coupon_date",
    "last_coupon_date",
    "payment_lag",
    "discount_curve",
)
_OF_A_LEG: Mapping[str, Column] = {
    **{term: _SHARED[term] for term in _MAY_DIFFER},
    **INDEX_COLUMNS,
    **FIXED_COUPON_COLUMNS,
    "fixed_rate": Interest(),
    "margin": Spread(default=0.0),
    "currency": Text(),
    "notional": Number(positive=True),
}


@register_product
class Swap(DatedProduct):
    name = "swap"
    columns: ClassVar = {
        **_SHARED,
        **{side + term: column for side in _SIGNS for term, column in _OF_A_LEG.items()},
    }
    side_tables = ("schedules",)

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        _check(trades)
        trades = trades.take(trades.usable)
        schedules = [schedule_of(trades, side, adjusted=True) for side in _SIGNS]
        live = (schedules[0].counts + schedules[1].counts > 0) & trades.usable
        trades = trades.alive(live)
        steps = Steps.of(trades)
        sides = zip(_SIGNS, schedules, strict=True)
        return trades, [_with_rates(trades, side, schedule.take(live), steps) for side, schedule in sides]

    def add_legs(self, trades: Trades, *schedules: Schedule) -> None:
        for side, schedule in zip(_SIGNS, schedules, strict=True):
            _add_leg(trades, side, schedule)


def _is_foreign(trades: Trades, side: str) -> Mask:
    return LegTerms(trades, side)("currency") != trades["currency"]


def _is_floating(trades: Trades, side: str) -> Mask:
    return np.isnan(trades[side + "fixed_rate"])


def _check(trades: Trades) -> None:
    both_foreign = _is_foreign(trades, "pay_") & _is_foreign(trades, "receive_")
    trades.reject(both_foreign, "currency", "is the currency of neither leg; give that of the quantity")
    for side in _SIGNS:
        terms, floating = LegTerms(trades, side), _is_floating(trades, side)
        trades.reject(
            floating & (terms("index", terms("projection_curve")) == ""),
            side + "fixed_rate",
            f"is empty, as is {side}index; give one of them",
        )
        for term in ("margin", *INDEX_COLUMNS):
            problem = f"is for a floating leg, but there is a {side}fixed_rate; keep one"
            trades.reject(~floating & trades.given(side + term), side + term, problem)
        for term in FIXED_COUPON_COLUMNS:
            problem = "is for a fixed leg, and this one floats"
            trades.reject(floating & (trades[side + term] == "yes"), side + term, problem)
        for term, empty in (
            ("frequency", np.isnan(terms("frequency"))),
            ("day_count", terms("day_count") == ""),
        ):
            terms.reject(empty, term, f"is empty; fill it in, or give a {term} for both legs")
        foreign, sized = _is_foreign(trades, side), trades.given(side + "notional")
        trades.reject(foreign & ~sized, side + "notional", "is empty, and a leg in another currency needs it")
        problem = "is for a leg in another currency; this leg's notional is the quantity"
        trades.reject(~foreign & sized, side + "notional", problem)
    all_fixed = ~_is_floating(trades, "pay_") & ~_is_floating(trades, "receive_")
    for term in _FIXING_TERMS:
        trades.reject(all_fixed & trades.given(term), term, "is for a floating leg, and both are fixed")
    overnight = (trades["pay_index_tenor"] == OVERNIGHT) | (trades["receive_index_tenor"] == OVERNIGHT)
    check_overnight_terms(trades, "", overnight)


def _in_leg_currency(trades: Trades, side: str) -> Trades:
    """The trades, with one leg's currency and discount curve in place of their own."""
    currency, own = LegTerms(trades, side)("currency"), trades[side + "discount_curve"]
    foreign = _is_foreign(trades, side)
    curve = np.where((own == "") & ~foreign, trades["discount_curve"], own)
    terms = {"currency": currency, "discount_curve": curve}
    leg = replace(
        trades,
        terms={
            **trades.terms,
            **terms,
            side + "currency": np.where(foreign, currency, trades.resolution.currency),
        },
    )
    # These look-ups only blame the leg's own cells for what the market lacks.
    leg.fx(side + "currency")
    leg.curves("rate", own, side + "discount_curve")
    leg.curves("rate", np.where(foreign & (own == ""), currency, ""), side + "currency")
    return leg


def _with_rates(trades: Trades, side: str, schedule: Schedule, steps: Steps) -> Schedule:
    """Adds each period's signed `notional`, its fixed `rate` or margin, and the dates of its index."""
    owner, floating, quantity = schedule.owner, _is_floating(trades, side), trades["quantity"]
    size = np.where(_is_foreign(trades, side), np.sign(quantity) * trades[side + "notional"], quantity)
    steps.forbid(side + "fixed_rate", floating, "is for a fixed leg, and this one floats")
    steps.forbid(side + "margin", ~floating, "is for a floating leg, and this one is fixed")
    floats = floating[owner]
    rate = np.where(
        floats,
        steps.by_period(side + "margin", schedule, trades[side + "margin"]),
        steps.by_period(side + "fixed_rate", schedule, trades[side + "fixed_rate"]),
    )
    figures = {"notional": _SIGNS[side] * size[owner] * steps.outstanding(schedule), "rate": rate}
    for name, dates in with_index_dates(trades.take(floating), schedule.take(floating), side).figures.items():
        figures[name] = np.full(len(owner), "NaT", dates.dtype)
        figures[name][floats] = dates
    return schedule.having(**figures)


def _add_leg(trades: Trades, side: str, schedule: Schedule) -> None:
    leg, owner, floating = _in_leg_currency(trades, side), schedule.owner, _is_floating(trades, side)
    curves, notional, rate, floats = (
        leg.discounting(),
        schedule["notional"],
        schedule["rate"].copy(),
        floating[owner],
    )
    floaters, their_schedule = leg.take(floating), schedule.take(floating)
    rates = floating_rates(floaters, their_schedule, side)
    rates.add_moves(floaters, their_schedule, notional[floats], curves[floating])
    if trades.keeps_notes:
        accruing, today = rate.copy(), np.full(len(rates.rate), trades.valuation_date)
        accruing[floats] += rates.accruing(floaters, their_schedule, today, side)
        _note_accrued(trades, side, schedule, notional * accruing)
    rate[floats] += rates.rate

    crosses = _is_foreign(trades, "pay_") | _is_foreign(trades, "receive_")
    exchange = LegTerms(trades)("notional_exchange", np.where(crosses, "both", "none"))
    amount = (
        notional * rate * schedule.fraction + repayments(schedule, notional) * (exchange != "none")[owner]
    )
    time = trades.years_to(schedule.payment)
    begins = _initial_exchanges(trades, schedule, exchange == "both")
    lent = np.flatnonzero(begins > 0)
    first = schedule.starts[lent]
    points = (
        np.insert(owner, first, lent),
        np.insert(time, first, begins[lent]),
        np.insert(amount, first, -notional[first]),
    )
    add_payments(leg, *points, curves)


def _note_accrued(trades: Trades, side: str, schedule: Schedule, yearly: Floats) -> None:
    today = trades.valuation_date
    begun = np.flatnonzero(schedule.accrual_start < today)
    owner, interest = schedule.owner[begun], yearly[begun] * schedule.accrued_fractions(begun, today)
    name = f"accrued interest of the {side.removesuffix('_')} leg"
    trades.note(name, np.bincount(owner, interest, len(trades)))


def _initial_exchanges(trades: Trades, schedule: Schedule, exchanges: Mask) -> Floats:
    """The time at which each notional is lent; zero if that is past, or never happens."""
    chosen = exchanges & (schedule.counts > 0) & ~np.isnat(trades["start_date"])
    dates = schedule.calendars[chosen].roll(trades["start_date"][chosen], schedule.roll[chosen])
    times = np.zeros(len(trades))
    times[chosen] = np.maximum(trades.years_to(dates), 0)
    return times
