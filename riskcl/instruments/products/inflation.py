"""Inflation-linked bonds, and zero-coupon inflation swaps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskcl.arrays import Dates, Floats
from riskcl.instruments.flows.bond_flows import QUOTE_COLUMNS, BondFlows
from riskcl.instruments.flows.price_index import (
    INDEXATION,
    IndexValues,
    add_ratios,
    reference_index,
    starting_index,
)
from riskcl.instruments.flows.schedule import FIXED_COUPON_COLUMNS, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.product import DISCOUNTING, Product, register_product
from riskcl.instruments.terms.columns import Date, Number, Rate
from riskcl.instruments.terms.date_columns import YES_NO, Calendar, day_count_column, roll_column
from riskcl.instruments.trades import Trades
from riskcl.market.calendars import Calendars, roll_codes
from riskcl.market.daycount import BY_PERIOD, day_count_codes, year_fractions


@dataclass(frozen=True)
class _NominalFlows(BondFlows):
    """Real flows times their index ratios, so that the spread is solved on what is really paid."""

    ratio: Floats  # by period
    principal_ratio: Floats  # the same, floored where the bond says so
    settlement_ratio: Floats  # by trade

    def coupons(self, date: Dates | np.datetime64) -> Floats:
        return super().coupons(date) * self.ratio

    def principal(self) -> Floats:
        return super().principal() * self.principal_ratio

    def face_at_settlement(self) -> Floats:
        return super().face_at_settlement() * self.settlement_ratio


@register_product
class InflationBond(Product):
    name = "inflation_bond"
    columns: ClassVar = {
        **DISCOUNTING,
        **schedule_columns(),
        **FIXED_COUPON_COLUMNS,
        **QUOTE_COLUMNS,
        **INDEXATION,
        "coupon": Rate(default=0.0),
        "principal_floor": YES_NO,
        "index_decimals": Number(one_of=tuple(range(1, 9))),
    }

    def resolve(self, trades: Trades) -> None:
        undated = np.isnan(trades["base_index"]) & np.isnat(trades["start_date"])
        trades.reject(undated, "base_index", "is empty; give it, or a start_date at which to look it up")
        trades, schedule = live_schedule(trades)
        decimals, each, owner = trades["index_decimals"], np.arange(len(trades)), schedule.owner
        start = starting_index(trades).rounded(np.where(trades.given("base_index"), np.nan, decimals))
        trades.reject(~start.is_known, "base_index", "is empty, and is not published yet; give an estimate")

        def ratios(owner: np.ndarray, dates: Dates) -> IndexValues:
            return reference_index(trades, owner, dates).rounded(decimals).over(start.level).rounded(decimals)

        real = BondFlows.fixed(trades, schedule)
        ratio, settled = ratios(owner, schedule.accrual_end), ratios(each, real.settlement).level
        floored = trades["principal_floor"] == "yes"
        principal_ratio = np.maximum(ratio.level, floored[owner])
        flows = _NominalFlows(
            **vars(real), ratio=ratio.level, principal_ratio=principal_ratio, settlement_ratio=settled
        )
        curves = flows.discounting(real.accrued(real.settlement) * settled)
        trades.note("base index", start.level)
        trades.note("index ratio at settlement", settled)

        # A floor that a scenario may reach or leave is a leg of its own.
        last, time = schedule.starts[1:] - 1, trades.years_to(schedule.payment)
        open_floor, amount = floored & ~ratio.is_known[last], real.amounts() * trades["quantity"][owner]
        nominal = np.where(
            open_floor[owner], amount * ratio.level, flows.amounts() * trades["quantity"][owner]
        )
        paid = nominal != 0
        add_payments(trades, owner[paid], time[paid], nominal[paid], curves)
        ratio.add_moves(trades, time, amount, curves)
        add_ratios(
            trades, open_floor, time[last], (ratio[last], start.over(start.level)), curves, shortfall=True
        )


@register_product
class InflationSwap(Product):
    """A positive quantity receives inflation and pays the fixed rate."""

    name = "inflation_swap"
    columns: ClassVar = {
        **DISCOUNTING,
        **INDEXATION,
        "start_date": Date(required=True),
        "maturity": Date(required=True),
        "fixed_rate": Rate(required=True, minimum=-1),
        "day_count": day_count_column("30/360"),
        "calendar": Calendar(),
        "roll": roll_column(),
    }

    def resolve(self, trades: Trades) -> None:
        trades.reject(trades["start_date"] >= trades["maturity"], "maturity", "is not after the start_date")
        trades.reject(
            np.isin(trades["day_count"], BY_PERIOD), "day_count", "needs coupon periods; use another"
        )
        trades = trades.alive(_payment_dates(trades) > trades.valuation_date)
        each, quantity, curves = np.arange(len(trades)), trades["quantity"], trades.discounting()
        time = trades.years_to(_payment_dates(trades))
        start, end = starting_index(trades), reference_index(trades, each, trades["maturity"])
        years = year_fractions(day_count_codes(trades["day_count"]), trades["start_date"], trades["maturity"])
        trades.note("base index", start.level)
        trades.note("final index", end.level)
        trades.note("fair fixed rate", (end.level / start.level) ** (1 / years) - 1)

        add_payments(trades, each, time, quantity * (1 - (1 + trades["fixed_rate"]) ** years), curves)
        ratio, started = end.over(start.level), start.is_known
        add_payments(trades, each, time, quantity * (ratio.level * started - 1), curves)
        ratio.add_moves(trades, time, quantity * started, curves)
        add_ratios(trades, ~started, time, (end, start), curves, shortfall=False)


def _payment_dates(trades: Trades) -> Dates:
    usual = np.where(trades["calendar"] == "", "unadjusted", "modified_following")
    roll = roll_codes(np.where(trades["roll"] == "", usual, trades["roll"]))
    return Calendars.of(trades["calendar"]).roll(trades["maturity"], roll)
