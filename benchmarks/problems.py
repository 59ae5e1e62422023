"""From a resolved job to the arrays that peers work on."""

from __future__ import annotations

import numpy as np

from benchmarks.peers.problem import Lerp, NodeBlock, OptionProblem, PaymentProblem, Problem
from riskcl.arrays import Array, members, owners
from riskcl.book.legs import Formulas, Payments
from riskcl.job.loading import Job
from riskcl.kernels.nodes.payment_nodes import PaymentNodes
from riskcl.kernels.passes.binding import Binding
from riskcl.kernels.passes.rows import Rows
from riskcl.market.curves import bracket


def problem_of(job: Job) -> Problem | None:
    """None for a book that the peers do not cover: they price one kind of leg, in one currency."""
    legs = job.portfolio.book.legs
    pillar_times = np.array([(factor and factor.time) or 0.0 for factor in job.coverage.layout.factors])
    if len(legs) == 1 and isinstance(legs[0], Payments):
        return _payments(job, legs[0], pillar_times)
    if len(legs) == 1 and isinstance(legs[0], Formulas):
        return _options(job, legs[0], pillar_times)
    return None


def _columns(job: Job, signal: int) -> Array:
    ((name, _),) = job.portfolio.book.signals[signal].terms
    return np.flatnonzero([factor and factor.name == name for factor in job.coverage.layout.factors])


def _lerp(job: Job, signals: Array, time: Array, scale: Array, pillar_times: Array) -> Lerp:
    low, high = np.zeros((2, len(time)), np.int32)
    weight = np.zeros(len(time))
    for signal, points in members(signals):
        columns = _columns(job, signal)
        early, late, weight[points] = bracket(pillar_times[columns], time[points])
        low[points], high[points] = columns[early], columns[late]
    return Lerp(low, high, (scale * (1 - weight)).astype(np.float32), (scale * weight).astype(np.float32))


def _payments(job: Job, legs: Payments, pillar_times: Array) -> PaymentProblem:
    return PaymentProblem(
        job.groups.leaf,
        pillar_times,
        legs.starts,
        legs.time.astype(np.float32),
        legs.value.astype(np.float32),
        _lerp(
            job,
            np.repeat(legs.curve.astype(np.int16), np.diff(legs.starts)),
            legs.time,
            -legs.time,
            pillar_times,
        ),
        legs.curve,
        {signal: _columns(job, signal) for signal in np.unique(legs.curve).tolist()},
        _node_blocks(job, legs),
    )


def _node_blocks(job: Job, legs: Payments) -> list[NodeBlock]:
    """riskcl's nodes for its lowest rung, as dense matrices."""
    rows = Rows()
    family = PaymentNodes(Binding(job.portfolio.book, job.coverage.layout, job.groups.leaf), legs, "single")
    terms = family.terms(rows, 0)
    if len(family.rest):
        return []
    weights = np.zeros((len(legs), len(rows)), np.float32)
    for part in terms:
        weights[part.instrument[:, None], part.first_row[:, None] + np.arange(part.weights.shape[1])] = (
            part.weights
        )
    starts, described, term_weights = rows.term_arrays()
    loadings = np.zeros((len(rows), len(job.scenarios.columns)), np.float32)
    loadings[owners(starts), described[:, 0]] = -term_weights
    blocks = []
    for _, chosen in members(legs.curve):
        used = weights[chosen].any(axis=0)
        blocks.append(NodeBlock(chosen, np.ascontiguousarray(weights[chosen][:, used]), loadings[used]))
    return blocks


def _options(job: Job, legs: Formulas, pillar_times: Array) -> OptionProblem:
    numbers = legs.number.reshape(len(legs), -1)[:, 1:].T
    signals, time = legs.read_signal.reshape(len(legs), 4).T, legs.read_time[1::4]
    spot = _lerp(job, signals[0], time, time, pillar_times).low
    scales = -time, -time, np.ones(len(time))
    lerps = [
        _lerp(job, read, time, scale, pillar_times) for read, scale in zip(signals[1:], scales, strict=True)
    ]
    terms = tuple(np.ascontiguousarray(array, np.float32) for array in (*numbers, legs.value))
    return OptionProblem(job.groups.leaf, pillar_times, terms, spot, *lerps)
