"""From one name's levels, or its rates in another compounding, to its shocks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.market.compounding import Compounding, from_continuous, from_discount_factors, to_continuous
from riskcl.market.curves import Curve, Surface
from riskcl.market.factors import CURVE_KINDS, Factor, is_relative, kind_of, spellings
from riskcl.market.market import Market
from riskcl.market.plausible.levels import largest_level
from riskcl.market.quoting.spot import today_over_spot
from riskcl.market.shock_rules import ShockRule


@dataclass(frozen=True)
class Statement:
    """What a file's columns of one name hold."""

    values: Literal["shocks", "levels", "discount_factors"] = "shocks"
    compounding: Compounding = "continuous"
    spot_time: float = 0.0  # years to the date for which FX levels are quoted


@dataclass(frozen=True)
class Conversion:
    """From one name's columns to its shocks."""

    name: str
    statement: Statement
    inputs: Ints
    weights: Floats | None  # input x output, where a flat column is spread over the market's pillars
    outputs: Ints
    times: Floats
    base: Floats
    rule: ShockRule
    scales: Floats  # from its shocks to ordinary ones

    def shocks(self, ordinary: Floats) -> Floats:
        """In the terms of the name's rule."""
        if kind_of(self.name) == "vol" and not self.rule.is_relative:
            return ordinary * self.base
        return ordinary / self.scales

    def ordinary_shocks(self, stated: Floats) -> Floats:
        """Not finite where a value is impossible or implausible."""
        values, compounding = self.statement.values, self.statement.compounding
        if self.weights is not None:
            stated = np.einsum("si,io->so", stated, self.weights)
        if values == "shocks":
            base = from_continuous(self.base, compounding, self.times)
            if self.rule.is_relative:
                stated = stated * (base + self.rule.shift)
            # Both terms take the same route, so that a zero shock stays exactly zero.
            shocked, unshocked = (to_continuous(at, compounding, self.times) for at in (base + stated, base))
            return shocked - unshocked
        if is_relative(self.name):
            shocks = stated / self.base - 1
            return np.where((stated >= 0) & (stated <= largest_level(self.name)), shocks, np.nan)
        if values == "discount_factors":
            rates = from_discount_factors(stated, self.times)
        else:
            rates = to_continuous(stated, compounding, self.times)
        return np.where(np.abs(rates) <= largest_level(self.name), rates - self.base, np.nan)


def conversion_points(
    factors: list[Factor], statement: Statement, market: Market
) -> tuple[Floats | None, list[Factor]]:
    """The points at which to convert. A flat column stands for each of the market's pillars."""
    name, level = factors[0].name, market.quoted(factors[0].name)
    by_tenor = sorted((factor.time, at) for at, factor in enumerate(factors) if factor.time is not None)
    if statement.values != "shocks" and len({(f.time is None, f.second is None) for f in factors}) > 1:
        raise ValueError(f"gives levels of {name} both flat and by tenor or strike; keep one form")
    if statement.values != "shocks" and any(factor.is_final for factor in factors):
        raise ValueError("is a /final column, which holds shocks and not levels")
    if statement.values == "discount_factors" and not all(factor.time for factor in factors):
        raise ValueError("holds discount factors, so it needs a tenor after the valuation date")
    if isinstance(level, Surface) and factors[0].second is None:
        raise ValueError(f"needs an expiry and a strike or swap tenor, since {name} is a surface")
    if len(by_tenor) == len(factors):
        return None, factors
    if any(factor.is_final for factor in factors):
        raise ValueError(f"gives {name} both flat and /final, which cannot be converted; keep one form")
    has_pillars = isinstance(level, Curve) and len(level.times) > 1
    if statement.compounding == "simple" and not has_pillars:
        raise ValueError("needs a tenor, since it is simply compounded")
    if not by_tenor and not has_pillars:
        return None, factors
    own_times = np.array([time for time, _ in by_tenor])
    times = np.union1d(own_times, market.shocked_pillars(name) if has_pillars else [])
    weights = np.ones((len(factors), len(times)))
    if by_tenor:
        curve = market.curve_through(name, own_times, np.eye(len(by_tenor)))
        weights[[at for _, at in by_tenor]] = curve.at(times).T
    return weights, [Factor(name, time) for time in times]


def base_levels(points: list[Factor], statement: Statement, market: Market) -> Floats:
    name, kind = points[0].name, kind_of(points[0].name)
    if kind not in ("dividend", "driver") and market.levels.keys().isdisjoint(spellings(name)):
        raise ValueError(
            f"is measured from the market's {name}, which the market lacks; add it, correct the column,"
            " or list it in [scenarios] ignore"
        )
    base = market.level_at(name, *np.array([(point.time or 0.0, point.second or 0.0) for point in points]).T)
    if kind not in (*CURVE_KINDS, "driver") and not (base > 0).all():
        raise ValueError(f"cannot be made a relative shock, since the market's {name} is zero")
    return base / today_over_spot(name, statement.spot_time, market.levels) if statement.spot_time else base
