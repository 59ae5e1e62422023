"""Solvency II's standard interest-rate stresses: Delegated Regulation (EU) 2015/35, Articles 166 and 167."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from riskcl.market.compounding import from_continuous, to_continuous
from riskcl.market.factors import Factor
from riskcl.market.market import Market
from riskcl.scenarios.stresses import Stress, nameable

# Relative changes of annually compounded rates, in percent, by maturity in years.
_YEARS = [*range(1, 21), 90]
_UP = [70, 70, 64, 59, 55, 52, 49, 47, 44, 42, 39, 37, 35, 34, 33, 31, 30, 29, 27, 26, 20]
_DOWN = [75, 65, 56, 50, 46, 42, 39, 36, 33, 31, 30, 29, 28, 28, 27, 28, 28, 28, 29, 29, 20]
_LEAST_RISE = 0.01


def solvency_stresses(basic_curves: Mapping[str, str], market: Market) -> dict[str, Stress]:
    """Each curve takes the change in its basic curve, so a volatility adjustment is not itself stressed."""
    stresses: dict[str, Stress] = {"Solvency II up": {}, "Solvency II down": {}}
    for name, basic_name in basic_curves.items():
        curve, basic_curve = market.levels[name], market.levels[basic_name]
        years = market.month_times(name, list(range(12, 12 * _YEARS[-1] + 1, 12)))
        pillars = [nameable(Factor(name, time), market).time or 0.0 for time in basic_curve.times]
        times = np.unique(np.concatenate([years, curve.times, pillars]))
        maturity = np.interp(times, years, np.arange(1, len(years) + 1))  # leap days do not lengthen it
        base = curve.at(times)
        basic = from_continuous(basic_curve.at(times), "annual", times)
        rise = np.maximum(np.abs(basic) * np.interp(maturity, _YEARS, _UP) / 100, _LEAST_RISE)
        fall = np.maximum(basic, 0) * np.interp(maturity, _YEARS, _DOWN) / 100
        for stress, change in zip(stresses.values(), (rise, -fall), strict=True):
            shocks = to_continuous(from_continuous(base, "annual", times) + change, "annual", times) - base
            stress |= {Factor(name, time): shock for time, shock in zip(times, shocks, strict=True)}
    return stresses
