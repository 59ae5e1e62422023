"""A named stress that is the history's move between two dates."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riskcl.errors import Faults, InputError, listing
from riskcl.market.coverage import CoverageRules, is_ignored
from riskcl.market.factors import spellings
from riskcl.market.history import History
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import key_for
from riskcl.scenarios.historical import move_between
from riskcl.scenarios.stress.named import Stress
from riskcl.scenarios.windows import Sampling


def historical_stress(
    place: str,
    history: History,
    dates: Sampling,
    market: Market,
    rules: CoverageRules,
    trusted: Sequence[str],
    faults: Faults,
) -> Stress:
    """Each name moves at the tenors that are quoted on both dates."""
    ends, own = np.array([dates.start, dates.end], "datetime64[D]"), Faults()
    try:
        history.require_rows(ends)
        history = history.of_names(lambda name: not is_ignored(name, market, rules))
        quoted = history.quoted_on(ends)
        excused = dict.fromkeys([*rules.unshocked, *rules.shocks_from])
        absent = [name for name in history.quotes if name not in quoted.quotes]
        lacking = [name for name in absent if not (key_for(name, excused) or market.leader(name))]
        if lacking or not quoted.quotes:
            raise InputError(
                f"{history.name}: does not quote {listing(lacking or absent)} on both {ends[0]} and"
                f" {ends[1]}; choose other dates, or list such names in [scenarios] unshocked"
            )
        move = move_between(quoted, dates, market, trusted, own)
    except InputError as error:
        faults.add(f"{place}: {error}")
        return {}
    kept = set(quoted.columns)
    if left := [text for text in history.of_names(quoted.quotes.__contains__).columns if text not in kept]:
        own.warn(f"{listing(left)} lacks a value on one of its dates, so the other tenors give that move")
    known = {each for name in history.quotes for each in spellings(name)}
    if still := [
        name for name in market.levels if not (name in known or key_for(name, excused) or market.leader(name))
    ]:
        own.warn(f"the history lacks {listing(still)}, which it leaves still; list these in unshocked")
    for warning in own.warnings:
        faults.warn(f"{place}: {warning}")
    return dict(zip(map(market.factor, move.columns), move.shocks[0].tolist(), strict=True))
