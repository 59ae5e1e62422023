"""What every pricing pass shares. A pass prices one kind of leg, for all the instruments that have it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcl.arrays import Array, Floats, Ints, ranked
from riskcl.kernels.device.compilers import Recipe
from riskcl.kernels.device.description import DTYPES, Device, Precision
from riskcl.kernels.device.runtime import Buffer, Runtime
from riskcl.kernels.passes.block_kernels import Chosen
from riskcl.kernels.passes.rows import ROW_COST, DeviceRows, Rows
from riskcl.kernels.source import kernel_source
from riskcl.market.shocks import Loadings

_LEAST_CHUNK_COST = 4_000  # multiply-adds a scenario: enough to make its partial sum negligible
_CHUNKS = 512  # enough work-groups to fill a GPU with few scenarios
BATCHES = (16, 8, 4)  # instruments at once. On an H100, 32 was slower, as were 8 scenarios a work-item
MINIMA = 16  # instruments whose worst P&L is reduced together
REGISTERS = (
    128  # for a work-item, so that four work-groups share a multiprocessor and hide each other's loads
)
_STAGE = 128  # nodes in local memory. They are summed plainly, so this is few enough for float32


def cut_chunks(cost: Array, multiple: int = 1) -> Ints:
    """The `starts` of runs of about equal cost, each but the last a multiple of `multiple` long.

    A work-group prices a chunk in order. The chunks depend on the book alone, and so the bits do too.
    """
    target = max(_LEAST_CHUNK_COST, cost.sum() / _CHUNKS)
    share = (np.cumsum(cost) - cost)[::multiple] // target
    return np.append(multiple * np.flatnonzero(np.diff(share, prepend=-1)), len(cost))


def spread(by_node: Floats, first_node: Ints, lane: Ints, weights: Floats) -> None:
    """Fill the runs of `weights` that some terms are on. Several legs of one instrument may share a run."""
    example, run = ranked(first_node)
    batch, node = weights.shape[1], np.arange(len(by_node))[:, None]
    at = run * batch + lane + node * (len(example) * batch)
    sums = np.bincount(at.ravel(), by_node.ravel(), len(node) * len(example) * batch)
    weights[(first_node[example] + node).ravel()] = sums.reshape(-1, batch)


def batches_on(device: Device) -> tuple[int, ...]:
    """A batch's sums must stay in registers, and a CPU with narrower vectors has half as many."""
    return BATCHES if device.is_gpu or device.width == 16 else BATCHES[1:]


def slot_cost(device: Device) -> float:
    """The multiply-adds that it costs to store an instrument's P&L, and to read it again for its group."""
    return 80 if device.is_gpu else 30


@dataclass(frozen=True)
class Shape:
    """How a pass's kernel is built."""

    precision: Precision  # of its arithmetic
    stores: Precision  # the run's
    width: int
    batch: int = 1  # instruments priced together

    @property
    def dtype(self) -> type[np.floating]:
        return DTYPES[self.precision]

    def stage(self, runtime: Runtime, numbers: int = 1) -> int:
        """The most nodes whose weights and other `numbers` fit local memory, beside the worst P&Ls."""
        size, device = np.dtype(self.dtype).itemsize, runtime.device
        minima = MINIMA * (runtime.group + 4) * size * (1 if device.is_gpu else self.width)
        stage = _STAGE
        while stage > 1 and minima + stage * (self.batch + numbers) * size > device.local_memory:
            stage //= 2
        return stage


@dataclass(frozen=True)
class Outputs:
    """Where a launch's P&L goes."""

    routes: Buffer
    slots: Buffer
    partials: Buffer


class Pass:
    """Subclasses lay out their legs, on any thread and with no launch, and set these attributes."""

    kernel_name: str
    source: str
    entries: Ints  # the instrument of each entry; -1 pads
    chunk_starts: Ints
    leg_cost: float  # multiply-adds a scenario
    guarded: Sequence[tuple[int, Loadings]] = ()  # exponents that float32 must hold, with their tier

    def __init__(self, runtime: Runtime, shape: Shape, columns: Ints, **constants: float) -> None:
        self.runtime, self.shape, self._columns = runtime, shape, columns
        self.constants = {
            "GROUP": runtime.group,
            "GRANULE": runtime.granule,
            "BATCH": shape.batch,
            "MINIMA": MINIMA,
            **constants,
        }
        self.rows = Rows()

    @property
    def cost(self) -> float:
        return self.leg_cost + ROW_COST * len(self.rows)

    @property
    def span(self) -> int:
        """Scenarios for each work-group."""
        return self.runtime.group * self.shape.width

    @cached_property
    def _on_device(self) -> tuple[DeviceRows, Buffer]:
        return DeviceRows(self.runtime, self.rows, self._columns), self.runtime.upload(
            self.chunk_starts, np.int32
        )

    @cached_property
    def recipe(self) -> Recipe:
        shape, source = self.shape, f"{kernel_source('passes/columns.cl', 'passes/pass.cl')}\n{self.source}"
        return self.runtime.recipe(source, shape.precision, shape.stores, shape.width, **self.constants)

    def build(self) -> object:
        return self.runtime.kernel_of(self.kernel_name, self.recipe)

    def make_ready(self) -> None:
        """Before its first launch. It may be called again."""
        self.build()

    def arguments(self, chosen: Chosen) -> tuple[object, ...]:
        """The kernel's, after those that all passes take."""
        raise NotImplementedError

    def launch(self, chosen: Chosen, outputs: Outputs) -> Buffer:
        """Price the chosen scenarios. Gives each work-group's worst P&L for each entry."""
        runtime, (device_rows, chunk_starts) = self.runtime, self._on_device
        pitch, rows = chosen.pitch, device_rows.make(chosen, self.shape.precision, self.span)
        minima = runtime.scratch("minima", pitch // self.span * len(self.entries) * 8)
        # Whole vectors of the widest pass, so that no pass reads a slot that a narrower one has skipped.
        count = -(-chosen.count // runtime.device.width) * runtime.device.width
        runtime.launch(
            self.build(),
            ((len(self.chunk_starts) - 1) * runtime.group, pitch // self.span),
            (runtime.group, 1),
            *(rows, len(self.rows), chunk_starts, outputs.routes, outputs.slots, outputs.partials),
            *(minima, len(self.entries), count, *self.arguments(chosen)),
        )
        return minima

    def take_warnings(self) -> dict[str, Ints]:
        """The instruments that launches have flagged since the last call."""
        return {}
