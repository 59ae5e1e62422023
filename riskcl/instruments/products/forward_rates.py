"""FRAs, and futures on term and overnight rates. Each has one period."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Floats
from riskcl.instruments.flows.floating_rates import (
    INDEX_COLUMNS,
    OVERNIGHT,
    FloatingRates,
    floating_rates,
    with_index_dates,
)
from riskcl.instruments.flows.schedule import Schedule, schedule_of
from riskcl.instruments.flows.to_legs import add_payments, add_projections
from riskcl.instruments.models.futures import FUTURES_TERMS, QuotedFuture
from riskcl.instruments.product import DatedProduct, register_product
from riskcl.instruments.terms.columns import Choice, Column, Date, Interest, Text
from riskcl.instruments.terms.date_columns import Calendar, roll_column
from riskcl.instruments.trades import Trades
from riskcl.market.dates import DAY, add_months, days_between, parse_period

_PERIOD: Mapping[str, Column] = {
    "start_date": Date(required=True),
    "maturity": Date(required=True),
    "day_count": Choice(("ACT/360", "ACT/365F"), default="ACT/360"),
    "calendar": Calendar(),
    **{term: INDEX_COLUMNS[term] for term in ("index", "projection_curve", "fixing_lag")},
}
_WIDEST_BASIS = 0.02  # between a future's rate and the curve's


def _one_period(trades: Trades, **terms: object) -> Schedule:
    own = {"first_coupon_date": trades["maturity"], "frequency": 1.0, **terms}
    dated = replace(trades, terms={**trades.terms, **{n: np.full(len(trades), v) for n, v in own.items()}})
    return with_index_dates(trades, schedule_of(dated, adjusted=True))


@register_product
class ForwardRateAgreement(DatedProduct):
    """A positive quantity pays the fixed rate. It settles at its start, discounted at the fixing."""

    name = "fra"
    is_replaceable = True
    columns: ClassVar = {
        **_PERIOD,
        "fixed_rate": Interest(required=True),
        "roll": roll_column(),
        "fixing_calendar": Calendar(),
        "discount_curve": Text(),
    }

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        period = _one_period(trades)
        return trades, [replace(period, payment=period.accrual_start).after(trades.since)]

    def add_legs(self, trades: Trades, period: Schedule) -> None:
        rates, curves, time = (
            floating_rates(trades, period),
            trades.discounting(),
            trades.years_to(period.payment),
        )
        trades.note("fixing date", period["fixing_date"])
        trades.note("forward rate", rates.rate)
        # It pays the notional, less the fixed side's principal and interest over the period's growth.
        owed = (
            trades["quantity"]
            * (1 + trades["fixed_rate"] * period.fraction)
            / (1 + rates.rate * period.fraction)
        )
        add_payments(trades, period.owner, time, trades["quantity"] - owed, curves)
        moves = np.flatnonzero(~rates.known)
        shrinking = replace(rates.growth[moves], curves=-rates.growth.curves)
        add_projections(trades, moves, time[moves], -owed[moves], curves, shrinking)


@register_product
class RateFuture(QuotedFuture):
    """Its price is 100 less its rate in percent. Until its last day, that is the curve's plus `spread`."""

    name = "rate_future"
    columns: ClassVar = {
        **_PERIOD,
        **FUTURES_TERMS,
        "maturity": Date(),
        "index_tenor": replace(INDEX_COLUMNS["index_tenor"], required=True),
        "averaging": INDEX_COLUMNS["averaging"],
    }

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        self.check(trades)
        is_overnight, start = trades["index_tenor"] == OVERNIGHT, trades["start_date"]
        problem = "is empty; give the day after the last whose overnight rate counts"
        trades.reject(is_overnight & np.isnat(trades["maturity"]), "maturity", problem)
        months = [(parse_period(tenor) or (1, 0))[0] for tenor in trades["index_tenor"]]
        maturity = np.where(np.isnat(trades["maturity"]), add_months(start, months), trades["maturity"])
        trades = replace(trades, terms={**trades.terms, "maturity": maturity})
        # It still lives on its last day, so its period may have ended on the first date that is valued.
        eve = replace(trades.resolution, market=replace(trades.market, valuation_date=trades.since - DAY))
        period = _one_period(replace(trades, resolution=eve), roll="unadjusted")
        last = np.where(is_overnight[period.owner], period.accrual_end, period["fixing_date"])
        return trades, [period.having(kept_until=last + DAY).after(trades.since)]

    def calibrate(self, trades: Trades, period: Schedule) -> dict[str, Floats]:
        curve = floating_rates(trades, period).rate
        spread = (100 - trades["price"]) / 100 - curve
        trades.warn(np.abs(spread) > _WIDEST_BASIS, "futures whose price is more than 2 from their curve's")
        return {"spread": spread}

    def prices(self, trades: Trades, period: Schedule) -> Floats:
        return _prices(trades, period, floating_rates(trades, period))

    def add_legs(self, trades: Trades, period: Schedule) -> None:
        rates, units = floating_rates(trades, period), trades["quantity"] * trades["multiplier"]
        price, now = _prices(trades, period, rates), np.zeros(len(trades))
        trades.note("last day", period["kept_until"] - DAY)
        trades.note("futures price", price)
        trades.note("forward rate", rates.rate)
        trades.note("spread", np.nan_to_num(trades["spread"]))
        nothing = trades.curves("rate", np.full(len(trades), "", object), "currency")
        add_payments(trades, period.owner, now, units * (price - self.strikes(trades, period)), nothing)
        at_once = replace(period, payment=np.full(len(trades), trades.valuation_date), fraction=1 + now)
        rates.add_moves(trades, at_once, -100 * units, nothing)


def _prices(trades: Trades, period: Schedule, rates: FloatingRates) -> Floats:
    has_settled = (days_between(trades.horizon.date, period["kept_until"]) <= 1) & (trades.elapsed > 0)
    return 100 * (1 - rates.rate - np.nan_to_num(trades["spread"]) * ~has_settled)
