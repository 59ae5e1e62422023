"""The side table `fits`: the market levels at which proxies were fitted, and the ranges of their fits."""

from __future__ import annotations

from collections.abc import Callable
from typing import get_args

import numpy as np
import pandas as pd

from riskcl.arrays import Floats, Ints, Mask, members
from riskcl.instruments.fit_ranges import FIT_RANGE, OPEN_END, is_outside_today
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.to_legs import Items, add_formulas
from riskcl.instruments.observables import Reads, SignalTable
from riskcl.instruments.terms.columns import Choice
from riskcl.instruments.terms.factor_reads import named_reads
from riskcl.instruments.trades import Trades
from riskcl.market.compounding import Compounding, to_continuous
from riskcl.market.factors import CURVE_KINDS, RELATIVE_KINDS, kind_of
from riskcl.tabular.table import Table

_PARTLY_ANCHORED = (
    "fitted at stated levels of only some market factors, and taken as fitted today in the rest"
)
_FAR_FROM_FIT = "fitted at a level so far from the market's that its units may be wrong"
_WIDE_RANGE = "fitted with a `low` or `high` past 100%, which may be in percent; give decimals, or no end"
_FAR_RATE, _FAR_RATIO = 0.1, 10
_ROUNDING = 1e-14  # of a shock, so that a market that stands on an end of the range is inside it

Reject = Callable[[Ints, str, Callable[[int], str]], None]


def side_places(trades: Trades, name: str, rows: Table) -> Ints:
    """Where some rows stand in their side table."""
    return trades.resolution.side_tables[name].frame.index.get_indexer(rows.frame.index)


def side_rejector(trades: Trades, name: str, rows: Rows) -> Reject:
    """Blames a side table's rows, by their `place`, while that is at hand, and otherwise their trades."""

    def reject(bad: Ints, column: str, problem: Callable[[int], str]) -> None:
        if (table := trades.resolution.side_tables.get(name)) is not None:
            table.take(rows["place"]).reject(bad, column, problem)
            return
        first = dict(zip(rows.owner[bad].tolist(), bad.tolist(), strict=True))
        trades.reject(np.isin(np.arange(len(trades)), rows.owner[bad]), column, lambda at: problem(first[at]))

    return reject


def read_fits(trades: Trades) -> Rows:
    none = Rows(len(trades), np.zeros(0, np.int64), {})
    if (found := trades.side_rows("fits")) is None:
        return none
    rows, owner = found
    rows.allow_columns("id", "factor", "level", "compounding", "low", "high")
    if not rows.require_columns("factor"):
        return none
    factor, (level, low, high) = rows.texts("factor"), map(rows.numbers, ("level", "low", "high"))
    compounding, _ = Choice(get_args(Compounding), default="continuous").read(rows, "compounding")
    kinds = np.array([kind_of(text.lower()) for text in factor], object)
    is_curve = np.isin(kinds, CURVE_KINDS)
    is_empty = ~(rows.filled("level") | rows.filled("low") | rows.filled("high"))
    rows.reject(is_empty, "level", "is missing, as are low and high; give any of them, or remove the row")
    rows.reject(low > high, "low", "is above high; swap them")
    rows.reject(np.isin(kinds, RELATIVE_KINDS) & (level <= 0), "level", "must be above zero")
    is_large = is_curve & (np.abs(level) > 1) & rows.bare("level")
    rows.reject(
        is_large, "level", "is likely a percentage; write it as a decimal, or with its unit, as in 3%"
    )
    rows.reject(
        ~is_curve & (compounding != "continuous"), "compounding", "is only for a curve; empty the cell"
    )
    is_wide = np.isin(kinds, RELATIVE_KINDS) & (low < -1)
    for end, values in (("low", low), ("high", high)):
        is_wide |= is_curve & (np.abs(values) > 1) & rows.bare(end)
    trades.warn(np.bincount(owner, is_wide, len(trades)) > 0, _WIDE_RANGE)
    figures = {"factor": factor, "level": level, "compounding": compounding, "low": low, "high": high}
    return Rows(len(trades), owner, {**figures, "place": side_places(trades, "fits", rows)})


