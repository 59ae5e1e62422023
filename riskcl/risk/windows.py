"""Exact VaR and shortfall of P&L that is seen a run of scenarios at a time, and never kept.

A *window* is a range of P&L that very likely holds a VaR and its bounds. Scenarios are *tallied* against it:
those below it are counted and summed, those on its edges are counted, and only those inside are kept. Windows
come from *pilots*, samples of the scenarios, each of which is tallied against the windows of a smaller one.
So what is kept grows as the square root of the scenarios. A window that misses is widened and tallied again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcl.arrays import Floats, Ints, Mask, in_threads, ranges, starts_of
from riskcl.risk.tails import Measures, Ranking, interval_ranks

BELOW, AT_LOW, INSIDE, AT_HIGH = range(4)  # as in tails.cl. Where both edges are one value, it is AT_LOW
_GROWTH = 16  # from one pilot to the next, so that all of them add 7% to the pricing
_FIRST_PILOT = 1024  # scenarios, at most: all their P&L is kept
_CHANCE_OF_A_MISS = 0.005  # at most, among all the windows of a pilot


@dataclass(frozen=True)
class Windows:
    rows: Ints  # of the sums, ascending. The rest are row x confidence
    low: Floats
    high: Floats
    share: Floats  # of the scenarios, that are unlikely to be exceeded inside
    misses: Ints  # so far

    def take(self, chosen: Ints) -> Windows:
        return Windows(*(array[chosen] for array in vars(self).values()))

    def among(self, rows: Ints) -> Windows:
        """Those on any of these rows, which ascend."""
        return self.take(np.flatnonzero(np.isin(self.rows, rows, assume_unique=True)))


@dataclass(frozen=True)
class Tally:
    rows: Ints
    counts: Ints  # row x confidence x (BELOW, AT_LOW, INSIDE, AT_HIGH)
    below_sums: Floats  # row x confidence
    inside: Floats  # each window's values in turn, in no order

    @classmethod
    def of(cls, sums: Floats, windows: Windows) -> Tally:
        """`sums` has a row for each of the windows'. A device does the same in tails.cl."""
        pnl, low, high = sums[:, None], windows.low[..., None], windows.high[..., None]
        places = pnl < low, pnl == low, (pnl > low) & (pnl < high), (pnl == high) & (pnl > low)
        return cls(
            windows.rows,
            np.stack([place.sum(axis=2) for place in places], axis=2),
            np.where(places[BELOW], pnl, 0).sum(axis=2),
            np.broadcast_to(pnl, places[INSIDE].shape)[places[INSIDE]],
        )

    @classmethod
    def joined(cls, parts: Sequence[Tally]) -> Tally:
        """Of different rows, in the same scenarios."""
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @classmethod
    def added(cls, parts: Sequence[Tally]) -> Tally:
        """Of the same rows, in different scenarios. Their order fixes the bits."""
        counts = sum((part.counts.astype(np.int64) for part in parts[1:]), parts[0].counts.astype(np.int64))
        starts = starts_of(counts[..., INSIDE].ravel())
        inside, firsts = np.empty(starts[-1]), [starts[:-1]]
        for part in parts[:-1]:
            firsts.append(firsts[-1] + part.counts[..., INSIDE].ravel())

        def place(number: int) -> None:
            inside[ranges(firsts[number], parts[number].counts[..., INSIDE].ravel())] = parts[number].inside

        in_threads(place, range(len(parts)))
        return cls(parts[0].rows, counts, np.stack([part.below_sums for part in parts], -1).sum(-1), inside)


