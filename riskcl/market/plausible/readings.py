"""Scenario columns that hold something other than the config says, as today's market shows."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import listing
from riskcl.market.factors import CURVE_KINDS, Factor, kind_of
from riskcl.market.market import Market
from riskcl.market.plausible.limits import FEW, IN_WORDS, TRUST, ShockSizes, by_kind, units_remedy

_MANY = 100  # more scenarios than this are no ladder of stresses, which may well all have one sign
_NEAR = math.log(1.5)  # the mean of a factor's levels is within this ratio of today's
_RATIOS = "ratios"


def _reading(factor: Factor, mean: float, market: Market, is_few: bool) -> tuple[str, str] | None:
    """What values around this mean are, and their unit. None if they are like nothing but shocks."""
    time, kind = factor.time or 0.0, kind_of(factor.name)
    level = float(market.level_at(factor.name, np.array([time]), np.array([factor.second or 0.0]))[0])
    centres = {("levels", ""): level}
    if kind not in CURVE_KINDS and market.shock_rules.of(factor.name).is_relative:
        centres[_RATIOS, ""] = 1
    if not is_few:  # a few stresses in percent or basis points may be as large as the level by chance
        if kind not in ("spot", "fx"):
            centres["levels", "percent"] = 100 * level
        if kind in CURVE_KINDS:
            centres["levels", "bp"] = 1e4 * level
    if kind == "rate" and time and 0 < mean < 1.1 and abs(math.log(mean) / time + level) < 0.03:
        centres["discount_factors", ""] = math.exp(-level * time)
    distances = {key: abs(math.log(mean / centre)) for key, centre in centres.items() if mean * centre > 0}
    best = min(distances, key=distances.__getitem__, default=None)
    return best if best and distances[best] < _NEAR else None


def level_warnings(
    source: str,
    columns: Sequence[str],
    factors: Sequence[Factor | None],
    sizes: ShockSizes,
    large: Collection[int],
    market: Market,
    is_file: bool,
) -> tuple[set[int], list[str]]:
    """The columns that look like levels, and their warnings. `large` are those too large for shocks."""
    sign = np.where(sizes.highest >= -sizes.lowest, 1, -1)
    near, far = np.sort([sign * sizes.lowest, sign * sizes.highest], axis=0)
    means, is_few = sizes.total / max(sizes.count, 1), sizes.count < FEW
    is_large = np.isin(np.arange(len(factors)), list(large))
    is_clustered = near > 0.3 * means
    # Shocks go both ways, but the levels of a rate seldom fall far below zero.
    is_telling = is_large | (is_file and not is_few and (is_clustered | (sizes.count > _MANY)))
    is_telling &= near > -0.25 * far

    def readings(chosen: np.ndarray) -> dict[int, tuple[str, str]]:
        return {
            at: reading
            for at in np.flatnonzero(chosen).tolist()
            if (factor := factors[at]) and (reading := _reading(factor, sign[at] * means[at], market, is_few))
        }

    if not (found := readings(is_telling)):
        return set(), []
    if any(values != _RATIOS for values, _ in found.values()):  # then less evidence will do for the others
        found |= readings(is_clustered & ~is_telling)
    by_reading = defaultdict(list)
    for at, reading in sorted(found.items()):
        by_reading[reading].append(at)
    warnings = []
    for (values, unit), own in by_reading.items():
        what, remedy = _advice(source, factors, own, values, unit, is_file)
        warnings.append(
            f"{source}, column {listing((repr(columns[at]) for at in own), 4)}: the values are priced as"
            f" shocks, but lie around {what}, {remedy}.{f' {TRUST}' if is_file else ''}"
        )
    return set(found), warnings


def _advice(
    source: str, factors: Sequence[Factor | None], own: list[int], values: str, unit: str, is_file: bool
) -> tuple[str, str]:
    if values == _RATIOS:
        return "1. If they are ratios of the new level to today's", "subtract 1 from each"
    in_unit = f" in {IN_WORDS[unit]}" if unit else ""
    what = f"today's {values.replace('_', ' ')}{in_unit}. If that is what they are"
    if not is_file:
        return what, "give the changes from today's levels, as decimals"
    patterns = [pattern for _, each in by_kind(factors, own) for pattern in each]
    names = (pattern.removesuffix("/*") if pattern.count("/") > 1 else pattern for pattern in patterns)
    entries = listing(f'"{name}" = {{ values = "{values}" }}' for name in names)
    setting = f'values = "{values}"' if len(own) == len(factors) else f"factors = {{ {entries} }}"
    return what, f"set {setting} in [scenarios]" + (
        f", and {units_remedy(source, patterns, unit)}" if unit else ""
    )


def tenor_warnings(source: str, name: str, factors: Floats, times: Floats, rates: Floats) -> list[str]:
    """Of discount factors, scenario x tenor, that hold today's `rates` only if each year has 365 days."""
    with np.errstate(all="ignore"):
        exponents = -np.log(factors)
    years = np.round(12 * times) / 12
    as_dates, as_years = (np.abs(exponents - rates * at).max(axis=1) for at in (times, years))
    if not ((as_dates > 1e-5) & (as_years < 0.1 * as_dates)).any():
        return []
    return [
        f"{source}: a scenario holds today's {name} if 10Y is exactly 10 years, but tenors are dates, with"
        " their"
        f' leap days, so it is priced as a shock; set factors."{name}".tenors = "years" in [market]'
    ]
