"""What every source of paths offers.

A path has a *state* on each day: a few variables, all zero today. Whatever a leg reads is linear in them.
Curves are read as their departure from today's forwards, so a name that nothing moves has its forwards come
true. Days count from the valuation date, and times are years from it.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from riskcl.arrays import Array, Dates, Floats, Ints
from riskcl.kernels.paths import Bridge
from riskcl.market.dates import DAY
from riskcl.market.factors import kind_of
from riskcl.market.market import Market

YEAR = 365  # days


@dataclass(frozen=True)
class Linear:
    """Many values, each a constant plus weighted variables of the state on its own day."""

    day: Ints
    constant: Floats | float = 0.0
    terms: Sequence[tuple[Array | int, Array | float]] = ()  # variable and weight


@dataclass(frozen=True, eq=False)
class OneFactor:
    """A curve that departs by b (variable + mean) + b^2 variance / 2, where b is the `duration`."""

    variable: int
    reversion: float
    mean: Floats  # by day
    variance: Floats

    def duration(self, years: Floats) -> Floats:
        return decayed(self.reversion, years)

    def departure(self, day: Ints, duration: Floats) -> Linear:
        constant = duration * (self.mean[day] + duration * self.variance[day] / 2)
        return Linear(day, constant, [(self.variable, duration)])


def decayed(rate: float, years: Floats) -> Floats:
    """The integral of exp(-rate x t) over so many years."""
    return -np.expm1(-rate * years) / rate if rate else years


@dataclass(kw_only=True)
class Paths:
    market: Market
    currency: str
    days: Ints  # of the grid, from zero
    count: int
    currencies: Mapping[str, str]  # of each spot price; by default the reporting one
    seed: int = 0
    labels: Array | None = None  # without them, paths count from zero
    notes: list[str] = field(default_factory=list)

    @property
    def dates(self) -> Dates:
        return self.market.valuation_date + self.days * DAY

    def label(self, path: int) -> str:
        return str(path if self.labels is None else self.labels[path])

    def exponent(self, name: str, time: Floats) -> Floats:
        """Rate x time on today's curve. One that the market lacks is at zero."""
        curve = self.market.levels.get(name)
        return np.zeros(len(time)) if curve is None else curve.at(time, None) * time

    def carry_curves(self, name: str) -> tuple[str, str]:
        """A price's forward grows on the first, less the second."""
        if kind_of(name) == "fx":
            return f"rate/{name[6:]}", f"rate/{name[3:6]}"
        return f"rate/{self.currencies.get(name, self.currency)}", name.replace("spot/", "dividend/", 1)

    def log_forward(self, name: str, day: Ints) -> Floats:
        """Of a price's forward over its level today."""
        earned, paid = (self.exponent(curve, day / YEAR) for curve in self.carry_curves(name))
        return earned - paid

    @property
    def variables(self) -> int:
        raise NotImplementedError

    def moves(self, name: str) -> bool:
        raise NotImplementedError

    def driver(self, curve: str) -> Hashable | None:
        """The same for curves that depart alike from their forwards, and None for one that does not."""
        raise NotImplementedError

    def one_factor(self, driver: Hashable) -> OneFactor | None:
        return None

    def seen(self, day: Ints) -> Ints:
        """The latest day, up to each, on which there is a state. The methods below take only such days."""
        return day

    def ahead(self, driver: Hashable, day: Ints, time: Floats) -> Linear:
        """The departure of rate x time, from each day to a later time."""
        raise NotImplementedError

    def accrued(self, driver: Hashable, day: Ints) -> Linear:
        """The departure of what has accrued on the curve from today to each day."""
        raise NotImplementedError

    def log_price(self, name: str, day: Ints) -> Linear:
        """Of the price over today's."""
        raise NotImplementedError

    def log_deflator(self, day: Ints) -> Linear:
        """Of one over the bank account."""
        raise NotImplementedError

    def volatility_shock(self, name: str, day: Ints, left: Floats, second: Floats, level: Floats) -> Linear:
        """The relative change in a volatility that `moves`, at each time to expiry."""
        raise NotImplementedError

    def watched(self, prices: Sequence[tuple[str, int]], last: int) -> tuple[Ints, Floats]:
        """The days up to `last` that have a state, and the variance of the prices' log before each."""
        days = self.days[self.days <= last]
        return days, np.zeros(len(days))

    def states(self, day: Ints, variable: Ints) -> Bridge | GivenStates:
        """How a device gets these rows, which are in order of their days."""
        raise NotImplementedError


@dataclass(frozen=True)
class GivenStates:
    values: Array  # date x variable x path
    date: Ints  # by row
    variable: Ints

    def of(self, paths: Ints) -> Array:
        return self.values[self.date[:, None], self.variable[:, None], paths]
