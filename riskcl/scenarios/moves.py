"""A history's moves in a window, with its gaps filled or dropped."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Dates, Floats, Ints, Mask
from riskcl.errors import Faults, InputError, counted, listing
from riskcl.market.dates import DAY, days_between
from riskcl.market.factors import is_relative, name_of
from riskcl.market.history import History
from riskcl.market.market import Market
from riskcl.market.plausible.histories import history_warnings, odd_zeros, zero_warnings
from riskcl.market.quoting.conventions import check_keys, key_for
from riskcl.scenarios.windows import (
    LONGEST_CLOSURE,
    Sampling,
    filled_on,
    longest_step,
    sampled_dates,
    slowest_name,
    spans,
    steps_on,
    usual_step,
    window_dates,
    window_ends,
)

_EVER = np.datetime64("0001-01-01")


@dataclass(frozen=True)
class Moves:
    """Levels are continuous rates, and logarithms of the relative factors, so that moves are differences."""

    name: str
    columns: list[str]
    dates: Dates
    levels: Floats  # date x column; NaN on a date with a gap
    first: Ints  # the row at which each move starts
    last: Ints
    is_skipped: Mask  # by date: the step up to it is part of no move
    notes: list[str]
    is_relative: Mask  # by column
    shifts: Floats  # by column: what was added to a curve before its logarithm
    is_zero: Mask  # date x column: the quote is exactly zero

    @property
    def changes(self) -> Floats:
        return self.levels[self.last] - self.levels[self.first]


def sample_moves(history: History, sampling: Sampling, market: Market, faults: Faults) -> Moves:
    """Raises InputError. Warnings go to `faults`."""
    start, end = window_ends(sampling, market.valuation_date)
    dates, slowest = sampled_dates(history, window_dates(history, start, end), sampling)
    quoted, filled = history.on(dates), filled_on(history, dates, sampling.gaps)
    is_whole, is_skipped = filled.is_whole, steps_on(history, dates, sampling.skip_moves.get("", ()))
    first, last = spans(dates, sampling)
    is_wanted = np.cumsum(is_skipped)[first] == np.cumsum(is_skipped)[last]
    is_kept = is_wanted & is_whole[first] & is_whole[last]
    if isinstance(sampling.window, int) and is_kept.sum() >= sampling.window:
        reach = np.flatnonzero(is_kept)[sampling.window - 1] + 1
        first, last, is_wanted, is_kept = (each[:reach] for each in (first, last, is_wanted, is_kept))
        start = dates[first[-1]]
    # Only the dates that the moves span are checked, counted and bootstrapped.
    earliest = (
        first[-1]
        if len(first) and (isinstance(sampling.horizon, int) or isinstance(sampling.window, int))
        else 0
    )
    dates, is_whole, is_skipped = dates[earliest:], is_whole[earliest:], is_skipped[earliest:]
    first, last = first[is_kept][::-1] - earliest, last[is_kept][::-1] - earliest
    gaps, filled = quoted.gaps[earliest:], filled.on(dates)
    is_carried_in = sampling.gaps == "previous" and gaps[:1].any()
    history.judge(_EVER if start is None else start - is_carried_in * LONGEST_CLOSURE * DAY, end, faults)
    notes = (
        [f"moves end on the dates of {slowest[0]}"]
        if slowest
        else _left_out(history, dates, sampling.calendar)
    )
    if not is_wanted.all():
        notes.append(f"skip_moves left out {counted((~is_wanted).sum(), 'move')}")
    if gaps.any():
        found = _described_gaps(history, dates, gaps)
        if sampling.gaps == "error":
            raise InputError(f"{history.name}: {found}; fill them in, or choose another rule for `gaps`")
        is_filled, dropped = gaps & ~filled.gaps, int((is_wanted & ~is_kept).sum())
        notes.append(
            f"{found}; the rule {sampling.gaps!r} filled {counted(is_filled.sum(), 'value')} and dropped"
            f" {counted(dropped, 'move')}"
        )
        if doubt := _gap_doubt(history, dates, sampling, is_filled, len(last), dropped):
            faults.warn(f"{history.name}: {doubt}")
    _check_count(history.name, len(last), sampling, notes)
    _check_ends(filled, sampling)
    levels = np.full(gaps.shape, np.nan)
    levels[is_whole] = filled.on(dates[is_whole]).levels(market)
    relative, shifts = map(np.array, zip(*map(market.shock_rules.of, history.columns), strict=True))
    levels[:, relative] = np.log(levels[:, relative] + shifts[relative])
    notes += _splice(history, dates, levels, sampling.skip_moves, faults)
    if later := np.count_nonzero(dates[last] > market.valuation_date):
        notes.append(f"{later:,} of the moves end after the valuation date")
    notes = [_described(dates, first, last, sampling), *notes, *_silences(dates), *history.notes]
    is_zero = np.hstack([own.values == 0 for own in filled.quotes.values()])
    return Moves(
        history.name,
        history.columns,
        dates,
        levels,
        first,
        last,
        is_skipped,
        notes,
        relative,
        shifts,
        is_zero,
    )


def doubts_of(moves: Moves, trusted: Sequence[str], place: str | None) -> list[str]:
    """Warnings about the steps, from one whole date to the next, that the moves are made of.

    `place` is the config's table that takes `skip_moves`, or None for a stress.
    """
    whole = np.flatnonzero(~np.isnan(moves.levels[:, 0]))
    count = len(moves.dates)
    spanning = np.cumsum(np.bincount(moves.first, minlength=count) - np.bincount(moves.last, minlength=count))
    before, after = (rows[spanning[whole[:-1]] > 0] for rows in (whole[:-1], whole[1:]))
    patterns, dates = dict.fromkeys(trusted), moves.dates
    is_judged = np.array([not (trusted and key_for(name_of(column), patterns)) for column in moves.columns])
    levels = _ordinary_levels(moves)
    steps, days = levels[after] - levels[before], days_between(dates[before], dates[after])
    is_odd = odd_zeros(steps, moves.is_zero[before], moves.is_zero[after]) & is_judged
    zeros = np.zeros_like(moves.is_zero)
    for rows in (before, after):
        zeros[rows] |= is_odd & moves.is_zero[rows]
    if place is None:  # a zero between the two dates of a stress does no harm
        zeros[1:-1] = False
    steps[is_odd] = 0  # they are no splits
    return [
        *zero_warnings(moves.name, moves.columns, dates, zeros),
        *history_warnings(moves.name, moves.columns, steps, dates[after], days, is_judged, place),
    ]


def _gap_doubt(
    history: History, dates: Dates, sampling: Sampling, is_filled: Mask, kept: int, dropped: int
) -> str | None:
    if dropped > kept:
        doubt = f"gaps drop {dropped:,} of the window's {kept + dropped:,} moves, which leaves {kept:,}"
    elif sampling.gaps == "previous" and (is_stale := 2 * is_filled.sum(axis=0) > len(dates)).any():
        doubt = f"most values of {listing(np.array(history.columns)[is_stale], 4)} only repeat the one before"
    else:
        return None
    if isinstance(sampling.horizon, int) and (slowest := slowest_name(history, dates)):
        return (
            f"{doubt}. {slowest[0]} is quoted about every {usual_step(slowest[1]):.0f} days, and the horizon"
            " counts"
            ' the rows of all tables; give it as a period, such as horizon = "1M" or "1Y"'
        )
    return f"{doubt}; fill the gaps, choose another rule for `gaps`, or leave out the columns that have most"


def _splice(
    history: History,
    dates: Dates,
    levels: Floats,
    skipped: Mapping[str, Sequence[datetime.date]],
    faults: Faults,
) -> list[str]:
    """Shifts a name's earlier levels so that it stands still on its dates, as one adjusts for a split."""
    notes, whole = [], np.flatnonzero(~np.isnan(levels[:, 0]))
    by_name = {key: days for key, days in skipped.items() if key}
    check_keys("[scenarios] skip_moves", by_name, history.quotes, faults)
    for key, days in by_name.items():
        own = np.array([bool(key_for(name_of(column), {key: None})) for column in history.columns])
        for at in np.flatnonzero(steps_on(history, dates[whole], days)):
            levels[: whole[at], own] += levels[whole[at], own] - levels[whole[at - 1], own]
            notes.append(f"skip_moves holds {key} still on {dates[whole[at]]}")
    return notes


