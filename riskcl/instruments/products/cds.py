"""Credit default swaps. A default is taken to fall in the middle of its coupon period."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from riskcl.arrays import sum_lists
from riskcl.instruments.flows.schedule import live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import Growth, add_payments, add_projections
from riskcl.instruments.product import Product, register_product
from riskcl.instruments.terms.columns import Number, Rate, Text
from riskcl.instruments.trades import Trades
from riskcl.market.dates import days_between

_SCHEDULE = schedule_columns(4, "ACT/360")
_DATE_TERMS = ("maturity", "frequency", "day_count", "start_date", "first_coupon_date", "calendar", "roll")


@register_product
class CreditDefaultSwap(Product):
    name = "cds"
    columns: ClassVar = {
        **{term: _SCHEDULE[term] for term in _DATE_TERMS},
        "discount_curve": Text(),
        "issuer": Text(required=True),
        "coupon": Rate(required=True, minimum=0),
        "recovery": Number(default=0.4, minimum=0),
    }

    def resolve(self, trades: Trades) -> None:
        trades.reject(
            trades["recovery"] > 1, "recovery", "is more than the notional; write it like 0.4 or 40%"
        )
        trades, schedule = live_schedule(trades, adjusted=True)
        rates, hazards = trades.discounting(), trades.curves("hazard", trades["issuer"], "issuer")
        risky, owner, today = rates + hazards, schedule.owner, trades.valuation_date
        coupon, notional = trades["coupon"], trades["quantity"][owner]

        first, last = np.maximum(schedule.accrual_start, today), schedule.accrual_end
        default_date = first + (days_between(first, last) // 2).astype("timedelta64[D]")
        begin, middle, end = (trades.years_to(date) for date in (first, default_date, last))
        accrual = schedule.fractions_between(owner, schedule.accrual_start, default_date)
        loss = 1 - trades["recovery"][owner]
        claim = notional * (loss - coupon[owner] * accrual)

        # On the risky curve a payment in the middle bears the survival to then. Each growth moves that to one
        # end of the period, and the two differ by the chance of a default within it.
        to_begin, to_end = Growth(hazards, begin, middle), Growth(rates - risky, middle, end)
        at_begin, at_end = to_begin.factor(owner), to_end.factor(owner)
        add_projections(trades, owner, middle, claim * at_begin, risky, to_begin)
        add_projections(trades, owner, middle, -claim * at_end, risky, to_end)
        times = np.stack([middle, end], axis=1).ravel()
        amounts = np.stack(
            [claim * (at_begin - at_end), -notional * coupon[owner] * schedule.fraction], axis=1
        )
        add_payments(trades, np.repeat(owner, 2), times, amounts.ravel(), risky)

        default = (at_begin - at_end) * risky.discount(middle, owner)
        annuity = sum_lists(
            schedule.fraction * risky.discount(end, owner) + accrual * default, schedule.starts
        )
        current = schedule.accrual_start[schedule.starts[:-1]]
        accrued = schedule.fractions_between(np.arange(len(trades)), current, np.maximum(current, today))
        trades.note("accrued premium per 100", 100 * coupon * accrued)
        trades.note("risky annuity", annuity)
        trades.note("protection per 100", 100 * sum_lists(loss * default, schedule.starts))
