"""Bond futures, which follow the bond that is cheapest to deliver in each scenario."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Floats, Ints, Mask, owners, starts_of, starts_of_owners, sum_lists
from riskcl.book.legs import LegKind
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.to_legs import Items, add_formulas
from riskcl.instruments.models.futures import FUTURES_TERMS, QuotedFuture
from riskcl.instruments.models.solve import solve
from riskcl.instruments.product import DISCOUNTING, register_product
from riskcl.instruments.terms.baskets import BASKET_TERMS, deliverables
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source

BOND_FUTURE = LegKind("bond_future", kernel_source("products/bond_future.cl"), cost=20, cost_per_read=20)
_SPREADS = (-0.1, 0.25)


@register_product
class BondFuture(QuotedFuture):
    name = "bond_future"
    columns: ClassVar = {**DISCOUNTING, **FUTURES_TERMS, **BASKET_TERMS}

    def schedule(self, trades: Trades) -> tuple[Trades, tuple[Rows, Rows]]:
        self.check(trades)
        trades = trades.alive(trades["delivery_date"] >= trades.since)
        bonds, payments = deliverables(trades)
        # As a term, it lets an attribution see a changed basket as an amendment.
        contents = np.bincount(bonds.owner, bonds["factor"] + bonds["spread"], len(trades)).astype(float)
        return replace(trades, terms={**trades.terms, "basket_contents": contents}), (bonds, payments)

    def is_alive(self, trades: Trades, *flows: Rows) -> Mask:
        return np.asarray(trades["delivery_date"] >= trades.valuation_date)

    def calibrate(self, trades: Trades, bonds: Rows, payments: Rows) -> dict[str, Floats]:
        basket = _Basket(trades, bonds, payments)
        spread = solve(lambda spread: basket.least(basket.prices(spread)), trades["price"], *_SPREADS)
        trades.reject(np.isnan(spread), "price", "is far from what the basket gives; it is per 100")
        return {"spread": spread}

    def prices(self, trades: Trades, bonds: Rows, payments: Rows) -> Floats:
        basket = _Basket(trades, bonds, payments)
        return basket.least(basket.prices())

    def add_legs(self, trades: Trades, bonds: Rows, payments: Rows) -> None:
        basket, units = _Basket(trades, bonds, payments), trades["quantity"] * trades["multiplier"]
        price = basket.least(prices := basket.prices())
        gains = prices - self.strikes(trades, bonds, payments)[bonds.owner]
        cheapest = np.lexsort((prices, bonds.owner))[basket.first]
        trades.note("futures price", price)
        trades.note("cheapest to deliver", bonds["name"][cheapest])
        trades.note("conversion factor", bonds["factor"][cheapest])
        trades.note("spread", np.nan_to_num(trades["spread"]))
        add_formulas(
            trades,
            BOND_FUTURE,
            value=units * gains[cheapest],
            size=units * price,
            numbers=[units, bonds.counts],
            reads=[basket.delivery_reads],
            items=[
                Items(bonds.owner, [bonds["payments"], gains]),
                Items(payments.owner, [basket.values], [basket.reads]),
            ],
        )


class _Basket:
    """The bonds' forward prices for delivery, as seen at the horizon or, if that comes first, on delivery."""

    def __init__(self, trades: Trades, bonds: Rows, payments: Rows) -> None:
        curves, owner, delivery = (
            trades.discounting(),
            payments.owner,
            trades.years_to(trades["delivery_date"]),
        )
        seen, time = np.minimum(delivery, trades.elapsed), trades.years_to(payments["payment"])
        until_delivery, self.delivery_reads = trades.ahead(curves, delivery, on=seen)
        exponent, self.reads = trades.ahead(curves, time, owner, seen[owner])
        self._owner, self._starts, self._years = owner, starts_of(bonds["payments"]), time - delivery[owner]
        bond = owners(self._starts)
        exponent += bonds["spread"][bond] * self._years - until_delivery[owner]
        self.values = payments["amount"] * np.exp(-exponent) / bonds["factor"][bond]
        self._accrued = bonds["accrued"] / bonds["factor"]
        self.first: Ints = starts_of_owners(bonds.owner, len(trades))[:-1]

    def prices(self, spread: Floats | None = None) -> Floats:
        """Each bond's clean price over its factor, perhaps with a further spread for each trade."""
        moved = 1 if spread is None else np.exp(-spread[self._owner] * self._years)
        return sum_lists(self.values * moved, self._starts) - self._accrued

    def least(self, prices: Floats) -> Floats:
        return np.minimum.reduceat(prices, self.first)
