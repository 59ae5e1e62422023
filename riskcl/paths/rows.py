"""The rows that one part of a book reads, and the launches that make and use them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from riskcl.arrays import Array, Ints, members, starts_of
from riskcl.book.legs import LegKind
from riskcl.kernels.paths import EXPONENTIAL, NO_ROW, Bridge, Launch
from riskcl.paths.reads import Reader, Table, distinct_pairs
from riskcl.paths.sources.base import GivenStates

MARKET, DECISIONS, GATES, VALUES = range(4)  # the phases: each reads what those before it wrote


@dataclass(frozen=True)
class Program:
    """All that a device needs to add a part of a book to its cells, for any paths."""

    rows: int  # the states' first
    states: Bridge | GivenStates | None
    launches: Sequence[Launch]

    @property
    def bytes(self) -> int:
        return sum(launch.bytes for launch in self.launches)

    @property
    def most_rows(self) -> int:
        """In any one buffer."""
        return max(self.rows, self.states.working_rows if isinstance(self.states, Bridge) else 0)


@dataclass(frozen=True)
class RowNumbers:
    """An argument in which some columns number the rows that follow the states', or are NO_ROW."""

    numbers: Ints
    columns: int | slice = field(default_factory=lambda: slice(None))

    def after(self, states: int) -> Ints:
        numbers = self.numbers.copy()
        own = numbers[..., self.columns]
        own += states * (own != NO_ROW)
        return numbers


Argument = int | Array | RowNumbers


class Rows:
    def __init__(self, reader: Reader) -> None:
        self.reader, self._paths, self._count = reader, reader.paths, 0
        self._launches: list[tuple[int, str, int, Table, Sequence[Argument], LegKind | None]] = []
        self._exponents, self._exponentials = self.table(0), np.zeros(0, np.int64)  # these share one launch

    def new(self, count: int) -> Ints:
        self._count += count
        return np.arange(self._count - count, self._count)

    def table(self, count: int) -> Table:
        return Table(count, self._paths.variables)

    def launch(
        self, phase: int, kernel: str, items: int, table: Table, *own: Argument, kind: LegKind | None = None
    ) -> None:
        if items:
            self._launches.append((phase, kernel, items, table, own, kind))

    def make(self, phase: int, table: Table, mode: int, rows: Ints) -> None:
        self.launch(phase, "make_rows", len(rows), table, mode, RowNumbers(rows))

    def exponentials(self, table: Table) -> Ints:
        """A new row for each read, which must be of the states alone."""
        rows = self.new(len(table.constants))
        self._exponents.append(table)
        self._exponentials = np.append(self._exponentials, rows)
        return rows

    def scales(self, signal: Ints, day: Ints) -> Ints:
        """Of each price over its level today."""
        moves = np.array([bool(each.terms) for each in self.reader.signals.signals])[signal]
        signals, days, which = distinct_pairs(signal[moves], day[moves])
        table, rows = self.table(len(days)), np.full(len(signal), NO_ROW)
        self.reader.log_price(table, np.arange(len(days)), signals, days)
        rows[moves] = self.exponentials(table)[which]
        return rows

    def extremes(self, signal: Ints, is_highest: Array, day: Ints) -> Ints:
        """Of the log of each price over today's, up to each day."""
        rows, prices, steps, variances, signals = np.empty(len(signal), np.int64), [], [], [], []
        for key, own in members(2 * signal + is_highest):
            terms = self.reader.signals.signals[key // 2].terms
            days, variance = self._paths.watched(terms, int(day[own].max()))
            wanted, which = np.unique(np.searchsorted(days, day[own], "right") - 1, return_inverse=True)
            written = np.full(len(days), NO_ROW)
            written[wanted] = self.new(len(wanted))
            rows[own] = written[wanted][which]
            name = np.frombuffer(hashlib.blake2b(repr(terms).encode(), digest_size=8).digest(), "<i4")
            prices.append([0, 1 if key % 2 else -1, *name])
            steps.append(np.stack([days, written], axis=1))
            variances.append(variance)
            signals.append(np.full(len(days), key // 2))
        listed, every = np.array([*prices, [0] * 4]), np.vstack(steps)
        listed[:, 0], table = starts_of(np.array(list(map(len, steps)))), self.table(len(every))
        self.reader.log_price(table, np.arange(len(every)), np.concatenate(signals), every[:, 0])
        self.launch(
            MARKET,
            "track_extremes",
            len(prices),
            table,
            listed,
            RowNumbers(every, 1),
            np.concatenate(variances),
        )
        return rows

    def program(self) -> Program:
        paths = self._paths
        self.make(MARKET, self._exponents, EXPONENTIAL, self._exponentials)
        # Negative keys, which name the other rows, count from the end.
        is_read = np.zeros((paths.days[-1] + 1) * paths.variables + self._count, bool)
        for _, _, _, table, _, _ in self._launches:
            for _, keys, _ in table.entries:
                is_read[keys] = True
        keys = np.flatnonzero(is_read[: len(is_read) - self._count])
        row_of_key = np.zeros(len(is_read), np.int32)
        row_of_key[keys] = np.arange(len(keys))
        row_of_key[-1 - np.arange(self._count)] = len(keys) + np.arange(self._count)
        launches = []
        for phase, kernel, items, table, own, kind in sorted(self._launches, key=lambda each: each[0]):
            arguments = [each.after(len(keys)) if isinstance(each, RowNumbers) else each for each in own]
            launches.append(Launch(kernel, items, table.arrays(row_of_key), arguments, phase < VALUES, kind))
        states = paths.states(*np.divmod(keys, paths.variables)) if len(keys) else None
        return Program(len(keys) + self._count, states, launches)
