"""Adding legs to a book.

Amounts and values here are in each trade's own currency, quantity included. `owner` gives the trade of each
point. `scale` converts to the reporting currency, and by default is the FX rate of the trade's `currency`.
Times are years from the valuation date, with or without a horizon.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from riskcl.arrays import (
    Array,
    Floats,
    Ints,
    in_each_block,
    order_within_lists,
    places,
    starts_of,
    starts_of_owners,
)
from riskcl.book.legs import Formulas, LegKind, PathFormulas, Payments, Projections
from riskcl.instruments.observables import Curves, Prices, Reads
from riskcl.instruments.trades import Paid, Trades


def add_payments(
    trades: Trades, owner: Array, time: Floats, amount: Floats, curves: Curves, scale: Prices | None = None
) -> None:
    """Known amounts, paid at times that are not negative, in any order. By the horizon, they are cash."""
    order = order_within_lists(owner, time)
    time, scale = time[order], trades.at_horizon(scale or trades.fx())
    _add_paid(
        trades, Paid(trades.instrument, owner[order], time, amount[order], _span(trades, time), curves, scale)
    )


def add_grown_cash(
    trades: Trades, owner: Array, time: Floats, amount: Floats, curves: Curves, scale: Prices | None = None
) -> None:
    """Cash by the horizon, each of `amount` x today's discount factor at its time."""
    order = order_within_lists(owner, time)
    time, scale = time[order], trades.at_horizon(scale or trades.fx())
    _add_paid(trades, Paid(trades.instrument, owner[order], time, amount[order], (0.0, time), curves, scale))


def _span(trades: Trades, time: Floats) -> tuple[float, Floats]:
    """Where today's curves give the discounting from each time back to the horizon."""
    if not trades.elapsed:
        return 0.0, time
    return trades.carried, np.where(time < 0, time, np.maximum(time, trades.elapsed) - trades.rolled)


def _add_paid(trades: Trades, paid: Paid) -> None:
    (since, until), curves = paid.span, paid.curves
    # Discounting stops short of today by the same growth for the whole leg, so its scale can carry that.
    scale, starts = paid.scale.grown(curves, since), starts_of_owners(paid.owner, len(trades))
    value = curves.exponent(until, paid.owner)

    def discount(block: slice) -> None:
        value[block] = np.exp(-value[block]) * paid.amount[block] * scale.level.take(paid.owner[block])

    in_each_block(discount, len(value))
    paying, starts = _without_empty(starts)
    signals = trades.instrument[paying], scale.signal[paying], curves.signal[paying]
    trades.resolution.paid.append(paid)
    if paid.growth is None:
        trades.resolution.legs.append(Payments(*signals, starts, until, value))
    else:
        projection, start, end = paid.growth
        trades.resolution.legs.append(
            Projections(*signals, projection.signal[paying], starts, until, start, end, value)
        )


@dataclass(frozen=True)
class Growth:
    """Growth on a projection curve: its discount factor at `start` over that at `end`."""

    curves: Curves
    start: Floats  # years, not negative; one for each payment
    end: Floats
    fixing: Floats | float = np.inf  # years until it is fixed. Without that, it accrues day by day

    def __getitem__(self, chosen: Array | slice) -> Growth:
        fixing = self.fixing[chosen] if isinstance(self.fixing, np.ndarray) else self.fixing
        return Growth(self.curves, self.start[chosen], self.end[chosen], fixing)

    def reads(self, owner: Array) -> list[Reads]:
        """At its start and at its end."""
        return [self.curves.growth_reads(time, owner, self.fixing) for time in (self.start, self.end)]

    def factor(self, owner: Array) -> Floats:
        return np.exp(self.curves.exponent(self.end, owner) - self.curves.exponent(self.start, owner))


