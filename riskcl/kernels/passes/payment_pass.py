"""Discounted payments on their own nodes, or point by point: the layout that payments.cl reads."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import (
    BLOCK,
    Floats,
    Ints,
    Mask,
    changes,
    in_threads,
    members,
    ranges,
    ranked,
    stable_order,
    starts_of,
    starts_of_owners,
)
from riskcl.book.legs import Payments
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import MOST_TERMS, POINT_PREMIUMS, TOLERANCES
from riskcl.kernels.nodes.own_nodes import OwnPieces
from riskcl.kernels.passes.base import (
    MINIMA,
    REGISTERS,
    Pass,
    Shape,
    batches_on,
    cut_chunks,
    slot_cost,
    spread,
)
from riskcl.kernels.passes.binding import RECORD, Binding, terms_used
from riskcl.kernels.passes.block_kernels import Chosen
from riskcl.kernels.source import kernel_source

POINT_COST = 12  # multiply-adds
_RUN_COST, _ENTRY_COST = 40, 15


class PaymentPass(Pass):
    kernel_name = "price_payments"
    source = kernel_source("passes/payments.cl")

    def __init__(
        self, runtime: Runtime, precision: Precision, binding: Binding, payments: Payments, use_nodes: bool
    ) -> None:
        pieces = OwnPieces.of(binding, payments, TOLERANCES[precision] if use_nodes else None)
        spans, device = pieces.spans, runtime.device
        # The legs of one curve and one scale are a *set*, and share their exponentials.
        leg_set = ranked(payments.curve, payments.scale)[1]
        batch, self.entries = _arrange(runtime, precision, binding, payments, leg_set, pieces, use_nodes)
        shape = Shape(precision, precision, device.width_in(precision), batch)
        records, used = pieces.terms.columns.shape[1] // RECORD, terms_used(pieces.terms.columns)
        constants = {"STAGE": shape.stage(runtime), "RECORDS": records, "USED": used, "REGISTERS": REGISTERS}
        super().__init__(runtime, shape, binding.columns, **constants)

        place = np.zeros(len(binding.leaf) + 1, np.int64)
        place[self.entries] = np.arange(len(self.entries))
        entry = place[payments.instrument[spans.leg]]
        example, run = ranked(entry // batch, leg_set[spans.leg], spans.piece)
        piece, leg = spans.piece[example], spans.leg[example]
        point_counts = np.bincount(run, spans.lengths).astype(np.int64)
        on_nodes = point_counts > pieces.counts[piece]
        run_starts = starts_of(np.where(on_nodes, pieces.counts[piece], point_counts))
        points = np.empty((len(payments.time), 2), DTYPES[device.widest])
        nodes, weights = _fill(payments, pieces, run, on_nodes, run_starts, entry % batch, shape, points)
        counts = pieces.counts[piece[on_nodes]]
        nodes[ranges(run_starts[:-1][on_nodes], counts)] = chebyshev.all_nodes(counts)

        block_runs = starts_of_owners(entry[example] // batch, len(self.entries) // batch)
        node_cost = POINT_COST * POINT_PREMIUMS[precision] + batch
        costs = (
            node_cost * np.diff(run_starts[block_runs])
            + _RUN_COST * np.diff(block_runs)
            + _ENTRY_COST * batch
        )
        self.chunk_starts, self.leg_cost = batch * cut_chunks(costs, MINIMA // batch), costs.sum()
        scale_row = np.append(binding.ratio_rows(self.rows, payments.scale[leg]), 0)
        by_entry, loadings = stable_order(entry), pieces.terms.weights
        self._layout = (
            runtime.upload(block_runs, np.int32),
            runtime.upload(np.stack([run_starts, scale_row], axis=1), np.int32),
            runtime.upload(pieces.limits[piece] * on_nodes[:, None], shape.dtype),
            runtime.upload(binding.places(pieces.columns(binding, payments.curve[leg], piece)), np.int32),
            runtime.upload(loadings.astype(shape.dtype, "C").take(piece, axis=0)),
            runtime.upload(nodes),
            runtime.upload(weights),
            runtime.upload(loadings.astype(points.dtype, "C").take(piece, axis=0)),
            runtime.upload(starts_of_owners(entry[by_entry], len(self.entries)), np.int32),
            runtime.upload(
                np.stack([run, spans.first, spans.stop, run], axis=1, dtype=np.int32).take(by_entry, axis=0)
            ),
            runtime.upload(points),
        )
        self.node_count = int(np.diff(run_starts)[on_nodes].sum())

    def arguments(self, chosen: Chosen) -> tuple[object, ...]:
        return *chosen.arguments, *self._layout


def _fill(
    payments: Payments,
    pieces: OwnPieces,
    run: Ints,
    on_nodes: Mask,
    run_starts: Ints,
    lane: Ints,
    shape: Shape,
    points: Floats,
) -> tuple[Floats, Floats]:
    """From each span's run and lane: the nodes that are payments, and all the weights. Fills `points`."""
    spans, batch = pieces.spans, shape.batch
    nodes, weights = np.zeros(run_starts[-1], shape.dtype), np.zeros((run_starts[-1], batch), shape.dtype)
    # A run that is not on nodes holds its spans' payments one span after another.
    by_run, first_node = stable_order(run), np.empty(len(run), np.int64)
    before = starts_of(spans.lengths[by_run])
    shift = run_starts - before[starts_of_owners(run[by_run], len(on_nodes))]
    first_node[by_run] = before[:-1] + shift[run[by_run]]

    def fill(part: tuple[Ints, int]) -> None:
        chosen, count = part
        own, x = spans.points(payments, chosen, pieces.cut)
        value = payments.value[own]
        points[own, 0], points[own, 1] = x, value
        if count:
            by_node = chebyshev.node_weights(spans.moments(chosen, x, value, count))
            spread(by_node, run_starts[run[chosen]], lane[chosen], weights)
        else:
            lengths = spans.stop[chosen] - spans.first[chosen]
            at = ranges(first_node[chosen], lengths)
            nodes[at], weights[at, np.repeat(lane[chosen], lengths)] = x, value

    counts = members(np.where(on_nodes[run], pieces.counts[spans.piece], 0)[by_run])
    parts = [(part, count) for count, alike in counts for part in spans.parts(by_run[alike], run)]
    in_threads(fill, parts, len(points) > 3 * BLOCK)
    return nodes, weights


