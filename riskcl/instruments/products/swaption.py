"""European options to enter a swap of fixed against floating."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Dates, Floats, Mask, sum_lists
from riskcl.instruments.flows.daily_moves import Daily
from riskcl.instruments.flows.floating_rates import (
    INDEX_COLUMNS,
    apart_by_daily,
    floating_rates,
    with_index_dates,
)
from riskcl.instruments.flows.schedule import FIXED_COUPON_COLUMNS, Schedule, schedule_columns, schedule_of
from riskcl.instruments.flows.to_legs import Items, add_formulas, add_payments
from riskcl.instruments.models.rate_options import (
    RATE_OPTION_TERMS,
    RateOptions,
    check_terms,
    rate_option_kind,
)
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.observables import Reads
from riskcl.instruments.product import DatedProduct, register_product
from riskcl.instruments.stages import during, seen_on
from riskcl.instruments.terms.columns import Choice, Date
from riskcl.instruments.terms.leg_terms import LegTerms
from riskcl.instruments.trades import Trades
from riskcl.market.calendars import Calendars
from riskcl.market.dates import days_between, years_between

_LEGS = ("fixed_", "float_")
_SPOT_DAYS = 2
_MONTH = 365.25 / 12  # days
_AT_THE_MONEY = 1e-13  # of the notional: no more than rounding, on which host and device might differ
_SCHEDULE = schedule_columns(frequency=np.nan, day_count="")
_SHARED = ("maturity", "start_date", "end_of_month", "calendar", "roll", "accrual_dates", "payment_lag")


@register_product
class Swaption(DatedProduct):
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

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        check_terms(trades)
        trades.reject(trades["maturity"] <= trades["expiry"], "maturity", "is not after the expiry")
        trades.reject(trades["start_date"] < trades["expiry"], "start_date", "is before the expiry")
        trades = trades.alive(trades["expiry"] >= trades.since)
        trades = replace(trades, terms={**trades.terms, "start_date": _start_dates(trades)})
        fixed, floating = (schedule_of(trades, leg, adjusted=True) for leg in _LEGS)
        return trades, [fixed, with_index_dates(trades, floating)]

    def is_alive(self, trades: Trades, *schedules: Schedule) -> Mask:
        return np.asarray(trades["expiry"] >= trades.valuation_date)

    def calibrate(self, trades: Trades, fixed: Schedule, floating: Schedule) -> dict[str, Floats]:
        return {"volatility": _Swaps(trades, fixed, floating).options().implied(trades["price"])}

    def analytics(
        self, trades: Trades, rule: YieldRule, fixed: Schedule, floating: Schedule
    ) -> dict[str, Floats]:
        options = _Swaps(trades, fixed, floating).options()
        return options.figures(_volatilities(options)[0], lambda passed: options.variance_time - passed)

    def add_legs(self, trades: Trades, fixed: Schedule, floating: Schedule) -> None:
        has_expired = (trades["expiry"] <= trades.horizon.date) & (trades.elapsed > 0)
        for alike, daily in apart_by_daily(trades, floating):
            for chosen, add in ((alike & ~has_expired, _add_options), (alike & has_expired, _add_expired)):
                if chosen.any():
                    add(trades.take(chosen), fixed.take(chosen), floating.take(chosen), daily)

    def add_path_legs(self, trades: Trades, dates: Dates, fixed: Schedule, floating: Schedule) -> None:
        """It becomes its swap on the paths where that is worth having at the expiry."""
        expiry = days_between(trades.valuation_date, trades["expiry"])
        self.add_legs(during(trades, stop=expiry), fixed, floating)
        _add_swaps(seen_on(trades, trades["expiry"], decides=True), fixed, floating, np.ones(len(trades)))
        _add_swaps(during(trades, first=expiry), fixed, floating, trades["quantity"])


class _Swaps:
    """Each trade's swap, for a notional of one, as seen at the horizon or `on` a date of its own."""

    def __init__(self, trades: Trades, fixed: Schedule, floating: Schedule, on: Dates | None = None) -> None:
        self.trades, self._floating, curves = trades, floating, trades.discounting()
        self._rates = rates = floating_rates(_as_floaters(trades), floating, on=on)

        def annuities(leg: Schedule) -> tuple[Floats, Reads]:
            seen = None if on is None else trades.years_to(on)[leg.owner]
            exponent, reads = trades.ahead(curves, trades.years_to(leg.payment), leg.owner, seen)
            return leg.fraction * np.exp(-exponent), reads

        (fixed_annuity, fixed_reads), (float_annuity, float_reads) = annuities(fixed), annuities(floating)
        self.annuity = sum_lists(fixed_annuity, fixed.starts)
        trades.reject(self.annuity == 0, "maturity", "leaves the swap without a day of fixed interest")
        self.forward = sum_lists(float_annuity * rates.rate, floating.starts) / self.annuity
        self.sign = np.where(trades["side"] == "payer", 1.0, -1.0)
        self._items = [
            Items(fixed.owner, [fixed_annuity], [fixed_reads]),
            Items(
                floating.owner,
                [float_annuity * rates.rate, float_annuity * rates.weight],
                [float_reads, *rates.growth.reads(floating.owner)],
            ),
        ]

    @property
    def value(self) -> Floats:
        return self.sign * self.annuity * (self.forward - self.trades["strike"])

    def options(self) -> RateOptions:
        trades = self.trades
        time = np.maximum(years_between(trades.horizon.date, trades["expiry"]), 0)
        return RateOptions(trades, self.sign, np.arange(len(trades)), self.annuity, self.forward, time)

    def items(self, daily: Daily) -> list[Items]:
        """What swaption.cl reads of a swap."""
        runs = self._rates.daily.items(self._floating.owner, self._rates.growth.curves) if daily else []
        return [*self._items, *runs]


