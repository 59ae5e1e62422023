"""Stepped volatilities that reprice the market's at-the-money options, one expiry after another."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.instruments.models.black import normal_cdf
from riskcl.market.curves import Curve, Surface
from riskcl.market.dates import DAY, add_months, years_between
from riskcl.paths.sources.base import YEAR, decayed
from riskcl.paths.sources.drawn import DrawnPaths
from riskcl.paths.sources.models import Model

_WIDEST = 1.0  # deviation of the short rate that a search tries


@dataclass(frozen=True)
class Fit:
    """By expiry. The first two volatilities are of the market's type."""

    days: Ints
    quoted: Floats
    fitted: Floats
    model: Model


def _stepped(model: Model, days: Ints, volatilities: list[float]) -> Model:
    return replace(model, volatilities=volatilities, changes=days[: len(volatilities) - 1].tolist())


def fit_rate(
    paths: DrawnPaths, model: Model, surface: Curve | Surface, days: Ints, months: int, is_lognormal: bool
) -> Fit:
    """To swaptions on swaps of so many months, with yearly fixed coupons, on the model's own curve.

    Raises ValueError.
    """
    from scipy.optimize import brentq
    from scipy.special import ndtri

    today, reversion = paths.market.valuation_date, model.reversion or 0.0
    quoted, fitted = surface.at(days / YEAR, np.full(len(days), months / 12)), np.zeros(len(days))
    variance, volatilities = 0.0, []
    for at, (day, gap) in enumerate(zip(days.tolist(), np.diff(days, prepend=0) / YEAR, strict=True)):
        expiry = np.array([day / YEAR])
        times = years_between(today, add_months(today + day * DAY, np.arange(months, 0, -12)[::-1]))
        bonds = np.exp(paths.exponent(model.name, expiry) - paths.exponent(model.name, times))
        annuities = bonds * np.diff(times, prepend=expiry)
        annuity, rate = annuities.sum(), (1 - bonds[-1]) / annuities.sum()
        if is_lognormal and rate <= 0:
            raise ValueError(
                f"has the swap rate {rate:.2%} on {today + day}, so it needs normal volatilities"
            )
        flows, durations = rate * annuities + bonds * (times == times[-1]), decayed(reversion, times - expiry)

        def implied(deviation: float) -> float:
            price = _receiver(flows, durations * deviation) / annuity  # noqa: B023
            width = 2 * ndtri(min(price / rate + 1, 2) / 2) if is_lognormal else price * np.sqrt(2 * np.pi)  # noqa: B023
            return min(float(width / np.sqrt(expiry[0])), 1e3)  # noqa: B023

        carried = variance * np.exp(-2 * reversion * gap)
        least = deviation = np.sqrt(carried)
        if implied(least) < quoted[at]:
            deviation = brentq(lambda each: implied(each) - quoted[at], least, _WIDEST, xtol=1e-14)  # noqa: B023
        variance, fitted[at] = deviation**2, implied(deviation)
        volatilities.append(float(np.sqrt(max(variance - carried, 0) / decayed(2 * reversion, gap))))
    return Fit(days, quoted, fitted, _stepped(model, days, volatilities))


def _receiver(flows: Floats, deviations: Floats) -> float:
    """Jamshidian's price of the right to pay one for flows whose logs have these deviations."""
    from scipy.optimize import brentq

    if not deviations.any():
        return 0.0
    edge = brentq(lambda z: flows @ np.exp(-deviations * (z + deviations / 2)) - 1, -20, 20, xtol=1e-14)
    return float(flows @ normal_cdf(edge + deviations) - normal_cdf(edge))


def fit_price(
    paths: DrawnPaths, model: Model, surface: Curve | Surface, days: Ints, is_inverted: bool
) -> Fit:
    """To options struck at the forward. The rates, which are fitted first, give part of their variance."""
    times, position = days / YEAR, paths.models.position[model.name]
    forward = paths.market.level_at(model.name, times) * np.exp(paths.log_forward(model.name, days))
    quoted, loading = (
        surface.at(times, 1 / forward if is_inverted else forward),
        paths.price_loading(model.name),
    )

    def variance(volatilities: list[float]) -> float:
        trial, day = list(paths.models.models), int(days[len(volatilities) - 1])
        trial[position] = _stepped(model, days, volatilities)
        return float(replace(paths.models, models=trial, last_day=day).covariance(loading, loading)[-1])

    volatilities, fitted = list[float](), np.zeros(len(days))
    for at, target in enumerate(quoted**2 * times):
        below, none, above = (variance([*volatilities, each]) for each in (-1.0, 0.0, 1.0))
        square, slope = (above + below) / 2 - none, (above - below) / 2
        root = np.sqrt(max(slope**2 + 4 * square * (target - none), 0))
        volatilities.append(max(float((root - slope) / (2 * square)), 0.0))
        fitted[at] = np.sqrt(max(variance(volatilities), 0) / times[at])
    return Fit(days, quoted, fitted, _stepped(model, days, volatilities))
