"""A bond's calls and puts at a horizon, with those that fall due on the way. aged_callable.cl is its twin.

A bond has a *view* on each exercise date up to the horizon, and a last one at the horizon. In each it is
valued on the curve of that date. It is called if it is then worth more than the call pays, and put if less.
"""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats, members, places, starts_of_owners, sum_lists
from riskcl.book.legs import LegKind
from riskcl.instruments.flows.to_legs import Items, add_formulas
from riskcl.instruments.models.hull_white import CALL, PAYMENT, PUT, Flows, Lattice
from riskcl.instruments.observables import Curves
from riskcl.instruments.trades import Trades

# The lattice cannot tell a decision that is closer than this share of the amount, so it is taken in part.
# Otherwise the value would jump, on either side as rounding fell.
_CLOSE = 4e-4
_NEVER = 1e6  # the amount of a right that a view lacks, for a face of one


def add_aged_rights(trades: Trades, curves: Curves, flows: Flows, nodes: int, kind: LegKind) -> Floats:
    """Add what the rights are worth beside the aged straight bond, and give that for a quantity of one."""
    count, horizon = len(trades), trades.elapsed
    due = (flows.role != PAYMENT) & (flows.time <= horizon) & (not trades.horizon.is_past)
    decisions = np.unique(flows.owner[due] + 1j * flows.time[due])  # complex numbers sort as pairs
    views = np.sort(np.concatenate([decisions, np.arange(count) + 1j * (horizon + 1)]))
    bond, is_last, seen = views.real.astype(np.int64), views.imag > horizon, np.minimum(views.imag, horizon)

    every = flows.of(bond, count)
    view, on = every.owner, seen[every.owner]
    exponent, reads = trades.ahead(curves, every.time, bond[view], on)
    present, is_now = every.amount * np.exp(-exponent), (every.decided == on) & ~is_last[view]
    call, put, width = np.full(len(bond), _NEVER), np.full(len(bond), -_NEVER), np.ones(len(bond))
    for amounts, role in ((put, PUT), (call, CALL)):
        own = is_now & (every.role == role)
        amounts[view[own]], width[view[own]] = every.amount[own], _CLOSE * np.maximum(every.amount[own], 1e-9)

    at_risk = (every.role == PAYMENT) & (every.decided >= on) & ~is_last[view]
    exponent, aged_reads = trades.ahead(curves, every.time[at_risk], bond[view[at_risk]])
    aged, starts = every.amount[at_risk] * np.exp(-exponent), starts_of_owners(view[at_risk], len(bond))
    items = [Items(bond[view[at_risk]], [present[at_risk], aged], [reads[at_risk], aged_reads])]

    later, (rights, deviation, stages) = every.decided > on, np.zeros((3, len(bond)))
    if later.any():
        walked, owner = np.unique(view[later], return_inverse=True)
        time, decided = (each[later] - on[later] for each in (every.time, every.decided))
        ahead = Flows(owner, every.role[later], time, decided, every.amount[later])
        model = trades["mean_reversion"][bond[walked]], trades["volatility"][bond[walked]]
        lattice = Lattice.plan(nodes, ahead, *model)
        rights[walked], deviation[walked] = lattice.option_values(present[later]), lattice.deviation
        stages[walked] = np.bincount(lattice.bond)
        numbers = [ahead.role, present[later], lattice.lowest, lattice.ratio]
        items.append(Items(bond[walked[lattice.bond]], lattice.stage_numbers()))
        items.append(Items(bond[view[later]], numbers, [reads[later]]))

    has_put = np.bincount(flows.owner, flows.role == PUT, count) > 0
    worth, forgone = sum_lists(present[at_risk], starts) + rights, sum_lists(aged, starts)
    called = np.clip(0.5 + (worth - call) / width, 0, 1)
    is_put = np.minimum(np.clip(0.5 + (put - worth) / width, 0, 1), 1 - called)
    gain = np.where(is_last, rights, called * (call - forgone) + is_put * (put - forgone))
    value, held = np.zeros(count), np.ones(count)
    for _, own in members(places(np.bincount(bond))):
        value[bond[own]] += held[bond[own]] * gain[own]
        held[bond[own]] *= 1 - called[own] - is_put[own]

    counts = [np.diff(starts), stages, np.bincount(view[later], minlength=len(bond))]
    totals = [np.bincount(bond, each, count) for each in (np.ones(len(bond)), *counts[:2])]
    add_formulas(
        trades,
        kind,
        value=trades["quantity"] * value,
        size=trades["quantity"] * np.maximum(np.abs(value), 1),
        numbers=[trades["quantity"], has_put, *totals],
        items=[Items(bond, [*counts, deviation, call, put, 1 / width]), *items],
    )
    return value
