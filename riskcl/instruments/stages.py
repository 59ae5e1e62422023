"""The stages of a trade's life along a path.

Most trades have one: today's legs, whose reads each say how they are seen from a later date. A product whose
legs change with the date or with an exercise adds further stages.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskcl.arrays import Dates, Ints
from riskcl.instruments.trades import Resolution, Trades
from riskcl.market.dates import days_between

FOR_EVER = 1 << 24  # days


@dataclass(frozen=True)
class Stage:
    """Legs that count from the day `first` to the day before `stop`. Days count from the valuation date."""

    resolution: Resolution  # its instruments are positions in the next three
    instrument: Ints
    first: Ints
    stop: Ints
    is_snapshot: bool = False  # of one day: it has only what is still to come then, so nothing is dropped
    decides: bool = False  # its value is no part of the trade's, but must be positive for the trade to go on


def during(trades: Trades, first: ArrayLike = 0, stop: ArrayLike = FOR_EVER, **kind: Any) -> Trades:
    """The same trades, whose legs will count only on those days."""
    whole, count = trades.resolution, len(trades)
    assert whole.stages is not None, "the book is not being valued on paths"
    own = replace(whole, ids=whole.ids[trades.instrument], rejected=np.zeros(count, bool), legs=[], paid=[])
    days = np.broadcast_to(first, count), np.broadcast_to(stop, count)
    whole.stages.append(Stage(own, trades.instrument, *days, **kind))
    return replace(trades, resolution=own, instrument=np.arange(count))


def seen_on(trades: Trades, dates: Dates, *, decides: bool = False) -> Trades:
    """The same trades, whose legs will count only on each one's date. A trade may come many times."""
    day = days_between(trades.valuation_date, dates)
    return during(trades, day, day + 1, is_snapshot=True, decides=decides)


def dates_before(ends: Dates, dates: Dates) -> tuple[Ints, Dates]:
    """Each trade with each of the `dates` that come before its end."""
    trade, which = np.nonzero(dates < ends[:, None])
    return trade, dates[which]
