"""Reading the shock of a factor that a user names in a cell."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riskcl.errors import suggestion
from riskcl.instruments.observables import Reads, SignalTable
from riskcl.market.factors import kind_of


def named_reads(texts: Sequence[str], signals: SignalTable) -> tuple[Reads, dict[int, str]]:
    """For `level_shock`: each factor's read, and the problem with each bad one, which gets a stand-in."""
    places = np.zeros((len(texts), 3))
    problems = {}
    for code, text in enumerate(texts):
        try:
            places[code] = _place(text, signals)
        except ValueError as error:
            problems[code] = str(error)
            places[code, 0] = signals.number("ratio")
    return Reads(places[:, 0].astype(np.int64), places[:, 1], places[:, 2]), problems


def _place(text: str, signals: SignalTable) -> tuple[int, float, float]:
    market = signals.market
    factor = market.factor(text)
    name = factor.name
    if kind_of(name) == "fx" and (path := market.fx_path(name[3:6], name[6:])):
        return signals.number("ratio", path), 0.0, 0.0
    if not market.knows(name):
        raise ValueError(f"is not in the market{suggestion(name, market.levels)}")
    return signals.number("level", [(name, 1)]), factor.time or 0.0, factor.second or 0.0
