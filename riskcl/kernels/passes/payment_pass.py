"""Discounted payments, point by point: the layout that payments.cl reads."""

from __future__ import annotations

import math

import numpy as np

from riskcl.arrays import Floats, Ints, members, owners, places, ranges, search_lists, starts_of, sum_lists
from riskcl.book.legs import Payments
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.passes.base import Binding, Pass, Shape, cut_chunks, order_by_instrument
from riskcl.kernels.source import kernel_source
from riskcl.market.shocks import Loadings

POINT_COST = 12  # multiply-adds
_STAGE = 128  # points: summed plainly, so few enough for float32


def cut_at_knots(payments: Payments, legs: Ints, knots: Floats) -> tuple[Ints, Ints, Ints, Ints]:
    """Cut legs into runs of points between knots. Gives each run's leg, knot, first point and stop."""
    leg = np.repeat(legs, len(knots))
    knot = np.tile(np.arange(len(knots)), len(legs))
    first = search_lists(payments.time, payments.starts[leg], payments.starts[leg + 1], knots[knot])
    stop = np.where(knot == len(knots) - 1, payments.starts[leg + 1], np.roll(first, -1))
    filled = first < stop
    return leg[filled], knot[filled], first[filled], stop[filled]


class PaymentPass(Pass):
    kernel_name = "price_payments"
    source = kernel_source("passes/payments.cl")

    def __init__(self, runtime: Runtime, shape: Shape, binding: Binding, payments: Payments) -> None:
        super().__init__(runtime, shape, STAGE=_STAGE)
        segment_first, segment_row, segment_knot = self._segments(binding, payments)
        points = np.empty((len(payments.time), 2), shape.dtype)
        # Subtracted in float64: a jagged shock would magnify the rounding of a float32 time.
        points[:, 0] = payments.time - np.repeat(segment_knot, np.diff(segment_first, append=len(points)))
        points[:, 1] = payments.value

        stage_counts = -(-np.diff(payments.starts) // _STAGE)
        leg_stages = starts_of(stage_counts)
        stage_leg = owners(leg_stages)
        stage_starts = np.append(payments.starts[stage_leg] + _STAGE * places(stage_counts), len(points))
        run_starts = np.union1d(segment_first, stage_starts)
        run_stage = np.searchsorted(stage_starts, run_starts[:-1], side="right") - 1
        run_row = segment_row[np.searchsorted(segment_first, run_starts[:-1], side="right") - 1]
        runs = np.stack([run_row, run_starts[1:] - stage_starts[run_stage]], axis=1)
        stage_runs = np.searchsorted(run_starts, stage_starts)
        scale_row = binding.ratio_rows(self.rows, payments.scale)[stage_leg]
        stages = np.stack([stage_starts[:-1], stage_runs[:-1], np.diff(stage_runs), scale_row], axis=1)

        self.entries, legs, leg_starts = order_by_instrument(
            payments.instrument, binding.leaf, payments.curve
        )
        stage_order = ranges(leg_stages[legs], stage_counts[legs])
        costs = POINT_COST * sum_lists(np.diff(payments.starts)[legs] + 3, leg_starts)
        self.chunk_starts, self.leg_cost = cut_chunks(binding.leaf[self.entries], costs), costs.sum()
        self.arguments = (
            runtime.upload(starts_of(stage_counts[legs])[leg_starts], np.int32),
            runtime.upload(stages[stage_order], np.int32),
            runtime.upload(sum_lists(payments.value, stage_starts)[stage_order], shape.dtype),
            runtime.upload(runs, np.int32),
            runtime.upload(points),
        )

    def _segments(self, binding: Binding, payments: Payments) -> tuple[Ints, Ints, Floats]:
        """For each run of points on one quadratic, in order: its first point, first row and knot."""
        parts = []
        for signal, legs in members(payments.curve):
            curve = binding.curve(signal)
            _, knot, first, _ = cut_at_knots(payments, legs, curve.knots)
            used, rank = np.unique(knot, return_inverse=True)
            weights = curve.coefficients[used].reshape(3 * len(used), len(curve.columns)) / -math.log(2)
            parts.append(
                (first, self.rows.add_linear(Loadings(curve.columns, weights)) + 3 * rank, curve.knots[knot])
            )
        first, row, time = (np.concatenate(part) for part in zip(*parts, strict=True))
        order = np.argsort(first)
        return first[order], row[order], time[order]
