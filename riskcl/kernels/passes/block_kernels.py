"""Launches of block.cl: gathering scenarios, and reducing and scattering their P&L."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Array, Floats, Ints
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.device.runtime import Buffer, Runtime
from riskcl.kernels.source import kernel_source

_WEIGHING_ITEMS = 32
_COLUMNS_PER_ITEM = 4


@dataclass(frozen=True)
class DeviceShocks:
    """A block of scenarios on a device, in the layout in which it arrived. Strides count elements."""

    buffer: Buffer
    count: int
    columns: int
    is_double: bool
    scenario_stride: int
    column_stride: int
    copula: CopulaVariables | None = None  # without them no issuer moves

    @classmethod
    def upload(cls, runtime: Runtime, shocks: Array) -> DeviceShocks:
        is_double = shocks.dtype != np.float32 and runtime.device.has_double
        buffer = runtime.stage("shocks", shocks, np.float64 if is_double else np.float32)
        return cls(buffer, len(shocks), shocks.shape[1], is_double, shocks.shape[1], 1)


@dataclass(frozen=True)
class CopulaVariables:
    """What decides issuers' ratings in a block of scenarios."""

    variables: DeviceShocks  # those of `draw_with_copula`, or else the block's own columns
    scenarios: Ints  # their positions in the job
    is_drawn: bool


@dataclass(frozen=True)
class Chosen:
    """Some scenarios of a block, with their columns gathered for a launch."""

    positions: Buffer | None  # None for the whole block
    count: int
    pitch: int
    columns: Buffer
    column_count: int
    is_double: bool

    @property
    def arguments(self) -> tuple[Buffer, int, int]:
        return self.columns, self.column_count, int(self.is_double)


Gather = Callable[[DeviceShocks, Ints | None], Chosen]  # some of a block's scenarios, or with None all


class BlockKernels:
    def __init__(self, runtime: Runtime, precision: Precision) -> None:
        self.runtime, self.precision = runtime, precision
        self._wide = DTYPES[runtime.device.widest]
        self.cell = np.dtype(DTYPES[precision]).itemsize  # bytes of one P&L

    def launch(self, name: str, size: tuple[int, ...], *arguments: object, group: int = 0) -> None:
        runtime = self.runtime
        kernel = runtime.kernel(
            name,
            kernel_source("passes/block.cl"),
            runtime.device.widest,
            self.precision,
            1,
            GRANULE=runtime.granule,
            COLUMNS_PER_ITEM=_COLUMNS_PER_ITEM,
        )
        first = group or (runtime.group if runtime.device.is_gpu else runtime.granule)
        runtime.launch(kernel, size, (first, *(1 for _ in size[1:])), *arguments)

    def listed(self, columns: Ints) -> tuple[Buffer, int]:
        return self.runtime.upload(columns, np.int32), len(columns)

    def gatherer(self, columns: Ints) -> Gather:
        wanted = self.listed(columns)
        return lambda shocks, positions: self.gather(shocks, positions, wanted)

    def gather(
        self,
        shocks: DeviceShocks,
        positions: Ints | None,
        wanted: tuple[Buffer, int],
        room: int = 0,
        name: str = "columns",
    ) -> Chosen:
        """`wanted` is `listed`. `room` is for more columns after those, in at least the run's precision."""
        scenarios = shocks.count if positions is None else len(positions)
        runtime, pitch, count = self.runtime, self.runtime.padded(scenarios), wanted[1] + room
        is_double = shocks.is_double or (room > 0 and self.precision == "double")
        columns = runtime.scratch(name, count * pitch * (8 if is_double else 4))
        staged = None if positions is None else runtime.stage("chosen", positions, np.int32)
        chosen = Chosen(staged, scenarios, pitch, columns, count, is_double)
        strides = np.int64(shocks.scenario_stride), np.int64(shocks.column_stride)
        source = shocks.buffer, int(shocks.is_double), *strides
        size = pitch, -(-wanted[1] // _COLUMNS_PER_ITEM)
        self.launch("gather_columns", size, *source, staged, scenarios, *wanted, *chosen.arguments)
        return chosen

    def sum_groups(self, pitch: int, count: int, *arguments: object) -> None:
        runtime, precision = self.runtime, self.precision
        width = runtime.device.width_in(precision)
        kernel = runtime.kernel("sum_groups", kernel_source("passes/groups.cl"), precision, precision, width)
        runtime.launch(kernel, (pitch // width, count), (runtime.group, 1), *arguments)

    def choose_rungs(self, chosen: Chosen, largest: list[tuple[Buffer, int]], bounds: Floats) -> Array:
        """From the largest severities, guards of nodes and guards of each tier of formulas."""
        runtime, rows = self.runtime, [argument for each in largest for argument in each]
        rungs, limits = runtime.scratch("rungs", chosen.pitch), runtime.stage("bounds", bounds, self._wide)
        self.launch("choose_rungs", (chosen.pitch,), *rows, limits, len(bounds), rungs)
        return runtime.download(rungs, (chosen.count,), np.uint8)

    def add_constants(self, sums: Buffer, by_sum: Floats, cube: Buffer, by_row: Array, length: int) -> None:
        """To every scenario of a block."""
        runtime, pitch = self.runtime, self.runtime.padded(length)
        if not runtime.device.has_double:  # each row of high parts is followed by its low parts
            by_sum = np.stack([np.zeros(len(by_sum)), by_sum], axis=1).ravel()
        self.launch(
            "raise_sums", (pitch, len(by_sum)), runtime.stage("by sum", by_sum, self._wide), length, sums
        )
        if len(by_row):
            self.launch("raise_cube", (pitch, len(by_row)), runtime.stage("by row", by_row), length, cube)

    def weigh(self, cube: Buffer, rows: int, weights: Floats) -> Floats:
        """weights x the cube's transpose."""
        runtime = self.runtime
        shape = (len(weights), rows, _WEIGHING_ITEMS)
        parts = runtime.scratch("parts", int(np.prod(shape)) * 8)
        staged = runtime.stage("weights", weights, self._wide)
        for_each = cube, staged, rows, weights.shape[1], parts
        self.launch("weigh_cube", shape[::-1], *for_each, group=_WEIGHING_ITEMS)
        return runtime.download(parts, shape, self._wide).sum(axis=2, dtype=np.float64)
