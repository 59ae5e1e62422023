"""The worst scenarios of P&L that is seen a block of scenarios at a time, and never kept."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats, Ints, places
from riskcl.risk.measures import worst_scenarios


class WorstSoFar:
    """Holds at most twice `count` scenarios for each row. Blocks come in the order of their scenarios."""

    def __init__(self, rows: int, count: int) -> None:
        self._count, self._held = count, np.zeros(rows, np.int64)
        self._pnl, self._scenarios = np.empty((rows, 2 * count)), np.empty((rows, 2 * count), np.uint32)
        self._limits = np.full((rows, 1), np.inf)  # a P&L that is no lower cannot be among the worst

    def add(self, pnl: Floats, first: int) -> None:
        """`pnl` is row x scenario, from the scenario `first` on."""
        is_new = pnl < self._limits
        counts = np.count_nonzero(is_new, axis=1)
        for full in np.flatnonzero(self._held + counts > 2 * self._count).tolist():
            new, held = np.flatnonzero(is_new[full]), self._held[full]
            values = np.append(self._pnl[full, :held], pnl[full, new])
            scenarios = np.append(self._scenarios[full, :held], first + new)
            kept = worst_scenarios(values, self._count)
            self._pnl[full, : len(kept)], self._scenarios[full, : len(kept)] = values[kept], scenarios[kept]
            self._limits[full], self._held[full] = values[kept[-1]], len(kept)
            is_new[full], counts[full] = False, 0
        row, column = np.divmod(np.flatnonzero(is_new), pnl.shape[1])
        place = self._held[row] + places(counts)
        self._pnl[row, place], self._scenarios[row, place] = pnl[row, column], first + column
        self._held += counts

    def ranked(self, row: int) -> tuple[Ints, Floats]:
        """A row's worst scenarios and their P&L, as `worst_scenarios` ranks them."""
        kept = worst_scenarios(self._pnl[row, : self._held[row]], self._count)
        return self._scenarios[row, kept].astype(np.int64), self._pnl[row, kept]
