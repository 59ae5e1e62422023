"""Each drawn factor's own distribution: as the user gives it, and as the device reads it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate

from riskcl.arrays import Floats
from riskcl.kernels.draws import EMPIRICAL, LARGEST_LOG_RETURN, NORMAL_REACH, SERIES_TERMS, STUDENT, Margins
from riskcl.scenarios.remembered import remembered

_REACH = NORMAL_REACH + 1  # of the normals that Student's copula gives


@dataclass(frozen=True, eq=False)
class Quantiles:
    """An empirical margin: linear between its rows, and flat beyond them."""

    name: str
    probabilities: Floats  # ascending
    shocks: Floats

    def at(self, probabilities: Floats) -> Floats:
        return np.interp(probabilities, self.probabilities, self.shocks)

    @cached_property
    def moments(self) -> tuple[float, float]:
        """Its mean and standard deviation."""
        edges = np.concatenate([[0], self.probabilities, [1]])
        weights, shocks = np.diff(edges), self.at(edges)
        mean = weights @ (shocks[:-1] + shocks[1:]) / 2
        low, high = shocks[:-1] - mean, shocks[1:] - mean
        return float(mean), float(np.sqrt(weights @ (low**2 + low * high + high**2) / 3))

    def half(self, is_upper: bool) -> Floats:
        """Rows of `Margins.quantiles`. They count from the nearer end, where float32 is finest."""
        tails = 1 - self.probabilities if is_upper else self.probabilities
        tails = np.union1d([0, 0.5], tails[tails < 0.5])
        shocks = self.at(1 - tails if is_upper else tails)
        return np.stack(
            [tails[:-1], shocks[:-1], 1 / np.maximum(np.diff(tails), 1e-30), np.diff(shocks)], axis=1
        )


@dataclass(frozen=True)
class Margin:
    """All but the standard deviation, which comes from the covariance."""

    is_relative: bool
    mean: float = 0.0
    degrees_of_freedom: float | None = None  # of Student's t
    quantiles: Quantiles | None = None

    @property
    def is_log_return(self) -> bool:
        return self.is_relative and self.quantiles is None

    @property
    def distribution(self) -> str:
        degrees = self.degrees_of_freedom
        return "quantiles" if self.quantiles else f"student_t({degrees:g})" if degrees else "normal"

    def moments(self, deviation: float) -> tuple[float, float]:
        """The mean and the standard deviation, of the log return if it is one."""
        return self.quantiles.moments if self.quantiles else (self.mean, deviation)

    def shocks_at(self, probabilities: Floats, deviation: float) -> Floats:
        from scipy import special

        if self.quantiles:
            return self.quantiles.at(probabilities)
        degrees = self.degrees_of_freedom
        draws = self.mean + deviation * (
            _unit_t(degrees, probabilities) if degrees else special.ndtri(probabilities)
        )
        if not self.is_relative:
            return draws
        return np.expm1(np.clip(draws, -LARGEST_LOG_RETURN, LARGEST_LOG_RETURN) if degrees else draws)


def _unit_t(degrees: float, probabilities: Floats) -> Floats:
    """Quantiles of Student's t, scaled to unit variance."""
    from scipy import special

    return special.stdtrit(degrees, probabilities) * np.sqrt(1 - 2 / degrees)


def chebyshev_series(function: Callable[[Any], Any], limit: float) -> Floats:
    """Over [0, limit], as `chebyshev` in draws.cl reads it."""
    return np.append(2 / limit, chebinterpolate(lambda x: function((x + 1) * limit / 2), SERIES_TERMS - 1))


def device_margins(margins: Sequence[Margin]) -> Margins | None:
    """None if all are normal with mean zero. Factors of one shape share its rows."""
    if not any(each.mean or each.degrees_of_freedom or each.quantiles for each in margins):
        return None
    series: list[Floats] = []
    halves, rows = [np.zeros((0, 4))], 0
    shapes: dict[float | Quantiles | None, tuple[int, int, int, int]] = {None: (0, 0, 0, 0)}
    keys = [each.quantiles or each.degrees_of_freedom for each in margins]
    for key in dict.fromkeys(filter(None, keys)):
        series = series or [_series_of(None)]
        if isinstance(key, Quantiles):
            own = key.half(False), key.half(True)
            count = max(map(len, own))
            halves += [np.pad(half, ((0, count - len(half)), (0, 0)), "edge") for half in own]
            shapes[key] = EMPIRICAL, rows, count, 0
            rows += 2 * count
        else:
            shapes[key] = STUDENT, len(series), 0, 0
            series.append(_series_of(key))
    return Margins(
        np.array([each.mean for each in margins], np.float32),
        np.array([shapes[key] for key in keys], np.int32),
        np.array(series, np.float32).reshape(-1, SERIES_TERMS + 1),
        np.concatenate(halves).astype(np.float32),
    )


@remembered
def _series_of(degrees: float | None) -> Floats:
    """A row of `Margins.series`: that of the normal's tail, or else that of Student's t."""
    from scipy import special

    if degrees is None:
        return chebyshev_series(lambda z: np.log2(special.erfcx(z / np.sqrt(2)) / 2), _REACH)
    return chebyshev_series(lambda z: np.log2(-_unit_t(degrees, special.ndtr(-z)) / z), _REACH)