def sampled(stride: int, start: int, stop: int) -> Ints:
    """Part of a sample that has one of every `stride` scenarios, at random so that no order can fool it."""
    position = np.arange(start, stop, dtype=np.uint64)
    mixed = (position + np.uint64(stride << 32)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return (position * np.uint64(stride) + (mixed >> np.uint64(32)) % np.uint64(stride)).astype(np.int64)


def pilot_strides(scenarios: int) -> list[int]:
    """The sparsest first. A pilot has scenarios // stride scenarios."""
    strides = [1]
    while scenarios // strides[0] > _FIRST_PILOT:
        strides.insert(0, strides[0] * _GROWTH)
    return strides[:-1]


def windowed_measures(
    rows: int, ranking: Ranking, tally: Callable[[int, Windows], Tally], windows: Windows | None = None
) -> Measures:
    """`tally` prices the sample of a stride, which is 1 for them all. `windows` spares the pilots."""
    ranks = ranking.ranks
    if windows is None:
        everything = np.full((rows, len(ranks)), np.inf)
        windows = Windows(
            np.arange(rows),
            -everything,
            everything,
            np.ones(everything.shape),
            np.zeros(everything.shape, int),
        )
        for stride in pilot_strides(ranking.scenarios):
            windows = _narrowed(windows, tally(stride, windows), ranking.scenarios // stride, ranking)
    while True:
        found = tally(1, windows)
        values, worst_sums = _ranked(found, windows, np.clip(ranks, 1, ranking.scenarios))
        too_high, too_low = (values == -np.inf).any(axis=2), (values == np.inf).any(axis=2)
        if not (too_high.any() or too_low.any()):
            return ranking.measures(values, worst_sums)
        windows = _widened(windows, too_high, too_low)


def _widened(windows: Windows, too_high: Mask, too_low: Mask) -> Windows:
    """By twice its width after a first miss, and without end after a second."""
    width, has_missed = windows.high - windows.low, too_high | too_low
    step = np.where((width > 0) & (windows.misses == 0), 2 * width, np.inf)
    low, high = windows.low - np.where(too_high, step, 0), windows.high + np.where(too_low, step, 0)
    share = np.minimum(windows.share * np.where(has_missed, 4, 1), 1)
    return Windows(windows.rows, low, high, share, windows.misses + has_missed)


def _narrowed(windows: Windows, pilot: Tally, size: int, ranking: Ranking) -> Windows:
    """The number of a pilot's scenarios beyond any P&L varies no more than a binomial does."""
    level = 1 - _CHANCE_OF_A_MISS / windows.low.size
    fractions = np.clip(ranking.ranks, 0.5, ranking.scenarios - 0.5) / ranking.scenarios
    ranks = np.array(
        [
            (interval_ranks(size, 1 - own.min(), level)[0], interval_ranks(size, 1 - own.max(), level)[1])
            for own in fractions
        ]
    )
    edges, _ = _ranked(pilot, windows, ranks)
    # An edge that fell outside the last window is unknown, and the last one's stands.
    low = np.where(np.isfinite(edges[..., 0]), edges[..., 0], windows.low)
    high = np.where(np.isfinite(edges[..., 1]), edges[..., 1], windows.high)
    inside = np.diff(ranks).ravel()
    share = np.minimum((inside + 6 * np.sqrt(inside) + 6) / size, 1)
    return replace(windows, low=low, high=high, share=np.broadcast_to(share, low.shape).copy())


def _ranked(tally: Tally, windows: Windows, ranks: Ints) -> tuple[Floats, Floats]:
    """The P&L at each rank, where 1 is the worst, and the sum of those before each confidence's first rank.

    `ranks` has a row for each confidence. A rank below its window gives -inf, and one above it inf.
    """
    levels, starts = len(ranks), starts_of(tally.counts[..., INSIDE].ravel())
    order = np.argsort(tally.rows)
    ends = np.cumsum(tally.counts[order], axis=2)[..., None]  # the last rank in each place
    first = starts[:-1].reshape(-1, levels)[order]
    # Among the values inside, and as far as they go.
    position = np.clip(ranks - 1 - ends[:, :, AT_LOW], 0, ends[:, :, INSIDE] - ends[:, :, AT_LOW])
    found, inside_sums = np.zeros(position.shape), np.zeros(first.shape)

    def sort(rows: Ints) -> None:
        for row in rows.tolist():
            for level in range(levels):
                window, at = order[row] * levels + level, position[row, level]
                if len(own := np.sort(tally.inside[starts[window] : starts[window + 1]])):
                    found[row, level], inside_sums[row, level] = own.take(at, mode="clip"), own[: at[0]].sum()

    in_threads(sort, np.array_split(np.arange(len(order)), math.ceil((len(tally.inside) + 1) / 1e6)))
    choices: list[Any] = [-np.inf, windows.low[..., None], found, windows.high[..., None]]
    values = np.select([ranks <= ends[:, :, place] for place in range(4)], choices, np.inf)
    worst_sums = tally.below_sums[order] + inside_sums
    for place, edge in ((AT_LOW, windows.low), (AT_HIGH, windows.high)):
        tied = np.clip(ranks[:, 0] - 1 - ends[:, :, place - 1, 0], 0, tally.counts[order, :, place])
        worst_sums += np.where(tied > 0, edge, 0) * tied
    return values, worst_sums
