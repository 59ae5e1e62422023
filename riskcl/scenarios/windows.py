"""The dates of a history that a window holds, and the rows that each move spans."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal

import numpy as np

from riskcl.arrays import Dates, Ints, Mask
from riskcl.errors import InputError, counted, listing
from riskcl.market.calendars import business_calendar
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

    @classmethod
    def of(cls, keys: object) -> Sampling:
        return cls(**{each.name: getattr(keys, each.name) for each in fields(cls)})

    @property
    def horizon_in_words(self) -> str:
        if not isinstance(self.horizon, int):
            return self.horizon
        if self.calendar is None:
            return counted(self.horizon, "row")
        return f"{counted(self.horizon, 'business day')} of {self.calendar}"


def window_ends(sampling: Sampling, today: np.datetime64) -> tuple[np.datetime64 | None, np.datetime64]:
    end = today if sampling.end is None else np.datetime64(sampling.end, "D")
    if isinstance(sampling.window, str):
        return np.datetime64(str(_before(end, sampling.window))), end
    return None if sampling.start is None else np.datetime64(sampling.start, "D"), end


def window_dates(history: History, start: np.datetime64 | None, end: np.datetime64) -> Dates:
    quoted = history.quoted_dates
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


def sampled_dates(
    history: History, dates: Dates, sampling: Sampling
) -> tuple[Dates, tuple[str, Dates] | None]:
    """The dates on which moves may start and end, and the `slowest_name` if they are its own."""
    if isinstance(sampling.horizon, str) and (slowest := slowest_name(history, dates)):
        return slowest[1], slowest
    if sampling.calendar is None:
        return dates, None
    every_day = np.arange(dates[0], dates[-1] + DAY)
    return every_day[np.is_busday(every_day, busdaycal=business_calendar(sampling.calendar))], None


def filled_on(history: History, dates: Dates, gaps: str) -> History:
    if gaps == "previous":
        return history.carried_forward(dates, LONGEST_CLOSURE)
    return history.on(dates).filled_across_tenors() if gaps == "interpolate" else history.on(dates)


def spans(dates: Dates, sampling: Sampling) -> tuple[Ints, Ints]:
    """The first and last row of each move, the latest move first."""
    last = np.arange(len(dates))
    if isinstance(sampling.horizon, int):
        first = last - sampling.horizon
        is_move = first >= 0
    else:
        first, is_near = _rows_for(dates, _before(dates, sampling.horizon))
        is_move = is_near & (first < last)
    rows = last[is_move][::-1]
    if not sampling.overlapping:
        separate: list[int] = []
        for row in rows.tolist():
            if not separate or row <= first[separate[-1]]:
                separate.append(row)
        rows = np.array(separate, np.int64)
    return first[rows], rows


def _rows_for(dates: Dates, wanted: Dates) -> tuple[Ints, Mask]:
    """The row that stands for each wanted date, and whether it is near enough."""
    # Daily rows give the latest on or before the date. Weeks and month ends wander to either side of it.
    step = usual_step(dates)
    ahead = min(int(step) // 2, _SLOW_STEP) if step >= _SLOW_STEP else 0
    rows = np.searchsorted(dates, wanted + ahead * DAY, side="right") - 1
    return rows, (rows >= 0) & (days_between(dates[rows], wanted) <= (ahead or LONGEST_CLOSURE))


def next_ends(dates: Dates, horizon: int | str) -> Dates:
    """The end of the move that starts on each date; NaT where the dates do not reach it."""
    first = np.arange(len(dates))
    if isinstance(horizon, int):
        last, is_move = first + horizon, first + horizon < len(dates)
    else:
        wanted = _before(dates, horizon, -1)
        last, is_near = _rows_for(dates, wanted)
        is_reached = usual_step(dates) >= _SLOW_STEP or np.busday_offset(wanted, 0, "backward") <= dates[-1]
        is_move = is_near & is_reached & (last > first)
    return np.where(is_move, dates[np.minimum(last, len(dates) - 1)], np.datetime64("NaT", "D"))


def sliding_windows(starts: Dates, ends: Dates, length: int | str) -> tuple[Ints, Ints]:
    """Of moves in order, the first and one past the last in each whole `window` that ends with a move."""
    stop = np.arange(1, len(ends) + 1)
    if isinstance(length, int):
        first, is_whole = stop - length, stop >= length
    else:
        opening = _before(ends, length)
        first = np.searchsorted(starts, opening)
        is_whole = (opening >= starts[0]) & (first < stop)
        # One that opens in a hole of the history is shorter than it seems.
        late = days_between(opening, starts[np.minimum(first, len(starts) - 1)])
        is_whole &= late <= longest_step(starts)
    return first[is_whole], stop[is_whole]


def _before(dates: Dates | np.datetime64, period: str, sign: int = 1) -> Dates:
    months, days = parse_period(period) or (0, 0)
    return add_months(dates, -sign * months) - sign * days * DAY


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
    if not days:
        return np.zeros(len(dates), bool)
    wanted = np.array(days, "datetime64[D]")
    if len(lacking := wanted[~np.isin(wanted, np.union1d(history.dates, dates))]):
        raise InputError(
            f"{history.name}: has no row for {listing(lacking)}, which skip_moves names; correct it"
        )
    return np.isin(np.arange(len(dates)), np.searchsorted(dates, wanted)) & (np.arange(len(dates)) > 0)
