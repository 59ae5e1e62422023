"""What holdings settle at in default: the layout that claims.cl reads."""

from __future__ import annotations

import numpy as np

from riskcl.book.legs import Claims
from riskcl.kernels.device.description import Precision
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.passes.base import MINIMA, Pass, Shape, cut_chunks
from riskcl.kernels.passes.binding import Binding
from riskcl.kernels.passes.block_kernels import Chosen
from riskcl.kernels.source import kernel_source

CLAIM_COST = 80  # multiply-adds, as the time of its loads and stores


class ClaimPass(Pass):
    """It must be a program's last."""

    kernel_name = "settle_claims"
    source = kernel_source("passes/claims.cl")

    def __init__(self, runtime: Runtime, precision: Precision, binding: Binding, claims: Claims) -> None:
        shape = Shape(precision, precision, runtime.device.width_in(precision))
        super().__init__(runtime, shape, binding.columns)
        # Neighbours of one issuer read one column. Those of one leaf save more: a store and a load each.
        issuer, leaf = claims.recovery, binding.leaf[claims.instrument]
        order = min(
            (np.lexsort((leaf, issuer)), np.lexsort((issuer, leaf))),
            key=lambda at: np.count_nonzero(np.diff(issuer[at])) + 2 * np.count_nonzero(np.diff(leaf[at])),
        )
        claims, costs = claims.take(order), np.full(len(claims), CLAIM_COST)
        self.entries, self.chunk_starts, self.leg_cost = (
            claims.instrument,
            cut_chunks(costs, MINIMA),
            costs.sum(),
        )
        signals, which = np.unique(claims.recovery, return_inverse=True)
        column = np.searchsorted(binding.columns, [binding.powers(each)[0][0] for each in signals.tolist()])
        scale_row, values = binding.ratio_rows(self.rows, claims.scale), binding.book.leg_values()
        self._layout = (
            runtime.upload(np.stack([column[which], scale_row, claims.rule, claims.rule], axis=1), np.int32),
            runtime.upload(np.stack([claims.face, values[claims.instrument]], axis=1), shape.dtype),
        )

    def arguments(self, chosen: Chosen) -> tuple[object, ...]:
        return *chosen.arguments, *self._layout
