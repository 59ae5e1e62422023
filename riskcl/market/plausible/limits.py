"""What is usual for each kind of factor."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Array, Floats
from riskcl.errors import listing
from riskcl.market.factors import CURVE_KINDS, Factor, is_relative, kind_of, name_of
from riskcl.market.market import Market
from riskcl.market.shock_rules import ShockRules

TRUST = "If it is right, list the name in [scenarios] trusted"


@dataclass(frozen=True)
class Limits:
    """Of one kind of factor, in decimals. Beyond the first three a bare number is refused."""

    level: float = math.inf
    deviation: float = math.inf
    stress: tuple[float, float] = (-math.inf, math.inf)
    usual_levels: tuple[float, float] = (-math.inf, math.inf)
    typical_shock: float = math.inf  # the mean size of many shocks; it allows for a year's horizon
    single_shock: float = math.inf  # the log return of a relative factor, like the next
    jump: float = math.inf  # between two rows of a history
    percentages: tuple[float, float] = (0.1, 50)  # the range of levels, when written in percent
    least_deviation: float = 0.0  # below that of any day, even of a pegged currency


RATE = Limits(
    1, 0.25, (-0.2, 0.2), (-0.05, 0.2), typical_shock=0.03, single_shock=0.2, jump=0.05, least_deviation=1e-5
)
_CREDIT = replace(
    RATE, usual_levels=(-0.05, 0.3), typical_shock=0.04, single_shock=0.5, jump=0.1, percentages=(0.1, 20)
)
_LIMITS = {
    "rate": RATE,
    "inflation": RATE,
    "dividend": replace(_CREDIT, usual_levels=(-0.3, 0.3)),
    "spread": _CREDIT,
    "hazard": _CREDIT,
    # A split of three for two is a log return of 0.405.
    "spot": Limits(
        math.inf, 3, (-1, 3), typical_shock=0.75, single_shock=math.log(4), jump=0.35, least_deviation=2e-4
    ),
    "fx": Limits(
        math.inf, 3, (-1, 3), typical_shock=0.25, single_shock=math.log(3), jump=0.25, least_deviation=1e-5
    ),
    "vol": Limits(
        5,
        3,
        (-1, 3),
        (0, 3),
        1.5,
        single_shock=math.log(10),
        jump=1.5,
        percentages=(1, math.inf),
        least_deviation=1e-3,
    ),
}
NO_LIMITS = Limits()
FEW = 20  # so few scenarios may all be stresses, and be twice as large
MOST_PERCENT = 2  # a curve's usual move that is larger is in basis points
IN_WORDS = {"percent": "percent", "bp": "basis points"}
OUTLIER = 8  # times a column's usual move
_USUAL_VOLATILITY = 0.25  # stands for one that the market lacks
_ORDINARY = ShockRules()


def limits_of(factor: str) -> Limits:
    return _LIMITS.get(kind_of(factor.strip().lower()), NO_LIMITS)


def shock_limits(factor: str, market: Market) -> Limits:
    """In the units of its shocks, which its rule may make other than those of its level."""
    name, rules = name_of(factor), market.shock_rules
    if rules.is_ordinary(name):
        return limits_of(factor)
    if rules.of(name).is_relative:
        return replace(_LIMITS["vol"], stress=(-1, 10))  # a spread can well treble
    if kind_of(name) == "vol":
        own = market.levels.get(name)
        level = (float(own.values.max()) if own else 0) or _USUAL_VOLATILITY
        return Limits(
            deviation=1, stress=(-1, 1), typical_shock=1.5 * level, single_shock=9 * level, jump=3 * level
        )
    level, usual = -market.lowest_shock(name), limits_of(name)
    return Limits(typical_shock=usual.typical_shock * level, single_shock=3 * level, jump=3 * level)


def amount(name: str, shock: float, rules: ShockRules = _ORDINARY) -> str:
    percent = f"{float(f'{100 * shock:.4g}'):+,.0f}%"
    if rules.of(name).is_relative:
        return percent
    if kind_of(name_of(name)) in ("spot", "fx"):
        return f"{shock:+,g} on the price"
    return (
        f"{100 * shock:+,.4g} points" if is_relative(name_of(name)) else f"{percent} ({1e4 * shock:+,.0f}bp)"
    )


def likely_unit(factor: str, size: float, market: Market) -> str:
    """Of shocks whose usual size is too large for a decimal."""
    is_added = kind_of(name_of(factor)) in CURVE_KINDS and not market.shock_rules.of(factor).is_relative
    return "bp" if is_added and size > MOST_PERCENT else "percent"


def units_entries(patterns: Sequence[str], unit: str) -> str:
    entries = listing(f'"{pattern}" = "{unit}"' for pattern in patterns)
    return f"{{ {entries} }}"


def units_remedy(source: str, patterns: Sequence[str], unit: str, is_file: bool = True) -> str:
    """What to do about the scenario columns that these patterns match."""
    if not is_file or source.lower().endswith((".h5", ".hdf5", ".hdf")):
        why = ", since an HDF5 file takes no units" if is_file else ""
        return f"divide them by {'10,000' if unit == 'bp' else '100'}{why}"
    return f"set units = {units_entries(patterns, unit)} in [scenarios]"


@dataclass(frozen=True)
class ShockSizes:
    """What judging needs of each column of some scenarios."""

    count: int
    lowest: Floats
    highest: Floats
    total: Floats  # of the absolute values

    @classmethod
    def of(cls, shocks: Array) -> ShockSizes:
        rows = shocks if len(shocks) else np.zeros((1, shocks.shape[1]))
        lowest, highest = rows.min(axis=0), rows.max(axis=0)
        return cls(len(shocks), *np.array([lowest, highest, np.abs(shocks).sum(axis=0)], np.float64))

    def __add__(self, other: ShockSizes) -> ShockSizes:
        lowest, highest = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return ShockSizes(self.count + other.count, lowest, highest, self.total + other.total)


def pattern_of(factor: Factor) -> str:
    """The entry of `units` for all the tenors of a name."""
    return factor.name if factor.time is None else f"{factor.name}/*"


def too_large(factors: Sequence[Factor | None], typical: Floats, market: Market, slack: float) -> list[int]:
    """The columns whose usual shock is too large. A curve that stands high may move by its own level."""
    limits = np.array([shock_limits(each.name, market).typical_shock if each else np.inf for each in factors])
    found = []
    for column in np.flatnonzero(typical > slack * limits).tolist():
        name = (factors[column] or Factor("")).name
        level = market.levels.get(name) if kind_of(name) in CURVE_KINDS else None
        if level is None or typical[column] > slack * min(np.abs(level.values).max(), 0.15):
            found.append(column)
    return found


def by_kind(
    factors: Sequence[Factor | None], columns: Sequence[int]
) -> Iterator[tuple[list[int], list[str]]]:
    """Those of each kind, with patterns for `units`: the kind's if most of it is among them."""
    kinds = [kind_of(factor.name) if factor else "" for factor in factors] if columns else []
    found = defaultdict(list)
    for column in columns:
        found[kinds[column]].append(column)
    for kind, own in found.items():
        patterns = {pattern_of(factors[column] or Factor("")) for column in own}
        is_most = len(patterns) > 1 and 2 * len(own) > kinds.count(kind)
        yield own, [f"{kind}/*"] if is_most else sorted(patterns)
