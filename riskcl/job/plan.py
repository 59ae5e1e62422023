"""The size of a job: its tiles, its shards, its memory and its disk. All depend on the job alone.

A *tile* is a run of scenarios, and a *shard* a part of the book. A task prices one shard in one tile.
Costs are in multiply-adds, of which a large GPU makes 2e13 a second and a CPU core 1e11.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints, owners
from riskcl.book.groups import Groups
from riskcl.book.legs import Book, Formulas, Legs, Payments, Projections
from riskcl.io.results.blocks import Contents, Tiling
from riskcl.job.loading import Job
from riskcl.kernels.device.description import DTYPES
from riskcl.limits import require_within_limits
from riskcl.pricing.shards import FAN_IN, rows_by_shard, shared_rows
from riskcl.risk.measures import tail_mass
from riskcl.scenarios.monte_carlo import DrawnScenarios
from riskcl.units import byte_size

_FEWEST_TASKS = 24  # to share out, to show progress, and to lose little in a kill
_TASK_COST = 1.5e12
_TILE_BYTES = 160e6
_WIDTH_STEP = 512  # scenarios for one GPU work-group
_NARROWEST = 64
_SMALLEST_SHARD, _LARGEST_SHARD = 4_096, 32_768  # instruments, on average
_DRAWING = 100  # one factor in one scenario, besides the mixing
_PREPARING = 1e7  # for one payment, as the work that a GPU does meanwhile
_SIGNAL_PREPARING, _SIGNAL_COST = 2e10, 2e3  # for each shard that reads a signal: once, and in each scenario
_PASSING = 1.6e5  # one partial sum from worker to worker, at 1 GB/s
_PROCESS_BYTES = 300e6  # Python with its libraries
_TYPE_BYTES = 30_000  # that say where the stored terms of one type of product lie
_MANY_SUMS = 2e9  # bytes


@dataclass(frozen=True)
class Plan:
    contents: Contents
    shard: Ints  # each instrument's, from zero
    is_tallied: bool  # groups' P&L is reduced to its measures
    points: int
    disk: int  # bytes, like the rest
    book_bytes: int
    driver_memory: int
    worker_memory: int
    advice: list[str]

    @property
    def tiling(self) -> Tiling:
        return self.contents.tiling

    @property
    def shards(self) -> int:
        return int(self.shard.max(initial=0)) + 1


def plan_job(job: Job) -> Plan:
    book, scenarios, compute, output = (
        job.portfolio.book,
        job.scenarios,
        job.config.compute,
        job.config.output,
    )
    points, count, groups = (
        sum(int(_points(legs).sum()) for legs in book.legs),
        scenarios.count,
        len(job.groups),
    )
    require_within_limits(
        {
            "instruments": len(book),
            "points": points,
            "scenarios": count,
            **scenarios.factor_counts(),
            "groups": groups,
            "instruments in the cube": len(job.cube),
        }
    )
    costs, cube_dtype = _costs(book, compute.shared_nodes), np.dtype(DTYPES[compute.precision])
    shard = _shards(job, costs)
    # The P&L of a named stress is its measure.
    is_tallied = output.keep == "measures" and groups > 0 and not scenarios.is_stress
    shards, stored_groups = int(shard.max(initial=0)) + 1, 0 if is_tallied else groups

    result_bytes = 8 * (stored_groups + 1) + cube_dtype.itemsize * len(job.cube)  # a scenario
    scenario_bytes, cost = result_bytes, 1 + costs.sum() / shards
    if isinstance(scenarios, DrawnScenarios):
        cost += scenarios.generator.loadings.size / 2 + _DRAWING * len(scenarios.columns)
    else:
        scenario_bytes += 8 * len(scenarios.columns)
    if shards > 1:
        scenario_bytes += 8 * _merged_rows(job.groups, shard, not is_tallied)
    shared_out = max(count / math.ceil(_FEWEST_TASKS / shards), _WIDTH_STEP)
    width = int(min(shared_out, _TASK_COST / cost, _TILE_BYTES / scenario_bytes))
    step = _WIDTH_STEP if width >= _WIDTH_STEP else _NARROWEST
    tiling = Tiling(count, min(max(round(width / step), 1) * step, count))

    book_bytes = sum(array.nbytes for legs in book.legs for array in legs.arrays().values())
    described = 2 * book_bytes + 200 * len(book) + (8 if scenarios.labels is None else 64) * count
    described += _TYPE_BYTES * len(job.portfolio.contracts.batches)
    tails = (min(40 * math.sqrt(tail_mass(count, each)) + 1024, count) for each in output.confidence)
    tally_bytes = is_tallied * groups * sum(8 * inside + 24 * len(tiling) for inside in tails)
    advice = []
    if 8 * stored_groups * count > _MANY_SUMS and not scenarios.is_stress:
        advice.append(
            f'The groups\' P&L takes {byte_size(8 * groups * count)}. With keep = "measures" under [output],'
            " the run is faster and the file small, with the same VaR and shortfall"
        )
    return Plan(
        Contents(tiling, stored_groups, len(job.cube), cube_dtype.str),
        shard,
        is_tallied,
        points,
        disk=int(1.002 * result_bytes * len(tiling) * tiling.width + described + tally_bytes + 1e5),
        book_bytes=book_bytes,
        driver_memory=int(_PROCESS_BYTES + 8 * book_bytes + 130 * count + 3 * tally_bytes),
        worker_memory=int(2 * _PROCESS_BYTES + 3 * book_bytes + 4 * tiling.width * scenario_bytes),
        advice=advice,
    )


def _points(legs: Legs) -> Ints:
    """Each leg's payments, or the places at which it reads the market."""
    if isinstance(legs, Formulas):
        return np.maximum(np.diff(legs.read_starts), 1)
    return np.diff(legs.starts) if isinstance(legs, Payments | Projections) else np.ones(len(legs), np.int64)


