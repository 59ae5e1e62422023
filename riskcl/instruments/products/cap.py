"""Caps and floors, on term rates or overnight rates."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from riskcl.arrays import Floats, Mask
from riskcl.instruments.flows.floating_rates import INDEX_COLUMNS, OVERNIGHT, apart_by_daily, floating_rates
from riskcl.instruments.flows.schedule import live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import Items, add_formulas, add_payments
from riskcl.instruments.models.rate_options import (
    RATE_OPTION_TERMS,
    RateOptions,
    check_terms,
    rate_option_kind,
)
from riskcl.instruments.product import Product, register_product
from riskcl.instruments.terms.steps import Steps
from riskcl.instruments.trades import Trades


@register_product
class Cap(Product):
    name = "cap"
    columns: ClassVar = {**schedule_columns(4, "ACT/360"), **INDEX_COLUMNS, **RATE_OPTION_TERMS}
    side_tables = ("schedules",)
    sign = 1.0

    def resolve(self, trades: Trades) -> None:
        check_terms(trades)
        for alike, is_daily in apart_by_daily(trades):
            self._resolve(alike, is_daily)

    def _resolve(self, trades: Trades, is_daily: bool) -> None:
        trades, schedule = live_schedule(trades, adjusted=True)
        rates, curves, quantity = floating_rates(trades, schedule), trades.discounting(), trades["quantity"]
        owner, time, known = schedule.owner, trades.years_to(schedule.payment), rates.known
        accrual = schedule.fraction * Steps.of(trades).outstanding(schedule)
        annuity = accrual * curves.discount(time, owner)

        payoff = np.maximum(self.sign * (rates.rate - trades["strike"][owner]), 0) * known
        paid = payoff != 0
        add_payments(trades, owner[paid], time[paid], (quantity[owner] * accrual * payoff)[paid], curves)
        settled = np.bincount(owner, annuity * payoff, len(trades))

        open_ = np.flatnonzero(~known)
        owner, time, annuity, forward = owner[open_], time[open_], annuity[open_], rates.rate[open_]
        start, end = rates.growth.start[open_], rates.growth.end[open_]
        expiry, variance_time = _expiries(
            trades.years_to(rates.fixing_date[open_]), end, (trades["index_tenor"] == OVERNIGHT)[owner]
        )
        options = RateOptions(trades, np.full(len(trades), self.sign), owner, annuity, forward, variance_time)
        volatility, volatility_reads = options.volatilities(
            "CAP", expiry, trades["strike"][owner], trades["price"] - settled
        )
        counts = np.bincount(owner, minlength=len(trades))
        trades.note("mean volatility", np.bincount(owner, volatility, len(trades)) / np.maximum(counts, 1))

        value, projection = options.values(volatility), rates.growth.curves
        caplets = Items(
            owner,
            [quantity[owner] * annuity, forward, rates.weight[open_], volatility * np.sqrt(variance_time)],
            [
                curves.reads(time, owner),
                projection.reads(start, owner),
                projection.reads(end, owner),
                volatility_reads,
            ],
        )
        add_formulas(
            trades,
            rate_option_kind("cap", is_daily),
            value=quantity * value,
            size=quantity * np.maximum(value, 1),
            numbers=options.numbers(counts),
            items=[caplets, *(rates.daily.take(open_).items(owner, projection) if is_daily else [])],
        )


@register_product
class Floor(Cap):
    name = "floor"
    sign = -1.0


def _expiries(fixing: Floats, end: Floats, overnight: Mask) -> tuple[Floats, Floats]:
    """When each rate becomes known, and the years of variance until then.

    A compounded rate's volatility fades linearly to zero over its period (Lyashenko and Mercurio, 2019).
    """
    begins = np.maximum(fixing, 0)
    fading = (end - begins) ** 3 / (3 * (end - fixing) ** 2)
    return np.where(overnight, end, begins), begins + np.where(overnight, fading, 0)
