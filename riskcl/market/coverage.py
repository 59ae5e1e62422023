"""Checks scenario columns against the market and the book, so that no risk goes missing through a typo."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from riskcl.errors import Faults, listing, suggestion
from riskcl.market.factors import CREDIT, Factor, inverse_pair, is_relative, kind_of, name_of, spellings
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import keys_for
from riskcl.market.shocks import ShockLayout

Locate = Callable[[int], str]  # where the user named the column at a position, to begin a message
NO_COLUMN = ("column", "a column")  # what a source lacks for an unshocked name, and what to add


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
    needed: list[str]  # the names that the book depends on


def _matches(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(
        fnmatchcase(spelling, pattern) for spelling in spellings(name) for pattern in patterns
    )


def _is_wanted(name: str, market: Market, rules: CoverageRules) -> bool:
    return market.knows(name) or not set(spellings(name)).isdisjoint(rules.shocks_from.values())


def is_ignored(column: str, market: Market, rules: CoverageRules) -> bool:
    """`ignore` only excuses what the market lacks, so a wide pattern cannot remove real risk."""
    name = name_of(column)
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
            ignored.add(name_of(column))
            continue
        try:
            factor = market.factor(column)
        except ValueError as error:
            faults.add(f"{locate(position)} {error}")
            continue
        if not _is_wanted(factor.name, market, rules):
            unknown.append((position, factor.name))
            continue
        point = min(spellings(factor.name)), factor.time, factor.second, factor.is_final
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


def layout_of(
    columns: Sequence[str],
    source: str,
    market: Market,
    names: Collection[str],
    shocks_from: Mapping[str, str],
) -> ShockLayout:
    """The layout of columns that shock only what they name, and those of `names` that borrow from them."""
    faults, rules = Faults(), CoverageRules(shocks_from=shocks_from)
    factors, _ = _parse_columns(columns, _in_header(columns, source), market, rules, "leave it out", faults)
    lent = loans(ShockLayout(factors), names, market, shocks_from, faults)
    faults.raise_if_any()
    return ShockLayout.of(market, factors, lent)


def loans(
    own: ShockLayout, names: Collection[str], market: Market, shocks_from: Mapping[str, str], faults: Faults
) -> dict[str, str]:
    """For each name with no column, the name whose columns move it.

    An entry of `shocks_from` that names it comes first, then the name that it follows, then a pattern.
    """
    offers = {pattern: lender for pattern, lender in shocks_from.items() if own.shocks(lender)}
    places = {pattern: place for place, pattern in enumerate(offers)}
    with_tenors = {factor.name for factor in own.factors if factor and factor.time is not None}

    def lender_of(name: str) -> str | None:
        if own.shocks(name):
            return name
        leader = market.leader(name) if offers.keys().isdisjoint(spellings(name)) else None
        if leader and (found := lender_of(leader)):
            return found
        if (pattern := min(keys_for(name, offers), key=places.__getitem__, default=None)) is None:
            return None
        lender = offers[pattern]
        if (
            (is_relative(name) != is_relative(lender) and kind_of(name) != "driver")
            or (kind_of(name) == "fx") != (kind_of(lender) == "fx")
            or (lender in with_tenors and kind_of(name) in ("spot", "driver"))
        ):
            faults.add(
                f"[scenarios] shocks_from, {pattern!r}: the shocks of {lender} do not suit {name};"
                " name one of its own kind"
            )
        return lender if name == pattern or fnmatchcase(name, pattern) else inverse_pair(lender)

    lenders = {
        name: lender_of(name) for name in (names if offers or market.follows else ()) if name != CREDIT
    }
    return {name: lender for name, lender in lenders.items() if lender and lender != name}


def _check_loans(own: ShockLayout, names: Collection[str], rules: CoverageRules, faults: Faults) -> None:
    for pattern, lender in rules.shocks_from.items():
        place = f"[scenarios] shocks_from, {pattern!r}"
        if not own.shocks(lender):
            faults.add(f"{place}: no scenario column shocks {lender!r}, so it has nothing to lend")
        elif pattern in names and own.shocks(pattern):
            faults.add(f"{place}: the scenarios shock it already; remove this entry or those columns")


def check_coverage(
    columns: Sequence[str],
    source: str,
    market: Market,
    dependencies: Mapping[str, Sequence[str]],
    rules: CoverageRules,
    faults: Faults,
    locate: Locate | None = None,
    lacking: tuple[str, str] = NO_COLUMN,
    rating_curves: Collection[str] = (),
) -> Coverage:
    """Check names both ways. `dependencies` gives the ids that depend on each name.

    `rating_curves` are those that only migration reads. It has a meaning without their shocks.
    """
    locate = locate or _in_header(columns, source)
    factors, ignored = _parse_columns(columns, locate, market, rules, "list it in [scenarios] ignore", faults)
    own = ShockLayout(factors)
    _check_loans(own, dependencies, rules, faults)
    layout = ShockLayout.of(market, factors, loans(own, dependencies, market, rules.shocks_from, faults))
    unshocked, still_ratings = [], []
    needed = sorted(
        name
        for name in dependencies.keys() - {CREDIT}
        if kind_of(name) != "dividend" or name in market.levels
    )
    for name in needed:
        if layout.shocks(name):
            continue
        if _matches(name, rules.unshocked):
            unshocked.append(name)
        elif name in rating_curves:
            still_ratings.append(name)
        else:
            faults.add(
                f"{source}: no {lacking[0]} shocks {name}, on which {listing(dependencies[name], 3)}"
                f" depend{'s' * (len(dependencies[name]) == 1)}; add {lacking[1]}, list it in [scenarios]"
                " unshocked, or lend it another name's shocks with shocks_from"
            )
    if still_ratings:
        faults.warn(
            f"{source}: no {lacking[0]} shocks {listing(still_ratings)}, so migration reads today's level"
            f" there; add {lacking[1]}, list it in [scenarios] unshocked, or lend it shocks by shocks_from"
        )
    return Coverage(layout, ignored, sorted(unshocked + still_ratings), needed)
