"""The size of a job: its tiles, its memory and its disk.

A tile is the whole book under a run of scenarios. Its sums are then final, so nothing is merged across
tiles, and each scenario's bits are the same however the work is shared out.
"""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riskcl.book.legs import Book, Formulas, Legs, Payments, Projections
from riskcl.config.root import Config
from riskcl.errors import InputError, RunError
from riskcl.io.results.blocks import Tiling
from riskcl.io.results.checkpoint import partial_path
from riskcl.job.loading import Job
from riskcl.kernels.device.description import DTYPES
from riskcl.limits import require_within_limits
from riskcl.units import byte_size

_FEWEST_TILES = 24  # to share out, to show progress, and to lose little in a kill
_TILE_COST = 1e12  # multiply-adds: 0.05 s of a large GPU, and 10 s of a CPU core
_TILE_BYTES = 160e6
_WIDTH_STEP = 512  # scenarios for one GPU work-group
_NARROWEST = 64
_PROCESS_BYTES = 300e6  # Python with its libraries


@dataclass(frozen=True)
class Plan:
    tiling: Tiling
    cube_dtype: str
    points: int
    disk: int  # bytes, like the rest
    driver_memory: int
    worker_memory: int


def _points(legs: Legs) -> int:
    """Payments, or the places at which formulas read the market."""
    if isinstance(legs, Formulas):
        return max(len(legs), len(legs.read_signal))
    assert isinstance(legs, Payments | Projections)
    return len(legs.time)


def _cost(book: Book, use_nodes: bool) -> float:
    """Multiply-adds a scenario, roughly."""
    cost = 1.0
    for legs in book.legs:
        if isinstance(legs, Formulas):
            cost += legs.kind.cost * len(legs) + legs.kind.cost_per_read * len(legs.read_signal)
        else:
            each_point, each_leg = (12, 100) if isinstance(legs, Payments) else (50, 400)
            cost += min(each_point * _points(legs), each_leg * len(legs) if use_nodes else np.inf)
    return cost


def plan_job(job: Job) -> Plan:
    book, scenarios, compute = job.portfolio.book, job.scenarios, job.config.compute
    require_within_limits(
        {
            "instruments": len(book),
            "points": sum(map(_points, book.legs)),
            "scenarios": scenarios.count,
            **scenarios.factor_counts(),
            "groups": len(job.groups),
            "instruments in the cube": len(job.cube),
        }
    )
    cube_dtype = np.dtype(DTYPES[compute.precision])
    result_bytes = 8 * (len(job.groups) + 1) + cube_dtype.itemsize * len(job.cube)  # a scenario
    scenario_bytes = result_bytes + 8 * len(scenarios.columns)
    shared_out = max(scenarios.count / _FEWEST_TILES, _WIDTH_STEP)
    width = int(min(shared_out, _TILE_COST / _cost(book, compute.shared_nodes), _TILE_BYTES / scenario_bytes))
    step = _WIDTH_STEP if width >= _WIDTH_STEP else _NARROWEST
    tiling = Tiling(scenarios.count, min(max(round(width / step), 1) * step, scenarios.count))
    book_bytes = sum(array.nbytes for legs in book.legs for array in legs.arrays().values())
    described = book_bytes + 200 * len(book) + (8 if scenarios.labels is None else 64) * scenarios.count
    return Plan(
        tiling,
        cube_dtype.str,
        sum(map(_points, book.legs)),
        disk=int(1.002 * result_bytes * len(tiling) * tiling.width + described + 1e5),
        driver_memory=int(_PROCESS_BYTES + 5 * book_bytes + 130 * scenarios.count),
        worker_memory=int(2 * _PROCESS_BYTES + 3 * book_bytes + 4 * tiling.width * scenario_bytes),
    )


def check_destinations(config: Config, report: Path | None) -> None:
    output, inputs = config.output.file, [path for path in (config.path, *config.inputs) if path.exists()]
    for path in filter(None, (output, report)):
        if path.is_dir() or (path.exists() and any(map(path.samefile, inputs))):
            raise InputError(f"{path}: is a folder or one of the job's inputs; choose another file")
    if report and (not report.parent.is_dir() or report.resolve() == output.resolve()):
        raise InputError(f"{report}: the performance report needs a file of its own, in a folder that exists")


def free_disk(output: Path, plan: Plan) -> int:
    """The bytes free for the output. Raises if they are too few."""
    folder = next(folder for folder in output.absolute().parents if folder.exists())
    usage, partial = shutil.disk_usage(folder), partial_path(output)
    free = usage.free + (512 * partial.stat().st_blocks if partial.exists() else 0)
    if plan.disk > free:
        # A job that no clearing of the disk would fit is bad input; otherwise the disk is just too full.
        raise (InputError if plan.disk > usage.total else RunError)(
            f"not enough disk space: the results need {byte_size(plan.disk)}, and {folder} has"
            f" {byte_size(free)} free. Make room, choose another output, or keep less: no cube, part of one,"
            " or fewer groups"
        )
    return free
