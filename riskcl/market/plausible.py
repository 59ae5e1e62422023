"""Whether levels and moves are plausible, for every source of them.

What is impossible, or almost surely in other units, is refused. What is only doubtful gets a warning.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Mask
from riskcl.errors import listing
from riskcl.market.conventions import Convention
from riskcl.market.factors import CURVE_KINDS, Factor, is_relative, kind_of, name_of
from riskcl.market.market import Market
from riskcl.market.shock_rules import ShockRules
from riskcl.market.shocks import ShockLayout
from riskcl.tabular.names import fits
from riskcl.tabular.table import Table
from riskcl.tabular.units import units_advice

TRUST = "If it is right, list the name in [scenarios] trusted"


@dataclass(frozen=True)
class _Limits:
    """Of one kind of factor, in decimals. Beyond the first three a bare number is refused."""

    level: float = math.inf
    deviation: float = math.inf
    stress: tuple[float, float] = (-math.inf, math.inf)
    usual_levels: tuple[float, float] = (-math.inf, math.inf)
    typical_shock: float = math.inf  # the mean size of many shocks; it allows for a year's horizon
    single_shock: float = math.inf  # the log return of a relative factor, like the next
    jump: float = math.inf  # between two rows of a history
    percentages: tuple[float, float] = (0.1, 50)  # the range of levels, when written in percent


_RATE = _Limits(1, 0.25, (-0.2, 0.2), (-0.05, 0.2), typical_shock=0.03, single_shock=0.2, jump=0.05)
_CREDIT = replace(
    _RATE, usual_levels=(-0.05, 0.3), typical_shock=0.04, single_shock=0.5, jump=0.1, percentages=(0.1, 20)
)
_LIMITS = {
    "rate": _RATE,
    "inflation": _RATE,
    "dividend": replace(_CREDIT, usual_levels=(-0.3, 0.3)),
    "spread": _CREDIT,
    "hazard": _CREDIT,
    # A split of three for two is a log return of 0.405.
    "spot": _Limits(math.inf, 3, (-1, 3), typical_shock=0.75, single_shock=math.log(4), jump=0.35),
    "fx": _Limits(math.inf, 3, (-1, 3), typical_shock=0.25, single_shock=math.log(3), jump=0.25),
    "vol": _Limits(
        5, 3, (-1, 3), (0, 3), 1.5, single_shock=math.log(10), jump=1.5, percentages=(1, math.inf)
    ),
}
_NO_LIMITS = _Limits()
# Quotes that are not rates have their own ranges.
_USUAL_QUOTES = {
    "cds_upfront": (-1, 1),
    **dict.fromkeys(("discount_factor", "forward_points"), (-math.inf, math.inf)),
}
_FEW = 20  # so few scenarios may all be stresses, and be twice as large
_OUTLIER = 8  # times a column's usual move
_MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal
_JUMPS_NAMED = 8
_USUAL_VOLATILITY = 0.25  # stands for one that the market lacks
_ORDINARY = ShockRules()
_RATE_IN_A_DAY = 0.004  # a rate whose median daily move is larger is in percent


def _limits(factor: str) -> _Limits:
    return _LIMITS.get(kind_of(factor.strip().lower()), _NO_LIMITS)


def _shock_limits(factor: str, market: Market) -> _Limits:
    """In the units of its shocks, which its rule may make other than those of its level."""
    name, rules = name_of(factor), market.shock_rules
    if rules.is_ordinary(name):
        return _limits(factor)
    if rules.of(name).is_relative:
        return replace(_LIMITS["vol"], stress=(-1, 10))  # a spread can well treble
    if kind_of(name) == "vol":
        own = market.levels.get(name)
        level = (float(own.values.max()) if own else 0) or _USUAL_VOLATILITY
        return _Limits(
            deviation=1, stress=(-1, 1), typical_shock=1.5 * level, single_shock=9 * level, jump=3 * level
        )
    level, usual = -market.lowest_shock(name), _limits(name)
    return _Limits(typical_shock=usual.typical_shock * level, single_shock=3 * level, jump=3 * level)


def _amount(name: str, shock: float, rules: ShockRules = _ORDINARY) -> str:
    percent = f"{float(f'{100 * shock:.4g}'):+,.0f}%"
    if rules.of(name).is_relative:
        return percent
    if kind_of(name_of(name)) in ("spot", "fx"):
        return f"{shock:+,g} on the price"
    return (
        f"{100 * shock:+,.4g} points" if is_relative(name_of(name)) else f"{percent} ({1e4 * shock:+,.0f}bp)"
    )


def pattern_of(factor: Factor) -> str:
    """The entry of `units` for all the tenors of a name."""
    return factor.name if factor.time is None else f"{factor.name}/*"


# Levels


def largest_level(name: str) -> float:
    return _limits(name).level


def _impossible(values: Floats, name: str, convention: Convention) -> Iterator[tuple[Mask, str]]:
    kind = kind_of(name)
    if convention.quotes == "discount_factor":
        yield (values <= 0) | (values > 5), "is not a possible discount factor; write it like 0.97"
    if kind == "fx":
        yield values <= 0, f"is not a possible level of {name}; it must be positive"
    if kind in ("spot", "vol") or convention.quotes == "cds":
        yield values < 0, f"is not a possible level of {name}; it must not be negative"


def _unusual(values: Floats, name: str, convention: Convention) -> Mask:
    low, high = _USUAL_QUOTES.get(convention.quotes, _limits(name).usual_levels)
    return (values < low) | (values > high)


def are_sound(values: Floats, name: str, convention: Convention) -> bool:
    """Whether `checked_quotes` would find nothing to say."""
    is_possible = not any(bad.any() for bad, _ in _impossible(values, name, convention))
    return is_possible and not _unusual(values, name, convention).any()


def checked_quotes(
    table: Table, column: str, rows: Ints, values: Floats, factor: Factor, convention: Convention
) -> Floats:
    """The values of those rows, with NaN for each that is rejected. `factor` is any one of their name's."""
    name, limits = factor.name, _limits(factor.name)
    for bad, problem in _impossible(values, name, convention):
        if bad.any():
            table.reject(rows[bad], column, problem)
            values = np.where(bad, np.nan, values)
    if not (doubted := _unusual(values, name, convention)).any():
        return values
    doubted &= table.take(rows).bare(column)
    refused = doubted & (np.abs(values) > limits.level)

    def advice(value: float) -> str:
        keys = [f"{kind_of(name)}/*", pattern_of(factor)]
        if "factor" not in table:
            keys = [key for key in [*keys, name] if fits(column, key)] or [column]
        return units_advice(table, column, value, keys, *limits.percentages)

    if refused.any():
        at = int(np.argmax(refused))  # one cell speaks for its name, since the advice is for them all
        more = f" (like {count - 1:,} more of {name})" if (count := int(refused.sum())) > 1 else ""
        remedy = "give its unit" if table.faults.is_full else advice(values[at])
        table.reject(rows[[at]], column, f"is likely a percentage{more}; {remedy}")
    elif doubted.any():
        at = int(np.argmax(np.where(doubted, np.abs(values), 0)))
        table.faults.warn(
            lambda: (
                f"{table.locate(int(rows[at]), column)} is read as {values[at]:.1%}, which is unusual for"
                f" {name}. If it is right, write it so; if it is a percentage, {advice(values[at])}"
            ),
            topic=f"{table.name}: levels of {kind_of(name)}",
        )
    return np.where(refused, np.nan, values)


