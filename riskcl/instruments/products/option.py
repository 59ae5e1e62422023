"""European and American options, on anything that has a spot price and on currency pairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Floats
from riskcl.book.legs import LegKind
from riskcl.instruments.models.american import american, kernel_tables
from riskcl.instruments.models.lognormal import (
    EXERCISE,
    OPTION_TERMS,
    ZERO_VOLATILITY,
    Lognormal,
    OptionProduct,
)
from riskcl.instruments.models.solve import solve
from riskcl.instruments.product import Flows, register_product
from riskcl.instruments.terms.columns import Number
from riskcl.instruments.terms.underlyings import ASSET_TERMS, PAIR_TERMS, assets, currency_pairs
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source

EUROPEAN = LegKind(
    "european",
    kernel_source("products/black.cl", "products/carry.cl", "products/european.cl"),
    cost=60,
    warning=ZERO_VOLATILITY,
)
AMERICAN = LegKind(
    "american",
    kernel_tables()
    + kernel_source(
        "products/black.cl", "products/carry.cl", "products/lognormal.cl", "products/american.cl"
    ),
    cost=45_000,
    warning=ZERO_VOLATILITY,
)
HIGHEST_VOLATILITY = 20.0
_ROUNDING = 1e-14  # of spot + strike


@register_product
class Option(OptionProduct):
    name = "option"
    bears_credit = True
    columns: ClassVar = {**ASSET_TERMS, **OPTION_TERMS, "exercise": EXERCISE, "price": Number(minimum=0)}
    underlyings = staticmethod(assets)

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Flows]]:
        both = trades.given("price") & trades.given("volatility")
        trades.reject(both, "volatility", "is given with a price; keep one")
        return trades, ()

    def calibrate(self, trades: Trades) -> dict[str, Floats]:
        implied = np.zeros(len(trades))
        options = Lognormal.of(
            replace(trades, terms={**trades.terms, "volatility": implied}), self.underlyings(trades)
        )
        for exercise, value in (("european", Lognormal.european), ("american", _american)):
            if (chosen := (trades["exercise"] == exercise) & trades.usable).any():
                implied[chosen] = _implied(trades.take(chosen), options[chosen], value)
        return {"volatility": implied}

    def values(self, trades: Trades, options: Lognormal) -> Floats:
        values, early = options.european(), trades["exercise"] == "american"
        values[early] = _american(options[early])
        return values

    def add_legs(self, trades: Trades) -> None:
        options = Lognormal.of(trades, self.underlyings(trades))
        for exercise, add in (("european", _add_europeans), ("american", _add_americans)):
            if (chosen := (trades["exercise"] == exercise) & trades.usable).any():
                add(trades.take(chosen), options[chosen])


@register_product
class FxOption(Option):
    name = "fx_option"
    bears_credit = False
    columns: ClassVar = {**Option.columns, **PAIR_TERMS}
    underlyings = staticmethod(currency_pairs)


def _add_europeans(trades: Trades, options: Lognormal) -> None:
    numbers = [options.sign, options.asset_today, options.strike_today, options.deviation]
    options.add_legs(trades, EUROPEAN, options.european(), options.spot + options.strike, numbers)


def _add_americans(trades: Trades, options: Lognormal) -> None:
    options.add_legs(trades, AMERICAN, _american(options), options.spot + options.strike, options.numbers())


def _american(options: Lognormal) -> Floats:
    return american(*options.numbers())


def _implied(trades: Trades, quoted: Lognormal, value: Callable[[Lognormal], Floats]) -> Floats:
    """The volatility that each trade's price implies."""

    def value_at(volatility: Floats) -> Floats:
        return value(replace(quoted, volatility=volatility))

    price, least = trades["price"], value_at(np.zeros(len(trades)))
    # On its expiry date no volatility matters.
    is_least = (np.abs(price - least) <= _ROUNDING * (quoted.spot + quoted.strike)) | (quoted.time == 0)
    implied = np.where(is_least, 0.0, solve(value_at, price, 0.0, HIGHEST_VOLATILITY))
    if np.isnan(implied).any():
        most = value_at(np.full(len(trades), HIGHEST_VOLATILITY))
        trades.reject(
            np.isnan(implied),
            "price",
            lambda at: (
                f"cannot be reached by any volatility; in this market it must be from {least[at]:.8g}"
                f" to {most[at]:.8g}, for one unit of the underlying"
            ),
        )
    return implied
