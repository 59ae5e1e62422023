"""Monte Carlo scenarios, drawn on the device that uses them."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from riskcl.arrays import Array, Ints, Mask, starts_of
from riskcl.kernels.source import kernel_source

if TYPE_CHECKING:
    from riskcl.kernels.device.runtime import Buffer, Runtime
    from riskcl.kernels.passes.block_kernels import DeviceShocks

SERIES_TERMS = 40
NORMAL_REACH = 7.0  # no normal drawn is larger
LARGEST_LOG_RETURN = math.log(100)  # of a Student's t margin, whose price would otherwise have no mean
NORMAL, STUDENT, EMPIRICAL = range(3)  # the shapes of margins, as in draws.cl
_DEVICE_TYPES = {"i": np.int32, "u": np.uint32}


@dataclass(frozen=True, eq=False)
class FurtherFactors:
    """Unit normals that are each a weighted sum of the common factors' unit normals and of one of its own."""

    starts: Ints  # of each factor's entries in `common` and `weights`; zero weights have no entry
    common: Ints
    weights: Array
    specific: Array  # the weight of each factor's own normal


@dataclass(frozen=True, eq=False)
class Margins:
    """How each factor's standard normal z becomes its shock. `riskcl.scenarios.margins` makes the arrays."""

    means: Array
    # By factor, four numbers: its shape; then Student's t's row of `series`, or an empirical margin's first
    # row of `quantiles` and the rows in each of its halves, the lower and then the upper.
    shapes: Ints
    series: Array  # in |z|. Row 0 gives log2 of z's tail, over exp(-z^2 / 2); each other, log2 of t over z
    quantiles: (
        Array  # rows of tail probability, shock, 1 / the step to the next, and the shock's rise over it
    )


@dataclass(frozen=True, eq=False)
class Generator:
    """All that defines the draws. The arrays are float32, so that no host rounds them its own way.

    Each factor has a unit normal, which the copula and the factor's margin turn into its shock.
    The common factors come first, and any further ones after them.
    """

    seed: int
    loadings: Array  # common factor x independent normal, giving unit variances
    deviations: Array
    is_relative: Mask  # the shock is exp(x) - 1
    copula_series: Array  # empty for a Gaussian copula; else two rows, as `chebyshev` in draws.cl reads them
    further: FurtherFactors | None = None
    margins: Margins | None = None  # without them, each is normal with mean zero
    # For draws by name: two words that pick each independent normal. The copula's comes first, then those
    # that `loadings` mixes, and then the further factors' own.
    streams: Array | None = None


@dataclass(frozen=True)
class Draws:
    """Some of a generator's scenarios, not drawn yet."""

    generator: Generator
    scenarios: Ints

    def __len__(self) -> int:
        return len(self.scenarios)

    def __getitem__(self, chosen: slice | Array) -> Draws:
        return Draws(self.generator, self.scenarios[chosen])


@dataclass(frozen=True)
class Numbered:
    """Some of a job's scenarios, with their positions in it, from which issuers' own parts are drawn."""

    shocks: Array  # scenario x column
    scenarios: Ints

    def __len__(self) -> int:
        return len(self.scenarios)

    def __getitem__(self, chosen: slice | Array) -> Numbered:
        return Numbered(self.shocks[chosen], self.scenarios[chosen])


Shocks = Array | Numbered | Draws  # under a bare array, no issuer moves or defaults


def numbered(shocks: Array | Draws, scenarios: Ints) -> Numbered | Draws:
    return shocks if isinstance(shocks, Draws) else Numbered(shocks, scenarios)


def streams_of(names: Sequence[str]) -> Array:
    """The two words that pick each name's normal."""
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(digests, "<u4").reshape(-1, 2).astype(np.uint32)


class _Arguments(NamedTuple):
    """The kernels' arguments that are the same for every block."""

    streams: tuple[object, ...]
    margins: tuple[object, ...]
    common: tuple[object, ...]
    further: tuple[object, ...]


def _batch(runtime: Runtime) -> int:
    """Factors drawn at once. Their sums must fit the registers, of which a CPU with narrow vectors has 16."""
    return 16 if runtime.device.is_gpu or runtime.device.width == 16 else 12


def _without_trailing_zeros(loadings: Array, batch: int) -> tuple[Ints, Ints, Array]:
    """An order of the factors, each batch's start, and the batches' loadings, normal x factor.

    Cholesky's factor is a triangle with its rows shuffled, so this halves the work.
    """
    is_used = loadings != 0
    lengths = (loadings.shape[1] - is_used[:, ::-1].argmax(axis=1)) * is_used.any(axis=1)
    order = np.argsort(-lengths, kind="stable")
    starts = starts_of(lengths[order[::batch]])
    packed = np.zeros((starts[-1], batch), np.float32)
    for number, part in enumerate(np.split(packed, starts[1:-1])):
        factors = order[number * batch : (number + 1) * batch]
        part[:, : len(factors)] = loadings[factors, : len(part)].T
    return order, starts, packed


