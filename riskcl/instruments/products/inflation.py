"""Inflation-linked bonds, and zero-coupon inflation swaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from riskcl.arrays import Array, Dates, Floats, Ints
from riskcl.instruments.flows.bond_figures import BondFigures
from riskcl.instruments.flows.bond_flows import QUOTE_COLUMNS, BondFlows, with_coupons
from riskcl.instruments.flows.price_index import (
    INDEXATION,
    IndexValues,
    add_ratios,
    reference_index,
    starting_index,
)
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.schedule import FIXED_COUPON_COLUMNS, Schedule, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.product import DISCOUNTING, DatedProduct, Flows, register_product
from riskcl.instruments.terms.columns import Date, Interest, Number
from riskcl.instruments.terms.date_columns import YES_NO, Calendar, day_count_column, roll_column
from riskcl.instruments.trades import Trades
from riskcl.market.calendars import Calendars, roll_codes
from riskcl.market.daycount import BY_PERIOD, day_count_codes, year_fractions


@dataclass(frozen=True)
class _NominalFlows(BondFlows):
    """Real flows times their index ratios, so that the spread is solved on what is really paid."""

    start: IndexValues  # by trade

    @classmethod
    def of(cls, trades: Trades, schedule: Schedule) -> _NominalFlows:
        decimals = np.where(trades.given("base_index"), np.nan, trades["index_decimals"])
        start = starting_index(trades).rounded(decimals)
        trades.reject(~start.is_known, "base_index", "is empty, and is not published yet; give an estimate")
        return cls(trades, schedule, schedule["rate"], start)

    def _ratios(self, owner: Ints, dates: Dates) -> IndexValues:
        index, decimals = reference_index(self.trades, owner, dates), self.trades["index_decimals"]
        return index.rounded(decimals).over(self.start.level).rounded(decimals)

    @cached_property
    def ratio(self) -> IndexValues:
        """By period."""
        return self._ratios(self.schedule.owner, self.schedule.accrual_end)

    @cached_property
    def settlement_ratio(self) -> Floats:
        return self._ratios(np.arange(len(self.trades)), self.settlement).level

    def coupons(self, date: Dates | np.datetime64) -> Floats:
        return super().coupons(date) * self.ratio.level

    def principal(self) -> Floats:
        floored = self.trades["principal_floor"] == "yes"
        return super().principal() * np.maximum(self.ratio.level, floored[self.schedule.owner])

    def face(self) -> Floats:
        return super().face() * self.settlement_ratio

    def face_at_settlement(self) -> Floats:
        return super().face_at_settlement() * self.settlement_ratio

    def accrued_at_settlement(self) -> Floats:
        return super().accrued_at_settlement() * self.settlement_ratio


@register_product
class InflationBond(DatedProduct):
    name = "inflation_bond"
    bears_credit = True
    columns: ClassVar = {
        **DISCOUNTING,
        **schedule_columns(),
        **FIXED_COUPON_COLUMNS,
        **QUOTE_COLUMNS,
        **INDEXATION,
        "coupon": Interest(default=0.0),
        "principal_floor": YES_NO,
        "index_decimals": Number(one_of=tuple(range(1, 9))),
    }

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        undated = np.isnan(trades["base_index"]) & np.isnat(trades["start_date"])
        trades.reject(undated, "base_index", "is empty; give it, or a start_date at which to look it up")
        trades, schedule = live_schedule(trades)
        return trades, [with_coupons(trades, schedule)]

    def calibrate(self, trades: Trades, schedule: Schedule) -> dict[str, Floats]:
        return _NominalFlows.of(trades, schedule).calibrate()

    def analytics(self, trades: Trades, rule: YieldRule, schedule: Schedule) -> dict[str, Array]:
        """Prices and the yield are real."""
        flows, real = _NominalFlows.of(trades, schedule), BondFlows(trades, schedule, schedule["rate"])
        return BondFigures(flows, rule, real).figures() | {"index_ratio": flows.settlement_ratio}

    def looked_up(self, trades: Trades) -> dict[str, Floats]:
        start = starting_index(trades)
        return {"base_index": np.where(start.is_known, start.level, np.nan)}

    def add_legs(self, trades: Trades, schedule: Schedule) -> None:
        flows, real = _NominalFlows.of(trades, schedule), BondFlows(trades, schedule, schedule["rate"])
        owner, start, ratio, curves = schedule.owner, flows.start, flows.ratio, flows.discounting()
        floored = trades["principal_floor"] == "yes"
        if trades.keeps_notes:
            trades.note("base index", start.level)
            trades.note("index ratio at settlement", flows.settlement_ratio)

        # A floor that a scenario may reach or leave is a leg of its own.
        last, time = schedule.starts[1:] - 1, trades.years_to(schedule.payment)
        open_floor, amount = floored & ~ratio.is_known[last], real.amounts() * trades["quantity"][owner]
        nominal = np.where(
            open_floor[owner] | ratio.lead.any(axis=1),
            amount * ratio.unrolled,
            flows.amounts() * trades["quantity"][owner],
        )
        paid = nominal != 0
        add_payments(trades, owner[paid], time[paid], nominal[paid], curves)
        ratio.add_moves(trades, time, amount, curves)
        flows.add_claims()
        add_ratios(
            trades, open_floor, time[last], (ratio[last], start.over(start.level)), curves, shortfall=True
        )


@register_product
class InflationSwap(DatedProduct):
    """A positive quantity receives inflation and pays the fixed rate."""

    name = "inflation_swap"
    columns: ClassVar = {
        **DISCOUNTING,
        **INDEXATION,
        "start_date": Date(required=True),
        "maturity": Date(required=True),
        "fixed_rate": Interest(required=True, minimum=-1),
        "day_count": day_count_column("30/360"),
        "calendar": Calendar(),
        "roll": roll_column(),
    }

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Flows]]:
        trades.reject(trades["start_date"] >= trades["maturity"], "maturity", "is not after the start_date")
        trades.reject(
            np.isin(trades["day_count"], BY_PERIOD), "day_count", "needs coupon periods; use another"
        )
        return trades, [Rows(len(trades), np.arange(len(trades)), {"date": _payment_dates(trades)})]

    def add_legs(self, trades: Trades, payments: Rows) -> None:
        each, quantity, curves = np.arange(len(trades)), trades["quantity"], trades.discounting()
        time = trades.years_to(payments["date"])
        start, end = starting_index(trades), reference_index(trades, each, trades["maturity"])
        years = year_fractions(day_count_codes(trades["day_count"]), trades["start_date"], trades["maturity"])
        trades.note("base index", start.level)
        trades.note("final index", end.level)
        trades.note("fair fixed rate", (end.level / start.level) ** (1 / years) - 1)

        add_payments(trades, each, time, quantity * (1 - (1 + trades["fixed_rate"]) ** years), curves)
        ratio, started = end.over(start.level), start.is_known
        add_payments(trades, each, time, quantity * (ratio.unrolled * started - 1), curves)
        ratio.add_moves(trades, time, quantity * started, curves)
        add_ratios(trades, ~started, time, (end, start), curves, shortfall=False)


def _payment_dates(trades: Trades) -> Dates:
    usual = np.where(trades["calendar"] == "", "unadjusted", "modified_following")
    roll = roll_codes(np.where(trades["roll"] == "", usual, trades["roll"]))
    return Calendars.of(trades["calendar"]).roll(trades["maturity"], roll)
