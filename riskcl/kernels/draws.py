"""Monte Carlo scenarios, drawn on the device that uses them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from riskcl.arrays import Array, Ints, Mask
from riskcl.kernels.source import kernel_source

if TYPE_CHECKING:
    from riskcl.kernels.device.runtime import Runtime
    from riskcl.kernels.passes.block_kernels import DeviceShocks

SERIES_TERMS = 40
NORMAL_REACH = 7.0  # no normal drawn is larger
_BATCH = 16  # factors mixed at once


@dataclass(frozen=True, eq=False)
class Generator:
    """All that defines the draws. The arrays are float32, so that no host rounds them its own way."""

    seed: int
    loadings: Array  # factor x independent normal, giving unit variances
    deviations: Array
    is_relative: Mask  # the shock is exp(x) - 1
    copula_series: Array  # empty for a Gaussian copula; else two rows, as `chebyshev` in draws.cl reads them


@dataclass(frozen=True)
class Draws:
    """Some of a generator's scenarios, not drawn yet."""

    generator: Generator
    scenarios: Ints

    def __len__(self) -> int:
        return len(self.scenarios)

    def __getitem__(self, chosen: slice | Array) -> Draws:
        return Draws(self.generator, self.scenarios[chosen])


@lru_cache(4)
def _on_device(runtime: Runtime, generator: Generator) -> tuple[object, ...]:
    """The arguments of `mix_normals` that are the same for every block."""
    factors, rank = generator.loadings.shape
    padding = (0, -factors % _BATCH), (0, 0)
    loadings = np.pad(generator.loadings, padding).reshape(-1, _BATCH, rank).transpose(0, 2, 1)
    margins = np.pad(np.stack([generator.deviations, generator.is_relative], axis=1), padding)
    is_student = len(generator.copula_series) > 0
    series = generator.copula_series if is_student else np.zeros((2, 1))
    buffers = [runtime.upload(array, np.float32) for array in (loadings, margins, *series)]
    return (*buffers[:2], int(is_student), *buffers[2:])


def draw(runtime: Runtime, draws: Draws) -> DeviceShocks:
    from riskcl.kernels.passes.block_kernels import (
        DeviceShocks,  # so that describing draws does not start OpenCL
    )

    generator, width = draws.generator, runtime.device.width
    (factors, rank), pitch = generator.loadings.shape, runtime.padded(len(draws))
    batches, quartets = -(-factors // _BATCH), rank // 4 + 1
    source = kernel_source("draws.cl")
    constants = {"BATCH": _BATCH, "SERIES": SERIES_TERMS, "NORMAL_REACH": f"{NORMAL_REACH}f", "UNFUSED": 1}
    normals_kernel, mix_kernel = (
        runtime.kernel(name, source, "single", "single", width, **constants)
        for name in ("draw_normals", "mix_normals")
    )
    scenarios = runtime.stage("scenarios", np.pad(draws.scenarios, (0, pitch - len(draws))), np.uint32)
    normals = runtime.scratch("normals", 16 * quartets * pitch)
    shocks = runtime.scratch("shocks", 4 * batches * _BATCH * pitch)
    key = np.uint32(generator.seed & 0xFFFFFFFF), np.uint32(generator.seed >> 32)
    inputs = _on_device(runtime, generator)
    runtime.launch(normals_kernel, (pitch // width, quartets), (runtime.group, 1), scenarios, *key, normals)
    runtime.launch(mix_kernel, (pitch // width, batches), (runtime.group, 1), normals, rank, *inputs, shocks)
    return DeviceShocks(shocks, len(draws), factors, False, 1, pitch)


def drawn(runtime: Runtime, draws: Draws) -> Array:
    """The shocks themselves, scenario x factor, in float32."""
    with runtime.in_use():
        shocks = draw(runtime, draws)
        columns = runtime.download(shocks.buffer, (shocks.columns, shocks.column_stride), np.float32)
    return np.ascontiguousarray(columns[:, : len(draws)].T)
