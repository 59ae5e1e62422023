"""Payments on shared nodes: the layout that nodes.cl reads."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riskcl.arrays import Ints, places, ranges, starts_of, starts_of_owners
from riskcl.kernels.device.description import Device, Precision
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.nodes.ladder import NodeTerms
from riskcl.kernels.passes.base import Binding, Pass, Shape, cut_chunks
from riskcl.kernels.passes.rows import Rows
from riskcl.kernels.source import kernel_source

_STAGE = 128  # nodes
_BATCHES = (16, 8, 4)  # instruments at once. On an H100, 32 was slower, as were 8 scenarios a work-item
_GPU_UNROLL = 8  # nodes


class NodePass(Pass):
    kernel_name = "price_nodes"
    source = kernel_source("passes/nodes.cl")

    def __init__(
        self, runtime: Runtime, precision: Precision, binding: Binding, rows: Rows, terms: Sequence[NodeTerms]
    ) -> None:
        instrument = np.concatenate([part.instrument for part in terms])
        first_row = np.concatenate([part.first_row for part in terms])
        length = np.concatenate([np.full(len(part.instrument), part.weights.shape[1]) for part in terms])

        # A curve's rows are in time order, so sorting by last row puts like curves and maturities together.
        last_row = np.full(len(binding.leaf), -1)
        np.maximum.at(last_row, instrument, first_row)
        users = np.flatnonzero(last_row >= 0)
        users = users[np.lexsort((last_row[users], binding.leaf[users]))]
        costs = np.bincount(instrument, length, len(last_row))[users] + 10
        # Every batch size divides the chunks alike, so the choice of one leaves the sums as they are.
        chunk_lengths = np.diff(cut_chunks(binding.leaf[users], costs, _BATCHES[0]))
        place = np.zeros(len(last_row), np.int64)
        place[users] = ranges(starts_of(_rounded_up(chunk_lengths, _BATCHES[0]))[:-1], chunk_lengths)

        device = runtime.device
        batch = _best_batch(device, place[instrument], first_row, length)
        shape = Shape(precision, precision, device.width_in(precision), batch)
        super().__init__(runtime, shape, STAGE=_STAGE, UNROLL=_GPU_UNROLL if device.is_gpu else 1)
        self.rows = rows
        self.chunk_starts = starts_of(_rounded_up(chunk_lengths, batch))
        place[users] = np.repeat(self.chunk_starts[:-1], chunk_lengths) + places(chunk_lengths)
        self.entries = np.full(self.chunk_starts[-1], -1)
        self.entries[place[users]] = users

        # Each block gets the runs of rows that any of its instruments uses.
        block, lane = np.divmod(place[instrument], batch)
        runs, example, run = np.unique(block * len(rows) + first_row, return_index=True, return_inverse=True)
        run_starts = starts_of(length[example])
        at = ranges(run_starts[run], length) * batch + np.repeat(lane, length)
        weights = np.bincount(
            at, np.concatenate([part.weights.ravel() for part in terms]), run_starts[-1] * batch
        )
        block_starts = run_starts[starts_of_owners(runs // len(rows), len(self.entries) // batch)]
        self.leg_cost = len(weights) + 10 * len(self.entries)
        self.arguments = (
            runtime.upload(block_starts, np.int32),
            runtime.upload(ranges(first_row[example], length[example]), np.int32),
            runtime.upload(weights, shape.dtype),
        )


def _rounded_up(counts: Ints, multiple: int) -> Ints:
    return -(-counts // multiple) * multiple


def _best_batch(device: Device, place: Ints, first_row: Ints, length: Ints) -> int:
    """A large batch shares each row's load, but wastes work where neighbours use different rows."""
    load_cost = 12 if device.is_gpu else 3  # multiply-adds
    # A batch's sums must stay in registers, and a CPU with narrower vectors has half as many.
    batches = _BATCHES if device.is_gpu or device.width == 16 else _BATCHES[1:]
    sample = place // _BATCHES[0] % (1 + len(place) // 20_000) == 0  # of the blocks: enough for an estimate
    place, first_row, length = place[sample], first_row[sample], length[sample]

    def cost(batch: int) -> int:
        _, loaded = np.unique(place // batch * (first_row.max() + 1) + first_row, return_index=True)
        return (batch + load_cost) * length[loaded].sum()

    return min(batches, key=cost)
