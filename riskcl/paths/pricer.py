"""Filling a sheet on a device, a block of paths at a time."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

import numpy as np

from riskcl.arrays import Array, Floats, Ints
from riskcl.kernels.device.description import DTYPES, Device, Precision
from riskcl.kernels.device.runtime import Buffer, Runtime, runtime_of
from riskcl.kernels.paths import Block, Bridge, Loaded, LoadedBridge, Series, group_of
from riskcl.paths.rows import Program
from riskcl.paths.sheet import Sheet
from riskcl.paths.sources.base import GivenStates

_HELD_BYTES = 1e9  # of programs. Any more are laid out again for each block
_LONGEST_BLOCK = {True: 32_768, False: 4_096}  # paths, on a GPU and on a CPU
_BLOCK_BYTES = {True: 1 << 30, False: 48 << 20}  # of the cells, and of the rows


@dataclass(frozen=True)
class Filled:
    means: Floats  # series x (itself, discounted, the other party's exposure discounted)
    errors: Floats  # of those means
    quantiles: Floats  # ranked series x rank
    kept: Array  # sum x path, in the run's precision


@dataclass
class PathPricer:
    """The blocks depend only on the sheet and the kind of device, and so do the results' bits."""

    device: Device
    working: Callable[[], AbstractContextManager[object]] = nullcontext  # around each block
    seconds: dict[str, float] = field(default_factory=lambda: {"prepare": 0.0, "device": 0.0})

    def fill(self, sheet: Sheet, chosen: Ints | None = None) -> Filled:
        """On the `chosen` paths, or else on all."""
        started, paths, precision = time.perf_counter(), sheet.book.paths, sheet.book.settings.precision
        chosen, programs = np.arange(paths.count) if chosen is None else chosen, list[Program]()
        while len(programs) < len(sheet.parts) and sum(each.bytes for each in programs) < _HELD_BYTES:
            programs.append(sheet.parts[len(programs)]())
        runtime, dtype, keeping = runtime_of(self.device), np.dtype(DTYPES[precision]), sheet.keeping
        length = _block_length(
            runtime, len(chosen), max(sheet.cells, *(at.most_rows for at in programs)) * dtype.itemsize
        )
        self.seconds["prepare"] += time.perf_counter() - started

        with runtime.in_use():
            started = time.perf_counter()
            with self.working():
                held = [_LoadedProgram(runtime, programs.pop(0), precision) for _ in range(len(programs))]
                netting, keep = (
                    [Loaded(runtime, at, precision) for at in sheet.netting],
                    Loaded(runtime, keeping, precision),
                )
                series = Series(runtime, precision, *sheet.all_series, sheet.ranked, sheet.ranks, len(chosen))
            self.seconds["prepare"] += (loaded := time.perf_counter()) - started
            cells = runtime.scratch("path cells", sheet.cells * length * dtype.itemsize)
            sums = runtime.scratch("path sums", keeping.items * length * dtype.itemsize)
            kept = np.empty((keeping.items, len(chosen)), dtype)
            for first in range(0, len(chosen), length):
                own = chosen[first : first + length]
                block = Block.of(runtime, own, length, paths.seed)
                for number, part in enumerate(sheet.parts):
                    with self.working():
                        program = (
                            held[number] if number < len(held) else _LoadedProgram(runtime, part(), precision)
                        )
                        program.run(block, own, cells)
                        if len(sheet.parts) > 2:  # so that each part has the time limit to itself
                            runtime.download(cells, (1,), dtype)
                with self.working():
                    for launch in netting:
                        launch.run(block, cells, cells)
                    keep.run(block, cells, sums)
                    series.add(cells, length, len(own))
                    kept[:, first : first + length] = runtime.download(sums, (len(kept), length), dtype)[
                        :, : len(own)
                    ]
            with self.working():
                quantiles = series.quantiles()
            self.seconds["device"] += time.perf_counter() - loaded
        return Filled(series.means, series.errors, quantiles, kept)


def _block_length(runtime: Runtime, paths: int, path_bytes: int) -> int:
    """The blocks are as even as whole work-groups allow."""
    is_gpu, granule = runtime.device.is_gpu, group_of(runtime) * runtime.device.width
    longest = min(_LONGEST_BLOCK[is_gpu], _BLOCK_BYTES[is_gpu] // max(path_bytes, 1))
    granules = -(-paths // granule)
    blocks = -(-granules // max(longest // granule, 1))
    return -(-granules // blocks) * granule


class _LoadedProgram:
    def __init__(self, runtime: Runtime, program: Program, precision: Precision) -> None:
        self._runtime, self._rows, self._dtype = runtime, program.rows, np.dtype(DTYPES[precision])
        states = program.states
        self._states = LoadedBridge(runtime, states, precision) if isinstance(states, Bridge) else states
        self._launches = [Loaded(runtime, launch, precision) for launch in program.launches]

    def run(self, block: Block, paths: Ints, cells: Buffer) -> None:
        rows = self._runtime.scratch("path rows", self._rows * block.length * self._dtype.itemsize)
        if isinstance(self._states, GivenStates):
            padded = np.pad(paths, (0, block.length - len(paths)), "edge")
            self._runtime.fill(rows, self._states.of(padded).astype(self._dtype))
        elif self._states:
            self._states.run(block, rows)
        for launch in self._launches:
            launch.run(block, rows, rows if launch.writes_rows else cells)
