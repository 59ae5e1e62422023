"""Launches of the kernels in cl/paths. Use them while the runtime is `in_use`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Array, Floats, Ints
from riskcl.book.legs import LegKind
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.device.runtime import Buffer, Runtime
from riskcl.kernels.source import kernel_source

NO_ROW = -1
SUM, EXPONENTIAL, ALL_POSITIVE = range(3)  # what `make_rows` makes of a read
EXPOSURE, VALUE, NEGATED = range(3)  # the kinds of series
_CPU_GROUP = 32  # work-items: enough that starting a work-group costs little


def group_of(runtime: Runtime) -> int:
    return runtime.group if runtime.device.is_gpu else _CPU_GROUP


@dataclass(frozen=True)
class Block:
    """Some paths, padded to a whole number of work-groups."""

    length: int
    counter: tuple[Buffer, np.uint32, np.uint32]  # the paths' numbers, and the seed

    @classmethod
    def of(cls, runtime: Runtime, paths: Ints, length: int, seed: int) -> Block:
        numbers = runtime.stage("path numbers", np.pad(paths, (0, length - len(paths)), "edge"), np.uint32)
        return cls(length, (numbers, np.uint32(seed & 0xFFFFFFFF), np.uint32(seed >> 32)))


@dataclass(frozen=True)
class Launch:
    """A kernel that takes the READ_ARGUMENTS of reads.cl, and then its own."""

    kernel: str
    items: int
    reads: Sequence[Array]  # starts, rows, weights and constants
    arguments: Sequence[int | Array]
    writes_rows: bool  # or else cells
    kind: LegKind | None = None

    @property
    def bytes(self) -> int:
        return sum(4 * np.size(each) for each in (*self.reads, *self.arguments))


class Loaded:
    """A launch whose arrays are on the device."""

    def __init__(self, runtime: Runtime, launch: Launch, stores: Precision) -> None:
        device, kind = runtime.device, launch.kind
        precision = device.widest if kind and kind.needs_double else stores
        self._width, self._draws = device.width_in(precision), launch.kernel == "track_extremes"
        if kind:
            self._width = min(self._width, kind.gpu_width) if device.is_gpu else self._width
            before, after = (
                kernel_source("paths/reads.cl", "paths/leg.cl"),
                kernel_source("paths/formulas.cl"),
            )
            source = f"{before}\n{kind.source}\n{after}"
        else:
            own = ("random.cl", "paths/extremes.cl") if self._draws else ("paths/values.cl",)
            source = kernel_source("paths/reads.cl", *own)
        self._kernel = runtime.kernel(launch.kernel, source, precision, stores, self._width)
        self._runtime, self._items, self.writes_rows = runtime, launch.items, launch.writes_rows
        self._reads, self._own = (
            [_uploaded(runtime, each, precision) for each in part]
            for part in (launch.reads, launch.arguments)
        )

    def run(self, block: Block, rows: Buffer, out: Buffer) -> None:
        arguments = rows, out, *self._reads, *(block.counter if self._draws else ()), *self._own
        size = block.length // self._width, self._items
        self._runtime.launch(self._kernel, size, (group_of(self._runtime), 1), *arguments)


def _uploaded(runtime: Runtime, argument: int | Array, precision: Precision) -> object:
    if isinstance(argument, int):
        return argument
    return runtime.upload(argument, DTYPES[precision] if argument.dtype.kind == "f" else np.int32)


@dataclass(frozen=True)
class Bridge:
    """What bridge.cl needs to draw some variables on some days."""

    rates: int
    variables: int
    depth: int
    steps: Ints
    figures: Array
    volatilities: Floats
    anchor_days: Ints
    starts: Ints
    splits: Array
    day_rows: Ints
    row_variables: Ints

    @property
    def working_rows(self) -> int:
        return len(self.anchor_days) * self.variables


class LoadedBridge:
    def __init__(self, runtime: Runtime, bridge: Bridge, stores: Precision) -> None:
        self._runtime, self._bridge = runtime, bridge
        self._width = 1 if runtime.device.is_gpu else runtime.device.width
        source, sizes = (
            kernel_source("random.cl", "paths/bridge.cl"),
            (bridge.rates, bridge.variables, bridge.depth),
        )
        constants = dict(zip(("RATES", "VARIABLES", "DEPTH"), sizes, strict=True), UNFUSED=1)
        self._kernels = [
            runtime.kernel(name, source, "single", stores, self._width, **constants)
            for name in ("draw_steps", "add_steps", "bridge")
        ]
        self._held = {name: _uploaded(runtime, each, "single") for name, each in vars(bridge).items()}

    def run(self, block: Block, rows: Buffer) -> None:
        runtime, held, steps = self._runtime, self._held, len(self._bridge.steps)
        size, items = 4 * self._bridge.working_rows * block.length, block.length // self._width
        noises, anchors = runtime.scratch("path noises", size), runtime.scratch("path anchors", size)
        # A CPU's work-items each have their own stack of spans, on the thread's.
        (draw, add, bridge), group = self._kernels, (runtime.group if runtime.device.is_gpu else 1, 1)
        figures, volatilities = held["figures"], held["volatilities"]
        runtime.launch(draw, (items, steps), group, *block.counter, held["steps"], figures, noises)
        runtime.launch(add, (items, 1), group, steps, held["steps"], figures, volatilities, noises, anchors)
        spans = held["anchor_days"], held["starts"], held["splits"], figures, volatilities, noises, anchors
        wanted = held["day_rows"], held["row_variables"], rows
        runtime.launch(bridge, (items, steps + 1), group, *block.counter, *spans, *wanted)


def room_for(rank: int, paths: int, chunk: int = 512) -> int:
    """How many values a series may keep."""
    return -(-min(2 * rank, paths) // chunk) * chunk + chunk


class Series:
    """Means, standard errors and quantiles of sums of cells, to which blocks of paths are added in turn."""

    def __init__(
        self,
        runtime: Runtime,
        precision: Precision,
        series: Ints,
        members: Ints,
        ranked: int,
        ranks: Ints,
        paths: int,
    ) -> None:
        """The first `ranked` series have quantiles: the values of those `ranks`, where 1 is the highest."""
        self._runtime, self._dtype, self._ranks = runtime, np.dtype(DTYPES[precision]), ranks
        self._width, self._lanes = runtime.device.width_in(precision), min(runtime.group, 64)
        self._lanes, self._count, self._ranked = (
            self._lanes if runtime.device.is_gpu else 1,
            len(series),
            ranked,
        )
        self._kernels = [
            runtime.kernel(
                name, kernel_source("paths/series.cl"), precision, precision, self._width, LANES=self._lanes
            )
            for name in ("add_block", "rank_series")
        ]
        room = room_for(int(ranks.max(initial=0)), paths, max(self._lanes * self._width, 64))
        self._inputs = runtime.upload(series, np.int32), runtime.upload(members, np.int32)
        self._kept = (
            room,
            runtime.scratch("kept values", ranked * room * self._dtype.itemsize),
            runtime.upload(np.zeros(ranked, np.int32)),
            runtime.upload(np.where(series[:ranked, 3] == EXPOSURE, 0, -np.inf), self._dtype),
        )
        self._paths, self.means, self._squares = 0, np.zeros((len(series), 3)), np.zeros((len(series), 3))

    def add(self, cells: Buffer, length: int, paths: int) -> None:
        runtime, shape = self._runtime, (self._count, 3, 3)
        moments = runtime.scratch("moments", 9 * self._count * self._dtype.itemsize)
        ranking = self._ranked, int(self._ranks.max(initial=0)), *self._kept
        arguments = cells, length // self._width, paths, *self._inputs, moments, *ranking
        runtime.launch(self._kernels[0], (self._lanes, self._count), (self._lanes, 1), *arguments)
        first, sums, squares = np.moveaxis(runtime.download(moments, shape, self._dtype).astype(float), 2, 0)
        with np.errstate(all="ignore"):  # the caller reports what is not finite
            gap, whole = first + sums / paths - self.means, self._paths + paths
            self._squares += squares - sums**2 / paths + gap**2 * (self._paths * paths / whole)
            self._paths, self.means = whole, self.means + gap * (paths / whole)

    @property
    def errors(self) -> Floats:
        """Like `means`: series x (itself, discounted, the other party's discounted). One path gives zero."""
        return np.sqrt(np.maximum(self._squares, 0) / (self._paths * max(self._paths - 1, 1)))

    def quantiles(self) -> Floats:
        runtime, shape = self._runtime, (self._ranked, len(self._ranks))
        found = runtime.scratch("quantiles", shape[0] * shape[1] * self._dtype.itemsize)
        arguments = shape[1], runtime.upload(self._ranks, np.int32), found, *self._kept
        runtime.launch(self._kernels[1], (self._lanes, shape[0]), (self._lanes, 1), *arguments)
        return runtime.download(found, shape, self._dtype).astype(float)
