"""Floating-rate notes."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.instruments.flows.bond_flows import QUOTE_COLUMNS, BondFlows, reject_price_with_spread
from riskcl.instruments.flows.floating_rates import INDEX_COLUMNS, floating_rates
from riskcl.instruments.flows.schedule import FREQUENCIES, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.product import DISCOUNTING, Product, register_product
from riskcl.instruments.terms.columns import Number, Rate
from riskcl.instruments.terms.steps import Steps
from riskcl.instruments.trades import Trades


@register_product
class FloatingRateNote(Product):
    name = "floating_rate_note"
    columns: ClassVar = {
        **DISCOUNTING,
        **schedule_columns(day_count="ACT/360"),
        **INDEX_COLUMNS,
        **QUOTE_COLUMNS,
        "frequency": Number(required=True, one_of=FREQUENCIES),
        "margin": Rate(default=0.0),
    }
    side_tables = ("schedules",)

    def resolve(self, trades: Trades) -> None:
        reject_price_with_spread(trades)
        trades, schedule = live_schedule(trades, adjusted=True)
        steps, rates = Steps.of(trades), floating_rates(trades, schedule)
        margin = steps.by_period("margin", schedule, trades["margin"])
        flows = BondFlows.of(trades, schedule, rates.rate + margin, steps)
        # Interest that is owed back to the buyer runs to the period's end, at the whole period's rate.
        settlement = flows.settlement[schedule.owner]
        until = np.where(flows.ex_date <= settlement, schedule.accrual_end, settlement)
        accruing = replace(flows, rate=rates.accruing(trades, schedule, until) + margin)
        curves = flows.discounting(accruing.accrued(flows.settlement))
        owner, quantity = schedule.owner, trades["quantity"][schedule.owner]
        add_payments(trades, owner, trades.years_to(schedule.payment), quantity * flows.amounts(), curves)
        held = flows.ex_date > trades.valuation_date
        rates.add_moves(trades, schedule, quantity * flows.outstanding * held, curves)
        trades.note("current coupon rate", flows.rate[schedule.starts[:-1]])
