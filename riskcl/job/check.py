"""Checking a job without running it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from riskcl.config.compute import ComputeConfig
from riskcl.config.root import load_config
from riskcl.errors import InputError, RunError, refuse_warnings
from riskcl.job.destinations import check_destinations, free_disk
from riskcl.job.loading import load_job
from riskcl.job.outcome import warnings_of
from riskcl.job.plan import plan_job
from riskcl.kernels.device.choice import choose_devices
from riskcl.limits import memory_limit
from riskcl.units import byte_size


def check_job(config: Path, output: Path | None, strict: bool = False) -> dict[str, Any]:
    """Raises as a run would, having read every scenario of a file. Gives the plan; sizes are in bytes."""
    loaded = load_config(config, {"output": {"file": output and output.absolute()}})
    check_destinations(loaded, None)
    job = load_job(loaded, read_all=True)
    with closing(job.scenarios) as scenarios:
        plan = plan_job(job)
        free = free_disk(job.config.output.file, plan.disk)
    warnings = [*warnings_of(job, {}), *shortfalls(loaded.compute, plan.driver_memory, plan.worker_memory)]
    if strict:
        refuse_warnings(warnings)
    return {
        "instruments": len(job.portfolio.book),
        "points": plan.points,
        **(
            {"horizon_date": str(horizon.date), "horizon_curves": horizon.curves}
            if (horizon := job.portfolio.horizon)
            else {}
        ),
        **({"issuers": len(held)} if (held := job.portfolio.book.held_issuers()) else {}),
        "groups": len(job.groups),
        "scenarios": scenarios.count,
        "factors": len(scenarios.columns),
        "tiles": len(plan.tiling),
        "tile_scenarios": plan.tiling.width,
        "shards": plan.shards,
        "driver_memory": plan.driver_memory,
        "worker_memory": plan.worker_memory,
        "disk": plan.disk,
        "disk_free": free,
        "output": str(job.config.output.file),
        "ignored": job.coverage.ignored,
        "unshocked": job.coverage.unshocked,
        "lent": dict(job.coverage.layout.lent),
        "notes": [*scenarios.notes, *plan.advice],
        "warnings": warnings,
    }


def shortfalls(compute: ComputeConfig, driver_memory: int, worker_memory: int) -> Iterator[str]:
    """What this machine lacks. The job may be meant for another, so none of it is an error."""
    needed, workers = driver_memory, 0
    if not compute.scheduler:
        try:
            workers = compute.workers or len(choose_devices(compute.device, compute.precision))
        except (InputError, RunError) as error:
            yield f"the job cannot run on this machine: {error}"
    if (needed := needed + workers * worker_memory) > (memory := memory_limit()):
        yield f"the job needs about {byte_size(needed)} of memory, and this machine has {byte_size(memory)}"
