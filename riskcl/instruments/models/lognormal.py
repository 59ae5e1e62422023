"""What every option on a lognormal underlying shares: its terms, its market and its leg's layout."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from riskcl.arrays import Array, Floats, Mask
from riskcl.book.legs import LegKind, Role
from riskcl.instruments.flows.to_legs import add_formulas
from riskcl.instruments.models.black import black
from riskcl.instruments.models.greeks import STEP, greeks
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.observables import Prices, Reads
from riskcl.instruments.product import DatedProduct
from riskcl.instruments.terms.columns import Choice, Column, Date, Number, Rate
from riskcl.instruments.terms.underlyings import Underlyings, currency_pairs
from riskcl.instruments.trades import Trades

ZERO_VOLATILITY = "priced at zero volatility, in the base case or in a scenario"
OPTION_TERMS: Mapping[str, Column] = {
    "put_call": Choice(("put", "call"), required=True, aliases={"p": "put", "c": "call"}),
    "strike": Number(required=True, minimum=0),
    "expiry": Date(required=True),
    "volatility": Rate(minimum=0, plausible=5.0),
}
EXERCISE = Choice(("european", "american"), default="european")
_LEAST_STEP = 1e-6  # of the spot


class OptionProduct(DatedProduct):
    """An option has no flows but its expiry."""

    underlyings: Callable[[Trades], Underlyings]

    def is_alive(self, trades: Trades) -> Mask:
        return np.asarray(trades["expiry"] >= trades.valuation_date)

    def values(self, trades: Trades, options: Lognormal) -> Floats:
        """For one unit."""
        raise NotImplementedError

    def room(self, trades: Trades, options: Lognormal) -> Floats | float:
        """How far the log of the spot may move before it reaches a barrier. Negative once it has."""
        return np.inf

    def analytics(self, trades: Trades, rule: YieldRule) -> dict[str, Array]:
        options = Lognormal.of(trades, self.underlyings(trades))
        options = replace(options, volatility=np.maximum(options.volatility, options.least_volatility))
        share = np.minimum(
            np.clip(STEP * options.deviation, _LEAST_STEP, STEP), np.abs(self.room(trades, options)) / 2
        )

        def value_at(**changes: Floats) -> Floats:
            return self.values(trades, options.moved(**changes))

        figures: dict[str, Array] = greeks(
            value_at, share * options.spot, options.volatility, 0.01, options.time
        )
        if self.underlyings is currency_pairs:
            figures["currency"] = np.array([pair[-3:] for pair in trades["underlying"]], object)
        return figures


@dataclass(frozen=True)
class Lognormal:
    """One option for each trade, with the market read at its expiry and strike.

    It is as at the horizon or, if that comes first, its expiry.
    """

    units: Floats
    sign: Floats  # 1 for a call, -1 for a put
    spot: Floats
    spot_today: Floats
    strike: Floats
    time: Floats
    rate: Floats  # multiplied by the time
    dividend: Floats  # likewise
    volatility: Floats
    scale: Prices
    spot_read: Reads
    dividend_read: Reads
    rate_read: Reads
    volatility_read: Reads
    least_volatility: Floats
    # The rest matter only where forwards come true.
    carry: Floats  # the log of the spot's growth since today
    early_share: Floats  # the variance that has passed, over that which is left
    carry_read: Reads
    early_read: Reads

    @classmethod
    def of(cls, trades: Trades, underlyings: Underlyings) -> Lognormal:
        expiry, own = trades.years_to(trades["expiry"]), ~np.isnan(trades["volatility"])
        seen = np.minimum(expiry, trades.elapsed)
        time, passed = expiry - seen, seen * trades.horizon.is_forward
        level, volatility_read = underlyings.volatilities(trades, time + passed, needed=~own)
        rate, rate_read = trades.ahead(underlyings.rates, expiry, on=seen)
        dividend, dividend_read = trades.ahead(underlyings.yields, expiry, on=seen)
        carry, early_share, carry_read, early_read = 0 * time, 0 * time, rate_read, volatility_read
        if trades.carried:
            growth = underlyings.rates - underlyings.yields
            carry, carry_read = growth.exponent(seen), growth.reads(seen)
            early, early_read = underlyings.volatilities(trades, seen, needed=~own)
            left = level**2 * expiry - early**2 * seen
            is_left = ~own & (left > 0) & (time > 0)
            level, early_share = (
                np.where(is_left, each, 0) for each in (np.sqrt(left / time), early**2 * seen / left)
            )
        return cls(
            units=trades["quantity"] * trades["multiplier"],
            sign=np.where(trades["put_call"] == "call", 1.0, -1.0),
            spot=underlyings.spots.level * np.exp(carry),
            spot_today=underlyings.spots.level,
            strike=trades["strike"],
            time=time,
            rate=rate,
            dividend=dividend,
            volatility=np.where(own, trades["volatility"], level),
            scale=underlyings.scale,
            spot_read=underlyings.spots.reads(),
            dividend_read=dividend_read,
            rate_read=rate_read,
            volatility_read=replace(volatility_read, role=np.where(own, Role.PLAIN, Role.FORWARD)),
            least_volatility=np.full(len(trades), trades.market.shock_rules.least_volatility),
            carry=carry,
            early_share=early_share,
            carry_read=carry_read,
            early_read=early_read,
        )

    def __getitem__(self, chosen: Mask) -> Lognormal:
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)})

    def moved(
        self, move: Floats | None = None, more: Floats | float = 0, passed: Floats | float = 0
    ) -> Lognormal:
        """With more spot or volatility, or after some years in which its rates and its volatility stay."""
        left, growth = (
            1 - passed / np.where(self.time > 0, self.time, 1),
            0 if move is None else move / self.spot,
        )
        return replace(
            self,
            spot=self.spot * (1 + growth),
            carry=self.carry + np.log1p(growth),
            volatility=self.volatility + more,
            least_volatility=0 * self.time,
            time=self.time * left,
            rate=self.rate * left,
            dividend=self.dividend * left,
        )

    @property
    def deviation(self) -> Floats:
        return np.maximum(self.volatility, self.least_volatility) * np.sqrt(self.time)

    @property
    def asset_today(self) -> Floats:
        """The present value of the underlying, delivered at expiry."""
        return self.spot * np.exp(-self.dividend)

    @property
    def strike_today(self) -> Floats:
        return self.strike * np.exp(-self.rate)

    def european(self) -> Floats:
        return black(self.sign, self.asset_today, self.strike_today, self.deviation)

    def numbers(self, *own: Floats) -> list[Floats]:
        """What lognormal.cl reads after the units, followed by a leg kind's own numbers."""
        return [self.sign, self.spot, self.strike, self.rate, self.dividend, self.deviation, *own]

    def add_legs(
        self,
        trades: Trades,
        kind: LegKind,
        value: Floats,
        size: Floats,
        numbers: Sequence[Floats],
        barrier_side: Floats | None = None,
    ) -> None:
        """`value` and `size` are for one unit. The kernel sees the units, and then `numbers`.

        `barrier_side` is 1 for a barrier below the spot, -1 for one above, and 0 for none.
        """
        trades.warn((self.volatility == 0) & (self.time > 0), ZERO_VOLATILITY)
        trades.note("volatility", self.volatility)
        # A forward volatility is made of two of the market's, and an absolute shock is added to each.
        level = np.where(self.early_share > 0, 0, np.maximum(self.volatility, self.least_volatility))
        reads = [
            self.spot_read,
            self.dividend_read,
            self.rate_read,
            replace(self.volatility_read, level=level),
        ]
        if trades.is_on_paths and barrier_side is not None:
            role = np.select([barrier_side > 0, barrier_side < 0], [Role.LOWEST, Role.HIGHEST], Role.PLAIN)
            reads.append(replace(self.spot_read, role=role))
        if trades.carried:
            kind = replace(kind, name=f"forward_{kind.name}", source=f"#define FORWARD\n{kind.source}")
            numbers, reads = (
                [*numbers, self.carry, self.early_share],
                [*reads, self.carry_read, replace(self.early_read, level=level)],
            )
        add_formulas(
            trades,
            kind,
            value=self.units * value,
            size=self.units * size,
            numbers=[self.units, *numbers],
            reads=reads,
            scale=self.scale,
        )