def _arrange(
    runtime: Runtime,
    precision: Precision,
    binding: Binding,
    payments: Payments,
    leg_set: Ints,
    pieces: OwnPieces,
    use_nodes: bool,
) -> tuple[int, Ints]:
    """The cheapest batch, and the entries: blocks of instruments of one set and of like maturities."""
    spans = pieces.spans
    first_leg, user_of_leg = ranked(payments.instrument)
    users = payments.instrument[first_leg]
    user, counts = user_of_leg[spans.leg], pieces.counts[spans.piece]
    runs = np.bincount(user, minlength=len(users))
    shared, alone = (
        np.bincount(user, each, len(users)) for each in (counts, np.minimum(counts, spans.lengths))
    )
    own_set, leaf = leg_set[first_leg], binding.leaf[users]
    # Only an instrument on its own is summed in a way that suits any number of terms.
    may_share = use_nodes and alone.max() <= MOST_TERMS and len(users) > 1
    exponential = POINT_COST * POINT_PREMIUMS[precision] * (0.6 if runtime.device.is_gpu else 1.3)
    choices = []
    for keys in ((own_set, runs, leaf), (leaf, own_set, runs)):
        order = stable_order(ranked(*keys)[1])
        begins = changes(own_set[order])
        counts = np.diff(np.flatnonzero(begins), append=len(order))
        scattered = slot_cost(runtime.device) * np.count_nonzero(np.diff(leaf[order]))
        for batch in (1, *batches_on(runtime.device)) if may_share else (1,):
            # The block of a set that is not full takes its shortest instruments.
            padded = -(-counts // batch) * batch
            place = ranges(np.cumsum(padded) - counts, counts)
            first = np.flatnonzero(changes(place // batch))
            nodes = np.minimum(
                np.maximum.reduceat(shared[order], first), np.add.reduceat(alone[order], first)
            )
            cost = (exponential + batch) * nodes.sum() + _RUN_COST * np.maximum.reduceat(
                runs[order], first
            ).sum()
            choices.append((cost + _ENTRY_COST * padded.sum() + scattered, batch, place, users[order]))
    _, batch, place, instruments = min(choices, key=lambda choice: choice[0])
    entries = np.full(place[-1] + 1, -1)
    entries[place] = instruments
    return batch, entries
