"""Named stresses, each on its own pillars, gathered into one set of columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import permutations

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import Faults, InputError
from riskcl.market.curves import Surface
from riskcl.market.factors import Factor, inverse_pair, kind_of, spellings
from riskcl.market.market import Market
from riskcl.market.shock_rules import ShockRules
from riskcl.scenarios.source import BELOW_ZERO, ArrayScenarios

Stress = dict[Factor, float]


def is_pattern(text: str) -> bool:
    return not set(text).isdisjoint("*?[")


def named_stress(place: str, shocks: Mapping[str, float], market: Market, faults: Faults) -> Stress:
    """A pattern stands for the market's names that it matches, less those that an earlier entry shocks.

    Names that are written out come before all patterns.
    """
    stress: Stress = {}
    entry_of: dict[str, str] = {}  # the name or pattern that shocks each name
    for text, shock in sorted(shocks.items(), key=lambda entry: is_pattern(entry[0])):
        entry = "/".join(text.split("/")[:2])
        try:
            for name in _matching(entry, market) if is_pattern(entry) else [entry]:
                factor = market.factor(name + text[len(entry) :])
                first_entry = entry_of.setdefault(_either_way(factor.name), entry)
                if first_entry != entry and is_pattern(entry):
                    continue
                if shock < (lowest := market.lowest_shock(factor.name)):
                    is_ordinary = market.shock_rules.is_ordinary(factor.name)
                    problem = (
                        BELOW_ZERO
                        if is_ordinary
                        else f"would make {factor.name} negative: it is at {-lowest:g}"
                    )
                    raise ValueError(f"{shock:g} {problem}")
                if factor in stress or (first_entry != entry and kind_of(factor.name) == "fx"):
                    raise ValueError("is given twice, in two spellings; keep one")
                stress[factor] = shock
        except ValueError as error:
            faults.add(f"{place}, {text!r}: {error}")
    return stress


def _either_way(name: str) -> str:
    return min(name, inverse_pair(name)) if kind_of(name) == "fx" else name


def _matching(pattern: str, market: Market) -> list[str]:
    names = list(market.levels)
    inverses = [inverse_pair(name) for name in names if kind_of(name) == "fx"]
    matching = (name for name in [*names, *_implied(names), *inverses] if fnmatchcase(name, pattern))
    found = [name for name in dict.fromkeys(matching) if market.knows(name)]
    found = [name for name in found if name not in inverses or inverse_pair(name) not in found]
    if not found:
        raise ValueError("matches no name in the market; correct or remove it")
    return found


def _implied(names: list[str]) -> Iterator[str]:
    """Names that a trade may read though the market has no row: its own volatility, or a zero dividend."""
    currencies: set[str] = set()
    for kind, _, own in (name.partition("/") for name in names):
        if kind == "spot":
            yield from (f"vol/{own}", f"dividend/{own}")
        elif kind == "rate":
            yield from (f"vol/{own}-CAP", f"vol/{own}-SWAPTION")
        elif kind == "fx":
            currencies |= {own[:3], own[3:]}
    yield from (f"vol/{first}{second}" for first, second in permutations(sorted(currencies), 2))


def nameable(factor: Factor, market: Market) -> Factor:
    """The nearest point that a tenor of this name stands for. Another name's tenors may count otherwise."""
    return market.factor(market.factor_text(factor))


def _with_followers(stress: Stress, followers: Collection[str], market: Market) -> Stress:
    """A name that has columns borrows none, so it is given its leader's shocks where a stress omits it."""
    own: dict[str, Stress] = defaultdict(dict)
    for factor, shock in stress.items():
        own[factor.name][factor] = shock
    whole = dict(stress)
    for name in followers:
        leader: str | None = name
        while leader and own.keys().isdisjoint(spellings(leader)):
            leader = market.leader(leader)
        if leader and leader != name:
            if market.shock_rules.of(name) != market.shock_rules.of(leader):
                raise InputError(
                    f"[scenarios.factors]: {name} takes the shocks of {leader} in some stresses and has its"
                    " own in others; give both the same `shocks` and `shift`"
                )
            # A pair that the stress names the other way round moves its follower that way round too.
            follower, leader = (name, leader) if leader in own else (inverse_pair(name), inverse_pair(leader))
            whole |= {
                nameable(replace(at, name=follower), market): shock for at, shock in own[leader].items()
            }
    return whole


