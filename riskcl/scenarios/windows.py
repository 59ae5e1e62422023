"""The dates of a history that a window holds, and the rows that each move spans."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from riskcl.arrays import Dates, Ints, Mask
from riskcl.errors import InputError, listing
from riskcl.market.dates import DAY, add_months, days_between, parse_period
from riskcl.market.history import History

Gaps = Literal["drop", "previous", "interpolate", "error"]
LONGEST_CLOSURE = 10  # days for which a market may be shut: a longer silence is missing data
_SLOW_STEP = 5  # days between the quotes of a weekly or monthly name, at least; and how far its dates wander


@dataclass(frozen=True)
class Sampling:
    """Which moves to take from a history."""

    start: datetime.date | None = None
    end: datetime.date | None = None  # default: the valuation date
    window: int | str | None = None  # the latest so many moves, or a period back from `end`
    horizon: int | str = 1  # rows, or a period
    calendar: str | None = None  # the horizon counts its business days; without one, rows
    overlapping: bool = True
    gaps: Gaps = "drop"
    # By name or pattern, dates on which it counts as unchanged. Under "", dates that no move may span.
    skip_moves: Mapping[str, Sequence[datetime.date]] = field(default_factory=dict)


def window_ends(sampling: Sampling, today: np.datetime64) -> tuple[np.datetime64 | None, np.datetime64]:
    end = today if sampling.end is None else np.datetime64(sampling.end, "D")
    if isinstance(sampling.window, str):
        return np.datetime64(str(_before(end, sampling.window))), end
    return None if sampling.start is None else np.datetime64(sampling.start, "D"), end


def window_dates(history: History, start: np.datetime64 | None, end: np.datetime64) -> Dates:
    quoted = history.dates[~history.gaps.all(axis=1)]
    dates = quoted[(quoted <= end) & (start is None or quoted >= start)]
    span = f"its values run from {quoted[0]} to {quoted[-1]}" if len(quoted) else "it has no values"
    is_covered = len(dates) > 0 and quoted[-1] >= end - LONGEST_CLOSURE * DAY
    is_covered = is_covered and (start is None or quoted[0] <= start + LONGEST_CLOSURE * DAY)
    if is_covered and len(quoted) > 1:  # rows beyond an end of the window may hide a hole at that end
        short = max(days_between(dates[-1], end), 0 if start is None else days_between(start, dates[0]))
        is_covered = short <= longest_step(quoted)
        span = f"its values there run from {dates[0]} to {dates[-1]}"
    if not is_covered:
        window = f"up to {end}" if start is None else f"{start} to {end}"
        raise InputError(
            f"{history.name}: does not cover the window {window}: {span}; set `start`, `end` or `window`"
        )
    return dates


def spans(dates: Dates, sampling: Sampling) -> tuple[Ints, Ints]:
    """The first and last row of each move, the latest move first."""
    last = np.arange(len(dates))
    if isinstance(sampling.horizon, int):
        first = last - sampling.horizon
        is_move = first >= 0
    else:
        wanted = _before(dates, sampling.horizon)
        # Daily rows give the latest on or before the date. Weeks and month ends wander to either side of it.
        step = usual_step(dates)
        ahead = min(int(step) // 2, _SLOW_STEP) if step >= _SLOW_STEP else 0
        first = np.searchsorted(dates, wanted + ahead * DAY, side="right") - 1
        is_move = (
            (first >= 0) & (first < last) & (days_between(dates[first], wanted) <= (ahead or LONGEST_CLOSURE))
        )
    rows = last[is_move][::-1]
    if not sampling.overlapping:
        separate: list[int] = []
        for row in rows.tolist():
            if not separate or row <= first[separate[-1]]:
                separate.append(row)
        rows = np.array(separate, np.int64)
    return first[rows], rows


def _before(dates: Dates | np.datetime64, period: str) -> Dates:
    months, days = parse_period(period) or (0, 0)
    return add_months(dates, -months) - days * DAY


def usual_step(dates: Dates) -> float:
    return float(np.median(days_between(dates[:-1], dates[1:]))) if len(dates) > 1 else 0.0


def longest_step(dates: Dates) -> float:
    """Days between rows beyond which some are missing, in a daily table or a monthly one."""
    return max(LONGEST_CLOSURE, 1.8 * usual_step(dates))


def slowest_name(history: History, dates: Dates) -> tuple[str, Dates] | None:
    """The name that is quoted least often, with its dates, if it is weekly or slower."""
    is_inside = np.isin(history.dates, dates)
    own = {name: is_inside & ~np.isnan(each.values).all(axis=1) for name, each in history.quotes.items()}
    name = min(own, key=lambda name: np.count_nonzero(own[name]))
    return (name, history.dates[own[name]]) if usual_step(history.dates[own[name]]) >= _SLOW_STEP else None


def steps_on(history: History, dates: Dates, days: Sequence[datetime.date]) -> Mask:
    """The rows whose step from the row before takes in one of these days."""
    wanted = np.array(days, "datetime64[D]")
    if len(lacking := wanted[~np.isin(wanted, np.union1d(history.dates, dates))]):
        raise InputError(
            f"{history.name}: has no row for {listing(lacking)}, which skip_moves names; correct it"
        )
    return np.isin(np.arange(len(dates)), np.searchsorted(dates, wanted)) & (np.arange(len(dates)) > 0)
