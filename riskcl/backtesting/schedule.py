"""The dates of a backtest, and the move that follows each."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, replace

import numpy as np
from pydantic import ValidationError

from riskcl.arrays import Dates
from riskcl.config.root import Config
from riskcl.config.scenarios import HistoricalScenarios, HistoryWindow, MonteCarloScenarios
from riskcl.errors import Faults, InputError, counted, listing
from riskcl.market.history import History
from riskcl.scenarios.windows import Sampling, next_ends, sampled_dates

Day = str | datetime.date | np.datetime64


@dataclass(frozen=True)
class Schedule:
    dates: Dates
    ends: Dates  # of the move that follows each date; NaT where the history stops before that
    sampling: Sampling  # of those moves
    notes: list[str]


def day_of(name: str, given: Day) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(str(given).strip()).date()
    except ValueError:
        raise InputError(f"{name} is {given!r}; write the date like 2024-09-05") from None


def window_of(config: Config) -> HistoryWindow | None:
    """The keys that take the job's scenarios from its history, if they come from there."""
    section = config.scenarios
    if isinstance(section, MonteCarloScenarios):
        return section.history
    return section if isinstance(section, HistoricalScenarios) else None


def checked_window(option: str, **keys: object) -> HistoryWindow:
    """Keys of a window that come from a command's `option`."""
    try:
        return HistoryWindow.model_validate(keys)
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(
            f"{option} is {detail['input']!r}: {detail['msg'].removeprefix('Value error, ')}"
        ) from None


def move_keys(config: Config, move: int | str | None, faults: Faults) -> HistoryWindow:
    """How the P&L's moves are taken. `move` is their length, for scenarios that do not state theirs."""
    if window := window_of(config):
        if move is not None:
            raise InputError(
                f"the scenarios' own horizon, {window.horizon}, sets each move; leave out --move"
            )
        if window.end:
            faults.warn(f"the window ends on each date in turn, so its end = {window.end} is not used")
        return window
    if move is None:
        faults.warn(
            "the scenarios are the same on each date and state no horizon, so each VaR is set against the"
            " move to the history's next row; give their horizon with --move"
        )
    return checked_window("--move", horizon=1 if move is None else move)


def schedule_of(history: History, sampling: Sampling, start: datetime.date, end: datetime.date) -> Schedule:
    """A row with no values is one of the dates, and so is a business day with no row: they must be named."""
    if start > end:
        raise InputError(f"the start, {start}, is after the end, {end}; swap them")
    quoted, notes = history.quoted_dates, []
    rows, slowest = sampled_dates(history, quoted, sampling) if len(quoted) else (quoted, None)
    dates = rows if slowest or sampling.calendar else history.dates
    dates = dates[(dates >= np.datetime64(start)) & (dates <= np.datetime64(end))]
    if not len(dates):
        span = f"its values run from {quoted[0]} to {quoted[-1]}" if len(quoted) else "it has no values"
        raise InputError(f"{history.name}: has no date from {start} to {end}; {span}")
    inside = quoted[(quoted >= np.datetime64(start)) & (quoted <= np.datetime64(end))]
    if len(others := np.setdiff1d(inside, dates)):
        why = f"off the dates of {slowest[0]}" if slowest else f"on holidays of {sampling.calendar}"
        notes.append(f"left out {counted(len(others), 'row')} of the history {why}: {listing(others)}")
    ends = next_ends(rows, sampling.horizon)[np.minimum(np.searchsorted(rows, dates), len(rows) - 1)]
    return Schedule(dates, ends, replace(sampling, calendar=None) if slowest else sampling, notes)
