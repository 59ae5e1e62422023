"""Paths that models draw, risk-neutral under the reporting currency's bank account.

The log of every price and of every deflator is its mean plus a *loading* on the state. Each mean is the one
at which the paths reprice today's curves and forwards, so it follows from the state's covariances.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.kernels.paths import Bridge
from riskcl.market.factors import CURVE_KINDS, inverse_pair, kind_of
from riskcl.market.market import Market
from riskcl.paths.sources.base import YEAR, Linear, OneFactor, Paths
from riskcl.paths.sources.bridge import Spans
from riskcl.paths.sources.models import Models


def leaders(market: Market, name: str | None) -> Iterator[str]:
    """The name, the one that it follows, and so on."""
    while name:
        yield name
        name = market.leader(name)


def market_currencies(market: Market, currency: str) -> list[str]:
    """The reporting currency, and then those of the market's FX rates."""
    return [currency, *sorted({each for name in market.pairs for each in (name[3:6], name[6:])} - {currency})]


@dataclass(kw_only=True)
class DrawnPaths(Paths):
    models: Models
    fixed_pairs: Sequence[str] = ()  # the FX rates that are listed as unshocked

    @property
    def variables(self) -> int:
        return len(self.models.model_of)

    def driver(self, curve: str) -> int | None:
        return next(
            (self.models.position[at] for at in leaders(self.market, curve) if at in self.models.position),
            None,
        )

    def moves(self, name: str) -> bool:
        if kind_of(name) == "fx":
            rates = self.exchange_loadings
            return (
                name[3:6] in rates and name[6:] in rates and bool((rates[name[3:6]] != rates[name[6:]]).any())
            )
        return kind_of(name) in (*CURVE_KINDS, "spot") and self.driver(name) is not None

    def _account(self, currency: str) -> Floats:
        """The loading of the log of its bank account."""
        model = self.driver(f"rate/{currency}")
        return np.zeros(self.variables) if model is None else self.models.unit(model)

    def _pair_loading(self, pair: str) -> Floats | None:
        for name in leaders(self.market, pair):
            for sign, own in ((1, name), (-1, inverse_pair(name))):
                if own in self.models.position:
                    noise = sign * self.models.unit(self.models.position[own])
                    return self._account(pair[6:]) - self._account(pair[3:6]) + noise
        return None

    @cached_property
    def exchange_loadings(self) -> dict[str, Floats]:
        """Of the log of each currency's price in the reporting one. A cross rate is the ratio of two."""
        modelled = [model.name for model in self.models.models if kind_of(model.name) == "fx"]
        links = [
            (pair, own)
            for pair in (*modelled, *self.market.pairs)
            if (own := self._pair_loading(pair)) is not None
        ]
        links += [(pair, np.zeros(self.variables)) for pair in self.fixed_pairs]
        found = {self.currency: np.zeros(self.variables)}
        while link := next((at for at in links if (at[0][3:6] in found) != (at[0][6:] in found)), None):
            (pair, own), is_forward = link, link[0][6:] in found
            known, new = (pair[6:], pair[3:6]) if is_forward else (pair[3:6], pair[6:])
            found[new] = found[known] + (own if is_forward else -own)
        return found

    def _deflated(self, currency: str) -> Floats:
        """The loading of the log of one unit of it, converted and deflated."""
        return self.exchange_loadings.get(currency, 0) - self._account(self.currency)

    def _half_variance(self, loading: Floats) -> Floats:
        return self.models.covariance(loading, loading) / 2

    def _numeraire(self, model: int) -> Floats:
        """`_deflated`, for the currency whose rates a model draws."""
        name = self.models.models[model].name
        own = [
            each
            for each in market_currencies(self.market, self.currency)
            if self.driver(f"rate/{each}") == model
        ]
        return self._deflated(name[5:] if name[5:] in own or not own else own[0])

    @cached_property
    def _factors(self) -> list[OneFactor]:
        factors, covariance = [], self.models.covariance
        for number, rate in enumerate(np.eye(self.variables)[: self.models.rates]):
            mean, reversion = -covariance(rate, self._numeraire(number)), self.models.models[number].reversion
            factors.append(OneFactor(number, reversion or 0.0, mean, covariance(rate, rate)))
        return factors

    def one_factor(self, driver: Hashable) -> OneFactor:
        assert isinstance(driver, int)
        return self._factors[driver]

    def ahead(self, driver: Hashable, day: Ints, time: Floats) -> Linear:
        factor = self.one_factor(driver)
        return factor.departure(day, factor.duration(time - day / YEAR))

    @cached_property
    def _logs(self) -> dict[int | str, tuple[Floats, Floats]]:
        """For each model's account and each price that has been read: its mean by day, and its loading."""
        return {}

    def accrued(self, driver: Hashable, day: Ints) -> Linear:
        assert isinstance(driver, int)
        if driver not in self._logs:
            integral = self.models.unit(driver)
            mean = -self.models.covariance(integral, self._numeraire(driver) + integral / 2)
            self._logs[driver] = mean, integral
        mean, integral = self._logs[driver]
        return _linear(day, mean[day], integral)

    def price_loading(self, name: str) -> Floats:
        if kind_of(name) == "fx":
            return self._deflated(name[3:6]) - self._deflated(name[6:])
        if (model := self.driver(name)) is None:
            return np.zeros(self.variables)
        return self._account(self.currencies.get(name, self.currency)) + self.models.unit(model)

    def log_price(self, name: str, day: Ints) -> Linear:
        if name not in self._logs:
            loading = self.price_loading(name)
            paid_in = self._deflated(
                name[6:] if kind_of(name) == "fx" else self.currencies.get(name, self.currency)
            )
            mean = self._half_variance(paid_in) - self._half_variance(paid_in + loading)
            self._logs[name] = self.log_forward(name, np.arange(len(mean))) + mean, loading
        mean, loading = self._logs[name]
        return _linear(day, mean[day], loading)

    def log_deflator(self, day: Ints) -> Linear:
        loading = self._deflated(self.currency)
        mean = -self.exponent(f"rate/{self.currency}", day / YEAR) - self._half_variance(loading)[day]
        return _linear(day, mean, loading)

    def watched(self, prices: Sequence[tuple[str, int]], last: int) -> tuple[Ints, Floats]:
        noise = sum((power * self.price_loading(name) for name, power in prices), np.zeros(self.variables))
        noise[: 2 * self.models.rates] = 0
        return np.arange(last + 1), np.diff(self.models.covariance(noise, noise)[: last + 1], prepend=0)

    @cached_property
    def _spans(self) -> Spans:
        return Spans(self.models, self.days)

    def states(self, day: Ints, variable: Ints) -> Bridge:
        return self._spans.bridge(day, variable)


def _linear(day: Ints, constant: Floats, loading: Floats) -> Linear:
    return Linear(day, constant, [(at, float(loading[at])) for at in np.flatnonzero(loading).tolist()])
