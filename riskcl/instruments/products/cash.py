"""Cash, and holdings of anything that has a spot price."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from riskcl.instruments.flows.issuer_risk import defaulting
from riskcl.instruments.flows.to_legs import add_payments
from riskcl.instruments.observables import Prices
from riskcl.instruments.product import DatedProduct, register_product
from riskcl.instruments.terms.columns import Text
from riskcl.instruments.trades import Trades


def _hold(trades: Trades, price: Prices) -> None:
    """A holding is one payment at time zero, on no curve, which moves with its price."""
    no_curve = trades.curves("rate", np.full(len(trades), "", object), "currency")
    add_payments(trades, np.arange(len(trades)), np.zeros(len(trades)), trades["quantity"], no_curve, price)


@register_product
class Cash(DatedProduct):
    name = "cash"

    def add_legs(self, trades: Trades) -> None:
        _hold(trades, trades.fx())


@register_product
class Spot(DatedProduct):
    name = "spot"
    bears_credit = True
    columns: ClassVar = {"underlying": Text(required=True)}

    def add_legs(self, trades: Trades) -> None:
        _hold(trades, defaulting(trades, trades.spots()) * trades.fx())