def is_curve_origin(factor: Factor, convention: Convention) -> bool:
    """Whether this is the discount factor of the valuation date, which many tables list, and is always 1."""
    return factor.time == 0 and convention.quotes == "discount_factor"


def check_tenor(factor: Factor, convention: Convention) -> None:
    """Raises ValueError, in words that can follow the factor, where its quote needs a term."""
    if convention.quotes != "zero_rate" and not factor.time:
        raise ValueError(f"needs a tenor after the valuation date, since it is a {convention.quotes} quote")
    if convention.compounding == "simple" and factor.time is None:
        raise ValueError("needs a tenor, since it is simply compounded")


# Shocks


def units_remedy(source: str, patterns: Sequence[str], unit: str, is_file: bool = True) -> str:
    """What to do about the scenario columns that these patterns match."""
    if not is_file or source.lower().endswith((".h5", ".hdf5", ".hdf")):
        why = ", since an HDF5 file takes no units" if is_file else ""
        return f"divide them by {'10,000' if unit == 'bp' else '100'}{why}"
    entries = listing(f'"{pattern}" = "{unit}"' for pattern in patterns)
    return f"set units = {{ {entries} }} in [scenarios]"


@dataclass(frozen=True)
class ShockSizes:
    """What judging needs of each column of some scenarios."""

    count: int
    lowest: Floats
    highest: Floats
    total: Floats  # of the absolute values

    @classmethod
    def of(cls, shocks: Array) -> ShockSizes:
        lowest, highest = shocks.min(axis=0, initial=0), shocks.max(axis=0, initial=0)
        return cls(len(shocks), *np.array([lowest, highest, np.abs(shocks).sum(axis=0)], np.float64))

    def __add__(self, other: ShockSizes) -> ShockSizes:
        lowest, highest = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return ShockSizes(self.count + other.count, lowest, highest, self.total + other.total)