def _ordinary_levels(moves: Moves) -> Floats:
    """Rates, and logarithms of prices: a bad quote is as bad whichever way its move is measured."""
    levels, by_kind = moves.levels.copy(), np.array([is_relative(column) for column in moves.columns], bool)
    curves, prices = moves.is_relative & ~by_kind, by_kind & ~moves.is_relative
    levels[:, curves] = np.exp(levels[:, curves]) - moves.shifts[curves]
    levels[:, prices] = np.log(np.maximum(levels[:, prices], 1e-12))
    return levels


def _left_out(history: History, dates: Dates, calendar: str | None) -> list[str]:
    spanned = (
        history.dates[(history.dates >= dates[0]) & (history.dates <= dates[-1])] if len(dates) else dates
    )
    count, why = (
        len(np.setdiff1d(spanned, dates)),
        f"on holidays of {calendar}" if calendar else "with no values",
    )
    return [f"left out {counted(count, 'date')} of the history {why}"] if count else []


def _described_gaps(history: History, dates: Dates, gaps: Mask) -> str:
    counts = gaps.sum(axis=0)
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    by_column = listing((f"{history.columns[column]} on {counts[column]:,}" for column in worst), 4)
    gapped = dates[gaps.any(axis=1)]
    return f"{len(gapped):,} of {len(dates):,} dates have gaps ({listing(gapped, 3)}): {by_column}"


