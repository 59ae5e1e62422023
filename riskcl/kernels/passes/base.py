"""What every pricing pass shares. A pass prices one kind of leg, for all the instruments that have it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcl.arrays import Array, Ints, starts_of
from riskcl.book.legs import Book
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.device.runtime import Buffer, Runtime
from riskcl.kernels.passes.rows import ROW_COST, DeviceRows, Rows
from riskcl.kernels.source import kernel_source
from riskcl.market.shocks import ShockCurve, ShockLayout

_LEAST_CHUNK_COST = 4_000  # multiply-adds a scenario: enough to make its partial sum negligible
_CHUNKS = 512  # enough work-groups to fill a GPU with few scenarios


class Binding:
    """A book with the layout of its scenario columns, and the leaf group of each instrument."""

    def __init__(self, book: Book, layout: ShockLayout, leaf: Ints) -> None:
        self.book, self.layout, self.leaf = book, layout, leaf
        self._curves: dict[int, ShockCurve] = {}

    def curve(self, signal: int) -> ShockCurve:
        if signal not in self._curves:
            self._curves[signal] = self.layout.curve(self.book.signals[signal])
        return self._curves[signal]

    def powers(self, signal: int) -> list[tuple[int, int]]:
        return self.layout.powers(self.book.signals[signal])

    def ratio_rows(self, rows: Rows, signals: Ints) -> Ints:
        """Add a row for each distinct ratio signal, and give the row of each of `signals`."""
        distinct, which = np.unique(signals, return_inverse=True)
        return np.array([rows.add_ratio(self.powers(signal)) for signal in distinct], np.int64)[which]


def cut_chunks(leaf: Ints, cost: Array, multiple: int = 1) -> Ints:
    """The `starts` of runs of instruments of one leaf and of about equal cost.

    A work-group sums a chunk in order. The chunks depend on the book alone, and so the bits do too.
    Within a leaf, each chunk but the last is a multiple of `multiple` long.
    """
    target = max(_LEAST_CHUNK_COST, cost.sum() / _CHUNKS)
    leaf_starts = np.flatnonzero(np.diff(leaf, prepend=-1))
    first_of_leaf = np.repeat(leaf_starts, np.diff(leaf_starts, append=len(leaf)))
    allowed = np.flatnonzero((np.arange(len(leaf)) - first_of_leaf) % multiple == 0)
    before = np.cumsum(cost) - cost
    share = (before[allowed] - before[first_of_leaf[allowed]]) // target
    begins = (allowed == first_of_leaf[allowed]) | (np.diff(share, prepend=-1) != 0)
    return np.append(allowed[begins], len(leaf))


def order_by_instrument(instrument: Ints, leaf: Ints, *keys: Array) -> tuple[Ints, Ints, Ints]:
    """Order instruments by leaf, then by the keys of their first legs, so that neighbours read the same rows.

    Gives the instruments, the order of the legs, and each instrument's `starts` in that order.
    """
    distinct, first_leg, which = np.unique(instrument, return_index=True, return_inverse=True)
    order = np.lexsort((*(key[first_leg] for key in reversed(keys)), leaf[distinct]))
    place = np.argsort(order)[which]
    return distinct[order], np.argsort(place, kind="stable"), starts_of(np.bincount(place))


@dataclass(frozen=True)
class Shape:
    """How a pass's kernel is built."""

    precision: Precision  # of its arithmetic
    stores: Precision  # the run's
    width: int
    batch: int = 16  # instruments whose worst P&L is reduced together

    @property
    def dtype(self) -> type[np.floating]:
        return DTYPES[self.precision]


@dataclass(frozen=True)
class Outputs:
    """Where a launch's P&L goes."""

    routes: Buffer
    slots: Buffer
    partials: Buffer
    first_partial: int


class Pass:
    """Subclasses lay out their legs, and set these attributes."""

    kernel_name: str
    source: str
    entries: Ints  # the instrument of each entry; -1 pads
    chunk_starts: Ints
    leg_cost: float  # multiply-adds a scenario
    arguments: tuple[object, ...]  # after those that all passes take

    def __init__(self, runtime: Runtime, shape: Shape, **constants: int) -> None:
        self.runtime, self.shape = runtime, shape
        self.constants = {"GROUP": runtime.group, "BATCH": shape.batch, **constants}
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
        return DeviceRows(self.runtime, self.rows), self.runtime.upload(self.chunk_starts, np.int32)

    def build(self) -> object:
        shape, source = self.shape, f"{kernel_source('passes/pass.cl')}\n{self.source}"
        return self.runtime.kernel(
            self.kernel_name, source, shape.precision, shape.stores, shape.width, **self.constants
        )

    def launch(self, columns: Buffer, pitch: int, outputs: Outputs) -> Buffer:
        """Price `pitch` scenarios. Gives each work-group's worst P&L for each entry."""
        runtime, (device_rows, chunk_starts) = self.runtime, self._on_device
        rows = device_rows.make(columns, pitch, self.shape.precision, self.span)
        minima = runtime.scratch("minima", pitch // self.span * len(self.entries) * 8)
        runtime.launch(
            self.build(),
            ((len(self.chunk_starts) - 1) * runtime.group, pitch // self.span),
            (runtime.group, 1),
            *(rows, len(self.rows), chunk_starts, outputs.routes, outputs.slots, outputs.partials),
            *(outputs.first_partial, minima, len(self.entries), *self.arguments),
        )
        return minima

    def take_warnings(self) -> dict[str, Ints]:
        """The instruments that launches have flagged since the last call."""
        return {}
