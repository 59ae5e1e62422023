"""Solvency II's standard interest-rate stresses: Delegated Regulation (EU) 2015/35, Articles 166 and 167."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from riskcl.arrays import Floats
from riskcl.market.compounding import from_continuous, to_continuous
from riskcl.market.extrapolation.long_end import ExtrapolatedCurve
from riskcl.market.factors import Factor
from riskcl.market.market import Market
from riskcl.scenarios.stress.named import Stress, nameable

# Relative changes of annually compounded rates, in percent, by maturity in years.
_YEARS = [*range(1, 21), 90]
_UP = [70, 70, 64, 59, 55, 52, 49, 47, 44, 42, 39, 37, 35, 34, 33, 31, 30, 29, 27, 26, 20]
_DOWN = [75, 65, 56, 50, 46, 42, 39, 36, 33, 31, 30, 29, 28, 28, 27, 28, 28, 28, 29, 29, 20]
_LEAST_RISE = 0.01

CHANGE_OF_CALIBRATION = "2027-01-30"
# As amended by Regulation (EU) 2026/269, for 1 to 50 years: a change in percent, and one in basis points.
_UP_2027 = [
    61, 53, 49, 46, 45, 41, 37, 34, 32, 30, 30, 30, 30, 29, 28, 28, 27,
    26, 26, 25, 25, 24, 24, 23, 22, 22, 21, 21, 20, 20, 20, 20, 20, 20,
    20, 20, 21, 21, 21, 21, 21, 21, 21, 21, 21, 21, 21, 21, 21, 21,
]  # fmt: skip
_ADDED_2027 = [
    214, 186, 172, 161, 158, 144, 130, 119, 112, 105, 105, 105, 105, 102, 98, 98, 95,
    91, 91, 88, 87, 85, 82, 80, 78, 76, 74, 72, 70, 69, 70, 71, 71, 71,
    71, 72, 72, 72, 73, 73, 74, 74, 75, 75, 75, 75, 75, 74, 74, 73,
]  # fmt: skip
_DOWN_2027 = [
    58, 51, 44, 40, 40, 38, 37, 38, 39, 40, 41, 42, 43, 44, 45, 47, 48,
    49, 49, 50, 49, 50, 51, 51, 52, 52, 53, 53, 53, 53, 53, 53, 54, 54,
    54, 54, 55, 55, 56, 57, 57, 58, 59, 61, 62, 62, 63, 64, 64, 65,
]  # fmt: skip
_TAKEN_2027 = [
    116, 99, 83, 74, 71, 67, 63, 62, 61, 61, 60, 60, 59, 58, 57, 56, 55,
    54, 52, 50, 49, 49, 48, 48, 47, 46, 45, 44, 42, 41, 40, 39, 37, 36,
    35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 23, 22, 21, 19, 18,
]  # fmt: skip
_ULTIMATE_SHIFT = 0.0015
_FLOOR_YEARS, _FLOORS = (7, 20), (-0.0125, -0.00893)


def solvency_stresses(basic_curves: Mapping[str, str], market: Market) -> dict[str, Stress]:
    """Each curve takes the change in its basic curve, so a volatility adjustment is not itself stressed."""
    stresses: dict[str, Stress] = {"Solvency II up": {}, "Solvency II down": {}}
    for name, basic_name in basic_curves.items():
        curve, basic_curve = market.levels[name], market.levels[basic_name]
        times = _stressed_times(name, basic_name, market)
        maturity = _maturities(name, times, market)
        base = curve.at(times)
        basic = from_continuous(basic_curve.at(times), "annual", times)
        rise = np.maximum(np.abs(basic) * np.interp(maturity, _YEARS, _UP) / 100, _LEAST_RISE)
        fall = np.maximum(basic, 0) * np.interp(maturity, _YEARS, _DOWN) / 100
        for stress, change in zip(stresses.values(), (rise, -fall), strict=True):
            shocks = to_continuous(from_continuous(base, "annual", times) + change, "annual", times) - base
            stress |= {Factor(name, time): shock for time, shock in zip(times, shocks, strict=True)}
    return stresses


def _years(name: str, market: Market) -> Floats:
    return market.month_times(name, list(range(12, 12 * _YEARS[-1] + 1, 12)))


def _stressed_times(name: str, basic_name: str, market: Market) -> Floats:
    """Every year, and the pillars of both curves."""
    own, basic = market.levels[name], market.levels[basic_name]
    named = [*basic.times, *own.times] if isinstance(own, ExtrapolatedCurve) else basic.times
    pillars = [nameable(Factor(name, time), market).time or 0.0 for time in named]
    kept = np.zeros(0) if isinstance(own, ExtrapolatedCurve) else own.times
    return np.unique(np.concatenate([_years(name, market), kept, pillars]))


def _maturities(name: str, times: Floats, market: Market) -> Floats:
    """From 1 to 90 years. Leap days do not lengthen them."""
    return np.interp(times, _years(name, market), np.arange(1, _YEARS[-1] + 1))


def stresses_of_2027(basic_curves: Mapping[str, str], market: Market) -> dict[str, Stress]:
    """Each curve takes the change in its basic curve, and is then floored."""
    stresses: dict[str, Stress] = {"Solvency II 2027 up": {}, "Solvency II 2027 down": {}}
    for name, basic_name in basic_curves.items():
        times = _stressed_times(name, basic_name, market)
        base, basic = (market.levels[each].at(times) for each in (name, basic_name))
        floor = np.log1p(np.interp(_maturities(name, times, market), _FLOOR_YEARS, _FLOORS))
        up, down = (_stressed_curve(basic_name, times, sign, market) - basic for sign in (1, -1))
        for stress, shocks in zip(stresses.values(), (up, np.maximum(down, floor - base)), strict=True):
            stress |= {Factor(name, time): shock for time, shock in zip(times, shocks, strict=True)}
    return stresses


def _stressed_quotes(name: str, times: Floats, sign: int, market: Market) -> Floats:
    """Continuous rates, before any extrapolation or volatility adjustment."""
    relative, absolute = (_UP_2027, _ADDED_2027) if sign > 0 else (_DOWN_2027, _TAKEN_2027)
    maturity, years = _maturities(name, times, market), range(1, 51)
    share = np.interp(maturity, [*years, 90], [*relative, 20]) / 100
    added = np.interp(maturity, [*years, 60], [*absolute, 0]) / 1e4
    return np.log1p(np.expm1(market.level_at(name, times)) * (1 + sign * share) + sign * added)


def _stressed_curve(name: str, times: Floats, sign: int, market: Market) -> Floats:
    curve, rates = market.levels[name], _stressed_quotes(name, times, sign, market)
    if not isinstance(curve, ExtrapolatedCurve):
        return rates
    long_end, adjustment = curve.long_end, curve.volatility_adjustment
    fitted = _stressed_quotes(name, long_end.times, sign, market)
    ultimate = float(np.log1p(np.expm1(long_end.ultimate) + sign * _ULTIMATE_SHIFT))
    moved = long_end.gap_change((fitted - curve.quoted.at(long_end.times)) * long_end.times)
    gap = long_end.gap + float(moved) - (ultimate - long_end.ultimate) / long_end.alpha
    beyond = replace(long_end, ultimate=ultimate, gap=gap).rates(
        np.maximum(times, long_end.start), fitted[-1] + adjustment
    )
    return np.where(times > long_end.start, beyond, rates + adjustment)
