"""Correlated Gaussian models, and the covariances of their variables.

Each Hull-White model has two variables: its short rate, less the mean, and the integral of that. A lognormal
model has one: its Brownian motion, times the volatility. The rates come first, then their integrals.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.paths.sources.base import YEAR, decayed

_DAILY_NODES, _STEP_NODES = 3, 64  # of Gauss's rule: each is exact to rounding


@dataclass(frozen=True)
class Model:
    name: str
    reversion: float | None  # None for a lognormal price
    volatilities: Sequence[float]
    changes: Sequence[int] = ()  # the day on which each volatility but the first starts

    def volatility(self, day: Ints) -> Floats:
        """From each day to the next."""
        return np.array(self.volatilities)[np.searchsorted(self.changes, day, "right")]


@dataclass(frozen=True)
class Models:
    models: Sequence[Model]  # Hull-White's first
    correlation: Floats
    last_day: int
    _covariances: dict[tuple[int, int], Floats] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def rates(self) -> int:
        return sum(model.reversion is not None for model in self.models)

    @cached_property
    def model_of(self) -> Ints:
        """By variable."""
        return np.append(np.arange(self.rates), np.arange(len(self.models)))

    @cached_property
    def position(self) -> dict[str, int]:
        return {model.name: number for number, model in enumerate(self.models)}

    def unit(self, model: int) -> Floats:
        """The loading of one on a rate's integral, or on a price's Brownian motion."""
        return (np.arange(len(self.model_of)) == self.rates + model).astype(float)

    def response(self, variable: int, years: Floats) -> Floats:
        """What a unit of noise has added to a variable, so many years later."""
        reversion = self.models[self.model_of[variable]].reversion
        if reversion is None:
            return np.ones(np.shape(years))
        return np.exp(-reversion * years) if variable < self.rates else decayed(reversion, years)

    def step_covariance(self, days: int) -> Floats:
        """Of the noise over so many days, at a volatility of one."""
        nodes, weights = np.polynomial.legendre.leggauss(_STEP_NODES)
        half, model = days / YEAR / 2, self.model_of
        responses = np.array([self.response(each, half * (1 + nodes)) for each in range(len(model))])
        return (
            np.einsum("in,jn->ij", responses * (half * weights), responses)
            * self.correlation[np.ix_(model, model)]
        )

    def covariance(self, left: Floats, right: Floats) -> Floats:
        """Of two sums of the variables with these loadings, on every day."""
        total = np.zeros(self.last_day + 1)
        for first in np.flatnonzero(left).tolist():
            for second in np.flatnonzero(right).tolist():
                total += left[first] * right[second] * self._between(min(first, second), max(first, second))
        return total

    def _between(self, first: int, second: int) -> Floats:
        if (first, second) not in self._covariances:
            nodes, weights = np.polynomial.legendre.leggauss(_DAILY_NODES)
            days, pair = np.arange(self.last_day), self.model_of[[first, second]]
            years = (days[:, None] + (1 + nodes) / 2) / YEAR
            daily = (self.response(first, years) * self.response(second, years) * weights).sum(axis=1)
            since, total = np.cumsum(daily) / (2 * YEAR), np.zeros(self.last_day + 1)
            rises = np.diff(
                self.models[pair[0]].volatility(days) * self.models[pair[1]].volatility(days), prepend=0
            )
            for day in np.flatnonzero(rises).tolist():
                total[day + 1 :] += rises[day] * since[: self.last_day - day]
            self._covariances[first, second] = self.correlation[pair[0], pair[1]] * total
        return self._covariances[first, second]
