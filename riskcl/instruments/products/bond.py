"""Fixed-coupon bonds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from riskcl.arrays import Array, Floats
from riskcl.instruments.flows.bond_figures import BondFigures
from riskcl.instruments.flows.bond_flows import (
    QUOTE_COLUMNS,
    BondFlows,
    reject_price_with_spread,
    with_coupons,
)
from riskcl.instruments.flows.schedule import FIXED_COUPON_COLUMNS, Schedule, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.product import DISCOUNTING, DatedProduct, register_product
from riskcl.instruments.terms.columns import Interest
from riskcl.instruments.trades import Trades


@register_product
class Bond(DatedProduct):
    name = "bond"
    bears_credit = True
    columns: ClassVar = {
        **DISCOUNTING,
        **schedule_columns(),
        **FIXED_COUPON_COLUMNS,
        **QUOTE_COLUMNS,
        "coupon": Interest(default=0.0),
    }
    side_tables = ("schedules",)

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        reject_price_with_spread(trades)
        trades, schedule = live_schedule(trades)
        return trades, [with_coupons(trades, schedule)]

    def calibrate(self, trades: Trades, schedule: Schedule) -> dict[str, Floats]:
        return BondFlows(trades, schedule, schedule["rate"]).calibrate()

    def analytics(self, trades: Trades, rule: YieldRule, schedule: Schedule) -> dict[str, Array]:
        return BondFigures(BondFlows(trades, schedule, schedule["rate"]), rule).figures()

    def add_legs(self, trades: Trades, schedule: Schedule) -> None:
        flows = BondFlows(trades, schedule, schedule["rate"])
        owner, payment, amount = schedule.owner, schedule.payment, flows.amounts()
        if not (paid := amount != 0).all():
            owner, payment, amount = owner[paid], payment[paid], amount[paid]
        amount *= trades["quantity"][owner]
        add_payments(trades, owner, trades.years_to(payment), amount, flows.discounting())
        flows.add_claims()
