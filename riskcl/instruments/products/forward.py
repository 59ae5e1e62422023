"""Forwards and futures on anything that has a spot price, and FX forwards. Each is two payments."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.product import Product, register_product
from riskcl.instruments.terms.columns import Date, Number
from riskcl.instruments.terms.underlyings import ASSET_TERMS, PAIR_TERMS, assets, currency_pairs
from riskcl.instruments.trades import Trades


@register_product
class Forward(Product):
    name = "forward"
    columns: ClassVar = {
        **ASSET_TERMS,
        "strike": Number(required=True, minimum=0),
        "maturity": Date(required=True),
    }
    underlyings = staticmethod(assets)

    def resolve(self, trades: Trades) -> None:
        trades = trades.alive(trades["maturity"] > trades.valuation_date)
        bought, time = self.underlyings(trades), trades.years_to(trades["maturity"])
        each, units = np.arange(len(trades)), trades["quantity"] * trades["multiplier"]
        trades.note("forward price", bought.spots.level * (bought.yields - bought.rates).discount(time))
        add_payments(trades, each, time, units, bought.yields, bought.spots * bought.scale)
        add_payments(trades, each, time, -units * trades["strike"], bought.rates, bought.scale)


@register_product
class FxForward(Forward):
    name = "fx_forward"
    columns: ClassVar = {**Forward.columns, **PAIR_TERMS}
    underlyings = staticmethod(currency_pairs)


@register_product
class Future(Product):
    """Gains are settled at once, so nothing is discounted."""

    name = "future"
    columns: ClassVar = {**ASSET_TERMS, "strike": Number(minimum=0), "expiry": Date(required=True)}

    def resolve(self, trades: Trades) -> None:
        trades = trades.alive(trades["expiry"] >= trades.valuation_date)
        bought, time = assets(trades), trades.years_to(trades["expiry"])
        each, units = np.arange(len(trades)), trades["quantity"] * trades["multiplier"]
        carry = bought.yields - bought.rates
        forward = bought.spots.level * carry.discount(time)
        trades.note("forward price", forward)
        settled = np.where(trades.given("strike"), trades["strike"], forward)
        add_payments(trades, each, time, units, carry, bought.spots * bought.scale)
        add_payments(trades, each, np.zeros(len(trades)), -units * settled, bought.rates, bought.scale)
