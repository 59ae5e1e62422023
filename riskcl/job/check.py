"""Checking a job without running it."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

from riskcl.config.root import load_config
from riskcl.errors import refuse_warnings
from riskcl.job.loading import load_job
from riskcl.job.outcome import warnings_of
from riskcl.job.plan import check_destinations, free_disk, plan_job


def check_job(config: Path, output: Path | None, strict: bool = False) -> dict[str, Any]:
    """Raises as a run would, having read every scenario of a file. Gives the plan; sizes are in bytes."""
    loaded = load_config(config, {"output": {"file": output and output.absolute()}})
    check_destinations(loaded, None)
    job = load_job(loaded, read_all=True)
    with closing(job.scenarios) as scenarios:
        plan = plan_job(job)
        free = free_disk(job.config.output.file, plan)
    if strict:
        refuse_warnings(warnings_of(job, {}))
    return {
        "instruments": len(job.portfolio.book),
        "points": plan.points,
        "groups": len(job.groups),
        "scenarios": scenarios.count,
        "factors": len(scenarios.columns),
        "tiles": len(plan.tiling),
        "tile_scenarios": plan.tiling.width,
        "driver_memory": plan.driver_memory,
        "worker_memory": plan.worker_memory,
        "disk": plan.disk,
        "disk_free": free,
        "output": str(job.config.output.file),
        "ignored": job.coverage.ignored,
        "unshocked": job.coverage.unshocked,
        "lent": dict(job.coverage.layout.lent),
        "notes": scenarios.notes,
        "warnings": warnings_of(job, {}),
    }
