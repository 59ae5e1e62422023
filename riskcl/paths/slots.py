"""Where and on which days each leg's value goes.

An *account* is a set of trades whose values are summed, such as a netting set. A *cell* holds its value on
one day, for each path. A *life* is one trade's entry in a stage. A life that decides has a row in place of a
cell, and a trade's *gate* is one on the paths where all its decisions so far were to go on. A *slot* is a
cell or such a row.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riskcl.arrays import Ints, ranges, starts_of
from riskcl.instruments.stages import FOR_EVER, Stage
from riskcl.kernels.paths import ALL_POSITIVE, NO_ROW
from riskcl.paths.rows import GATES, Rows

_SPAN = 2 * FOR_EVER


class Slots:
    def __init__(self, stages: Sequence[Stage], account: Ints, days: Ints, cells: Ints, rows: Rows) -> None:
        """`account` is by instrument. `cells` is account x day, and negative where no value is wanted."""
        counts = [len(stage.instrument) for stage in stages]
        self.offsets, self.days, self.cells = starts_of(np.array(counts)), days, cells
        # These are by life.
        self.instrument, self.first, self.stop = (
            np.concatenate([getattr(stage, name) for stage in stages])
            for name in ("instrument", "first", "stop")
        )
        self.is_snapshot = np.repeat([stage.is_snapshot for stage in stages], counts)
        self.decides = np.repeat([stage.decides for stage in stages], counts)
        self.account = account[self.instrument]

        deciding = np.flatnonzero(self.decides & (self.first <= days[-1]))
        deciding = deciding[np.lexsort((self.first[deciding], self.instrument[deciding]))]
        self.account[self.decides] = len(cells) + len(deciding)  # which has no slot
        self.account[deciding] = len(cells) + np.arange(len(deciding))
        self.has_gate = np.isin(self.instrument, self.instrument[deciding]) & ~self.decides
        self.decisions, whose = rows.new(len(deciding)), self.instrument[deciding]
        self._decided = whose * _SPAN + self.first[deciding]
        earliest, table = np.searchsorted(whose, whose), rows.table(len(deciding))
        so_far = np.arange(len(deciding)) + 1 - earliest
        table.add_rows(np.repeat(np.arange(len(deciding)), so_far), self.decisions[ranges(earliest, so_far)])
        self._gates = rows.new(len(deciding))
        rows.make(GATES, table, ALL_POSITIVE, self._gates)

        # These are by slot, in order of account and day.
        owner, which = np.nonzero(cells >= 0)
        self.day = np.append(days[which], self.first[deciding])
        self.target, self.is_cell = (
            np.append(cells[owner, which], self.decisions),
            np.arange(len(self.day)) < len(owner),
        )
        self._keys = np.append(owner, self.account[deciding]) * _SPAN + self.day

    def of(self, life: Ints, first: Ints | int, stop: Ints) -> tuple[Ints, Ints]:
        """Each item with each of its slots: those from `first` to before `stop`, within its life."""
        base, first, stop = (
            self.account[life] * _SPAN,
            np.maximum(first, self.first[life]),
            np.minimum(stop, self.stop[life]),
        )
        items = np.flatnonzero(first < stop)
        low, high = (np.searchsorted(self._keys, (base + day)[items]) for day in (first, stop))
        return np.repeat(items, high - low), ranges(low, high - low)

    def gates(self, life: Ints, day: Ints) -> Ints:
        rows, gated = np.full(len(life), NO_ROW), np.flatnonzero(self.has_gate[life])
        instrument = self.instrument[life[gated]]
        latest = np.searchsorted(self._decided, instrument * _SPAN + day[gated], "right") - 1
        has_decided = (latest >= 0) & (self._decided[latest] // _SPAN == instrument)
        rows[gated[has_decided]] = self._gates[latest[has_decided]]
        return rows
