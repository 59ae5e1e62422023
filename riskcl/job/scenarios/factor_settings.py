"""From [scenarios.factors] to each factor's margin, and the check of its entries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import TypeVar

import numpy as np

from riskcl.config.scenarios import (
    AnyScenarios,
    MarginSettings,
    MonteCarloScenarios,
    ShockSettings,
    StressScenarios,
    WrittenShock,
)
from riskcl.errors import Faults, listing, suggestion
from riskcl.io.scenarios.quantiles import read_quantiles
from riskcl.market.factors import CURVE_KINDS, kind_of, name_of, spelt_alike
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import check_keys, key_for
from riskcl.scenarios.margins import Margin, Quantiles
from riskcl.scenarios.source import price_columns

Settings = TypeVar("Settings", bound=ShockSettings)
_PLACE = "[scenarios.factors]"
_USUAL_SHIFT = 0.2


def without_added(entries: Mapping[str, Settings]) -> dict[str, Settings]:
    """Of these, a name takes one alone."""
    return {key: each for key, each in entries.items() if not each.is_added}


def _by_point(entries: Mapping[str, object]) -> dict[str, str]:
    """The keys that have a tenor, by their common spelling."""
    return {spelt_alike(key): key for key in entries if key.count("/") > 1}


def _point_key(column: str, by_point: Mapping[str, str]) -> str | None:
    point = spelt_alike(column)
    patterns = (key for own, key in by_point.items() if set(own) & set("*?[") and fnmatchcase(point, own))
    return by_point.get(point) or next(patterns, None)


def margins_of(section: MonteCarloScenarios, columns: Sequence[str], market: Market) -> list[Margin]:
    """An entry with a tenor comes before those of the name."""
    entries, rules, faults = without_added(section.factors), market.shock_rules, Faults()
    by_point = _by_point(entries)
    by_name = {key: each for key, each in entries.items() if key.count("/") < 2}

    @cache
    def quantiles(key: str, is_price: bool) -> Quantiles | None:
        with faults.collecting():
            return read_quantiles(table, is_price) if (table := entries[key].quantiles) else None
        return None

    margins, plain = [], MarginSettings()
    for column, is_price in zip(columns, price_columns(columns, rules).tolist(), strict=True):
        key = (by_point and _point_key(column, by_point)) or key_for(name_of(column), by_name)
        own, table = (entries[key], quantiles(key, is_price)) if key else (plain, None)
        margins.append(Margin(rules.of(column).is_relative, own.mean, own.degrees_of_freedom, table))
    faults.raise_if_any()
    return margins


def check_factor_settings(
    section: AnyScenarios, columns: Sequence[str], market: Market, faults: Faults
) -> None:
    if not section.factors:
        return
    names = set(map(name_of, columns))
    by_point = _by_point(section.factors) if isinstance(section, MonteCarloScenarios) else {}
    points = set(map(spelt_alike, columns)) if by_point else set()
    for point, key in by_point.items():
        if section.factors[key].shocks:
            faults.add(f"{_PLACE}, {key!r}: `shocks` is for a whole name; give it under {name_of(key)!r}")
        elif point not in points and not any(fnmatchcase(each, point) for each in points):
            faults.add(
                f"{_PLACE}, {key!r}: matches no factor{suggestion(key, columns)}; correct or remove it"
            )
    for key, entry in section.factors.items():
        if abs(entry.shift) > _USUAL_SHIFT and isinstance(entry.shift, WrittenShock) and not entry.shift.unit:
            faults.warn(
                f"{_PLACE}, {key!r}: shift = {entry.shift:g} is {entry.shift:.0%}, since a bare number is a"
                f' decimal; write "{entry.shift:g}%" or "{entry.shift:.0%}", whichever is meant'
            )
    # Stresses come and go, so an entry may be for a name that none of them shocks.
    known = names | set(market.levels) if isinstance(section, StressScenarios) else names
    check_keys(_PLACE, [key for key in section.factors if key not in by_point.values()], known, faults)
    rules = market.shock_rules
    changed = sorted(name for name in names if not rules.is_ordinary(name))
    problems = {
        'is a driver, which has no level for its shocks to be relative to; remove shocks = "relative"': [
            name for name in changed if kind_of(name) == "driver"
        ],
        "is not a curve, so it takes no shift": sorted(
            name for name in names if rules.of(name).shift and kind_of(name) not in CURVE_KINDS
        ),
        "is at zero in the market, and a price must be above that to take absolute shocks": [
            name
            for name in changed
            if kind_of(name) == "spot" and name in market.levels and not market.level_at(name, np.zeros(1))[0]
        ],
    }
    for problem, found in problems.items():
        if found:
            faults.add(f"{_PLACE}: {listing(found)} {problem}")