def _volatilities(options: RateOptions) -> tuple[Floats, Reads]:
    tenor = np.rint(days_between(options.trades["start_date"], options.trades["maturity"]) / _MONTH) / 12
    return options.volatilities("SWAPTION", options.variance_time, tenor)


def _add_options(trades: Trades, fixed: Schedule, floating: Schedule, daily: Daily) -> None:
    swaps, quantity = _Swaps(trades, fixed, floating), trades["quantity"]
    options = swaps.options()
    time, (volatility, volatility_reads) = options.variance_time, _volatilities(options)
    for name, figure in (("forward", swaps.forward), ("annuity", swaps.annuity), ("volatility", volatility)):
        trades.note(name, figure)
    value = options.values(volatility)
    add_formulas(
        trades,
        rate_option_kind("swaption", daily),
        value=quantity * value,
        size=quantity * np.maximum(value, 1),
        numbers=[*options.numbers(floating.counts), quantity, volatility * np.sqrt(time), fixed.counts],
        reads=[volatility_reads],
        items=swaps.items(daily),
    )


def _add_expired(trades: Trades, fixed: Schedule, floating: Schedule, daily: Daily) -> None:
    """A swaption that was worth exercising at its expiry has become its swap."""
    then, now = _Swaps(trades, fixed, floating, trades["expiry"]), _Swaps(trades, fixed, floating)
    value, quantity = np.where(then.value > _AT_THE_MONEY, now.value, 0), trades["quantity"]
    add_formulas(
        trades,
        rate_option_kind("swaption", daily, is_expired=True),
        value=quantity * value,
        size=quantity * np.maximum(np.abs(value), 1),
        numbers=[*now.options().numbers(floating.counts), quantity, _AT_THE_MONEY, fixed.counts],
        items=[*then.items(daily), *now.items(daily)],
    )


def _add_swaps(trades: Trades, fixed: Schedule, floating: Schedule, quantity: Floats) -> None:
    curves, rates = trades.discounting(), floating_rates(_as_floaters(trades), floating)
    notional = np.where(trades["side"] == "payer", quantity, -quantity)
    rates.add_moves(trades, floating, notional[floating.owner], curves)
    for leg, rate in ((floating, rates.rate), (fixed, -trades["strike"][fixed.owner])):
        amount = notional[leg.owner] * rate * leg.fraction
        add_payments(trades, leg.owner, trades.years_to(leg.payment), amount, curves)


def _as_floaters(trades: Trades) -> Trades:
    return replace(trades, terms={**trades.terms, "day_count": trades["float_day_count"]})


def _start_dates(trades: Trades) -> Dates:
    """By default the swap starts spot: its first rate is fixed on the expiry date."""
    terms = LegTerms(trades)
    calendars = Calendars.of(terms("fixing_calendar", terms("calendar")))
    return terms("start_date", calendars.advance(trades["expiry"], terms("fixing_lag", _SPOT_DAYS)))
