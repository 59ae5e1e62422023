"""Forwards and futures on anything that has a spot price, and FX forwards. Each is two payments."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Dates, Floats, Mask
from riskcl.instruments.flows.to_legs import add_grown_cash, add_payments
from riskcl.instruments.product import DatedProduct, register_product
from riskcl.instruments.stages import during
from riskcl.instruments.terms.columns import Date, Number
from riskcl.instruments.terms.underlyings import ASSET_TERMS, PAIR_TERMS, assets, currency_pairs
from riskcl.instruments.trades import Trades


@register_product
class Forward(DatedProduct):
    name = "forward"
    bears_credit = True
    columns: ClassVar = {
        **ASSET_TERMS,
        "strike": Number(required=True, minimum=0),
        "maturity": Date(required=True),
    }
    underlyings = staticmethod(assets)
    is_delivered = False  # or else settled in cash

    def is_alive(self, trades: Trades) -> Mask:
        return np.asarray(trades["maturity"] > trades.valuation_date)

    def add_legs(self, trades: Trades) -> None:
        bought, time = self.underlyings(trades), trades.years_to(trades["maturity"])
        each, units = np.arange(len(trades)), trades["quantity"] * trades["multiplier"]
        carry, scale = bought.rates - bought.yields, trades.at_horizon(bought.scale)
        trades.note("forward price", bought.spots.level * (bought.yields - bought.rates).discount(time))
        done = (time <= trades.carried) & (not self.is_delivered)
        if done.any():  # at the forward price of its own maturity
            price = replace(bought.spots, is_aged=True) * scale
            add_grown_cash(trades, each[done], time[done], units[done], -carry, price)
        price = bought.spots.grown(carry, trades.carried) * scale
        add_payments(trades, each[~done], time[~done], units[~done], bought.yields, price)
        add_payments(trades, each, time, -units * trades["strike"], bought.rates, scale)


@register_product
class FxForward(Forward):
    name = "fx_forward"
    bears_credit = False
    columns: ClassVar = {**Forward.columns, **PAIR_TERMS}
    underlyings = staticmethod(currency_pairs)
    is_delivered = True


@register_product
class Future(DatedProduct):
    """Gains are settled at once, so nothing is discounted."""

    name = "future"
    bears_credit = True
    columns: ClassVar = {**ASSET_TERMS, "strike": Number(minimum=0), "expiry": Date(required=True)}

    def is_alive(self, trades: Trades) -> Mask:
        return np.asarray(trades["expiry"] >= trades.valuation_date)

    def add_path_legs(self, trades: Trades, dates: Dates) -> None:
        self.add_legs(during(trades, stop=1))  # on each later day its gain has been settled

    def strikes(self, trades: Trades) -> Floats:
        return np.where(np.isnan(trades["strike"]), _futures_prices(trades), trades["strike"])

    def add_legs(self, trades: Trades) -> None:
        bought, time = assets(trades), trades.years_to(trades["expiry"])
        each, units = np.arange(len(trades)), trades["quantity"] * trades["multiplier"]
        carry, settled = bought.yields - bought.rates, self.strikes(trades)
        trades.note("forward price", _futures_prices(trades))
        # Where forwards come true, its price never changes.
        add, price = add_grown_cash if trades.carried else add_payments, replace(bought.spots, is_aged=True)
        add(trades, each, time, units, carry, price * trades.at_horizon(bought.scale))
        add_payments(trades, each, np.zeros(len(trades)), -units * settled, bought.rates, bought.scale)


def _futures_prices(trades: Trades) -> Floats:
    bought = assets(trades)
    return bought.spots.level * (bought.yields - bought.rates).discount(trades.years_to(trades["expiry"]))
