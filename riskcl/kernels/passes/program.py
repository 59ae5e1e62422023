"""A sequence of passes that prices a whole book."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Ints, starts_of, take_lists
from riskcl.kernels.device.runtime import Buffer
from riskcl.kernels.passes.base import Outputs, Pass
from riskcl.kernels.passes.block_kernels import BlockKernels, Chosen

_MOST_WORK_GROUPS = 16_384  # along the scenarios
_LAUNCH_SECONDS = 0.1  # a display driver resets a GPU that is busy for 2 s


@dataclass(frozen=True)
class Summing:
    """Which sums to make. Each is of a list of leaves, and each instrument is in one leaf."""

    leaf: Ints
    starts: Ints
    leaves: Ints

    def __len__(self) -> int:
        return len(self.starts) - 1


@dataclass(frozen=True)
class BlockBuffers:
    """The results for a block of scenarios, which launches fill in."""

    length: int
    sums: Buffer
    worst: Buffer
    cube: Buffer


class Program:
    def __init__(self, kernels: BlockKernels, passes: Sequence[Pass], summing: Summing) -> None:
        self._kernels, self._runtime, self.passes = kernels, kernels.runtime, passes
        self._instruments, self._sum_count = len(summing.leaf), len(summing)
        self._first_pass, self._last_pass = np.full(
            (2, self._instruments + 1), -1
        )  # the extra is for padding
        for number, each in enumerate(passes):
            self._last_pass[each.entries] = number
        for number, each in reversed(list(enumerate(passes))):
            self._first_pass[each.entries] = number
        self._first_pass[-1] = self._last_pass[-1] = -1
        self._finished = [
            self._runtime.upload(
                np.where(self._last_pass[each.entries] == number, each.entries, -1), np.int32
            )
            for number, each in enumerate(passes)
        ]

        chunk_leaves = [summing.leaf[each.entries[each.chunk_starts[:-1]]] for each in passes]
        self._first_partials = starts_of(
            np.array([len(leaves) for leaves in chunk_leaves], np.int64)
        ).tolist()
        chunk_leaf = np.concatenate([np.zeros(0, np.int64), *chunk_leaves])
        leaf_starts = starts_of(np.bincount(chunk_leaf, minlength=summing.leaves.max() + 1))
        listed_starts, listed = take_lists(leaf_starts, summing.leaves)
        chunks = np.argsort(chunk_leaf, kind="stable")[listed]
        self._sum_lists = [
            self._runtime.upload(array, np.int32) for array in (listed_starts[summing.starts], chunks)
        ]
        self._kept: Ints | None = None

    def keep(self, kept: Ints) -> None:
        """Choose the instruments of the cube, in its order."""
        if self._kept is not None and np.array_equal(kept, self._kept):
            return
        is_kept = np.zeros(self._instruments + 1, bool)
        is_kept[kept] = True
        carried = np.flatnonzero((self._first_pass < self._last_pass) & ~is_kept)
        slot = np.full(self._instruments + 1, -1)
        self._slot_count = len(kept) + len(carried)
        slot[np.concatenate([kept, carried])] = np.arange(self._slot_count)
        self._routes = []
        for number, each in enumerate(self.passes):
            own, finishes = slot[each.entries], self._last_pass[each.entries] == number
            load = np.where(self._first_pass[each.entries] < number, own, -1)
            store = np.where(~finishes | is_kept[each.entries], own, -1)
            self._routes.append(
                self._runtime.upload(np.stack([load, store, finishes, finishes], axis=1), np.int32)
            )
        self._kept, self._all_kept_have_legs = kept, bool((self._last_pass[kept] >= 0).all())

    @property
    def cost(self) -> float:
        """Multiply-adds a scenario."""
        return sum(each.cost for each in self.passes)

    def launch_width(self, memory: int) -> int:
        """The most scenarios in one launch, given bytes of working memory."""
        runtime = self._runtime
        rows = max((len(each.rows) for each in self.passes), default=0)
        by_memory = memory / (8 * max(rows + self._slot_count + self._first_partials[-1], 1))
        by_time = _LAUNCH_SECONDS * runtime.speed / max((each.cost for each in self.passes), default=1)
        return (
            max(int(min(by_memory, by_time, _MOST_WORK_GROUPS * runtime.group)) // runtime.granule, 1)
            * runtime.granule
        )

    def launch(self, chosen: Chosen, block: BlockBuffers) -> None:
        runtime, kernels, pitch = self._runtime, self._kernels, chosen.pitch
        assert self._kept is not None
        slot_bytes = pitch * (8 if kernels.precision == "double" else 4)
        slots = runtime.scratch("slots", self._slot_count * slot_bytes)
        if not self._all_kept_have_legs:
            runtime.clear(slots, len(self._kept) * slot_bytes)
        partials = runtime.scratch("partials", self._first_partials[-1] * pitch * 8)
        for number, each in enumerate(self.passes):
            outputs = Outputs(self._routes[number], slots, partials, self._first_partials[number])
            minima = each.launch(chosen.columns, pitch, outputs)
            counts = len(each.entries), pitch // each.span
            kernels.launch(
                "lower_worst",
                (runtime.padded(counts[0]),),
                minima,
                *counts,
                self._finished[number],
                block.worst,
            )
        placing = chosen.positions, chosen.count, block.length
        kernels.launch(
            "sum_groups", (pitch, self._sum_count), partials, *self._sum_lists, *placing, block.sums
        )
        kernels.launch("scatter_cube", (pitch, len(self._kept)), slots, *placing, block.cube)
