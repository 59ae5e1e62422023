"""Projected payments that are not on shared nodes: the layout that projections.cl reads."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from riskcl.arrays import (
    BLOCK,
    Ints,
    Mask,
    changes,
    in_threads,
    owners,
    places,
    ranges,
    ranked,
    stable_order,
    starts_of_owners,
)
from riskcl.book.legs import Projections
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.nodes.ladder import FORMULA_GUARD, POINT_PREMIUMS
from riskcl.kernels.passes.base import MINIMA, REGISTERS, Pass, Shape, cut_chunks
from riskcl.kernels.passes.binding import RECORD, Binding, CurveReads, terms_used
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
        order, is_new = _by_point(legs, ranked(legs.curve, legs.projection, legs.scale)[1][leg])
        batch = _BATCH_ON_COMMON_DATES if len(order) >= _COMMON * is_new.sum() else _BATCH
        batch = batch if in_blocks else 1
        self.entries = _arrange(legs, binding.leaf, batch)
        place = np.zeros(len(binding.leaf) + 1, np.int64)
        place[self.entries] = np.arange(len(self.entries))
        block, lane = np.divmod(place[legs.instrument], batch)

        # Each block has its own copy of each point that it uses.
        first, point = ranked(np.cumsum(is_new), block[leg[order]])
        example, count = order[first], len(first)
        own = leg[example]
        # The rounding errors of a leg's periods add at random, and its gross size is only its notional.
        periods = np.ones(count, np.int64)
        np.maximum.at(periods, point, np.where(legs.start > 0, np.diff(legs.starts)[leg], 1)[order])

        terms = CurveReads(
            binding,
            np.concatenate([legs.curve[own], legs.projection[own]]),
            np.concatenate([legs.time[example], legs.end[example]]),
            np.concatenate([np.zeros(count), legs.start[example]]),
        )
        width, reads = terms.columns.shape[1], np.split(ranked(*terms.columns.T)[1][terms.label], 2)
        run = ranked(block[own], legs.scale[own], *reads)[1]
        by_run = stable_order(run)
        run_starts = np.append(np.flatnonzero(places(np.bincount(run)) % _LONGEST_RUN == 0), count)
        leader = by_run[run_starts[:-1]]
        block_runs = starts_of_owners(block[own[leader]], len(self.entries) // batch)

        shape = Shape(precision, precision, device.width_in(precision), batch)
        stage, records = shape.stage(runtime, 2 * width), width // RECORD
        columns = [terms.columns[terms.label[at]] for at in (leader, count + leader)]
        used = {"DISCOUNTING": terms_used(columns[0]), "GROWING": terms_used(columns[1])}
        if records <= 2 and batch <= _BATCH:  # more would not fit
            used["REGISTERS"] = REGISTERS
        super().__init__(
            runtime, shape, binding.columns, STAGE=stage, RECORDS=records, GUARD=FORMULA_GUARD, **used
        )
        points = np.empty((count, 2 * width + batch), DTYPES[device.widest])
        shares, position = np.empty((len(leader), width), shape.dtype), np.empty_like(by_run)
        position[by_run] = np.arange(count)
        values = np.bincount(position[point] * batch + lane[leg[order]], legs.value[order], count * batch)

        def fill(runs: tuple[int, int]) -> None:
            part = slice(run_starts[runs[0]], run_starts[runs[1]])
            growth = terms.weights(count + by_run[part])
            numbers = terms.weights(by_run[part]) / -math.log(2), growth, values.reshape(count, batch)[part]
            np.concatenate(numbers, axis=1, out=points[part])
            growth *= (np.sqrt(periods[by_run[part]]) / FORMULA_GUARD)[:, None]
            shares[slice(*runs)] = np.maximum.reduceat(np.abs(growth), run_starts[slice(*runs)] - part.start)

        cuts = np.flatnonzero(changes(run_starts[:-1] * width // BLOCK))
        in_threads(fill, pairwise([*cuts.tolist(), len(leader)]), len(cuts) > 3)
        scale_row = np.append(binding.ratio_rows(self.rows, legs.scale[own[leader]]), 0)
        self._layout = (
            runtime.upload(block_runs, np.int32),
            runtime.upload(np.stack([run_starts, scale_row], axis=1), np.int32),
            runtime.upload(binding.places(np.hstack(columns)), np.int32),
            runtime.upload(shares),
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


def _by_point(legs: Projections, label: Ints) -> tuple[Ints, Mask]:
    """Payments with one label and the same times are one point. Orders them, and marks each point's first."""
    # One mixed key sorts faster than three. Where unlike times tie in it, a point is only priced twice.
    mixed = legs.time + legs.start / math.pi + legs.end / math.e
    order = stable_order(label << 28 | (mixed * (((1 << 28) - 1) / max(mixed.max(), 1))).astype(np.int64))
    is_new = changes(label[order])
    for times in (legs.time, legs.start, legs.end):
        is_new |= changes(times[order])
    return order, is_new


def _arrange(legs: Projections, leaf: Ints, batch: int) -> Ints:
    """The entries: blocks of instruments on the same curves, and of like maturities.

    Leaves stay together if that still fills the blocks. A block that is not full takes the shortest.
    """
    first = ranked(legs.instrument)[0]
    users, last = legs.instrument[first], legs.time[legs.starts[first + 1] - 1]
    curves = ranked(legs.curve[first], legs.projection[first])[1]
    by_leaf = ranked(leaf[users], curves)[1]
    alike = by_leaf if 2 * batch * by_leaf.max() < len(users) else curves
    counts = np.bincount(alike)
    stops = np.cumsum(-(-counts // batch) * batch)
    entries = np.full(stops[-1], -1)
    entries[ranges(stops - counts, counts)] = users[np.lexsort((last, alike))]
    return entries