def add_projections(
    trades: Trades,
    owner: Array,
    time: Floats,
    amount: Floats,
    curves: Curves,
    growth: Growth,
    scale: Prices | None = None,
) -> None:
    """Make payments move with a projection curve. This adds the move alone: add the payments too.

    `amount` is the part of each base payment that is proportional to the growth. For a floating coupon of
    notional x (growth - 1), it is notional x growth.
    """
    if trades.resolution.values_only:
        return
    order = order_within_lists(owner, time)
    time, scale = time[order], trades.at_horizon(scale or trades.fx())
    paid = Paid(trades.instrument, owner[order], time, amount[order], _span(trades, time), curves, scale)
    growth = growth[order]
    _add_paid(trades, replace(paid, growth=(growth.curves, growth.start, growth.end), fixing=growth.fixing))


def _without_empty(starts: Ints) -> tuple[Ints, Ints]:
    filled = np.flatnonzero(np.diff(starts))
    return filled, np.append(starts[filled], starts[-1])


@dataclass(frozen=True)
class Items:
    """The repeating part of a formula's inputs, such as a cap's caplets. `owner` is ascending."""

    owner: Array
    numbers: Sequence[ArrayLike] = ()
    reads: Sequence[Reads] = ()


def add_formulas(
    trades: Trades,
    kind: LegKind,
    *,
    value: Floats,
    size: Floats,
    numbers: Sequence[ArrayLike] = (),
    reads: Sequence[Reads] = (),
    items: Sequence[Items] = (),
    scale: Prices | None = None,
) -> None:
    """One leg for each trade, valued in each scenario by the kind's OpenCL function.

    `value` is the base value, which the function must give when every shock is zero, and `size` is what its
    accuracy is measured against. The function sees the trade's `numbers` in order, followed by those of its
    items, one item after another; and likewise the reads.
    """
    scale = trades.at_horizon(scale or trades.fx())
    each = np.arange(len(trades))
    blocks = [Items(each)] if trades.resolution.values_only else [Items(each, numbers, reads), *items]
    number_starts, number = _interleave(len(trades), [(block.owner, block.numbers) for block in blocks])

    def of_reads(axis: str) -> tuple[Ints, Floats]:
        return _interleave(len(trades), [(b.owner, [getattr(r, axis) for r in b.reads]) for b in blocks])

    (read_starts, signal), (_, time), (_, second), (_, level) = map(
        of_reads, ("signal", "time", "second", "level")
    )
    on_paths = {
        f"read_{axis}": of_reads(axis)[1] for axis in ("role", "fixing", "spread") * trades.is_on_paths
    }
    # The level of the scale travels as each leg's first number, which the kernel applies itself.
    number = np.insert(number, number_starts[:-1], scale.level)
    number_starts = number_starts + np.arange(len(number_starts))
    trades.resolution.legs.append(
        (PathFormulas if on_paths else Formulas)(
            trades.instrument,
            scale.signal,
            kind,
            value * scale.level,
            np.abs(size * scale.level),
            number_starts,
            number,
            read_starts,
            signal.astype(np.int64),
            time,
            second,
            level,
            **on_paths,
        )
    )


def _interleave(legs: int, blocks: Sequence[tuple[Array, Sequence[ArrayLike]]]) -> tuple[Ints, Floats]:
    counts = [np.bincount(owner, minlength=legs) for owner, _ in blocks]
    lengths = [count * len(columns) for count, (_, columns) in zip(counts, blocks, strict=True)]
    starts = starts_of(np.sum(lengths, axis=0))
    flat, cursor = np.empty(starts[-1]), starts[:-1]
    for (owner, columns), count, length in zip(blocks, counts, lengths, strict=True):
        if (owner[1:] < owner[:-1]).any():
            raise ValueError("the owner of Items must be ascending")
        if not columns:
            continue
        first = cursor[owner] + places(count) * len(columns)
        for offset, column in enumerate(columns):
            flat[first + offset] = column
        cursor = cursor + length
    return starts, flat
