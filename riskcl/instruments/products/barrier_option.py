"""Single-barrier and digital options, on anything that has a spot price and on currency pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.book.legs import LegKind
from riskcl.instruments.models import barriers
from riskcl.instruments.models.lognormal import (
    EXERCISE,
    OPTION_TERMS,
    ZERO_VOLATILITY,
    Lognormal,
    OptionProduct,
)
from riskcl.instruments.product import Flows, register_product
from riskcl.instruments.terms.columns import Choice, Number
from riskcl.instruments.terms.underlyings import ASSET_TERMS, PAIR_TERMS, assets, currency_pairs
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source

TRIGGERED = "at or beyond their barrier already, and valued as triggered today"
BARRIER_TYPES = ("down-and-in", "down-and-out", "up-and-in", "up-and-out")
_SPELLINGS = {
    name.replace("-and-", joint): name for name in BARRIER_TYPES for joint in ("and", "-", "")
}  # case, spaces and underscores never matter


def _kind(name: str, cost: float) -> LegKind:
    # Near a strike or barrier these values are so steep that rounding the spot to single precision shows.
    source = kernel_source(
        "products/black.cl",
        "products/carry.cl",
        "products/lognormal.cl",
        "products/barriers.cl",
        f"products/{name}.cl",
    )
    return LegKind(name, source, cost=cost, gpu_width=1, needs_double=True, warning=ZERO_VOLATILITY)


BARRIER, DIGITAL = _kind("barrier", 900), _kind("digital", 300)


@register_product
class BarrierOption(OptionProduct):
    name = "barrier_option"
    bears_credit = True
    columns: ClassVar = {
        **ASSET_TERMS,
        **OPTION_TERMS,
        "barrier_type": Choice(BARRIER_TYPES, required=True, aliases=_SPELLINGS),
        "barrier": Number(required=True, positive=True),
        "rebate": Number(default=0.0, minimum=0),
    }
    underlyings = staticmethod(assets)

    def add_legs(self, trades: Trades) -> None:
        options = Lognormal.of(trades, underlyings := self.underlyings(trades))
        side = np.where(np.isin(trades["barrier_type"], ("down-and-in", "down-and-out")), 1.0, -1.0)
        knocks_in = np.isin(trades["barrier_type"], ("down-and-in", "up-and-in")).astype(float)
        distance = barriers.distance_to(trades["barrier"], side, underlyings.spots.level)
        trades.warn(distance < 0, TRIGGERED)
        floor = np.maximum(-side * barriers.log_ratio(trades["barrier"], options.strike), 0)
        own = side, distance + side * options.carry, floor, knocks_in, trades["rebate"]
        size = options.spot + options.strike + trades["rebate"]
        value = barriers.barrier_option(options, *own)
        options.add_legs(trades, BARRIER, value, size, options.numbers(*own), side)


@register_product
class DigitalOption(OptionProduct):
    name = "digital_option"
    bears_credit = True
    columns: ClassVar = {
        **ASSET_TERMS,
        **OPTION_TERMS,
        "exercise": EXERCISE,
        "payoff": Choice(("cash", "asset"), default="cash"),
        "payout": Number(default=1.0, positive=True),
    }
    underlyings = staticmethod(assets)

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Flows]]:
        trades.reject(
            trades.given("payout") & (trades["payoff"] == "asset"),
            "payout",
            "is an amount of cash, but the payoff is the asset; empty one of the two cells",
        )
        return trades, ()

    def add_legs(self, trades: Trades) -> None:
        options = Lognormal.of(trades, underlyings := self.underlyings(trades))
        options = replace(options, units=options.units * trades["payout"])
        at_hit, pays_asset = trades["exercise"] == "american", (trades["payoff"] == "asset").astype(float)
        distance = barriers.distance_to(options.strike, -options.sign, underlyings.spots.level)
        trades.warn(at_hit & (distance < 0), TRIGGERED)
        distance = distance - options.sign * options.carry
        moneyness = barriers.log_ratio(options.spot, options.strike)
        value = np.where(
            at_hit,
            barriers.digital_at_hit(options, distance, pays_asset),
            barriers.digital_at_expiry(options, moneyness, pays_asset),
        )
        size = np.where(pays_asset, options.spot + options.strike, 1.0)
        numbers = options.numbers(at_hit.astype(float), pays_asset, np.where(at_hit, distance, moneyness))
        options.add_legs(trades, DIGITAL, value, size, numbers, -options.sign * at_hit)


@register_product
class FxBarrierOption(BarrierOption):
    name = "fx_barrier_option"
    bears_credit = False
    columns: ClassVar = {**BarrierOption.columns, **PAIR_TERMS}
    underlyings = staticmethod(currency_pairs)


@register_product
class FxDigitalOption(DigitalOption):
    name = "fx_digital_option"
    bears_credit = False
    columns: ClassVar = {**DigitalOption.columns, **PAIR_TERMS}
    underlyings = staticmethod(currency_pairs)