def _costs(book: Book, shared_nodes: bool) -> Floats:
    """Of each instrument in one scenario, roughly."""
    costs = np.zeros(len(book))
    for legs in book.legs:
        if isinstance(legs, Formulas):
            own = legs.kind.cost + legs.kind.cost_per_read * _points(legs)
        else:
            each_point, each_leg = (12, 100) if isinstance(legs, Payments) else (50, 400)
            own = np.minimum(each_point * _points(legs), each_leg if shared_nodes else np.inf)
        costs += np.bincount(legs.instrument, own, len(book))
    return costs


def _preparing(book: Book) -> Floats:
    """Of each instrument, once. A projection, a read and the instrument itself each cost three payments."""
    payments = np.full(len(book), 3.0)
    for legs in book.legs:
        payments += np.bincount(legs.instrument, _points(legs), len(book)) * (
            1 if isinstance(legs, Payments) else 3
        )
    return _PREPARING * payments


def _shards(job: Job, costs: Floats) -> Ints:
    """Cut by group, which leaves few sums to pass on, or by signal, which leaves few rows to repeat."""
    book, groups, count = job.portfolio.book, job.groups, job.scenarios.count
    size, shards = job.config.compute.instruments_per_task, _shard_count(job)
    if size == 1:
        return np.arange(len(book))
    if (size or 0) >= len(book) or (size is None and shards == 1):
        return np.zeros(len(book), np.int64)
    signal, group, preparing = _main_signals(book), _finest_groups(groups), _preparing(book)

    def cut(order: Ints) -> Ints:
        shard, weights = np.empty(len(book), np.int64), (preparing + count * costs)[order]
        before = np.cumsum(weights) - weights
        even = np.arange(len(book)) // size if size else before * shards // weights.sum()
        shard[order] = np.unique(even, return_inverse=True)[1]
        return shard

    def overhead(shard: Ints) -> float:
        signals = len(np.unique(shard * (signal.max() + 1) + signal))
        sums = rows_by_shard(groups, shard).sum()
        return signals * (_SIGNAL_PREPARING + count * _SIGNAL_COST) + sums * count * _PASSING

    return min(cut(np.lexsort((signal, group))), cut(np.lexsort((group, signal))), key=overhead)


def _shard_count(job: Job) -> int:
    """A power of two, as GPUs usually come."""
    instruments, tiles = len(job.portfolio.book), -(-job.scenarios.count // _WIDTH_STEP)
    to_share = max(min(_FEWEST_TASKS // tiles, instruments // _SMALLEST_SHARD), 1)
    # A large cube is bound by the disk, and would only be copied once more.
    to_fit = -(-instruments // _LARGEST_SHARD) if 10 * len(job.cube) < instruments else 1
    return max(1 << to_share.bit_length() - 1, 1 << (to_fit - 1).bit_length())


def _main_signals(book: Book) -> Ints:
    """For each instrument, a signal of its last leg: like products on like curves sort together."""
    main = np.zeros(len(book), np.int64)
    for number, legs in enumerate(book.legs):
        instruments, signals = legs.signals_used()[-1]
        main[instruments[::-1]] = number * len(book.signals) + signals[::-1]
    return main


def _finest_groups(groups: Groups) -> Ints:
    """Each instrument's innermost group, in the hierarchy that has the most."""
    innermost = np.zeros(groups.leaves.max() + 1, np.int64)
    if len(groups):
        row = owners(groups.starts[:-1])
        is_own = groups.hierarchy[row] == np.bincount(groups.hierarchy).argmax()
        np.maximum.at(innermost, groups.leaves[: len(row)][is_own], row[is_own])
    return innermost[groups.leaf]


def _merged_rows(groups: Groups, shard: Ints, keeps_all: bool) -> int:
    """The most partial sums of one scenario that a merge takes in, roughly."""
    rows, shared = rows_by_shard(groups, shard), len(shared_rows(groups, shard)) + 1
    return max(int(np.sort(rows if keeps_all else np.minimum(rows, shared))[-FAN_IN:].sum()), shared)