@dataclass(kw_only=True)
class Stresses(ArrayScenarios):
    named: Sequence[Collection[str]]  # by stress: the names that it gives a shock, if only of zero


def stress_scenarios(name: str, stresses: Mapping[str, Stress], market: Market) -> Stresses:
    """A stress is interpolated on the pillars that it names, whatever pillars the others name."""
    shocked_names = {each for own in stresses.values() for at in own for each in spellings(at.name)}
    followers = [each for each in market.follows if each in shocked_names]
    stresses = {label: _with_followers(own, followers, market) for label, own in stresses.items()}
    # As in a scenario file, a name's flat, by-tenor and by-strike shocks interpolate apart and then add.
    parts: dict[tuple[str, bool, bool, bool], dict[int, Stress]] = defaultdict(lambda: defaultdict(dict))
    pairs: dict[str, str] = {}  # each currency pair, in the direction in which it first appears
    for row, stress in enumerate(stresses.values()):
        for factor, shock in stress.items():
            if kind_of(factor.name) == "fx":
                pair = pairs.setdefault(_either_way(factor.name), factor.name)
                if pair != factor.name:
                    own_scale, scale = (market.shock_scales(at, np.zeros(1))[0] for at in (factor.name, pair))
                    factor, shock = Factor(pair), (1 / max(1 + shock * own_scale, 1e-12) - 1) / scale
            parts[factor.name, factor.time is None, factor.second is None, factor.is_final][row][factor] = (
                shock
            )
    factors: list[Factor] = []
    blocks = [np.zeros((len(stresses), 0))]
    for (shocked, _, _, is_final), rows in parts.items():
        times = sorted({factor.time for own in rows.values() for factor in own}, key=lambda at: at or 0)
        seconds = sorted({factor.second for own in rows.values() for factor in own}, key=lambda at: at or 0)
        grid = [Factor(shocked, time, second, is_final) for time in times for second in seconds]
        block = np.zeros((len(stresses), len(grid)))
        for row, own in rows.items():
            block[row] = _read_at(own, grid, market)
            if any(map(market.is_unused, own)):  # they must not reach the liquid pillars of other stresses
                used = {factor: shock for factor, shock in own.items() if not market.is_unused(factor)}
                count = sum(not market.is_unused(factor) for factor in grid)
                block[row, :count] = _read_at(used, grid[:count], market) if used else 0
        factors += grid
        blocks.append(block)
    return Stresses(
        name=name,
        columns=[market.factor_text(factor) for factor in factors],
        count=len(stresses),
        labels=np.array(list(stresses), object),
        is_stress=True,
        shocks=np.hstack(blocks),
        named=[{factor.name for factor in own} for own in stresses.values()],
    )


def as_final(stress: Stress) -> Stress:
    """The same shocks, to be added to the extrapolated curves with no new fit."""
    return {replace(factor, is_final=True): shock for factor, shock in stress.items()}


def in_rules_terms(stress: Stress, market: Market) -> Stress:
    """Of ordinary shocks, such as those that a regulator states whatever the job's rules are."""
    rules = market.shock_rules
    # A follower would scale a relative shock by its own level, so it gets the changes themselves.
    followers = [name for name, leader in market.follows.items() if not rules.is_ordinary(leader)]
    whole = _with_followers(stress, followers, replace(market, shock_rules=ShockRules()))
    return {
        at: shock / _dividing_scales(at.name, np.array([at.time or 0.0]), market)[0]
        for at, shock in whole.items()
    }


def _dividing_scales(name: str, times: Floats, market: Market) -> Floats:
    try:
        return market.dividing_scales(name, times)
    except ValueError as error:
        raise InputError(f"[scenarios]: a stress {error}; raise its shift") from None


def _read_at(shocks: Stress, grid: list[Factor], market: Market) -> Floats:
    points = sorted((factor.time or 0.0, factor.second or 0.0, shock) for factor, shock in shocks.items())
    times, seconds, values = np.array(points).T
    at_time, at_second = np.array([(factor.time or 0.0, factor.second or 0.0) for factor in grid]).T
    if grid[0].second is None:
        name = grid[0].name
        if market.shock_rules.is_ordinary(name) or np.array_equal(times, at_time):
            return market.curve_through(name, times, values).at(at_time)
        moves = market.curve_through(name, times, values * market.shock_scales(name, times)).at(at_time)
        return moves / _dividing_scales(name, at_time, market)
    return Surface.from_points(times, seconds, values).at(at_time, at_second)
