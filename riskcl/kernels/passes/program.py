"""A sequence of passes that prices a whole book."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Ints, owners
from riskcl.kernels.device.runtime import Buffer
from riskcl.kernels.passes.base import Outputs, Pass
from riskcl.kernels.passes.block_kernels import BlockKernels, Chosen
from riskcl.kernels.passes.summing import Summing

_MOST_WORK_GROUPS = 16_384  # along the scenarios
_LAUNCH_SECONDS = 0.1  # a display driver resets a GPU that is busy for 2 s


@dataclass(frozen=True)
class BlockBuffers:
    """The results for a block of scenarios, which launches fill in."""

    length: int
    sums: Buffer
    worst: Buffer
    cube: Buffer


class Program:
    """The buffer of partials holds the sums too, in its first rows."""

    def __init__(self, kernels: BlockKernels, passes: Sequence[Pass], summing: Summing) -> None:
        self._kernels, self._runtime, self.passes = kernels, kernels.runtime, passes
        self._instruments, self._sum_count = len(summing.leaf), len(summing)
        # Each instrument's; the extra one is for padding.
        self._first_pass, self._last_pass = np.full((2, self._instruments + 1), -1)
        for number, each in enumerate(passes):
            self._last_pass[each.entries] = number
        for number, each in reversed(list(enumerate(passes))):
            self._first_pass[each.entries] = number
        self._first_pass[-1] = self._last_pass[-1] = -1
        self._finished = [
            self._upload(np.where(self._last_pass[each.entries] == number, each.entries, -1))
            for number, each in enumerate(passes)
        ]
        partial_leaves = self._cut_runs(summing.leaf)
        self._partial_rows = self._sum_count + len(partial_leaves)
        partial_starts, partials = summing.under_sums(partial_leaves)
        self._alone = np.flatnonzero(self._is_alone)
        slot_starts, self._summed_alone = summing.under_sums(summing.leaf[self._alone])
        # A sum has children or partials and never both, so one list serves.
        owner = np.concatenate([owners(summing.child_starts), owners(partial_starts)])
        rows = np.concatenate([summing.children, self._sum_count + partials])[
            np.argsort(owner, kind="stable")
        ]
        self._sum_lists = [*map(self._upload, (summing.child_starts + partial_starts, rows, slot_starts))]
        self._rounds = [(self._upload(sums), len(sums)) for sums in summing.rounds]
        self._kept: Ints | None = None

    def _upload(self, array: Ints) -> Buffer:
        return self._runtime.upload(array, np.int32)

    def _cut_runs(self, leaf: Ints) -> Ints:
        """Find the runs of one leaf that each chunk finishes. Gives the leaf of each partial."""
        self._is_alone = np.zeros(self._instruments + 1, bool)
        self._flushes = []  # for each entry, the row that the running sum goes to after it, or -1
        leaves = np.zeros(0, np.int64)
        for number, each in enumerate(self.passes):
            at = np.flatnonzero(self._last_pass[each.entries] == number)
            own_leaf, chunk = leaf[each.entries[at]], owners(each.chunk_starts)[at]
            last = np.flatnonzero((np.diff(own_leaf, append=-1) != 0) | (np.diff(chunk, append=-1) != 0))
            is_single = np.diff(last, prepend=-1) == 1
            self._is_alone[each.entries[at[last[is_single]]]] = True
            last, flush = last[~is_single], np.full(len(each.entries), -1)
            flush[at[last]] = self._sum_count + len(leaves) + np.arange(len(last))
            self._flushes.append(flush)
            leaves = np.append(leaves, own_leaf[last])
        return leaves

    def keep(self, kept: Ints) -> None:
        """Choose the instruments of the cube, in its order."""
        if self._kept is not None and np.array_equal(kept, self._kept):
            return
        is_kept = np.zeros(self._instruments + 1, bool)
        is_kept[kept] = True
        others = np.flatnonzero(((self._first_pass < self._last_pass) | self._is_alone) & ~is_kept)
        slot = np.full(self._instruments + 1, -1)
        self._slot_count = len(kept) + len(others)
        slot[np.concatenate([kept, others])] = np.arange(self._slot_count)
        self._routes = []
        for number, (each, flush) in enumerate(zip(self.passes, self._flushes, strict=True)):
            own, finishes = slot[each.entries], self._last_pass[each.entries] == number
            load = np.where(self._first_pass[each.entries] < number, own, -1)
            store = np.where(~finishes | (is_kept | self._is_alone)[each.entries], own, -1)
            adds = finishes & ~self._is_alone[each.entries]
            at, only_adds = np.arange(len(adds)), adds & (np.max([load, store, flush], axis=0) < 0)
            next_other = np.minimum.accumulate(np.where(only_adds, len(at), at)[::-1])[::-1]
            self._routes.append(self._upload(np.stack([load, store, adds + next_other - at, flush], axis=1)))
        self._summed_slots = self._upload(slot[self._alone[self._summed_alone]])
        self._kept, self._all_kept_have_legs = kept, bool((self._last_pass[kept] >= 0).all())

    @property
    def cost(self) -> float:
        """Multiply-adds a scenario."""
        return sum(each.cost for each in self.passes)

    def launch_width(self, memory: int, column_bytes: int) -> int:
        """The most scenarios in one launch, given bytes of working memory and of one scenario's columns."""
        runtime, cell = self._runtime, self._kernels.cell
        rows = max((len(each.rows) * np.dtype(each.shape.dtype).itemsize for each in self.passes), default=0)
        by_memory = memory / (column_bytes + rows + 8 * self._partial_rows + cell * self._slot_count)
        by_cache = runtime.cache_bytes / (8 * self._partial_rows + cell * len(self._alone))
        by_time = _LAUNCH_SECONDS * runtime.speed / max((each.cost for each in self.passes), default=1)
        most = min(by_memory, by_cache, by_time, _MOST_WORK_GROUPS * runtime.group)
        return max(int(most) // runtime.granule, 1) * runtime.granule

    def launch(self, chosen: Chosen, block: BlockBuffers) -> None:
        runtime, kernels, pitch = self._runtime, self._kernels, chosen.pitch
        assert self._kept is not None
        slots = runtime.scratch("slots", self._slot_count * pitch * kernels.cell)
        if not self._all_kept_have_legs:
            runtime.clear(slots, len(self._kept) * pitch * kernels.cell)
        partials = runtime.scratch("partials", self._partial_rows * pitch * 8)
        for each, routes, finished in zip(self.passes, self._routes, self._finished, strict=True):
            minima = each.launch(chosen, Outputs(routes, slots, partials))
            counts = len(each.entries), pitch // each.span
            kernels.launch(
                "lower_worst", (runtime.padded(counts[0]),), minima, *counts, finished, block.worst
            )
        for sums, count in self._rounds:
            kernels.sum_groups(pitch, count, sums, *self._sum_lists, self._summed_slots, slots, partials)
        placing = chosen.positions, chosen.count, block.length
        sum_rows = self._sum_count * (1 if runtime.device.has_double else 2)
        kernels.launch("scatter_sums", (pitch, sum_rows), partials, *placing, block.sums)
        kernels.launch("scatter_cube", (pitch, len(self._kept)), slots, *placing, block.cube)
