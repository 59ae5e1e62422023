"""European options to enter a swap of fixed against floating."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Dates, sum_lists
from riskcl.instruments.flows.floating_rates import INDEX_COLUMNS, apart_by_daily, floating_rates
from riskcl.instruments.flows.schedule import FIXED_COUPON_COLUMNS, schedule_columns, schedule_of
from riskcl.instruments.flows.to_legs import Items, add_formulas
from riskcl.instruments.models.rate_options import (
    RATE_OPTION_TERMS,
    RateOptions,
    check_terms,
    rate_option_kind,
)
from riskcl.instruments.product import Product, register_product
from riskcl.instruments.terms.columns import Choice, Date
from riskcl.instruments.terms.leg_terms import LegTerms
from riskcl.instruments.trades import Trades
from riskcl.market.calendars import Calendars
from riskcl.market.dates import days_between

_LEGS = ("fixed_", "float_")
_SPOT_DAYS = 2
_MONTH = 365.25 / 12  # days
_SCHEDULE = schedule_columns(frequency=np.nan, day_count="")
_SHARED = ("maturity", "start_date", "end_of_month", "calendar", "roll", "accrual_dates", "payment_lag")


@register_product
class Swaption(Product):
    name = "swaption"
    columns: ClassVar = {
        "expiry": Date(required=True),
        "side": Choice(("payer", "receiver"), required=True, aliases={"pay": "payer", "receive": "receiver"}),
        **{term: _SCHEDULE[term] for term in _SHARED},
        **{
            leg + term: replace(_SCHEDULE[term], required=True)
            for leg in _LEGS
            for term in ("frequency", "day_count")
        },
        **{"fixed_" + term: column for term, column in FIXED_COUPON_COLUMNS.items()},
        **INDEX_COLUMNS,
        **RATE_OPTION_TERMS,
    }

    def resolve(self, trades: Trades) -> None:
        check_terms(trades)
        trades.reject(trades["maturity"] <= trades["expiry"], "maturity", "is not after the expiry")
        trades.reject(trades["start_date"] < trades["expiry"], "start_date", "is before the expiry")
        trades = trades.alive(trades["expiry"] >= trades.valuation_date)
        trades = replace(trades, terms={**trades.terms, "start_date": _start_dates(trades)})
        for alike, is_daily in apart_by_daily(trades):
            self._resolve(alike, is_daily)

    def _resolve(self, trades: Trades, is_daily: bool) -> None:
        fixed, floating = (schedule_of(trades, leg, adjusted=True) for leg in _LEGS)
        as_floater = replace(trades, terms={**trades.terms, "day_count": trades["float_day_count"]})
        rates, curves = floating_rates(as_floater, floating), trades.discounting()

        fixed_time, float_time = trades.years_to(fixed.payment), trades.years_to(floating.payment)
        fixed_annuity = fixed.fraction * curves.discount(fixed_time, fixed.owner)
        float_annuity = floating.fraction * curves.discount(float_time, floating.owner)
        annuity = sum_lists(fixed_annuity, fixed.starts)
        trades.reject(annuity == 0, "maturity", "leaves the swap without a day of fixed interest")
        forward = sum_lists(float_annuity * rates.rate, floating.starts) / annuity

        time, quantity = trades.years_to(trades["expiry"]), trades["quantity"]
        tenor = np.rint(days_between(trades["start_date"], trades["maturity"]) / _MONTH) / 12
        sign = np.where(trades["side"] == "payer", 1.0, -1.0)
        options = RateOptions(trades, sign, np.arange(len(trades)), annuity, forward, time)
        volatility, volatility_reads = options.volatilities("SWAPTION", time, tenor, trades["price"])
        for name, figure in (("forward", forward), ("annuity", annuity), ("volatility", volatility)):
            trades.note(name, figure)

        value, growth = options.values(volatility), rates.growth
        coupons = Items(
            floating.owner,
            [float_annuity * rates.rate, float_annuity * rates.weight],
            [
                curves.reads(float_time, floating.owner),
                growth.curves.reads(growth.start, floating.owner),
                growth.curves.reads(growth.end, floating.owner),
            ],
        )
        add_formulas(
            trades,
            rate_option_kind("swaption", is_daily),
            value=quantity * value,
            size=quantity * np.maximum(value, 1),
            numbers=[*options.numbers(floating.counts), quantity, volatility * np.sqrt(time), fixed.counts],
            reads=[volatility_reads],
            items=[
                Items(fixed.owner, [fixed_annuity], [curves.reads(fixed_time, fixed.owner)]),
                coupons,
                *(rates.daily.items(floating.owner, growth.curves) if is_daily else []),
            ],
        )


def _start_dates(trades: Trades) -> Dates:
    """By default the swap starts spot: its first rate is fixed on the expiry date."""
    terms = LegTerms(trades)
    calendars = Calendars.of(terms("fixing_calendar", terms("calendar")))
    return terms("start_date", calendars.advance(trades["expiry"], terms("fixing_lag", _SPOT_DAYS)))
