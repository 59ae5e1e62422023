"""Scenario columns made ordinary on the device: shocks are scaled, and long ends are fitted again."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import starts_of_owners
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.device.flags import Flags
from riskcl.kernels.device.runtime import Kernel, Runtime
from riskcl.kernels.passes.block_kernels import DeviceShocks
from riskcl.kernels.source import kernel_source
from riskcl.market.shocks import Refit, Scaling

_COLUMNS_PER_ITEM = 4


class DeviceScaling:
    def __init__(self, runtime: Runtime, scaling: Scaling, precision: Precision) -> None:
        self._runtime, self._precision, self._count = runtime, precision, len(scaling.sources)
        self._arguments = (
            runtime.upload(scaling.sources, np.int32),
            runtime.upload(np.stack([scaling.scales, scaling.floors], axis=1), DTYPES[runtime.device.widest]),
        )
        self._layout = scaling.layout
        self._refits = [(each, _refit_arguments(runtime, each), Flags(runtime, 1)) for each in scaling.refits]

    def take_held(self) -> list[str]:
        """The curves whose Smith-Wilson fit was held at its limit in some scenario since the last call."""
        names = []
        for refit, _, flag in self._refits:
            if refit.long_end.is_smith_wilson and flag.take().any():
                names += [name for name, own in self._layout.refits.items() if own is refit]
        return names

    def scenario_bytes(self, is_double: bool) -> int:
        return len(self._layout.factors) * (8 if is_double or self._precision == "double" else 4)

    def __call__(self, shocks: DeviceShocks) -> DeviceShocks:
        runtime, count, pitch = self._runtime, self._count, self._runtime.padded(shocks.count)
        is_double = shocks.is_double or self._precision == "double"
        ordinary = runtime.scratch("ordinary shocks", self.scenario_bytes(is_double) * pitch)
        source, widest = kernel_source("ordinary.cl"), runtime.device.widest
        group = runtime.group if runtime.device.is_gpu else runtime.granule

        def kernel(name: str) -> Kernel:
            return runtime.kernel(
                name, source, widest, self._precision, 1, COLUMNS_PER_ITEM=_COLUMNS_PER_ITEM
            )

        runtime.launch(
            kernel("make_ordinary"),
            (pitch, -(-count // _COLUMNS_PER_ITEM)),
            (group, 1),
            *(shocks.buffer, int(shocks.is_double)),
            *(np.int64(shocks.scenario_stride), np.int64(shocks.column_stride), shocks.count),
            *(*self._arguments, count, int(is_double), ordinary),
        )
        for _, arguments, flag in self._refits:
            runtime.launch(
                kernel("refit"), (pitch, 1), (group, 1), ordinary, int(is_double), *arguments, flag.buffer
            )
        return DeviceShocks(ordinary, shocks.count, len(self._layout.factors), is_double, 1, pitch)


def _refit_arguments(runtime: Runtime, refit: Refit) -> tuple[object, ...]:
    long_end, loadings, pieces = refit.long_end, refit.exponents, refit.long_end.pieces
    pillar, place = np.nonzero(loadings.weights)
    wide = DTYPES[runtime.device.widest]
    return (
        int(long_end.is_smith_wilson),
        len(long_end.times),
        runtime.upload(starts_of_owners(pillar, len(long_end.times)), np.int32),
        runtime.upload(loadings.columns[place], np.int32),
        runtime.upload(loadings.weights[pillar, place], wide),
        runtime.upload(long_end.weights, wide),
        runtime.upload(np.array(long_end.gap_limits), wide),
        len(pieces.leverage),
        runtime.upload(np.ascontiguousarray(pieces.leverage[:, 1:]), wide),
        runtime.upload(1 / pieces.scales, wide),
        int(refit.columns[0]),
    )
