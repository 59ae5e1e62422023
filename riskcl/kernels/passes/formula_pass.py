"""Legs of one kind: the layout that formulas.cl reads."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats, Ints, members, sum_lists
from riskcl.book.legs import Formulas, LegKind, Projections
from riskcl.errors import InputError, RunError, listing
from riskcl.kernels.device.description import Precision
from riskcl.kernels.device.runtime import DeviceError, Runtime
from riskcl.kernels.passes.base import Binding, Outputs, Pass, Shape, cut_chunks, order_by_instrument
from riskcl.kernels.source import kernel_source
from riskcl.market.curves import segment_of
from riskcl.market.shocks import Loadings

PROJECTED = LegKind("projected", kernel_source("passes/projected.cl"), cost=10, cost_per_read=16)
_DISAGREEMENT = 1e-3  # of a leg's size: far beyond rounding, so one of its two formulas is wrong


def as_formulas(projections: Projections) -> Formulas:
    """Projected payments, to be priced point by point."""
    counts = np.diff(projections.starts)
    signals = np.stack([projections.curve, projections.projection, projections.projection], axis=1)
    times = np.stack([projections.time, projections.start, projections.end], axis=1).ravel()
    return Formulas(
        projections.instrument,
        projections.scale,
        PROJECTED,
        value=projections.base_values(),
        size=projections.gross_sizes(),
        number_starts=projections.starts + np.arange(len(projections) + 1),
        number=np.insert(projections.value, projections.starts[:-1], 1.0),
        read_starts=3 * projections.starts,
        read_signal=np.repeat(signals, counts, axis=0).ravel(),
        read_time=times,
        read_strike=np.zeros(len(times)),
    )


class FormulaPass(Pass):
    kernel_name = "price_formulas"

    def __init__(
        self, runtime: Runtime, precision: Precision, stores: Precision, binding: Binding, formulas: Formulas
    ) -> None:
        kind, device = formulas.kind, runtime.device
        precision = device.widest if kind.needs_double else precision
        width = (
            min(device.width_in(precision), kind.gpu_width) if device.is_gpu else device.width_in(precision)
        )
        super().__init__(runtime, Shape(precision, stores, width))
        self.source = (
            f"{kernel_source('passes/leg.cl')}\n#line 1\n{kind.source}\n{kernel_source('passes/formulas.cl')}"
        )
        self._kind = kind

        first_read = np.minimum(formulas.read_starts[:-1], len(formulas.read_signal))
        last_read = np.maximum(formulas.read_starts[1:] - 1, 0)
        keys = np.append(formulas.read_signal, 0)[first_read], np.append(formulas.read_time, 0)[last_read]
        self.entries, order, leg_starts = order_by_instrument(formulas.instrument, binding.leaf, *keys)
        legs = formulas.take(order)
        costs = sum_lists(kind.cost + kind.cost_per_read * np.diff(legs.read_starts), leg_starts)
        costs *= 1 if precision == "single" else 4
        self.chunk_starts, self.leg_cost = cut_chunks(binding.leaf[self.entries], costs), costs.sum()

        scale_row = np.append(binding.ratio_rows(self.rows, legs.scale), 0)
        records = np.stack([legs.number_starts, legs.read_starts, scale_row, scale_row], axis=1)
        read_rows, read_weights = self._bind_reads(binding, legs)
        self._flags = runtime.upload(np.zeros(len(self.entries), np.uint8))
        self._base_values = runtime.upload(np.zeros(len(legs), self.shape.dtype))
        self.arguments = (
            runtime.upload(leg_starts, np.int32),
            runtime.upload(records, np.int32),
            runtime.upload(legs.number, self.shape.dtype),
            runtime.upload(read_rows, np.int32),
            runtime.upload(read_weights, self.shape.dtype),
            self._base_values,
            self._flags,
        )
        self._calibrate(binding, legs)

    def _bind_reads(self, binding: Binding, legs: Formulas) -> tuple[Ints, Floats]:
        rows, weights = np.zeros((len(legs.read_signal), 4), np.int64), np.zeros((len(legs.read_signal), 2))
        for number, reads in members(legs.read_signal):
            signal, time = binding.book.signals[number], legs.read_time[reads]
            if signal.form == "ratio":
                rows[reads] = self.rows.add_ratio(binding.powers(number))
            elif signal.form == "curve":
                curve = binding.curve(number)
                segment = segment_of(curve.knots, time)
                used = curve.coefficients[: segment.max() + 1]
                first = self.rows.add_linear(Loadings(curve.columns, np.concatenate(list(used))))
                rows[reads, 0], weights[reads, 0] = first + 3 * segment, time - curve.knots[segment]
            else:
                grid = binding.layout.grid(signal, time, legs.read_strike[reads])
                rows[reads], weights[reads] = self.rows.add_linear(grid.loadings) + grid.corners, grid.weights
        return rows, weights

    def _calibrate(self, binding: Binding, legs: Formulas) -> None:
        """Record the kernel's own value of each leg at zero shock, and check it against the host's."""
        runtime, arguments = self.runtime, self.arguments
        try:
            with runtime.in_use():  # which turns the driver's error into a DeviceError
                self.build()
        except DeviceError as error:
            raise InputError(
                f"the OpenCL source of the leg kind {self._kind.name!r} does not build: {error}"
            ) from None
        unrouted = runtime.upload(np.tile([-1, -1, 0, 0], len(self.entries)), np.int32)
        partials = runtime.scratch("partials", len(self.chunk_starts) * runtime.granule * 8)
        self.arguments = (*arguments, 1)
        no_shocks = runtime.upload(np.zeros((len(binding.layout.factors), runtime.granule)))
        self.launch(no_shocks, runtime.granule, Outputs(unrouted, runtime.scratch("slots", 0), partials, 0))
        self.arguments = (*arguments, 0)
        self.take_warnings()
        on_device = runtime.download(self._base_values, (len(legs),), self.shape.dtype)
        on_device = on_device * legs.number[legs.number_starts[:-1]]
        wrong = ~(np.abs(on_device - legs.value) <= _DISAGREEMENT * np.maximum(legs.size, np.abs(legs.value)))
        if wrong.any():
            at = int(np.argmax(wrong))
            ids = listing(binding.book.ids[instrument] for instrument in legs.instrument[wrong])
            raise RunError(
                f"the {self._kind.name!r} kernel disagrees with the base value of {ids}:"
                f" with no shock it gives {on_device[at]:.9g}, not {legs.value[at]:.9g}"
            )

    def take_warnings(self) -> dict[str, Ints]:
        if not self._kind.warning:
            return {}
        flagged = self.runtime.download(self._flags, (len(self.entries),), np.uint8) != 0
        if not flagged.any():
            return {}
        self.runtime.fill(self._flags, np.zeros(len(self.entries), np.uint8))
        return {self._kind.warning: self.entries[flagged]}