def _check_count(name: str, count: int, sampling: Sampling, notes: list[str]) -> None:
    wanted = sampling.window if isinstance(sampling.window, int) else 1
    if count < wanted:
        raise InputError(
            f"{name}: the window needs {counted(wanted, 'move')} with a horizon of {sampling.horizon}, and"
            f" the history gives {count:,}{''.join(f'; {note}' for note in notes)}"
        )


def _check_ends(history: History, sampling: Sampling) -> None:
    """One factor that begins late or has stopped would cost all the others that end of the window."""
    dates, gaps, whole = history.dates, history.gaps, np.flatnonzero(history.is_whole)
    has_start = sampling.start is not None or isinstance(sampling.window, str)
    faults = Faults()
    for row, reached, side, key in ((0, whole[0], "before", "start"), (-1, whole[-1], "after", "end")):
        if abs(days_between(dates[row], dates[reached])) <= longest_step(dates) or not (row or has_start):
            continue
        counts = (gaps[reached + 1 :] if row else gaps[:reached]).sum(axis=0)
        faults.add(
            f"{history.name}: does not cover the window {dates[0]} to {dates[-1]}: every date {side}"
            f" {dates[reached]} has a gap, most often in"
            f" {listing(np.array(history.columns)[counts == counts.max()], 4)}; leave out such columns, fill"
            f" them with another rule for `gaps`, or set {key} = {dates[reached]}"
            + (" in place of `window`" if sampling.window and not row else "")
        )
    faults.raise_if_any()


def _described(dates: Dates, first: Ints, last: Ints, sampling: Sampling) -> str:
    overlap = "" if sampling.horizon == 1 else "overlapping " if sampling.overlapping else "separate "
    return (
        f"{len(last):,} {overlap}historical moves of {sampling.horizon_in_words},"
        f" from {dates[first[0]]} to {dates[last[-1]]}"
    )


def _silences(dates: Dates) -> list[str]:
    """Where rows are missing, a horizon in rows spans more time than it seems to."""
    long = np.flatnonzero(days_between(dates[:-1], dates[1:]) > longest_step(dates))
    spans = listing((f"{dates[row]} and {dates[row + 1]}" for row in long), 3)
    return [f"the history has no rows between {spans}, so moves there are longer"] if len(long) else []
