"""Payments on shared nodes: the layout that nodes.cl reads."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from riskcl.arrays import Ints, ranges, ranked, stable_order, starts_of, starts_of_owners
from riskcl.kernels.device.description import Device, Precision
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.nodes.ladder import NodeTerms
from riskcl.kernels.passes.base import BATCHES, Pass, Shape, batches_on, cut_chunks, slot_cost, spread
from riskcl.kernels.passes.binding import Binding
from riskcl.kernels.passes.block_kernels import Chosen
from riskcl.kernels.passes.rows import Rows
from riskcl.kernels.source import kernel_source

_GPU_UNROLL = 8  # nodes


class NodePass(Pass):
    kernel_name = "price_nodes"
    source = kernel_source("passes/nodes.cl")

    def __init__(
        self, runtime: Runtime, precision: Precision, binding: Binding, rows: Rows, terms: Sequence[NodeTerms]
    ) -> None:
        instrument = np.concatenate([part.instrument for part in terms])
        first_row = np.concatenate([part.first_row for part in terms])
        sizes, lengths = zip(*(part.weights.shape for part in terms), strict=True)
        length = np.repeat(lengths, sizes)

        # A curve's rows are in time order, so sorting by last row puts like curves and maturities together.
        last_row = np.full(len(binding.leaf), -1)
        np.maximum.at(last_row, instrument, first_row)
        users = np.flatnonzero(last_row >= 0)
        device, leaf, choices = runtime.device, binding.leaf[users], []
        # Keeping each leaf together saves storing its instruments' P&L, but a small leaf shares few rows.
        for keys in ((leaf, last_row[users]), (last_row[users], leaf)):
            order, place = stable_order(ranked(*keys)[1]), np.zeros(len(last_row), np.int64)
            place[users[order]] = np.arange(len(users))
            cost, batch = _best_batch(device, place[instrument], first_row, length)
            cost += slot_cost(device) * np.count_nonzero(np.diff(leaf[order]))
            choices.append((cost, batch, place, users[order]))
        _, batch, place, users = min(choices, key=lambda choice: choice[0])

        shape = Shape(precision, precision, device.width_in(precision), batch)
        unroll = _GPU_UNROLL if device.is_gpu else 1
        super().__init__(runtime, shape, binding.columns, STAGE=shape.stage(runtime), UNROLL=unroll)
        self.rows = rows
        self.entries = np.append(users, np.full(-len(users) % batch, -1))
        costs = np.bincount(place[instrument], length, len(self.entries)) + 10
        self.chunk_starts = cut_chunks(costs, BATCHES[0])

        # Each block gets the runs of rows that any of its instruments uses.
        entry = place[instrument]
        block = entry // batch
        example, run = ranked(block, first_row)
        run_starts = starts_of(length[example])
        weights, lane = np.empty((run_starts[-1], batch), shape.dtype), entry - block * batch
        for part, (start, stop) in zip(terms, pairwise(starts_of(np.array(sizes))), strict=True):
            spread(part.weights.T, run_starts[run[start:stop]], lane[start:stop], weights)
        block_starts = run_starts[starts_of_owners(block[example], len(self.entries) // batch)]
        self.leg_cost = weights.size + 10 * len(self.entries)
        self._layout = (
            runtime.upload(block_starts, np.int32),
            runtime.upload(ranges(first_row[example], length[example]), np.int32),
            runtime.upload(weights),
        )

    def arguments(self, chosen: Chosen) -> tuple[object, ...]:
        return self._layout


def _best_batch(device: Device, place: Ints, first_row: Ints, length: Ints) -> tuple[float, int]:
    """The least cost, and its batch. A large one shares rows' loads, but wastes work on unlike neighbours."""
    load_cost = 12 if device.is_gpu else 3  # multiply-adds
    step = 1 + len(place) // 15_000
    sample = np.flatnonzero(place // BATCHES[0] % step == 0)  # of the blocks: enough for an estimate
    place, first_row, length, scale = (
        place[sample],
        first_row[sample],
        length[sample],
        length.sum() / length[sample].sum(),
    )

    def cost(batch: int) -> float:
        loaded = ranked(place // batch, first_row)[0]
        return scale * (batch + load_cost) * length[loaded].sum()

    return min((cost(batch), batch) for batch in batches_on(device))