def fitted_shocks(trades: Trades, fits: Rows, reader: Ints, reads: Reads) -> tuple[Floats, Floats]:
    """For each read of a proxy, a and b such that a + b x its shock is the shock since the fit.

    `reader` gives each read's trade, and ascends. Also adds the legs that watch the ranges.
    """
    offset, slope = np.zeros(len(reader)), np.ones(len(reader))
    if not len(fits.owner):
        return offset, slope
    signals, reject = trades.resolution.signals, side_rejector(trades, "fits", fits)
    place = _places(fits, reader, reads, signals, reject)
    fits, place = fits.only(place >= 0), place[place >= 0]
    kinds = np.array([_kind(signals, number) for number in range(len(signals.signals))], object)[reads.signal]
    is_relative, has_level = np.isin(kinds[place], RELATIVE_KINDS), ~np.isnan(fits["level"])

    then, now = fits["level"].copy(), _levels(signals, reads[place])
    for compounding in set(fits["compounding"]) - {""}:
        own = fits["compounding"] == compounding
        then[own] = to_continuous(then[own], compounding, reads.time[place[own]])
    side_rejector(trades, "fits", fits)(
        np.flatnonzero(has_level & is_relative & ~(now > 0)),
        "level",
        lambda at: f"needs today's level of {fits['factor'][at]}; add it to the market, or empty the cell",
    )
    has_level &= np.isfinite(then) & (~is_relative | ((now > 0) & (then > 0)))
    slope[place] = np.where(has_level & is_relative, now / then, 1)
    offset[place] = np.where(has_level & ~is_relative, now - then, slope[place] - 1)

    def with_any(chosen: Mask | Ints) -> Mask:
        return np.bincount(reader[chosen], minlength=len(trades)) > 0

    is_far = np.isin(kinds, CURVE_KINDS) & (np.abs(offset) > _FAR_RATE)
    trades.warn(with_any(is_far | (np.maximum(slope, 1 / slope) > _FAR_RATIO)), _FAR_FROM_FIT)
    lacks_level = ~np.isin(np.arange(len(reader)), place[has_level]) & (kinds != "driver")
    trades.warn(with_any(place[has_level]) & with_any(lacks_level), _PARTLY_ANCHORED)
    if trades.keeps_notes:
        moves = np.full(len(trades), "", object)
        for at in np.flatnonzero(has_level).tolist():
            moves[fits.owner[at]] += f"; {fits['factor'][at]} {offset[place[at]]:+.10g}"
        trades.note("shocks_since_fit", np.array([text[2:] for text in moves], object))

    low, high = ((fits[end] - offset[place]) / slope[place] for end in ("low", "high"))
    ranged = np.flatnonzero(~(np.isnan(low) & np.isnan(high)))
    if len(ranged := ranged[np.argsort(place[ranged])]):
        _add_ranges(trades, fits.owner[ranged], reads[place[ranged]], low[ranged], high[ranged])
    return offset, slope


def _places(fits: Rows, reader: Ints, reads: Reads, signals: SignalTable, reject: Reject) -> Ints:
    """The read that each row is for, or -1 for a row that is rejected."""
    codes, texts = pd.factorize(fits["factor"])
    named, problems = named_reads(texts.tolist(), signals)
    known, wanted = (
        pd.MultiIndex.from_arrays([owner.astype(np.int64), own.signal, own.time, own.second])
        for owner, own in ((reader, reads), (fits.owner, named[codes]))
    )
    place = np.where(np.isin(codes, list(problems)), -1, known.get_indexer(wanted))
    unread = "is not a factor of this proxy; correct it, or remove the row"
    reject(np.flatnonzero(place < 0), "factor", lambda at: problems.get(codes[at], unread))
    is_repeated = wanted.duplicated() & (place >= 0)
    reject(np.flatnonzero(is_repeated), "factor", lambda _: "appears twice in this fit; keep one of the rows")
    return np.where(is_repeated, -1, place)


def _kind(signals: SignalTable, number: int) -> str:
    return next((kind_of(name) for name, _ in signals.signals[number].terms), "")


def _levels(signals: SignalTable, reads: Reads) -> Floats:
    """Today's. A name that the market lacks is at zero."""
    market, levels = signals.market, np.zeros(len(reads.signal))
    for number, own in members(reads.signal):
        signal = signals.signals[number]
        if signal.form == "ratio":
            levels[own] = np.prod([market.scalar(name) ** power for name, power in signal.terms])
        elif (level := market.levels.get(signal.terms[0][0])) is not None:
            levels[own] = level.at(reads.time[own], reads.second[own])
    return levels


def _add_ranges(trades: Trades, owner: Ints, reads: Reads, low: Floats, high: Floats) -> None:
    """The ends are shocks from today's market, and NaN where a range is open."""
    low, high = np.nan_to_num(low - _ROUNDING, nan=-OPEN_END), np.nan_to_num(high + _ROUNDING, nan=OPEN_END)
    trades.warn(np.bincount(owner, is_outside_today(low, high), len(trades)) > 0, FIT_RANGE.warning)
    chosen, rank = np.unique(owner, return_inverse=True)
    zeros, items = np.zeros(len(chosen)), Items(rank, numbers=[low, high], reads=[reads])
    add_formulas(trades.take(chosen), FIT_RANGE, value=zeros, size=zeros, numbers=[zeros], items=[items])
