"""Issuers' new ratings, drawn on the device by the launch that reads them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Array, Floats, Ints, distinct_sorted, starts_of_owners
from riskcl.book.credit import Credit
from riskcl.book.credit_layout import CreditLayout
from riskcl.kernels.device.description import DTYPES, Device, Precision
from riskcl.kernels.device.runtime import Buffer, Runtime, runtime_of
from riskcl.kernels.draws import Draws, Numbered, Shocks, draw_with_copula, streams_of
from riskcl.kernels.passes.block_kernels import BlockKernels, Chosen, CopulaVariables, DeviceShocks, Gather
from riskcl.kernels.passes.rows import NO_COLUMN, DeviceRows, Rows
from riskcl.kernels.source import kernel_source
from riskcl.market.shocks import ShockLayout

_DEFAULT_PLACE, _RECOVERY_PLACE, _RATING_PLACE = -1, -2, -3  # as in credit.cl
_NOBODY_MOVES, _FROM_FILE, _DRAWN = range(3)
_ISSUERS_PER_ITEM = 8
_BLOCK_CELLS = 1 << 22


def put_on_device(runtime: Runtime, shocks: Shocks, credit: Credit | None) -> DeviceShocks:
    """Draws or uploads them. If issuers move in them, that is with the variables that decide how."""
    copula = credit and credit.copula
    if isinstance(shocks, Draws):
        exposed = tuple(copula.columns.tolist()) if copula else ()
        found, buffer = draw_with_copula(runtime, shocks, exposed)
        variables = replace(found, buffer=buffer, columns=1 + len(exposed))
    else:
        values = shocks.shocks if isinstance(shocks, Numbered) else shocks
        found = variables = DeviceShocks.upload(runtime, values)
    if copula is None or not isinstance(shocks, Draws | Numbered):
        return found
    return replace(found, copula=CopulaVariables(variables, shocks.scenarios, isinstance(shocks, Draws)))


def _gamma_shapes(mean: Floats, deviation: Floats) -> Floats:
    """Issuer x two gammas x what `log_gamma_draw` reads. All zero for a recovery that is not drawn."""
    is_drawn = deviation > 0
    mean, shapes = mean[is_drawn], np.zeros((len(mean), 2, 4))
    both = np.stack([mean, 1 - mean], axis=1) * (mean * (1 - mean) / deviation[is_drawn] ** 2 - 1)[:, None]
    d = np.minimum(both, 1e30) + (both < 1) - 1 / 3
    shapes[is_drawn] = np.stack([d, 1 / np.sqrt(9 * d), (both < 1) / both, np.log(d / d[:, :1])], axis=2)
    return shapes


@dataclass(frozen=True)
class _Columns:
    """Some issuers' columns on the device."""

    count: int
    issuers: int
    arrays: tuple[Buffer, ...]


