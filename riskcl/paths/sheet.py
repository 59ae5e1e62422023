"""What is asked of paths: cells to fill on each one, and what to keep of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Mask, members, starts_of
from riskcl.instruments.contracts import Contracts
from riskcl.instruments.observables import SignalTable
from riskcl.kernels.paths import EXPONENTIAL, NO_ROW, SUM, Launch
from riskcl.market.dates import DAY
from riskcl.paths.formula_legs import add_formula_legs
from riskcl.paths.linear_legs import LinearLegs
from riskcl.paths.reads import Reader, Table
from riskcl.paths.rows import VALUES, Program, Rows
from riskcl.paths.slots import Slots
from riskcl.paths.sources.base import Paths
from riskcl.pricing.settings import Settings

PART_SIZE = 4e6  # reads that the host lays out at once


@dataclass(frozen=True)
class PathBook:
    """A book with its paths."""

    contracts: Contracts
    paths: Paths
    sizes: Floats  # by instrument: the reads that it has on all the dates, roughly
    settings: Settings


class Sheet:
    """Methods that add cells give their numbers. Those that ask for results give their places in them."""

    def __init__(self, book: PathBook, ranks: Sequence[int] = ()) -> None:
        """A quantile is the value of one of the `ranks`, where 1 is the highest."""
        self.book, self.ranks, self.cells, self.ranked = book, np.array(ranks, np.int64), 0, 0
        self.parts: list[Callable[[], Program]] = []  # each is laid out only when called
        self.netting: list[Launch] = []
        self._series, self._members = [np.zeros((0, 4), np.int64)], [np.zeros(0, np.int64)]
        self._kept: list[Sequence[int]] = []

    def new(self, *shape: int) -> Ints:
        first, self.cells = self.cells, self.cells + int(np.prod(shape))
        return np.arange(first, self.cells).reshape(shape)

    def values(self, accounts: Sequence[Ints], days: Ints, is_wanted: Mask | None = None) -> Ints:
        """Account x day. Each account is some instruments, and no two share any. `days` start with zero."""
        cells = np.full((len(accounts), len(days)), NO_ROW)
        is_wanted = np.ones(cells.shape, bool) if is_wanted is None else is_wanted
        cells.T[is_wanted.T] = self.new(
            is_wanted.sum()
        )  # a day's cells lie together, as they read the same rows
        instruments = np.concatenate(accounts).astype(np.int64)
        account = np.repeat(np.arange(len(accounts)), list(map(len, accounts)))
        for number, own in enumerate(_parts(self.book.sizes[instruments])):
            own = own[np.argsort(instruments[own])]
            self.parts.append(partial(self._program, instruments[own], account[own], days, cells, number > 0))
        return cells

    def _program(self, instruments: Ints, account: Ints, days: Ints, cells: Ints, adds: bool) -> Program:
        paths = self.book.paths
        if adds:
            cells = np.where(np.isin(np.arange(len(cells)), account)[:, None], cells, NO_ROW)
        stages = self.book.contracts.take(instruments).stages(
            paths.market, paths.market.valuation_date + days * DAY
        )
        rows = Rows(Reader(paths, stages[0].resolution.signals))
        slots = Slots(stages, account, days, cells, rows)
        LinearLegs(stages, slots, rows, self.book.settings).add(adds)
        add_formula_legs(stages, slots, rows)
        return rows.program()

    def made(
        self,
        count: int,
        fill: Callable[[Reader, Table], None],
        signals: SignalTable | None = None,
        mode: int = EXPONENTIAL,
    ) -> Ints:
        """A cell for each of the reads that `fill` puts in a table."""
        cells, paths = self.new(count), self.book.paths

        def program() -> Program:
            rows = Rows(Reader(paths, signals or SignalTable(paths.market)))
            fill(rows.reader, table := rows.table(count))
            rows.launch(VALUES, "make_rows", count, table, mode, cells)
            return rows.program()

        self.parts.append(program)
        return cells

    def deflators(self) -> Ints:
        """On each date of the grid."""
        paths = self.book.paths
        count = len(paths.days)
        return self.made(count, lambda _, table: table.add(np.arange(count), paths.log_deflator(paths.days)))

    def net(self, deflators: Ints, dates: Ints, terms: Floats, losses: Floats) -> Ints:
        """The arguments are those of `net_values`. Gives each set's cells of its CVA and its DVA."""
        adjustments = self.new(len(terms), 2)
        arguments = len(deflators), deflators, dates, terms, losses, adjustments
        self.netting.append(Launch("net_values", len(terms), _sums([]), arguments, False))
        return adjustments

    def series(
        self, cells: Ints, deflator: Ints | int, kind: int, sizes: Ints | None = None, *, ranked: bool = False
    ) -> Ints:
        """One for each of the `cells`, row x column, or with `sizes`, for each sum of so many rows.

        Those that are `ranked` have quantiles, and must be asked for first.
        """
        sizes, done = np.ones(len(cells), np.int64) if sizes is None else sizes, sum(map(len, self._series))
        assert not ranked or done == self.ranked
        first = (
            sum(map(len, self._members))
            + starts_of(sizes)[:-1, None]
            + len(cells) * np.arange(cells.shape[1])
        )
        series = np.stack(np.broadcast_arrays(first, sizes[:, None], deflator, kind), axis=-1)
        self._series.append(series.swapaxes(0, 1).reshape(-1, 4))
        self._members.append(cells.T.ravel())
        self.ranked += first.size * ranked
        return done + np.arange(first.size).reshape(first.shape[::-1]).T

    def keep(self, sums: Sequence[Sequence[int]] | Array) -> Ints:
        """Each sum of cells, on every path."""
        self._kept.extend(sums)
        return np.arange(len(self._kept) - len(sums), len(self._kept))

    @property
    def all_series(self) -> tuple[Ints, Ints]:
        return np.vstack(self._series), np.concatenate(self._members)

    @property
    def keeping(self) -> Launch:
        return Launch(
            "make_rows", len(self._kept), _sums(self._kept), [SUM, np.arange(len(self._kept))], False
        )


def _sums(lists: Sequence[Sequence[int]]) -> list[Array]:
    """The reads that add up each list of cells."""
    cells = np.concatenate([np.zeros(0, np.int64), *lists]).astype(np.int64)
    return [
        starts_of(np.array(list(map(len, lists)), np.int64)),
        cells,
        np.ones(len(cells)),
        np.zeros(len(lists)),
    ]


def _parts(sizes: Floats) -> Iterator[Ints]:
    """At least one, so that the cells of empty accounts are written too."""
    if not len(sizes):
        return iter([np.zeros(0, np.int64)])
    return (own for _, own in members((np.cumsum(sizes) - sizes) // PART_SIZE))
