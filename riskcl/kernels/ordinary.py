"""Relative shocks to curves and absolute ones to prices, made ordinary on the device."""

from __future__ import annotations

import numpy as np

from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.passes.block_kernels import DeviceShocks
from riskcl.kernels.source import kernel_source
from riskcl.market.shocks import Scaling

_COLUMNS_PER_ITEM = 4


class DeviceScaling:
    def __init__(self, runtime: Runtime, scaling: Scaling, precision: Precision) -> None:
        self._runtime, self._precision, self._count = runtime, precision, len(scaling.sources)
        self._arguments = (
            runtime.upload(scaling.sources, np.int32),
            runtime.upload(np.stack([scaling.scales, scaling.floors], axis=1), DTYPES[runtime.device.widest]),
        )

    def scenario_bytes(self, is_double: bool) -> int:
        return self._count * (8 if is_double or self._precision == "double" else 4)

    def __call__(self, shocks: DeviceShocks) -> DeviceShocks:
        runtime, count, pitch = self._runtime, self._count, self._runtime.padded(shocks.count)
        is_double = shocks.is_double or self._precision == "double"
        ordinary = runtime.scratch("ordinary shocks", self.scenario_bytes(is_double) * pitch)
        source, widest = kernel_source("ordinary.cl"), runtime.device.widest
        runtime.launch(
            runtime.kernel(
                "make_ordinary", source, widest, self._precision, 1, COLUMNS_PER_ITEM=_COLUMNS_PER_ITEM
            ),
            (pitch, -(-count // _COLUMNS_PER_ITEM)),
            (runtime.group if runtime.device.is_gpu else runtime.granule, 1),
            *(shocks.buffer, int(shocks.is_double)),
            *(np.int64(shocks.scenario_stride), np.int64(shocks.column_stride), shocks.count),
            *(*self._arguments, count, int(is_double), ordinary),
        )
        return DeviceShocks(ordinary, shocks.count, count, is_double, 1, pitch)
