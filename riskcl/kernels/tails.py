"""Launches of tails.cl. Use them while the runtime is `in_use`."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Array, Ints, ranges, starts_of
from riskcl.kernels.device.runtime import Buffer, Kernel, Runtime
from riskcl.kernels.source import kernel_source
from riskcl.risk.windows import INSIDE, Tally, Windows


def _lanes(runtime: Runtime) -> int:
    """Work-items that share a window."""
    return min(runtime.group, 32) if runtime.device.is_gpu else 1


def _kernel(runtime: Runtime, name: str) -> Kernel:
    constants = {"LANES": _lanes(runtime), "LOADS": 8 if runtime.device.is_gpu else 1}
    return runtime.kernel(name, kernel_source("tails.cl"), "single", "single", 1, **constants)


def gather_sums(runtime: Runtime, sums: Buffer, rows: Ints, length: int) -> Buffer:
    gathered, listed = (
        runtime.scratch("gathered", 8 * len(rows) * length),
        runtime.stage("rows listed", rows, "i4"),
    )
    size = runtime.padded(length), len(rows)
    runtime.launch(_kernel(runtime, "gather_sums"), size, (runtime.group, 1), sums, listed, length, gathered)
    return gathered


def likely_room(windows: Windows, scenarios: int) -> Ints:
    """How many values to allow inside each window."""
    expected = windows.share.ravel() * scenarios
    return np.minimum(expected + 6 * np.sqrt(expected) + 8, scenarios).astype(np.int64)


class DeviceTally:
    """A tally that blocks of sums are added to in turn. It needs float64."""

    counts: Array  # these three once it is downloaded
    _below_sums: Array
    _inside: Array

    def __init__(self, runtime: Runtime, windows: Windows, room: Ints) -> None:
        self._runtime, self._windows, self._starts = runtime, windows, starts_of(room)
        self._shape = (len(room), _lanes(runtime))
        self._inputs = (
            runtime.stage("window rows", np.repeat(windows.rows, windows.low.shape[1]), np.int32),
            runtime.stage("window edges", np.stack([windows.low, windows.high], axis=2)),
            runtime.stage("window room", self._starts),
        )
        sizes = {"counts": 16 * len(room), "below sums": 16 * len(room) * _lanes(runtime)}
        self._outputs = [runtime.scratch(name, size) for name, size in sizes.items()]
        for buffer, size in zip(self._outputs, sizes.values(), strict=True):
            runtime.clear(buffer, size)
        self._outputs.append(runtime.scratch("inside", 8 * self._starts[-1]))

    def add(self, sums: Buffer, length: int) -> None:
        kernel, size = _kernel(self._runtime, "tally_sums"), self._shape[::-1]
        self._runtime.launch(kernel, size, (size[0], 1), sums, length, *self._inputs, *self._outputs)

    def download(self) -> bool:
        """Whether every value inside found room."""
        runtime, (counts, below_sums, inside) = self._runtime, self._outputs
        self.counts = runtime.download(counts, (*self._windows.low.shape, 4), np.int32)
        self._below_sums = runtime.download(below_sums, (*self._shape, 2), np.float64, "below_sums")
        self._inside = runtime.download(inside, (self._starts[-1],), np.float64, "inside")
        return bool((self.counts[..., INSIDE].ravel() <= np.diff(self._starts)).all())

    def result(self) -> Tally:
        """On the thread that downloaded it. The device may work meanwhile."""
        below_sums = (self._below_sums[..., 0] - self._below_sums[..., 1]).sum(axis=1)
        inside = self._inside[ranges(self._starts[:-1], self.counts[..., INSIDE].ravel())]
        return Tally(self._windows.rows, self.counts, below_sums.reshape(self._windows.low.shape), inside)