class DeviceCredit:
    def __init__(self, kernels: BlockKernels, layout: CreditLayout) -> None:
        self._kernels, self._layout, runtime = kernels, layout, kernels.runtime
        credit, spreads, rows = layout.credit, layout.spreads, Rows()
        rows.add_linear(spreads.shocks)
        read = distinct_sorted(rows.columns())
        self._spread_columns, self._spread_shocks = kernels.listed(read), DeviceRows(runtime, rows, read)
        copula = credit.copula
        columns, seed = (copula.columns, copula.seed) if copula else (np.zeros(0, np.int64), 0)
        self._key = np.uint32(seed & 0xFFFFFFFF), np.uint32(seed >> 32)
        self._variables = {
            _FROM_FILE: kernels.listed(np.append(NO_COLUMN, columns)),
            _DRAWN: kernels.listed(np.arange(1 + len(columns))),
        }
        self._ratings = (
            credit.default,
            runtime.upload(copula.thresholds if copula else np.zeros(0), np.float32),
            layout.shape_count,
            runtime.upload(spreads.base, DTYPES[kernels.precision]),
        )

    def gatherer(self, columns: Ints) -> Gather:
        """For columns that ascend, and so end with the issuers'."""
        layout, kernels = self._layout, self._kernels
        if not (is_own := columns >= len(layout.factors)).any():
            return kernels.gatherer(columns)
        issuer, place = layout.issuers_and_places(columns[is_own])
        place = np.where(place < layout.shape_count, place, _DEFAULT_PLACE + layout.shape_count - place)
        ordinary, own = kernels.listed(columns[~is_own]), self._listed(issuer, place)
        return lambda shocks, positions: self._gather(shocks, positions, ordinary, own)

    def outcomes(self, shocks: Shocks, issuers: Ints) -> tuple[Ints, Floats]:
        """New ratings, and recoveries or else NaN: each scenario x issuer. The issuers ascend."""
        kernels, runtime = self._kernels, self._kernels.runtime
        own = self._listed(np.repeat(issuers, 2), np.tile([_RATING_PLACE, _RECOVERY_PLACE], len(issuers)))
        found, nothing = np.empty((len(shocks), own.count)), kernels.listed(np.zeros(0, np.int64))
        step = max(_BLOCK_CELLS // max(own.count, len(self._layout.factors), 1), 1)
        for start in range(0, len(shocks), step):
            block = put_on_device(runtime, shocks[start : start + step], self._layout.credit)
            chosen = self._gather(block, None, nothing, own)
            shape = chosen.pitch // runtime.granule, own.count, runtime.granule
            cells = runtime.download(chosen.columns, shape, np.float64 if chosen.is_double else np.float32)
            found[start : start + step] = cells.swapaxes(1, 2).reshape(chosen.pitch, own.count)[: block.count]
        return found[:, ::2].astype(np.int64), np.where(found[:, 1::2] < 0, np.nan, found[:, 1::2])

    def _listed(self, issuer: Ints, place: Ints) -> _Columns:
        credit, upload = self._layout.credit, self._kernels.runtime.upload
        issuers, entry = np.unique(issuer, return_inverse=True)
        copula, count = credit.copula, len(issuers)
        loadings: Array = copula.loadings[issuers] if copula else np.zeros((count, 0))
        owner, loaded = np.nonzero(loadings)
        rating, starts = np.append(credit.rating[issuers], 0), starts_of_owners(entry, count)
        arrays = (
            upload(np.stack([rating, starts_of_owners(owner, count), starts, starts], axis=1), np.int32),
            upload(streams_of([f"issuer/{name}" for name in credit.issuers[issuers]])),
            upload(copula.specific[issuers] if copula else np.zeros(count), np.float32),
            upload(loaded, np.int32),
            upload(loadings[owner, loaded], np.float32),
            upload(credit.recovery[issuers], DTYPES[self._kernels.precision]),
            upload(_gamma_shapes(credit.recovery[issuers], credit.recovery_deviation[issuers]), np.float32),
            upload(place, np.int32),
        )
        return _Columns(len(place), count, arrays)

    def _gather(
        self, shocks: DeviceShocks, positions: Ints | None, ordinary: tuple[Buffer, int], own: _Columns
    ) -> Chosen:
        kernels, runtime, copula = self._kernels, self._kernels.runtime, shocks.copula
        precision, width = kernels.precision, runtime.device.width
        spreads = kernels.gather(shocks, positions, self._spread_columns)
        spread_shocks = self._spread_shocks.make(spreads, precision, runtime.granule)
        source, variables, scenarios = _NOBODY_MOVES, spreads, None
        if copula:
            source = _DRAWN if copula.is_drawn else _FROM_FILE
            variables = kernels.gather(copula.variables, positions, self._variables[source], name="variables")
            numbers = copula.scenarios if positions is None else copula.scenarios[positions]
            padded = np.pad(numbers, (0, spreads.pitch - len(numbers)), "edge")
            scenarios = runtime.stage("issuers' scenarios", padded, np.uint32)
        chosen = kernels.gather(shocks, positions, ordinary, room=own.count)
        code = kernel_source("random.cl", "passes/columns.cl", "credit.cl")
        constants = {"GRANULE": runtime.granule, "ISSUERS_PER_ITEM": _ISSUERS_PER_ITEM, "UNFUSED": 1}
        runtime.launch(
            runtime.kernel("fill_credit_columns", code, "single", precision, width, **constants),
            (chosen.pitch // width, -(-own.issuers // _ISSUERS_PER_ITEM)),
            (runtime.group, 1),
            *(source, scenarios, *self._key, *variables.arguments, own.issuers, *own.arrays),
            *(*self._ratings, spread_shocks),
            *(chosen.columns, chosen.column_count, ordinary[1], int(chosen.is_double)),
        )
        return chosen


def outcomes(
    device: Device, precision: Precision, credit: Credit, shocks: Shocks, issuers: Ints
) -> tuple[Ints, Floats]:
    """As `DeviceCredit.outcomes`, with no book."""
    kernels = BlockKernels(runtime_of(device), precision)
    columns = len(shocks.generator.deviations) if isinstance(shocks, Draws) else 0
    layout = CreditLayout.over(ShockLayout([None] * columns), replace(credit, curves={}))
    with kernels.runtime.in_use():
        return DeviceCredit(kernels, layout).outcomes(shocks, issuers)
