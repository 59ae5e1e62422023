"""Checking a job on paths without running it."""

from __future__ import annotations

from typing import Any

from riskcl.config.root import Config
from riskcl.errors import refuse_warnings
from riskcl.exposure.loading import load_path_job
from riskcl.exposure.plan import plan_paths
from riskcl.job.check import shortfalls
from riskcl.job.destinations import check_destinations, free_disk


def check_path_job(config: Config, strict: bool = False) -> dict[str, Any]:
    """Raises as a run would. Gives the plan; sizes are in bytes."""
    check_destinations(config, None)
    job = load_path_job(config)
    plan, netting = plan_paths(job), job.problem.netting
    free = free_disk(config.output.file, plan.disk)
    warnings = [*job.warnings, *shortfalls(config.compute, plan.driver_memory, plan.worker_memory)]
    if strict:
        refuse_warnings(warnings)
    return {
        "instruments": len(job.portfolio.book),
        "groups": len(job.groups),
        "netting_sets": len(netting or ()),
        "counterparties": len(netting.parties[0]) if netting else 0,
        "scenarios": job.paths.count,
        "dates": len(job.paths.days) - 1,
        "last_date": str(job.paths.dates[-1]),
        "tiles": len(plan.tiles),
        "driver_memory": plan.driver_memory,
        "worker_memory": plan.worker_memory,
        "disk": plan.disk,
        "disk_free": free,
        "output": str(config.output.file),
        "ignored": [],
        "unshocked": job.unshocked,
        "lent": {},
        "notes": job.paths.notes,
        "warnings": warnings,
    }
