"""The tiles of a job on paths, which depend on the job alone.

A tile takes some netting sets or groups through every path and date, so that no value need leave the device.
Each tile draws the paths again, so there are only enough of them to share out and to show progress.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints, members
from riskcl.book.groups import TOTAL
from riskcl.errors import InputError
from riskcl.exposure.loading import PathJob
from riskcl.exposure.problem import Exposures, GroupValues, Problem, SetValues, TradeValues, Work
from riskcl.exposure.repricing import Repricing
from riskcl.kernels.device.description import DTYPES
from riskcl.kernels.paths import room_for
from riskcl.paths.sheet import PART_SIZE
from riskcl.paths.sources.given import GivenPaths
from riskcl.units import byte_size

_FEWEST_TILES, _USUAL_TRADES = 4, 1_250  # the second, in a tile
_LEAST_WORK = 5e6  # trades x dates x paths in a tile
_KEPT_BYTES, _MOST_KEPT_BYTES = 800e6, 2e9  # of the tails that a tile holds for its quantiles
_CUBE_BYTES, _MOST_CUBE_BYTES = 100e6, 2e9  # of a tile, and of the whole
_PROCESS_BYTES, _READ_BYTES = 300e6, 120


@dataclass(frozen=True)
class PathPlan:
    tiles: Sequence[Work]
    cube_sets: Ints  # the netting sets whose trades are all in the cube
    disk: int  # bytes, like the rest
    driver_memory: int
    worker_memory: int


def plan_paths(job: PathJob) -> PathPlan:
    problem, paths, size = job.problem, job.paths, job.config.compute.instruments_per_task
    tiles = [
        Repricing.of(paths, job.needed),
        *exposure_tiles(problem, np.arange(len(problem.netting or ())), size),
    ]
    if len(job.groups) or problem.netting is None:
        tiles += _group_tiles(job, size)

    in_cube = np.isin(np.arange(len(problem.set_of)), job.cube)
    sets = np.flatnonzero([bool(len(own) and in_cube[own].all()) for own in problem.members])
    row_bytes = len(paths.days) * paths.count * _itemsize(problem)
    if (cube_bytes := row_bytes * (len(job.cube) + 2 * len(sets))) > _MOST_CUBE_BYTES:
        raise InputError(
            f"[output] cube would take {byte_size(cube_bytes)}, and on paths the limit is"
            f" {byte_size(_MOST_CUBE_BYTES)};"
            ' keep part of the book, as in cube = { netting_set = ["ACME"] }, or use fewer paths'
        )
    step = max(int(_CUBE_BYTES // row_bytes), 1)
    for kind, chosen in ((TradeValues, job.cube), (SetValues, sets)):
        tiles += [
            kind(rows, chosen[rows])
            for rows in np.split(np.arange(len(chosen)), range(step, len(chosen), step))
            if len(rows)
        ]

    rows = 2 * len(problem.netting or ()) + len(job.groups) + 1
    book_bytes = sum(array.nbytes for legs in job.portfolio.book.legs for array in legs.arrays().values())
    results = cube_bytes + 8 * rows * len(paths.days) * (6 + 2 * len(problem.ranks))
    given = paths.values.nbytes if isinstance(paths, GivenPaths) else 0
    laid_out = _READ_BYTES * min(problem.book.sizes.sum(), 2 * PART_SIZE)
    return PathPlan(
        tiles,
        sets,
        disk=int(2 * (results + book_bytes) + 8 * paths.count + 1e6),
        driver_memory=int(_PROCESS_BYTES + 8 * book_bytes + 2 * results + 3 * given),
        worker_memory=int(
            2 * _PROCESS_BYTES
            + 3 * book_bytes
            + laid_out
            + given
            + min(_KEPT_BYTES, rows * _kept_bytes(problem))
        ),
    )


def _itemsize(problem: Problem) -> int:
    return np.dtype(DTYPES[problem.book.settings.precision]).itemsize


def _kept_bytes(problem: Problem) -> int:
    """For the quantiles of one profile."""
    paths = problem.book.paths
    return len(paths.days) * room_for(max(problem.ranks), paths.count) * _itemsize(problem)


def _cut(problem: Problem, units: Sequence[Ints], profiles: Ints, size: int | None) -> list[Ints]:
    """Runs of units, each of which is some instruments that stay together, with so many profiles."""
    paths, kept = problem.book.paths, profiles * float(_kept_bytes(problem))
    if kept.max(initial=0) > _MOST_KEPT_BYTES:
        raise InputError(
            f"the quantiles of one counterparty or group would take {byte_size(int(kept.max()))} on the"
            f" device, and the limit is {byte_size(_MOST_KEPT_BYTES)}; use fewer paths or dates, or raise the"
            " lowest confidence"
        )
    trades = np.array(list(map(len, units)), float)
    reads: Floats = np.array([problem.book.sizes[own].sum() for own in units])
    tiles = min(
        max(trades.sum() // _USUAL_TRADES, _FEWEST_TILES),
        trades.sum() * len(paths.days) * paths.count // _LEAST_WORK,
    )
    each = size or max(math.ceil(trades.sum() / max(tiles, 1)), 1)
    share = np.max([trades / each, kept / _KEPT_BYTES, reads / PART_SIZE], axis=0, initial=0)
    return [own for _, own in members((np.cumsum(share) - share + 1e-9) // 1)] if len(units) else []


def exposure_tiles(problem: Problem, sets: Ints, size: int | None = None) -> list[Work]:
    """Of these sets. `size` is the trades in a tile."""
    if problem.netting is None:
        return []
    by_party = [sets[own] for _, own in members(problem.party_of[sets])]
    counts = np.array(list(map(len, by_party)))
    runs = _cut(problem, [problem.instruments_of(own) for own in by_party], counts + (counts > 1), size)
    return [Exposures(np.concatenate([by_party[at] for at in run])) for run in runs]


def group_levels(names: Sequence[str], hierarchy: Ints) -> Iterator[Ints]:
    """The rows of groups that share no instrument. The total is a level of its own."""
    depth = np.array([name.count("/") for name in names], np.int64)
    yield from (rows for _, rows in members(hierarchy * (depth.max(initial=0) + 1) + depth))
    yield np.array([len(names)])


def _group_tiles(job: PathJob, size: int | None) -> Iterator[Work]:
    groups, names = job.groups, [*job.groups.names, TOTAL]
    for rows in group_levels(groups.names, groups.hierarchy):
        held = [groups.instruments_in(row) for row in rows.tolist()]
        for run in _cut(job.problem, held, np.full(len(rows), 2), size):
            yield GroupValues(rows[run], [names[row] for row in rows[run]], [held[at] for at in run])
