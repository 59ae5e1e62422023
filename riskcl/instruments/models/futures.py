"""What futures on rates and on bonds share. Their gains are settled daily, so nothing is discounted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from riskcl.arrays import Dates, Floats
from riskcl.instruments.flows.bond_flows import reject_price_with_spread
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.product import DatedProduct
from riskcl.instruments.stages import during
from riskcl.instruments.terms.columns import Column, Number, Spread
from riskcl.instruments.trades import Trades

FUTURES_TERMS: Mapping[str, Column] = {
    "multiplier": Number(required=True, positive=True),
    "strike": Number(),
    "price": Number(),
    "spread": Spread(),
}
_LOWEST_PRICE = 20.0  # less than this is a rate, or a price per 1
# In these currencies a point is worth some thousands. Yen and won contracts are far larger.
_MAJOR_CURRENCIES, _USUAL_POINTS = ("USD", "EUR", "GBP", "CHF", "CAD", "AUD"), (100, 20_000)
_ODD_MULTIPLIER = (
    "futures whose `multiplier` looks like a contract's size or a tick's value; it is the value of one whole"
    " point of the price, such as 1,000 for a ten-year note or 2,500 for three-month SOFR"
)


class QuotedFuture(DatedProduct):
    """It is worth quantity x multiplier x (its price, less that up to which gains have been settled)."""

    is_replaceable = True

    def prices(self, trades: Trades, *flows: Any, **_: Any) -> Floats:
        """Per 100, at the trades' horizon."""
        raise NotImplementedError

    def analytics(self, trades: Trades, rule: YieldRule, *flows: Any, **_: Any) -> dict[str, Floats]:
        return {"price": self.prices(trades, *flows), "spread": np.nan_to_num(trades["spread"])}

    def add_path_legs(self, trades: Trades, dates: Dates, *flows: Any, **_: Any) -> None:
        self.add_legs(during(trades, stop=1), *flows)  # on each later day its gain has been settled

    def check(self, trades: Trades) -> None:
        reject_price_with_spread(trades)
        point = trades["multiplier"]
        is_odd = (point != 1) & ((point < _USUAL_POINTS[0]) | (point > _USUAL_POINTS[1]))
        trades.warn(is_odd & np.isin(trades["currency"], _MAJOR_CURRENCIES), _ODD_MULTIPLIER)
        for column in ("strike", "price"):
            trades.reject(trades[column] < _LOWEST_PRICE, column, "is a price per 100; write it like 96.25")

    def strikes(self, trades: Trades, *flows: Any, **_: Any) -> Floats:
        today = self.prices(trades.without_horizon(), *flows)
        return np.where(np.isnan(trades["strike"]), today, trades["strike"])