def _too_large(factors: Sequence[Factor | None], typical: Floats, market: Market, slack: float) -> list[int]:
    """The columns whose usual shock is too large. A curve that stands high may move by its own level."""
    limits = np.array(
        [_shock_limits(each.name, market).typical_shock if each else np.inf for each in factors]
    )
    found = []
    for column in np.flatnonzero(typical > slack * limits).tolist():
        name = (factors[column] or Factor("")).name
        level = market.levels.get(name) if kind_of(name) in CURVE_KINDS else None
        if level is None or typical[column] > slack * min(np.abs(level.values).max(), 0.15):
            found.append(column)
    return found


def _by_kind(
    factors: Sequence[Factor | None], columns: Sequence[int]
) -> Iterator[tuple[list[int], list[str]]]:
    """Those of each kind, with patterns for `units`: the kind's if most of it is among them."""
    kinds = [kind_of(factor.name) if factor else "" for factor in factors] if columns else []
    by_kind = defaultdict(list)
    for column in columns:
        by_kind[kinds[column]].append(column)
    for kind, own in by_kind.items():
        patterns = {pattern_of(factors[column] or Factor("")) for column in own}
        is_most = len(patterns) > 1 and 2 * len(own) > kinds.count(kind)
        yield own, [f"{kind}/*"] if is_most else sorted(patterns)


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
    scaled = sorted({*_too_large(factors, typical, market, 1 if sizes.count >= _FEW else 2), *in_percent})
    warnings, trust = [], f" {TRUST}" if is_file else ""
    for own, patterns in _by_kind(factors, scaled):
        worst = max(own, key=typical.__getitem__)
        unit = "bp" if kinds[worst] in CURVE_KINDS and not is_log[worst] and typical[worst] > 2 else "percent"
        warnings.append(
            f"{source}, column {listing((repr(columns[at]) for at in own), 4)}: shocks are decimals, so"
            f" {extreme[worst]:g} is priced as {_amount(columns[worst], extreme[worst], rules)}. If these"
            f" are in {'basis points' if unit == 'bp' else 'percent'},"
            f" {units_remedy(source, patterns, unit, is_file)}.{trust}"
        )
    size = np.where(is_log, np.log1p(np.abs(extreme)), np.abs(extreme))
    usual = np.where(is_log, np.log1p(np.maximum(typical, 0)), typical)
    limits = np.array([_shock_limits(each.name, market).single_shock if each else np.inf for each in factors])
    odd = np.setdiff1d(np.flatnonzero((size > limits) & (size > _OUTLIER * usual)), scaled).tolist()
    if odd:
        worst = max(odd, key=lambda at: size[at] / limits[at])
        others = [columns[at] for at in odd if at != worst]
        warnings.append(
            f"{source}, scenario {scenario_with(worst, extreme[worst])}, column {columns[worst]!r}:"
            f" {extreme[worst]:g} is priced as {_amount(columns[worst], extreme[worst], rules)}, far"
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


def check_deviations(
    table: Table, column: str, factors: Sequence[str], values: Floats, market: Market
) -> None:
    table.reject(values < 0, column, "is a standard deviation, and must not be negative")
    if (is_large := values > np.array([_shock_limits(factor, market).deviation for factor in factors])).any():
        table.reject(
            is_large & table.bare(column),
            column,
            "is likely a percentage or basis points; write its unit, as in 1.2% or 40bp, or if the whole"
            " column"
            f' is in one unit, set units = {{ {column} = "percent" }} or "bp" for this file',
        )


def deviation_warnings(
    locate: Callable[[int], str], factors: Sequence[Factor | None], deviations: Floats, market: Market
) -> list[str]:
    """Of the standard deviations that scenarios are drawn with."""
    warnings = []
    for own, _ in _by_kind(factors, _too_large(factors, _MEAN_SIZE * deviations, market, 1)):
        worst = max(own, key=deviations.__getitem__)
        others = sorted({(factors[at] or Factor("")).name for at in own if at != worst})
        warnings.append(
            f"{locate(worst)} is drawn with a standard deviation of"
            f" {_size(factors[worst], deviations[worst], market)}"
            f"{f' (likewise {listing(others, 4)})' if others else ''}. Shocks are decimals, so check the"
            f" units: in percent, a deviation is 100 times too large, and a covariance 10,000 times. {TRUST}"
        )
    return warnings


def mean_warnings(
    columns: Sequence[str], factors: Sequence[Factor | None], means: Floats, market: Market
) -> list[str]:
    warnings = []
    for own, _ in _by_kind(factors, _too_large(factors, np.abs(means), market, 1)):
        worst = max(own, key=lambda at: abs(means[at]))
        warnings.append(
            f"[scenarios.factors]: {listing((columns[at] for at in own), 4)} is drawn with a mean of up to"
            f" {_size(factors[worst], means[worst], market)}. Shocks are decimals, so check the units, or"
            f' write them as in "5%" or "20bp". {TRUST}'
        )
    return warnings


def _size(factor: Factor | None, size: float, market: Market) -> str:
    is_money = (
        factor and kind_of(factor.name) in ("spot", "fx") and not market.shock_rules.is_ordinary(factor.name)
    )
    return f"{size:,g}" if is_money else f"{size:.1%}"


def is_bare_stress_refused(factor: str, shock: float, market: Market) -> bool:
    least, most = _shock_limits(factor, market).stress
    return not least <= shock <= most


def basis_points_doubt(factor: str, shock: float) -> str:
    """Words that can follow a shock in basis points to a relative factor."""
    return (
        f"is in basis points, but these {kind_of(factor.lower())}/ shocks are relative: it multiplies the"
        f" level by {1 + shock:.10g}, and does not add {shock:.10g} to it. If that is meant, write it as"
        f" {100 * shock:.10g}%"
    )


def stress_doubt(factor: str, shock: float, unit: str, market: Market) -> str | None:
    """Words that can follow a stress's entry, whose unit is "%", "bp" or empty."""
    limits, rules = _shock_limits(factor, market), market.shock_rules
    if rules.of(factor).is_relative:
        return basis_points_doubt(factor, shock) if unit == "bp" and shock else None
    if is_relative(factor):
        is_percent_of_price = unit == "%" and shock and kind_of(factor) != "vol"
        if is_percent_of_price or (not unit and abs(shock) > limits.jump):
            return f"is priced as {_amount(factor, shock, rules)}, since {factor} takes absolute shocks"
        return None
    if abs(shock) > (0.5 if unit and limits is not _NO_LIMITS else limits.jump):
        remedy = (
            "check its unit" if unit else f'write "{shock:g}%" or "{100 * shock:g}%" to say which is meant'
        )
        return f"moves the curve by {1e4 * shock:+,.0f}bp; {remedy}"
    return None


# Histories


def history_warnings(
    history: str, columns: Sequence[str], steps: Floats, dates: Array, days: Ints, is_judged: Mask
) -> list[str]:
    """`steps` are the changes of level, or log level, up to each of `dates`, and take so many `days`."""
    sizes, jump = np.abs(steps), np.array([_limits(column).jump for column in columns])
    warnings, jumps = [], []
    if not len(steps):
        return []
    is_rate = np.array([_limits(column) is _RATE for column in columns]) & is_judged
    is_fast = np.count_nonzero(sizes > _RATE_IN_A_DAY * np.sqrt(days)[:, None], axis=0) > max(
        len(steps) / 2, 4
    )
    if fast := np.flatnonzero(is_rate & is_fast).tolist():
        warnings.append(
            f"{history}: {listing((columns[at] for at in fast), 4)} usually moves by"
            f" {1e4 * np.median(sizes[:, fast[0]]):,.0f}bp from one row to the next. If its levels are in"
            " percent,"
            f' set units = {{ "{name_of(columns[fast[0]])}*" = "percent" }} for that table. {TRUST}'
        )
    for column in np.flatnonzero((sizes.max(axis=0) > jump) & is_judged & ~(is_rate & is_fast)).tolist():
        own = sizes[:, column]
        others = np.delete(own, np.argmax(own))
        usual = np.median(others[others > 0]) if others.any() else 0
        # A move of three times the limit is doubtful however wild the factor.
        rows = np.flatnonzero(own > np.clip(_OUTLIER * usual, jump[column], 3 * jump[column]))
        jumps += [(own[row] / jump[column], row, column) for row in rows.tolist()]
    if jumps:
        jumps.sort(reverse=True)
        moves = (
            f"{columns[column]} moves by {_step_amount(columns[column], steps[row, column])} on {dates[row]}"
            for _, row, column in jumps
        )
        skipped = ", ".join(str(dates[row]) for row in sorted({row for _, row, _ in jumps[:_JUMPS_NAMED]}))
        warnings.append(
            f"{history}: {listing(moves, _JUMPS_NAMED)}. That may be a split, a change of units or a bad"
            f" quote: correct the history, or leave the move out with skip_moves = [{skipped}] in"
            f" [scenarios], or in its `history`. {TRUST}"
        )
    return warnings


def _step_amount(column: str, step: float) -> str:
    return _amount(column, math.expm1(step) if is_relative(column) else step)
