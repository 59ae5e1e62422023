"""What every option on a lognormal underlying shares: its terms, its market and its leg's layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from riskcl.arrays import Floats, Mask
from riskcl.book.legs import LegKind, Role
from riskcl.instruments.flows.to_legs import add_formulas
from riskcl.instruments.models.black import black
from riskcl.instruments.observables import Prices, Reads
from riskcl.instruments.product import DatedProduct
from riskcl.instruments.terms.columns import Choice, Column, Date, Number, Rate
from riskcl.instruments.terms.underlyings import Underlyings
from riskcl.instruments.trades import Trades

ZERO_VOLATILITY = "priced at zero volatility, in the base case or in a scenario"
OPTION_TERMS: Mapping[str, Column] = {
    "put_call": Choice(("put", "call"), required=True, aliases={"p": "put", "c": "call"}),
    "strike": Number(required=True, minimum=0),
    "expiry": Date(required=True),
    "volatility": Rate(minimum=0, plausible=5.0),
}
EXERCISE = Choice(("european", "american"), default="european")


class OptionProduct(DatedProduct):
    """An option has no flows but its expiry."""

    def is_alive(self, trades: Trades) -> Mask:
        return np.asarray(trades["expiry"] >= trades.valuation_date)


@dataclass(frozen=True)
class Lognormal:
    """One option for each trade, with the market read at its expiry and strike.

    It is as at the horizon or, if that comes first, its expiry.
    """

    units: Floats
    sign: Floats  # 1 for a call, -1 for a put
    spot: Floats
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
