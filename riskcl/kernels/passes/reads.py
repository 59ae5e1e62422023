"""What formulas read: rows and weights for leg.cl, and the guards on the exponents among them."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats, Ints, distinct_sorted, largest_by, members, owners
from riskcl.book.legs import Formulas
from riskcl.errors import InputError, listing
from riskcl.kernels.nodes.ladder import BOUNDS, FORMULA_GUARD, PAYMENT_GUARD
from riskcl.kernels.passes.binding import Binding, CurveReads
from riskcl.kernels.passes.rows import NO_COLUMN, Rows
from riskcl.market.shocks import Loadings


class BoundReads:
    """The reads of some legs. A curve is read straight from its columns, so many names need few rows."""

    def __init__(self, binding: Binding, legs: Formulas) -> None:
        self._binding, self._legs = binding, legs
        is_curve = binding.is_curve(legs.read_signal)
        self._curves = np.flatnonzero(is_curve)
        self._ratios = np.flatnonzero(is_ratio := np.isin(legs.read_signal, binding.ratios))
        self._levels = np.flatnonzero(~is_curve & ~is_ratio)
        signals, time = legs.read_signal[self._curves], legs.read_time[self._curves]
        self._reads = CurveReads(binding, signals, time, legs.read_strike[self._curves])
        self._weights = self._reads.weights(np.arange(len(signals)))
        self.has_long_reads = bool((self._reads.columns[:, 2::4] != NO_COLUMN).any())  # of over two terms

    def records(self, rows: Rows) -> tuple[Ints, Ints, Floats]:
        """Add rows. Gives each leg's scale row, and each read's rows and weights."""
        binding, legs, terms = self._binding, self._legs, self._reads
        shape = len(legs.read_signal), terms.columns.shape[1]
        read_rows, weights = np.zeros(shape, np.int32), np.zeros(shape)
        ratios = binding.ratio_rows(rows, np.concatenate([legs.scale, legs.read_signal[self._ratios]]))
        read_rows[self._ratios] = ratios[len(legs) :, None]
        at = self._levels
        places = legs.read_signal[at], legs.read_time[at], legs.read_strike[at]
        read_rows[at, :4], weights[at, :2] = binding.level_rows(rows, *places)
        weights[self._ratios, 2], weights[at, 2] = 1, 1 / self._divisors()

        place = binding.places(terms.columns)
        is_read = np.bincount(place.ravel(), minlength=len(binding.columns)) > 0
        columns = binding.columns[is_read, None]
        first = rows.add_linear(Loadings(columns, 1.0 * (columns != NO_COLUMN)))
        curve_rows = (first + np.cumsum(is_read) - 1)[place]
        curve_rows[:, 2::4][terms.columns[:, 2::4] == NO_COLUMN] = -1  # the rest of the record is empty
        read_rows[self._curves], weights[self._curves] = curve_rows.take(terms.label, axis=0), self._weights
        return ratios[: len(legs)], read_rows, weights

    def _divisors(self) -> Floats:
        """For each read of a level: the volatility that its shock is added to, or else one."""
        binding, legs = self._binding, self._legs
        divisors, added_to = np.ones(len(self._levels)), binding.layout.added_to
        for signal, own in members(legs.read_signal[self._levels]) if added_to else ():
            name, at = binding.book.signals[signal].terms[0][0], self._levels[own]
            if name not in added_to:
                continue
            quoted = added_to[name]
            market = quoted.at(legs.read_time[at], legs.read_strike[at]) if quoted else 0.0
            divisors[own] = np.where(legs.read_level[at] > 0, legs.read_level[at], market)
            if len(bad := at[~(divisors[own] > 0)]):
                ids = (
                    binding.book.ids[each]
                    for each in np.unique(legs.instrument[owners(legs.read_starts)[bad]])
                )
                raise InputError(
                    f"{listing(ids)} read the relative change of {name}, whose shocks are absolute; give the"
                    " market a level above zero for it"
                )
        return divisors

    def guarded(self) -> list[tuple[int, Loadings]]:
        """The exponents that float32 must hold, by the reads that weigh each column most.

        With them comes their tier, which is the first if shocks on the ladder can pass the guard.
        """
        reads = self._reads
        if not len(reads.label):
            return []
        chosen = _heaviest(reads.label, np.abs(self._weights))
        # A curve that migrates only discounts payments, whose gross size grows with its exponent.
        migrates = self._binding.migrates(self._legs.read_signal[self._curves[chosen]])
        weights = self._weights[chosen] / np.where(migrates, PAYMENT_GUARD, FORMULA_GUARD)[:, None]
        tier = int(BOUNDS[-1] * np.abs(weights).sum(axis=1).max(initial=0) <= 1)
        return [(tier, Loadings(reads.columns[reads.label[chosen]], weights))]


def _heaviest(label: Ints, sizes: Floats) -> Ints:
    """For each label and each column of `sizes`, a row in which it is greatest, unless it is zero."""
    at = np.flatnonzero(sizes != 0)
    row, column = np.divmod(at, sizes.shape[1])
    cell, size = label.take(row) * sizes.shape[1] + column, sizes.take(at)
    is_greatest = size == largest_by(cell, size, cell.max(initial=0) + 1).take(cell)
    last = np.full(cell.max(initial=0) + 1, -1)
    np.maximum.at(last, cell[is_greatest], row[is_greatest])
    return distinct_sorted(last[last >= 0])
