"""Writing a job's scenarios to a file that gives the same results."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from riskcl.arrays import Array
from riskcl.config.root import Config
from riskcl.errors import Faults, InputError
from riskcl.io.scenarios.scenario_writer import WRITERS, ScenarioTable, write_scenario_file
from riskcl.job.loading import Job, load_job
from riskcl.job.scenarios.credit import replay_warning
from riskcl.kernels.draws import Draws, drawn

_BLOCK_CELLS = 1 << 22


def write_scenarios(config: Config, output: Path, doubts: Faults | None = None) -> tuple[int, int]:
    """The numbers of scenarios and of factors written. Columns that the job ignores are left out."""
    check_output(config, output)
    job = load_job(config, doubts=doubts)
    with closing(job.scenarios) as source:
        used = used_columns(job)
        columns = [source.columns[at] for at in used]
        write_scenario_file(
            output, ScenarioTable(columns, source.count, source.labels, shock_blocks(job, used))
        )
    if doubts is not None and (warning := replay_warning(job.portfolio.book, config, source)):
        doubts.warn(warning)
    return source.count, len(columns)


def used_columns(job: Job) -> list[int]:
    used = [at for at, factor in enumerate(job.coverage.layout.factors) if factor is not None]
    if not used:
        raise InputError(f"{job.scenarios.name}: the job ignores every column, so there is nothing to write")
    return used


def check_output(config: Config, output: Path) -> None:
    if output.suffix.lower() not in WRITERS:
        raise InputError(f"{output}: the name must end in .h5, .csv or .parquet")
    if output.is_dir() or not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"{output}: cannot be written; name a file in an existing, writable folder")
    for path in (config.path, *config.inputs):
        if output.exists() and path.exists() and output.samefile(path):
            raise InputError(f"{output}: is an input of this job; write the scenarios to another file")
    if output.resolve() == config.output.file.resolve():
        raise InputError(f"{output}: is this job's results file; write the scenarios to another file")


def shock_blocks(job: Job, used: list[int]) -> Iterator[Array]:
    """Every scenario in turn, as scenario x column."""
    source, runtime = job.scenarios, None
    step = max(_BLOCK_CELLS // len(source.columns), 1)
    for start in range(0, source.count, step):
        block = source.block(start, min(start + step, source.count))
        if isinstance(block, Draws):
            from riskcl.kernels.device.choice import choose_devices
            from riskcl.kernels.device.runtime import runtime_of

            compute = job.config.compute
            runtime = runtime or runtime_of(choose_devices(compute.device, compute.precision)[0])
            block = drawn(runtime, block)
        yield np.ascontiguousarray(block if len(used) == block.shape[1] else block[:, used])