@lru_cache(4)
def _on_device(runtime: Runtime, generator: Generator, exposed: tuple[int, ...]) -> _Arguments:
    def uploaded(*arrays: Array) -> tuple[object, ...]:
        return tuple(runtime.upload(each, _DEVICE_TYPES.get(each.dtype.kind, np.float32)) for each in arrays)

    further, count, nothing = generator.further, len(generator.deviations), np.zeros(0)
    margins = generator.margins or Margins(np.zeros(count), np.zeros((count, 4), int), nothing, nothing)
    rows = np.zeros(count)
    rows[list(exposed)] = 1 + np.arange(len(exposed))
    scales = np.stack([generator.deviations, generator.is_relative, margins.means, rows], axis=1)
    # Normals are drawn four at a time, so a few more than there are streams.
    streams = nothing if generator.streams is None else np.pad(generator.streams, ((0, 3), (0, 0)))
    return _Arguments(
        uploaded(streams),
        uploaded(generator.copula_series, scales, margins.shapes, margins.series, margins.quantiles),
        uploaded(*_without_trailing_zeros(generator.loadings, _batch(runtime))),
        uploaded(further.starts, further.common, further.weights, further.specific) if further else (),
    )


def draw(runtime: Runtime, draws: Draws) -> DeviceShocks:
    return draw_with_copula(runtime, draws, ())[0]


def draw_with_copula(runtime: Runtime, draws: Draws, exposed: tuple[int, ...]) -> tuple[DeviceShocks, Buffer]:
    """The shocks, and float32 rows of the same pitch that hold the copula's variables.

    Row 0 is what a Student's t copula multiplies each unit normal by, or else one. The unit normals of the
    distinct factors `exposed` follow it, as they are before that.
    """
    from riskcl.kernels.passes.block_kernels import (
        DeviceShocks,  # so that describing draws does not start OpenCL
    )

    generator, width, batch = draws.generator, runtime.device.width, _batch(runtime)
    (common, rank), factors = generator.loadings.shape, len(generator.deviations)
    pitch, quartets = runtime.padded(len(draws)), rank // 4 + 1
    source = kernel_source("random.cl", "draws.cl")
    constants = {"BATCH": batch, "SERIES": SERIES_TERMS, "NORMAL_REACH": f"{NORMAL_REACH}f", "UNFUSED": 1}
    constants["LARGEST_LOG_RETURN"] = f"{LARGEST_LOG_RETURN}f"
    constants["STUDENT"] = int(len(generator.copula_series) > 0)
    constants["MARGINS"] = int(generator.margins is not None)
    constants["BY_NAME"] = int(generator.streams is not None)

    def launch(name: str, batches: int, *arguments: object) -> None:
        kernel = runtime.kernel(name, source, "single", "single", width, **constants)
        size = batches * runtime.group, pitch // width // runtime.group
        runtime.launch(kernel, size, (runtime.group, 1), pitch // width, rank, *arguments)

    fixed = _on_device(runtime, generator, exposed)
    scenarios = runtime.stage("scenarios", np.pad(draws.scenarios, (0, pitch - len(draws))), np.uint32)
    counter = (
        scenarios,
        np.uint32(generator.seed & 0xFFFFFFFF),
        np.uint32(generator.seed >> 32),
        *fixed.streams,
    )
    normals = runtime.scratch("normals", 16 * quartets * pitch)
    shocks = runtime.scratch("shocks", 4 * factors * pitch)
    units = runtime.scratch("unit normals", 4 * common * pitch) if generator.further else shocks
    variables = runtime.scratch("copula variables", 4 * (1 + len(exposed)) * pitch)
    margins = normals, *fixed.margins, variables
    launch("draw_normals", quartets, *counter, normals)
    launch("mix_normals", -(-common // batch), *margins, common, *fixed.common, units, shocks)
    if further := factors - common:
        inputs = *margins, *counter, common, further, *fixed.further, units
        launch("draw_further", -(-further // batch), *inputs, shocks)
    return DeviceShocks(shocks, len(draws), factors, False, 1, pitch), variables


def drawn(runtime: Runtime, draws: Draws) -> Array:
    """The shocks themselves, scenario x factor, in float32."""
    with runtime.in_use():
        shocks = draw(runtime, draws)
        columns = runtime.download(shocks.buffer, (shocks.columns, shocks.column_stride), np.float32)
    return np.ascontiguousarray(columns[:, : len(draws)].T)
