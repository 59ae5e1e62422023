"""Columns of shocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import listing
from riskcl.market.factors import CURVE_KINDS, Factor, kind_of
from riskcl.market.market import Market
from riskcl.market.plausible.limits import (
    FEW,
    IN_WORDS,
    OUTLIER,
    TRUST,
    ShockSizes,
    amount,
    by_kind,
    likely_unit,
    shock_limits,
    too_large,
    units_remedy,
)
from riskcl.market.plausible.readings import level_warnings
from riskcl.market.shocks import ShockLayout


def shock_warnings(
    source: str,
    columns: Sequence[str],
    factors: Sequence[Factor | None],
    sizes: ShockSizes,
    market: Market,
    scenario_with: Callable[[int, float], str],
    is_file: bool = True,
) -> list[str]:
    """Of columns in other units, and of single shocks far out of line. A factor of None is not judged.

    `scenario_with` names the scenario in which a column has a given shock.
    """
    extreme = np.where(sizes.highest >= -sizes.lowest, sizes.highest, sizes.lowest)
    typical = (sizes.total - np.abs(extreme)) / (sizes.count - 1) if sizes.count > 1 else sizes.total
    kinds = np.array([kind_of(factor.name) if factor else "" for factor in factors])
    rules = market.shock_rules
    is_log = np.array([bool(factor and rules.of(factor.name).is_relative) for factor in factors], bool)
    is_price = np.isin(kinds, ("spot", "fx"))
    # No volatility or spread falls by more than all of itself, but a percentage does.
    in_percent = np.flatnonzero(is_log & ~is_price & (sizes.lowest < -1) & (typical > 0.5)).tolist()
    scaled = sorted({*too_large(factors, typical, market, 1 if sizes.count >= FEW else 2), *in_percent})
    levels, warnings = level_warnings(source, columns, factors, sizes, scaled, market, is_file)
    trust = f" {TRUST}" if is_file else ""
    for own, patterns in by_kind(factors, [at for at in scaled if at not in levels]):
        worst = max(own, key=typical.__getitem__)
        unit = likely_unit(columns[worst], typical[worst], market)
        warnings.append(
            f"{source}, column {listing((repr(columns[at]) for at in own), 4)}: shocks are decimals, so"
            f" {extreme[worst]:g} is priced as {amount(columns[worst], extreme[worst], rules)}. If these"
            f" are in {IN_WORDS[unit]},"
            f" {units_remedy(source, patterns, unit, is_file)}.{trust}"
        )
    size = np.where(is_log, np.log1p(np.abs(extreme)), np.abs(extreme))
    usual = np.where(is_log, np.log1p(np.maximum(typical, 0)), typical)
    limits = np.array([shock_limits(each.name, market).single_shock if each else np.inf for each in factors])
    odd = np.setdiff1d(np.flatnonzero((size > limits) & (size > OUTLIER * usual)), scaled).tolist()
    if odd:
        worst = max(odd, key=lambda at: size[at] / limits[at])
        others = [columns[at] for at in odd if at != worst]
        warnings.append(
            f"{source}, scenario {scenario_with(worst, extreme[worst])}, column {columns[worst]!r}:"
            f" {extreme[worst]:g} is priced as {amount(columns[worst], extreme[worst], rules)}, far"
            f" beyond the column's other shocks{f' (likewise in {listing(others, 4)})' if others else ''};"
            f" check its units.{trust}"
        )
    return [*warnings, *floor_warnings(source, factors, sizes.lowest, market)]


def floor_warnings(
    source: str, factors: Sequence[Factor | None], lowest: Floats, market: Market
) -> list[str]:
    """Of absolute shocks that would take a price below zero."""
    names = [
        factor.name
        for factor, shock in zip(factors, lowest, strict=True)
        if factor
        and not market.shock_rules.is_ordinary(factor.name)
        and shock < market.lowest_shock(factor.name)
    ]
    if not names:
        return []
    return [
        f"{source}: absolute shocks would take {listing(names)} below zero, where a price stops; check their"
        " units, or make them relative"
    ]


def shift_warnings(layout: ShockLayout) -> list[str]:
    """Of curves that are too low for their relative shocks to mean what they seem to."""
    if (scaling := layout.scaling) is None:
        return []
    factors = (scaling.layout.factors[at] for at in np.flatnonzero(scaling.scales <= 0).tolist())
    names = sorted({each.name for each in factors if each and kind_of(each.name) in CURVE_KINDS})
    if not names:
        return []
    return [
        f"[scenarios.factors]: level + shift is zero or negative on {listing(names)}, so a relative shock"
        " leaves it still or moves it the other way; raise `shift` by more than"
        f" {1e4 * abs(scaling.scales.min()):,.4g}bp"
    ]
