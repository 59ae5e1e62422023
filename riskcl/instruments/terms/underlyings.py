"""What options and forwards are written on: an asset with a spot price, or a currency pair."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Floats, Mask, Texts
from riskcl.instruments.flows.issuer_risk import defaulting
from riskcl.instruments.observables import Curves, Prices, Reads
from riskcl.instruments.terms.columns import Column, Number, Text
from riskcl.instruments.trades import Trades

ASSET_TERMS: Mapping[str, Column] = {
    "underlying": Text(required=True),
    "multiplier": Number(default=1.0, positive=True),
    "discount_curve": Text(),
}
PAIR_TERMS: Mapping[str, Column] = {**ASSET_TERMS, "foreign_curve": Text()}


@dataclass(frozen=True)
class Underlyings:
    """One for each trade."""

    names: Texts  # of the volatility
    inverted: Mask  # the volatility is quoted for the opposite pair
    spots: Prices
    rates: Curves
    yields: Curves  # what holding it earns: dividends, or the foreign currency's interest
    scale: Prices  # from the currency of its price to the reporting one

    def volatilities(self, trades: Trades, time: Floats, needed: Mask) -> tuple[Floats, Reads]:
        """The market's level at each expiry and strike, and where its shock is read."""
        surfaces = trades.volatilities(self.names, "underlying", needed)
        strike = np.where(self.inverted, 1 / np.maximum(trades["strike"], 1e-100), trades["strike"])
        return surfaces.level(time, strike), surfaces.reads(time, strike)


def assets(trades: Trades) -> Underlyings:
    names = trades["underlying"]
    spots, rates = defaulting(trades, trades.spots()), trades.discounting()
    dividends = trades.curves("dividend", names, "underlying", optional=True)
    return Underlyings(names, np.zeros(len(trades), bool), spots, rates, dividends, trades.fx())


def currency_pairs(trades: Trades) -> Underlyings:
    """EURUSD is one EUR, the foreign currency, priced in USD, the domestic one."""
    codes, written = pd.factorize(trades["underlying"])
    pairs = [text.replace("/", "") for text in written]
    first, second = (np.array([pair[side] for pair in pairs], object) for side in (slice(3), slice(3, None)))
    foreign, domestic = first[codes], second[codes]
    malformed = np.array([len(pair) != 6 or pair[:3] == pair[3:] for pair in pairs], bool)[codes]
    trades.reject(malformed, "underlying", "is not a currency pair; write it like EURUSD")
    trades.reject(
        trades.given("currency") & (trades["currency"] != domestic),
        "currency",
        lambda at: f"is not the currency of the strike; write {domestic[at]}, or empty the cell",
    )
    # Seen as trades in one of the currencies, so that a fault in a look-up names the pair's cell.
    abroad, at_home = (
        replace(trades, terms={**trades.terms, "underlying": currency}) for currency in (foreign, domestic)
    )
    spots, scale = abroad.fx("underlying", into=domestic), at_home.fx("underlying")
    rates, yields = _rates(at_home, "discount_curve"), _rates(abroad, "foreign_curve")

    levels = trades.market.levels
    direct, opposite = (first + second)[codes], (second + first)[codes]
    is_inverted = [f"vol/{pair}" not in levels and f"vol/{pair[3:]}{pair[:3]}" in levels for pair in pairs]
    inverted = np.array(is_inverted, bool)[codes]
    return Underlyings(np.where(inverted, opposite, direct), inverted, spots, rates, yields, scale)


def _rates(trades: Trades, column: str) -> Curves:
    """The curve named in `column`, or else that of the currency in `underlying`."""
    by_default = np.where(trades[column] == "", trades["underlying"], "")
    return trades.curves("rate", by_default, "underlying") + trades.curves("rate", trades[column], column)
