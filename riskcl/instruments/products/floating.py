"""Floating-rate notes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Array, Floats
from riskcl.instruments.flows.bond_figures import BondFigures
from riskcl.instruments.flows.bond_flows import (
    QUOTE_COLUMNS,
    BondFlows,
    reject_price_with_spread,
    with_coupons,
)
from riskcl.instruments.flows.floating_rates import (
    INDEX_COLUMNS,
    FloatingRates,
    floating_rates,
    with_index_dates,
)
from riskcl.instruments.flows.schedule import FREQUENCIES, Schedule, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.observables import SignalTable
from riskcl.instruments.product import DISCOUNTING, DatedProduct, register_product
from riskcl.instruments.terms.columns import Number, Spread
from riskcl.instruments.trades import Trades
from riskcl.market.factors import kind_of


@dataclass(frozen=True)
class _Notes(BondFlows):
    """The schedule's own rate is the margin."""

    index: FloatingRates

    @classmethod
    def of(cls, trades: Trades, schedule: Schedule) -> _Notes:
        rates = floating_rates(trades, schedule)
        return cls(trades, schedule, rates.rate + schedule["rate"], rates)

    def accrued_at_settlement(self) -> Floats:
        # Interest that is owed back to the buyer runs to the period's end, at the whole period's rate.
        schedule, settlement = self.schedule, self.settlement[self.schedule.owner]
        until = np.where(self.ex_date <= settlement, schedule.accrual_end, settlement)
        rate = self.index.accruing(self.trades, schedule, until) + schedule["rate"]
        return replace(self, rate=rate).accrued(self.settlement)


def _with_rates_shifted(trades: Trades, shift: float) -> Trades:
    levels = trades.market.levels
    rates = {
        name: replace(at, values=at.values + shift) for name, at in levels.items() if kind_of(name) == "rate"
    }
    market = replace(trades.market, levels={**levels, **rates})
    return replace(trades, resolution=replace(trades.resolution, market=market, signals=SignalTable(market)))


@register_product
class FloatingRateNote(DatedProduct):
    name = "floating_rate_note"
    bears_credit = True
    columns: ClassVar = {
        **DISCOUNTING,
        **schedule_columns(day_count="ACT/360"),
        **INDEX_COLUMNS,
        **QUOTE_COLUMNS,
        "frequency": Number(required=True, one_of=FREQUENCIES),
        "margin": Spread(default=0.0),
    }
    side_tables = ("schedules",)

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Schedule]]:
        reject_price_with_spread(trades)
        trades, schedule = live_schedule(trades, adjusted=True)
        return trades, [with_coupons(trades, with_index_dates(trades, schedule), "margin")]

    def calibrate(self, trades: Trades, schedule: Schedule) -> dict[str, Floats]:
        return _Notes.of(trades, schedule).calibrate()

    def analytics(self, trades: Trades, rule: YieldRule, schedule: Schedule) -> dict[str, Array]:
        """Its coupons move with rates, so it has no duration by its yield."""
        notes = _Notes.of(trades, schedule)
        found = BondFigures(notes, rule)

        def reset(shift: float) -> Floats:
            moved = _Notes.of(_with_rates_shifted(trades, shift), schedule) if shift else notes
            return found.value_of(moved.bought(notes.settlement) - found.amounts, shift)

        return found.figures(reset) | dict.fromkeys(("modified_duration", "convexity"), np.array(np.nan))

    def add_legs(self, trades: Trades, schedule: Schedule) -> None:
        flows = _Notes.of(trades, schedule)
        curves = flows.discounting()
        owner, quantity = schedule.owner, trades["quantity"][schedule.owner]
        add_payments(trades, owner, trades.years_to(schedule.payment), quantity * flows.amounts(), curves)
        held = flows.ex_date > trades.valuation_date
        flows.index.add_moves(trades, schedule, quantity * flows.outstanding * held, curves)
        flows.add_claims()
        trades.note("current coupon rate", flows.rate[schedule.starts[:-1]])
