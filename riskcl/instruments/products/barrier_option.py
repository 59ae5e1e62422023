"""Single-barrier and digital options, on anything that has a spot price and on currency pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Floats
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

    def room(self, trades: Trades, options: Lognormal) -> Floats:
        return barriers.distance_to(trades["barrier"], _sides(trades), options.spot_today)

    def values(self, trades: Trades, options: Lognormal) -> Floats:
        return barriers.barrier_option(options, *self._numbers(trades, options))

    def add_legs(self, trades: Trades) -> None:
        options = Lognormal.of(trades, self.underlyings(trades))
        trades.warn(self.room(trades, options) < 0, TRIGGERED)
        size, numbers = (
            options.spot + options.strike + trades["rebate"],
            options.numbers(*self._numbers(trades, options)),
        )
        options.add_legs(trades, BARRIER, self.values(trades, options), size, numbers, _sides(trades))

    def _numbers(self, trades: Trades, options: Lognormal) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        side, knocks_in = _sides(trades), np.isin(trades["barrier_type"], ("down-and-in", "up-and-in"))
        floor = np.maximum(-side * barriers.log_ratio(trades["barrier"], options.strike), 0)
        distance = self.room(trades, options) + side * options.carry
        return side, distance, floor, knocks_in.astype(float), trades["rebate"]


def _sides(trades: Trades) -> Floats:
    return np.where(np.isin(trades["barrier_type"], ("down-and-in", "down-and-out")), 1.0, -1.0)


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

    def room(self, trades: Trades, options: Lognormal) -> Floats:
        distance = barriers.distance_to(options.strike, -options.sign, options.spot_today)
        return np.where(trades["exercise"] == "american", distance, np.inf)

    def values(self, trades: Trades, options: Lognormal) -> Floats:
        return trades["payout"] * _digitals(options, *self._numbers(trades, options))

    def add_legs(self, trades: Trades) -> None:
        options = Lognormal.of(trades, self.underlyings(trades))
        options = replace(options, units=options.units * trades["payout"])
        trades.warn(self.room(trades, options) < 0, TRIGGERED)
        at_hit, pays_asset, _ = own = self._numbers(trades, options)
        size, value = np.where(pays_asset, options.spot + options.strike, 1.0), _digitals(options, *own)
        options.add_legs(trades, DIGITAL, value, size, options.numbers(*own), -options.sign * at_hit)

    def _numbers(self, trades: Trades, options: Lognormal) -> tuple[Floats, Floats, Floats]:
        """The last is log(spot / strike) or, where it pays at the hit, the distance to that barrier."""
        at_hit, distance = (
            trades["exercise"] == "american",
            self.room(trades, options) - options.sign * options.carry,
        )
        place = np.where(at_hit, distance, barriers.log_ratio(options.spot, options.strike))
        return at_hit.astype(float), (trades["payoff"] == "asset").astype(float), place


def _digitals(options: Lognormal, at_hit: Floats, pays_asset: Floats, place: Floats) -> Floats:
    return np.where(
        at_hit,
        barriers.digital_at_hit(options, place, pays_asset),
        barriers.digital_at_expiry(options, place, pays_asset),
    )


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
