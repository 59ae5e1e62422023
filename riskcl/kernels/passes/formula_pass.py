"""Legs of one kind: the layout that formulas.cl reads."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Ints, distinct_sorted, starts_of, sum_lists
from riskcl.book.legs import Formulas
from riskcl.errors import InputError, RunError, listing
from riskcl.kernels.device.description import Precision
from riskcl.kernels.device.errors import DeviceError
from riskcl.kernels.device.flags import Flags
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.passes.base import Outputs, Pass, Shape, cut_chunks
from riskcl.kernels.passes.binding import RECORD, Binding
from riskcl.kernels.passes.block_kernels import Chosen
from riskcl.kernels.passes.reads import BoundReads
from riskcl.kernels.passes.rows import Rows
from riskcl.kernels.source import kernel_source

_DISAGREEMENT = 1e-3  # of a leg's size: far beyond rounding, so one of its two formulas is wrong
_FEW_SIGNALS = 64  # their rows stay in cache, in whatever order they are read


def _order(legs: Formulas, leaf: Ints) -> tuple[Ints, Ints, Ints]:
    """Order instruments so that neighbours read the same rows, and by leaf first if there are few rows.

    Gives the instruments, the order of the legs, and each instrument's `starts` in that order.
    """
    distinct, first_leg, which = np.unique(legs.instrument, return_index=True, return_inverse=True)
    signal = np.append(legs.read_signal, 0)[legs.read_starts[first_leg]]
    time = np.append(legs.read_time, 0)[legs.read_starts[first_leg + 1] - 1]
    by_leaf = len(distinct_sorted(signal)) <= _FEW_SIGNALS
    order = np.lexsort((time, signal, leaf[distinct]) if by_leaf else (time, leaf[distinct], signal))
    place = np.argsort(order)[which]
    return distinct[order], np.argsort(place, kind="stable"), starts_of(np.bincount(place))


class FormulaPass(Pass):
    kernel_name = "price_formulas"

    def __init__(
        self,
        runtime: Runtime,
        precision: Precision,
        stores: Precision,
        binding: Binding,
        formulas: Formulas,
    ) -> None:
        kind, device = formulas.kind, runtime.device
        precision = device.widest if kind.needs_double else precision
        width = device.width if device.is_gpu and kind.needs_double else device.width_in(precision)
        width = min(width, kind.gpu_width) if device.is_gpu else width
        self.entries, order, leg_starts = _order(formulas, binding.leaf)
        legs, rows = formulas.take(order), Rows()
        reads = BoundReads(binding, legs)
        scale_row, read_rows, read_weights = reads.records(rows)
        self.guarded = reads.guarded() if precision != device.widest else []
        # A GPU spends time even on the terms that it skips. On a CPU, another build would cost more.
        constants = {"RECORDS": read_rows.shape[1] // RECORD}
        constants["HAS_LONG_READS"] = int(reads.has_long_reads or not device.is_gpu)
        super().__init__(runtime, Shape(precision, stores, width), binding.columns, **constants)
        self.source = (
            f"{kernel_source('passes/leg.cl')}\n#line 1\n{kind.source}\n{kernel_source('passes/formulas.cl')}"
        )
        self._kind, self.rows, self._ids = kind, rows, binding.book.ids
        self._uncalibrated: Formulas | None = legs

        costs = sum_lists(kind.cost + kind.cost_per_read * np.diff(legs.read_starts), leg_starts)
        costs *= 1 if precision == "single" else 4
        self.chunk_starts, self.leg_cost = cut_chunks(costs), costs.sum()

        scale_row = np.append(scale_row, 0)
        records = np.stack([legs.number_starts, legs.read_starts, scale_row, scale_row], axis=1)
        self._flags = Flags(runtime, len(self.entries))
        self._base_values = runtime.upload(np.zeros(len(legs), self.shape.dtype))
        self._layout = (
            runtime.upload(leg_starts, np.int32),
            runtime.upload(records, np.int32),
            runtime.upload(legs.number, self.shape.dtype),
            runtime.upload(read_rows, np.int32),
            runtime.upload(read_weights, self.shape.dtype),
            self._base_values,
        )

    def arguments(self, chosen: Chosen) -> tuple[object, ...]:
        return *self._layout, self._flags.buffer, int(self._uncalibrated is not None)

    def make_ready(self) -> None:
        """Record the kernel's own value of each leg at zero shock, and check it against the host's."""
        runtime, legs = self.runtime, self._uncalibrated
        if legs is None:
            return
        try:
            with runtime.in_use():  # which turns the driver's error into a DeviceError
                self.build()
        except DeviceError as error:
            raise InputError(
                f"the OpenCL source of the leg kind {self._kind.name!r} does not build: {error}"
            ) from None
        unrouted = runtime.upload(np.tile([-1, -1, 0, -1], len(self.entries)), np.int32)
        unused, pitch, count = runtime.scratch("slots", 0), runtime.granule, len(self._columns)
        no_shocks = runtime.upload(np.zeros((count, pitch), np.float32))
        self.launch(Chosen(unused, pitch, pitch, no_shocks, count, False), Outputs(unrouted, unused, unused))
        self.take_warnings()
        on_device = runtime.download(self._base_values, (len(legs),), self.shape.dtype)
        on_device = on_device * legs.number[legs.number_starts[:-1]]
        wrong = ~(np.abs(on_device - legs.value) <= _DISAGREEMENT * np.maximum(legs.size, np.abs(legs.value)))
        if wrong.any():
            at = int(np.argmax(wrong))
            ids = listing(self._ids[instrument] for instrument in legs.instrument[wrong])
            raise RunError(
                f"the {self._kind.name!r} kernel disagrees with the base value of {ids}:"
                f" with no shock it gives {on_device[at]:.9g}, not {legs.value[at]:.9g}"
            )
        self._uncalibrated = None

    def take_warnings(self) -> dict[str, Ints]:
        if self._kind.warning and (flagged := self._flags.take()).any():
            return {self._kind.warning: self.entries[flagged]}
        return {}
