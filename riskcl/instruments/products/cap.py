"""Caps and floors, on term rates or overnight rates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Floats
from riskcl.instruments.flows.daily_moves import Daily
from riskcl.instruments.flows.floating_rates import (
    INDEX_COLUMNS,
    OVERNIGHT,
    apart_by_daily,
    floating_rates,
    with_index_dates,
)
from riskcl.instruments.flows.schedule import Schedule, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import Items, add_formulas, add_payments
from riskcl.instruments.models.rate_options import (
    RATE_OPTION_TERMS,
    RateOptions,
    check_terms,
    fading_expiries,
    rate_option_kind,
)
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.observables import Reads
from riskcl.instruments.product import DatedProduct, register_product
from riskcl.instruments.terms.steps import Steps
from riskcl.instruments.trades import Trades
from riskcl.market.dates import years_between


@register_product
class Cap(DatedProduct):
    name = "cap"
    columns: ClassVar = {**schedule_columns(4, "ACT/360"), **INDEX_COLUMNS, **RATE_OPTION_TERMS}
    side_tables = ("schedules",)
    sign = 1.0

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        check_terms(trades)
        trades, schedule = live_schedule(trades, adjusted=True)
        schedule = with_index_dates(trades, schedule)
        return trades, [schedule.having(accrual=schedule.fraction * Steps.of(trades).outstanding(schedule))]

    def calibrate(self, trades: Trades, schedule: Schedule) -> dict[str, Floats]:
        caplets = _Caplets(trades, schedule, self.sign)
        return {"volatility": caplets.options.implied(trades["price"] - caplets.settled)}

    def analytics(self, trades: Trades, rule: YieldRule, schedule: Schedule) -> dict[str, Floats]:
        caplets = _Caplets(trades, schedule, self.sign)
        figures = caplets.options.figures(caplets.volatilities()[0], lambda years: caplets.expiries(years)[1])
        return figures | {"price": figures["price"] + caplets.settled}

    def add_legs(self, trades: Trades, schedule: Schedule) -> None:
        for alike, daily in apart_by_daily(trades, schedule):
            _Caplets(trades.take(alike), schedule.take(alike), self.sign).add_legs(daily)


@register_product
class Floor(Cap):
    name = "floor"
    sign = -1.0


class _Caplets:
    """Arrays by period. The `options` are the periods whose rates a scenario can still move."""

    def __init__(self, trades: Trades, schedule: Schedule, sign: float) -> None:
        self.trades, self.schedule, owner = trades, schedule, schedule.owner
        self.rates, self.curves = floating_rates(trades, schedule), trades.discounting()
        self.time = trades.years_to(schedule.payment)
        exponent, self.reads = trades.ahead(self.curves, self.time, owner)
        self.annuity = schedule["accrual"] * np.exp(-exponent)
        self.payoff = np.maximum(sign * (self.rates.rate - trades["strike"][owner]), 0) * self.rates.known

        self.open = open_ = np.flatnonzero(~self.rates.known)
        self.fixing, owner = years_between(trades.horizon.date, schedule["fixing_date"][open_]), owner[open_]
        self.expiry, variance_time = self.expiries()
        signs, forward = np.full(len(trades), sign), self.rates.rate[open_]
        self.options = RateOptions(trades, signs, owner, self.annuity[open_], forward, variance_time)

    @property
    def settled(self) -> Floats:
        """By trade: the value of the periods whose rates are known."""
        return np.bincount(self.schedule.owner, self.annuity * self.payoff, len(self.trades)).astype(float)

    def expiries(self, passed: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """Of the options, once so many years have passed."""
        overnight = (self.trades["index_tenor"] == OVERNIGHT)[self.schedule.owner[self.open]]
        return fading_expiries(self.fixing - passed, self.rates.remaining[self.open] - passed, overnight)

    def volatilities(self) -> tuple[Floats, Reads]:
        return self.options.volatilities("CAP", self.expiry, self.trades["strike"][self.options.owner])

    def add_legs(self, daily: Daily) -> None:
        trades, schedule, options, open_, rates = (
            self.trades,
            self.schedule,
            self.options,
            self.open,
            self.rates,
        )
        quantity, paid = trades["quantity"], self.payoff != 0
        amount = quantity[schedule.owner] * schedule["accrual"] * self.payoff
        add_payments(trades, schedule.owner[paid], self.time[paid], amount[paid], self.curves)

        owner = options.owner
        volatility, volatility_reads = self.volatilities()
        counts = np.bincount(owner, minlength=len(trades))
        trades.note("mean volatility", np.bincount(owner, volatility, len(trades)) / np.maximum(counts, 1))

        value, projection = options.values(volatility), rates.growth.curves
        deviation = volatility * np.sqrt(options.variance_time)
        caplets = Items(
            owner,
            [quantity[owner] * options.annuity, options.forward, rates.weight[open_], deviation],
            [
                self.reads[open_],
                *rates.growth[open_].reads(owner),
                replace(volatility_reads, fixing=self.fixing),
            ],
        )
        add_formulas(
            trades,
            rate_option_kind("cap", daily),
            value=quantity * value,
            size=quantity * np.maximum(value, 1),
            numbers=options.numbers(counts),
            items=[caplets, *(rates.daily.take(open_).items(owner, projection) if daily else [])],
        )
