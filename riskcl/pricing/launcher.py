"""A book laid out on a device, and the launches that price a block of scenarios there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from riskcl.arrays import Ints
from riskcl.book.credit_layout import CreditLayout
from riskcl.book.groups import Groups
from riskcl.book.legs import Book
from riskcl.kernels.credit import put_on_device
from riskcl.kernels.device.description import DTYPES, Device
from riskcl.kernels.device.errors import DeviceError, DeviceMemoryError, DeviceResourceError
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.draws import Draws, Numbered, Shocks
from riskcl.kernels.ordinary import DeviceScaling
from riskcl.kernels.passes.binding import Binding
from riskcl.kernels.passes.block_kernels import BlockKernels, DeviceShocks
from riskcl.kernels.passes.program import BlockBuffers
from riskcl.kernels.passes.summing import Summing
from riskcl.market.shocks import ShockLayout
from riskcl.pricing.outputs import NOTHING
from riskcl.pricing.rungs import TOP, RungPrograms
from riskcl.pricing.settings import Settings

Result = TypeVar("Result")
_BLOCK_BYTES = 512 << 20  # of one buffer: larger ones take longer to allocate than they save
_LEAST_MEMORY = 1 << 20  # bytes of working memory
_HELD = (
    "on {}, whose last liquid forward rate moves too far for Smith-Wilson in some scenarios, and is held at a"
    " limit there"
)


class Launcher:
    """Use it inside `within_memory`, which takes one of the device's queues."""

    def __init__(
        self,
        device: Device,
        book: Book,
        layout: ShockLayout,
        groups: Groups,
        settings: Settings,
        all_nodes: bool,
    ) -> None:
        ordinary = CreditLayout.over(layout.ordinary, book.credit) if book.credit else layout.ordinary
        binding = Binding(book, ordinary, groups.leaf)
        self.runtime, self._columns, self._book = runtime_of(device), len(layout.factors), book
        self.dtype, self.sum_count = DTYPES[settings.precision], len(groups) + 1
        self.kernels = BlockKernels(self.runtime, settings.precision)
        self._memory = self.runtime.working_memory
        self.worst_start = np.zeros(len(book), self.dtype)  # an instrument with no legs never moves
        for legs in book.legs:
            self.worst_start[legs.instrument] = np.inf
        time_pnl = book.time_pnl()  # the kernels give only what a shock adds to it
        self.time_pnl = time_pnl.astype(self.dtype)
        self._time_sums = None if book.today is None else groups.sums(time_pnl)
        self.layout_seconds = 0.0  # spent on rungs that were first needed in mid-run, compiling apart
        with self.runtime.uploading():
            self._programs = RungPrograms(self.kernels, binding, Summing.of(groups), settings.shared_nodes)
            self._programs.lay_out_nodes(range(TOP) if all_nodes else ())
            self._scaling = layout.scaling and DeviceScaling(self.runtime, layout.scaling, settings.precision)

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """If no smaller launch helps, raises the first error: after a crash, the later ones mislead."""
        first: DeviceError | None = None
        while True:
            try:
                with self.runtime.in_use(is_sharing=True):
                    return work()
            except DeviceError as error:
                first, may_be_memory = (
                    first or error,
                    isinstance(error, DeviceMemoryError | DeviceResourceError),
                )
                if not may_be_memory and isinstance(first, DeviceMemoryError):
                    raise
                if not may_be_memory or self._memory <= _LEAST_MEMORY:
                    raise first from None
                with self.runtime.in_use():
                    self.runtime.free_scratch()
                    self._memory //= 2

    def _pieces(self, shocks: Shocks, kept: Ints) -> Iterator[tuple[slice, DeviceShocks]]:
        """As many scenarios at a time as fit the working memory."""
        runtime, cell = self.runtime, np.dtype(self.dtype).itemsize
        values = shocks.shocks if isinstance(shocks, Numbered) else shocks
        is_single = isinstance(values, Draws) or values.dtype == np.float32
        scenario_bytes = max((4 if is_single else 8) * self._columns, 8 * self.sum_count, cell * len(kept))
        if self._scaling:
            scenario_bytes = max(scenario_bytes, self._scaling.scenario_bytes(not is_single))
        most = (
            max(min(2 * self._memory, _BLOCK_BYTES) // scenario_bytes // runtime.granule, 1) * runtime.granule
        )
        for start in range(0, len(shocks), most):
            part = slice(start, start + most)
            piece = shocks[part]
            on_device = put_on_device(runtime, piece, self._book.credit)
            if self._scaling:
                on_device = replace(self._scaling(on_device), copula=on_device.copula)
            yield part, on_device

    def lay_out(self, shocks: Shocks) -> None:
        """Build the programs that these scenarios need, and price nothing."""
        for _, piece in self._pieces(shocks, NOTHING):
            self._build(self._programs.rungs(piece)[0])

    def blocks(self, shocks: Shocks, kept: Ints) -> Iterator[tuple[slice, BlockBuffers]]:
        runtime, cell = self.runtime, np.dtype(self.dtype).itemsize
        for part, piece in self._pieces(shocks, kept):
            block = BlockBuffers(
                piece.count,
                runtime.scratch("sums", 8 * self.sum_count * piece.count),
                runtime.stage("worst", self.worst_start),
                runtime.scratch("cube", cell * len(kept) * piece.count),
            )
            self._fill(block, piece, kept)
            if self._time_sums is not None:
                self.kernels.add_constants(
                    block.sums, self._time_sums, block.cube, self.time_pnl[kept], block.length
                )
            yield part, block

    def _build(self, numbers: Iterable[int]) -> None:
        if unbuilt := [rung for rung in numbers if rung not in self._programs.built]:
            started, built_before = self.runtime.queues.clock(), self.runtime.build_seconds
            self._programs.build(unbuilt)
            compiling = self.runtime.build_seconds - built_before
            self.layout_seconds += self.runtime.queues.clock() - started - compiling

    def _fill(self, block: BlockBuffers, shocks: DeviceShocks, kept: Ints) -> None:
        on_rung, whole = self._programs.rungs(shocks)
        built, gather = self._programs.built, self._programs.gather
        column_bytes = self._programs.column_count * (8 if shocks.is_double else self.kernels.cell)
        for rung, scenarios in on_rung.items():
            if rung not in built:  # only now, so that the device prices the lower rungs meanwhile
                self._build(on_rung)
            program = built[rung]
            program.keep(kept)
            width = program.launch_width(self._memory, column_bytes)
            if len(scenarios) == shocks.count <= width:
                program.launch(whole or gather(shocks, None), block)
                return
            for start in range(0, len(scenarios), width):
                program.launch(gather(shocks, scenarios[start : start + width]), block)

    @cached_property
    def _dependents(self) -> dict[str, Ints]:
        return self._book.dependents()

    def take_warnings(self) -> dict[str, Ints]:
        """The instruments that launches have flagged since the last call."""
        warnings: dict[str, Ints] = {}
        if held := self._scaling.take_held() if self._scaling else []:
            dependents = self._dependents
            warnings = {_HELD.format(name): dependents[name] for name in held if name in dependents}
        for each in {each for program in self._programs.built.values() for each in program.passes}:
            for what, instruments in each.take_warnings().items():
                warnings[what] = np.union1d(warnings.get(what, instruments), instruments)
        return warnings
