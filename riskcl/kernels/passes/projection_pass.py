"""Projected payments that are not on shared nodes: the layout that projections.cl reads."""

from __future__ import annotations

import math

import numpy as np

from riskcl.arrays import Array, Ints, Mask, owners, places, ranges, starts_of_owners
from riskcl.book.legs import Projections
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.nodes.ladder import FORMULA_GUARD, POINT_PREMIUMS
from riskcl.kernels.passes.base import MINIMA, REGISTERS, Pass, Shape, cut_chunks
from riskcl.kernels.passes.binding import RECORD, Binding, terms_used
from riskcl.kernels.passes.block_kernels import Chosen
from riskcl.kernels.source import kernel_source

# A point costs a multiply-add for every instrument of its block, so a large block needs common dates.
_BATCH, _BATCH_ON_COMMON_DATES, _COMMON = 4, 8, 3  # the last is payments to a point
_LONGEST_RUN = 64  # points. They are summed plainly, so this is few enough for float32
_POINT_COST, _RUN_COST, _ENTRY_COST = 20, 25, 15  # multiply-adds


class ProjectionPass(Pass):
    kernel_name = "price_projections"
    source = kernel_source("passes/projections.cl")

    def __init__(
        self, runtime: Runtime, precision: Precision, binding: Binding, legs: Projections, in_blocks: bool
    ) -> None:
        leg, device = owners(legs.starts), runtime.device
        order, is_new = _by_point(legs, _labels(legs.curve, legs.projection, legs.scale)[leg])
        batch = _BATCH_ON_COMMON_DATES if len(order) >= _COMMON * is_new.sum() else _BATCH
        batch = batch if in_blocks else 1
        self.entries = _arrange(legs, binding.leaf, batch)
        place = np.zeros(len(binding.leaf) + 1, np.int64)
        place[self.entries] = np.arange(len(self.entries))
        block, lane = np.divmod(place[legs.instrument], batch)

        # Each block has its own copy of each point that it uses.
        key = np.cumsum(is_new) * len(self.entries) + block[leg[order]]
        _, first, point = np.unique(key, return_index=True, return_inverse=True)
        example, count = order[first], len(first)
        own = leg[example]
        values = np.bincount(point * batch + lane[leg[order]], legs.value[order], count * batch)
        # The rounding errors of a leg's periods add at random, and its gross size is only its notional.
        periods = np.ones(count, np.int64)
        np.maximum.at(periods, point, np.where(legs.start > 0, np.diff(legs.starts)[leg], 1)[order])

        terms, label = binding.curve_terms(
            np.concatenate([legs.curve[own], legs.projection[own]]),
            np.concatenate([legs.time[example], legs.end[example]]),
            np.concatenate([np.zeros(count), legs.start[example]]),
        )
        (discount, growth), width = np.split(terms.weights, 2), terms.weights.shape[1]
        _, first, label = np.unique(label, return_index=True, return_inverse=True)
        reads = np.split(_labels(*terms.columns[first].T)[label], 2)
        run = _labels(_labels(block, legs.scale)[own], *reads)
        by_run = np.argsort(run, kind="stable")
        run_starts = np.append(np.flatnonzero(places(np.bincount(run)) % _LONGEST_RUN == 0), count)
        leader = by_run[run_starts[:-1]]
        block_runs = starts_of_owners(block[own[leader]], len(self.entries) // batch)

        shape = Shape(precision, precision, device.width_in(precision), batch)
        stage, records = shape.stage(runtime, 2 * width), width // RECORD
        used = {
            "DISCOUNTING": terms_used(terms.columns[:count]),
            "GROWING": terms_used(terms.columns[count:]),
        }
        if records <= 2 and batch <= _BATCH:  # more would not fit
            used["REGISTERS"] = REGISTERS
        super().__init__(
            runtime, shape, binding.columns, STAGE=stage, RECORDS=records, GUARD=FORMULA_GUARD, **used
        )
        numbers = [discount / -math.log(2), growth, values.reshape(count, batch)]
        points = np.hstack(numbers, dtype=DTYPES[device.widest])[by_run]
        shares = np.abs(growth) * (np.sqrt(periods) / FORMULA_GUARD)[:, None]
        columns = np.hstack([terms.columns[leader], terms.columns[count + leader]])
        scale_row = np.append(binding.ratio_rows(self.rows, legs.scale[own[leader]]), 0)
        self._layout = (
            runtime.upload(block_runs, np.int32),
            runtime.upload(np.stack([run_starts, scale_row], axis=1), np.int32),
            runtime.upload(np.searchsorted(binding.columns, columns), np.int32),
            runtime.upload(np.maximum.reduceat(shares[by_run], run_starts[:-1]), shape.dtype),
            runtime.upload(points, shape.dtype),
            runtime.upload(points[: 1 if precision == device.widest else None]),
        )
        costs = (
            (_POINT_COST * POINT_PREMIUMS[precision] + batch) * np.diff(run_starts[block_runs])
            + _RUN_COST * np.diff(block_runs)
            + _ENTRY_COST * batch
        )
        self.chunk_starts, self.leg_cost = batch * cut_chunks(costs, MINIMA // batch), costs.sum()
        self.point_count = count

    def arguments(self, chosen: Chosen) -> tuple[object, ...]:
        return *chosen.arguments, *self._layout


def _labels(*keys: Array) -> Ints:
    """The rank of each combination of whole numbers among the distinct ones."""
    label = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        label = np.unique(label * (np.ptp(key) + 1) + key, return_inverse=True)[1]
    return label


def _by_point(legs: Projections, label: Ints) -> tuple[Ints, Mask]:
    """Payments with one label and the same times are one point. Orders them, and marks each point's first."""
    # One mixed key sorts faster than three. Where unlike times tie in it, a point is only priced twice.
    order = np.lexsort((legs.time + legs.start / math.pi + legs.end / math.e, label))
    is_new = np.diff(label[order], prepend=-1) != 0
    for times in (legs.time, legs.start, legs.end):
        is_new[1:] |= np.diff(times[order]) != 0
    return order, is_new


def _arrange(legs: Projections, leaf: Ints, batch: int) -> Ints:
    """The entries: blocks of instruments on the same curves, and of like maturities.

    Leaves stay together if that still fills the blocks. A block that is not full takes the shortest.
    """
    users, first = np.unique(legs.instrument, return_index=True)
    curves, last = _labels(legs.curve[first], legs.projection[first]), legs.time[legs.starts[first + 1] - 1]
    by_leaf = _labels(leaf[users], curves)
    alike = by_leaf if 2 * batch * by_leaf.max() < len(users) else curves
    counts = np.bincount(alike)
    stops = np.cumsum(-(-counts // batch) * batch)
    entries = np.full(stops[-1], -1)
    entries[ranges(stops - counts, counts)] = users[np.lexsort((last, alike))]
    return entries
