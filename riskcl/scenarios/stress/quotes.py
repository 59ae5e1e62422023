"""A stress that is stated as moves of the market's quotes."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import Faults, listing, suggestion
from riskcl.market.factors import Factor, inverse_pair, kind_of, name_of, parse_factor, spellings
from riskcl.market.market import Market
from riskcl.market.quoting.moved_quotes import Quoted, merged
from riskcl.scenarios.stress.named import Stress, in_rules_terms, is_pattern


def _quoted_names(text: str, quoted: Quoted) -> list[str]:
    """Those that an entry stands for. Raises ValueError with words that can follow it."""
    entry = "/".join(text.split("/")[:2])
    if is_pattern(entry):  # forward points are in pips, so no move that suits other curves suits them
        names = [
            name for name in quoted.names if fnmatchcase(name, entry) and not quoted[name].convention.pair
        ]
    else:
        names = [name for name in spellings(name_of(entry)) if name in quoted.names]
    if not names:
        raise ValueError(
            f"is no curve or FX rate of the market{suggestion(entry, quoted.names)}; correct it, or give it"
            " among the stress's other shocks"
        )
    return sorted(names)


def quote_moves(
    place: str, entries: Mapping[str, float], market: Market, faults: Faults
) -> dict[str, Floats]:
    """By name, one row. A pattern passes over a whole curve, or one quote, that another entry has moved."""
    quoted, moves, entry_of, seen = Quoted(market), dict[str, Floats](), dict[str, str](), set()
    entry_of_point: dict[Factor, str] = {}
    for text, move in sorted(entries.items(), key=lambda entry: is_pattern(entry[0])):
        entry = "/".join(text.split("/")[:2])
        try:
            for name in _quoted_names(text, quoted):
                if entry_of.get(name, entry) != entry and is_pattern(entry):
                    continue
                if text == entry:
                    entry_of.setdefault(name, entry)
                own = quoted[name]
                point = parse_factor(
                    name + text[len(entry) :], market.valuation_date, own.convention.quotes_in_years
                )
                if entry_of_point.setdefault(point, entry) != entry and is_pattern(entry):
                    continue
                if point.time is not None and point not in own.factors:
                    tenors = listing((each.split("/")[-1] for each in quoted.texts(name)), 30)
                    raise ValueError(f"is not a quote of {name}; name one of {tenors}")
                if point in seen:
                    raise ValueError("is given twice, in two spellings; keep one")
                if kind_of(name) == "fx" and move <= -1:
                    raise ValueError("would take an FX rate to zero; a move of it is relative, and above -1")
                seen.add(point)
                is_inverse = kind_of(name) == "fx" and name_of(entry) == inverse_pair(name)
                is_moved = np.array([[point.time is None or point == factor for factor in own.factors]])
                moves[name] = moves.get(name, 0.0) + is_moved * (1 / (1 + move) - 1 if is_inverse else move)
        except ValueError as error:
            faults.add(f"{place}, {text!r}: {error}")
    return moves


def with_quote_moves(
    place: str, stress: Stress, moves: Mapping[str, Floats], market: Market, faults: Faults
) -> Stress:
    """A name that is only built on moved quotes keeps any shocks that it is given, or that it follows."""
    given = {name for factor in stress for name in spellings(factor.name)}
    if doubled := sorted(given.intersection(moves)):
        faults.add(f"{place}: moves the quotes of {listing(doubled)}, and shocks it too; keep one of the two")
    try:
        rebuilt = Quoted(market).shocks(moves) if moves else {}
    except ValueError as error:
        faults.add(f"{place}: {error}; check their units")
        return stress
    rebuilt = {name: rows for name, rows in rebuilt.items() if name in moves or any(rows[0].values())}

    def is_led(name: str) -> bool:
        leader = market.leader(name)
        return leader is not None and (leader in given or leader in rebuilt or is_led(leader))

    shocks = merged(own for name, [own] in rebuilt.items() if name in moves or not is_led(name))
    shocks = in_rules_terms(shocks, market) if market.shock_rules else shocks
    return {factor: shock for factor, shock in shocks.items() if factor.name not in given} | stress
