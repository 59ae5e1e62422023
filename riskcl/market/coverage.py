"""Checks scenario columns against the market and the book, so that no risk goes missing through a typo."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from riskcl.errors import Faults, listing, suggestion
from riskcl.market.factors import Factor, inverse_pair, is_relative, kind_of, parse_factor, spellings
from riskcl.market.market import Market
from riskcl.market.shocks import ShockLayout

Locate = Callable[[int], str]  # where the user named the column at a position, to begin a message


@dataclass(frozen=True)
class CoverageRules:
    """The config's exceptions, as shell patterns."""

    ignore: Sequence[str] = ()
    unshocked: Sequence[str] = ()
    shocks_from: Mapping[str, str] = field(default_factory=dict)

    def for_stresses(self) -> CoverageRules:
        """A stress shocks only what it names."""
        return replace(self, unshocked=("*",))


@dataclass(frozen=True)
class Coverage:
    layout: ShockLayout
    ignored: list[str]
    unshocked: list[str]


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(spelling, pattern) for spelling in spellings(name) for pattern in patterns)


def _name_of(column: str) -> str:
    kind, *parts = (part.strip() for part in column.split("/"))
    return f"{kind.lower()}/{parts[0]}" if parts else column


def _is_wanted(name: str, market: Market, rules: CoverageRules) -> bool:
    return market.knows(name) or not set(spellings(name)).isdisjoint(rules.shocks_from.values())


def is_ignored(column: str, market: Market, rules: CoverageRules) -> bool:
    """`ignore` only excuses what the market lacks, so a wide pattern cannot remove real risk."""
    name = _name_of(column)
    return _matches(name, rules.ignore) and not _is_wanted(name, market, rules)


def _parse_columns(
    columns: Sequence[str], locate: Locate, market: Market, rules: CoverageRules, remedy: str, faults: Faults
) -> tuple[list[Factor | None], list[str]]:
    factors: list[Factor | None] = [None] * len(columns)
    ignored: set[str] = set()
    seen: dict[tuple[object, ...], int] = {}
    unknown: list[tuple[int, str]] = []
    for position, column in enumerate(columns):
        if rules.ignore and is_ignored(column, market, rules):
            ignored.add(_name_of(column))
            continue
        try:
            factor = parse_factor(column, market.valuation_date)
        except ValueError as error:
            faults.add(f"{locate(position)} {error}")
            continue
        if not _is_wanted(factor.name, market, rules):
            unknown.append((position, factor.name))
            continue
        point = min(spellings(factor.name)), factor.time, factor.second
        if point in seen:
            first = seen[point]
            other = repr(columns[first])
            if columns[first] == column:  # in two rows or two tables, so only its place tells it apart
                other = f"in {locate(first).rpartition(', column')[0]}"
            faults.add(f"{locate(position)} is the same factor as {other}; keep one of them")
        seen[point] = position
        factors[position] = factor
    lacking = (  # made only if shown, since each suggestion searches the whole market
        f"{locate(position)} shocks {name}, which the market lacks{suggestion(name, market.levels)};"
        f" correct it, or {remedy}"
        for position, name in unknown
    )
    faults.add_many(lacking, len(unknown))
    return factors, sorted(ignored)


def _in_header(columns: Sequence[str], source: str) -> Locate:
    return lambda position: f"{source}, column {columns[position]!r}:"


def layout_of(columns: Sequence[str], source: str, market: Market) -> ShockLayout:
    """The layout of columns that shock only what they name."""
    faults = Faults()
    factors, _ = _parse_columns(
        columns, _in_header(columns, source), market, CoverageRules(), "leave it out", faults
    )
    faults.raise_if_any()
    return ShockLayout(factors, {}, market.log_linear_names)


def _loans(own: ShockLayout, names: Collection[str], rules: CoverageRules, faults: Faults) -> dict[str, str]:
    lent = {}
    for pattern, lender in rules.shocks_from.items():
        place = f"[scenarios] shocks_from, {pattern!r}"
        if not own.shocks(lender):
            faults.add(f"{place}: no scenario column shocks {lender!r}, so it has nothing to lend")
        elif pattern in names and own.shocks(pattern):
            faults.add(f"{place}: the scenarios shock it already; remove this entry or those columns")
        has_tenors = any(f and f.name == lender and f.time is not None for f in own.factors)
        for name in names:
            if not _matches(name, [pattern]) or own.shocks(name) or name in lent:
                continue
            as_named = fnmatchcase(name, pattern)
            if (
                (is_relative(name) != is_relative(lender) and kind_of(name) != "driver")
                or (kind_of(name) == "fx") != (kind_of(lender) == "fx")
                or (has_tenors and kind_of(name) in ("spot", "driver"))
            ):
                faults.add(f"{place}: the shocks of {lender} do not suit {name}; name one of its own kind")
            lent[name] = lender if as_named else inverse_pair(lender)
    return lent


def check_coverage(
    columns: Sequence[str],
    source: str,
    market: Market,
    dependencies: Mapping[str, Sequence[str]],
    rules: CoverageRules,
    faults: Faults,
    locate: Locate | None = None,
) -> Coverage:
    """Check names both ways. `dependencies` gives the ids that depend on each name."""
    locate = locate or _in_header(columns, source)
    factors, ignored = _parse_columns(columns, locate, market, rules, "list it in [scenarios] ignore", faults)
    lent = _loans(ShockLayout(factors), dependencies, rules, faults)
    layout = ShockLayout(factors, lent, market.log_linear_names)
    unshocked = []
    for name, ids in sorted(dependencies.items()):
        if layout.shocks(name) or (kind_of(name) == "dividend" and name not in market.levels):
            continue
        if _matches(name, rules.unshocked):
            unshocked.append(name)
        else:
            faults.add(
                f"{source}: no column shocks {name}, on which {listing(ids, 3)} depend(s); add a column, list"
                " it in [scenarios] unshocked, or lend it another name's shocks with shocks_from"
            )
    return Coverage(layout, ignored, unshocked)
