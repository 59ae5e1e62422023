"""A batch run, from a config to its results file."""

from __future__ import annotations

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Client

from riskcl import __version__
from riskcl.config.root import Config
from riskcl.config.toml import parse_toml
from riskcl.errors import InputError, RunError, refuse_warnings
from riskcl.io.hashes import InputFiles
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.job.loading import Job, load_job
from riskcl.job.outcome import outcome_of, warnings_of
from riskcl.job.plan import Plan, check_destinations, free_disk, plan_job
from riskcl.job.recording import write_description, write_outcome
from riskcl.scheduler.connection import connected, on_loop
from riskcl.scheduler.crew import Crew
from riskcl.scheduler.dashboard import reported
from riskcl.scheduler.driver import Driver
from riskcl.scheduler.processes import OwnCluster, result_of
from riskcl.scheduler.progress import Progress
from riskcl.scheduler.tasks import CannotWrite
from riskcl.timing import Timings

_KEPT = "The finished work is kept: run the same command again to resume."


@dataclass(frozen=True)
class Request:
    config: Config
    cluster: OwnCluster | None
    client: Client | None
    fresh: bool
    performance_report: Path | None
    strict: bool = False


def run_batch(request: Request, timings: Timings) -> None:
    config, output = request.config, request.config.output.file
    inputs = InputFiles(config.inputs, config.path.parent)
    check_destinations(config, request.performance_report)
    with ExitStack() as stack:
        background = stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(inputs.stop_hashing)
        hashing = background.submit(inputs.hashes)
        job = load_job(config, timings, read_all=request.strict)
        stack.callback(job.scenarios.close)
        if request.strict:
            refuse_warnings(warnings_of(job, {}))
        plan = plan_job(job)
        checkpoint = stack.enter_context(closing(_claim(output, len(job.portfolio.book))))
        free_disk(output, plan)
        try:
            with timings.stage("read"):
                hashes = result_of(hashing)
            _price(request, job, plan, checkpoint, hashes, timings)
            syncing = background.submit(checkpoint.sync)
            with timings.stage("merge"):
                outcome = outcome_of(job, checkpoint)
            if request.strict:
                refuse_warnings(outcome.warnings)
            with timings.stage("write"):
                write_outcome(checkpoint, job, outcome)
                syncing.result()
                inputs.require_unchanged()
                checkpoint.publish()
        except BaseException as error:
            if request.cluster:
                request.cluster.workers.close()  # none may still be writing when the lock is released
            if inputs.changed():
                checkpoint.discard()
                inputs.require_unchanged()
            elif checkpoint.checksums and isinstance(error, KeyboardInterrupt):
                error.add_note(_KEPT)
            elif isinstance(error, RunError | OSError):
                cause = str(error)
                if isinstance(error, OSError | CannotWrite):
                    cause = f"cannot write {output}: {getattr(error, 'strerror', None) or error}"
                raise RunError(f"{cause}\n{_KEPT}" if checkpoint.checksums else cause) from None
            elif isinstance(error, InputError) and checkpoint.checksums:
                checkpoint.discard()  # the inputs must change, so this work can never be resumed
            raise


def _claim(output: Path, instruments: int) -> Checkpoint:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        return Checkpoint(output, instruments)
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"{output}: cannot be written: {error.strerror}; choose another output") from None
    except OSError as error:
        raise RunError(f"cannot write {output}: {error.strerror}") from None


def _price(
    request: Request, job: Job, plan: Plan, checkpoint: Checkpoint, hashes: dict[str, str], timings: Timings
) -> None:
    compute, pool = job.config.compute, request.cluster.workers if request.cluster else None
    with ExitStack() as stack:
        progress = stack.enter_context(closing(Progress()))
        with timings.stage("cluster"):
            client = stack.enter_context(connected(request.client, request.cluster, compute.scheduler))
            with suppress(KeyError):  # a scheduler without one
                progress.say(f"Dashboard: {client.dashboard_link}")
            crew = Crew(client, pool, compute, progress)
            stack.callback(lambda: on_loop(client, crew.close()))
            devices = on_loop(client, crew.assemble(checkpoint.earlier_devices))
        with timings.stage("write"):
            if reason := checkpoint.start(_fingerprint(job, plan, hashes), devices, request.fresh):
                progress.say(f"Starting afresh, {reason}")
            damaged = checkpoint.lay_out(plan.tiling, len(job.groups), len(job.cube), plan.cube_dtype)
        if kept := len(checkpoint.checksums):
            progress.say(
                f"Resuming: kept {kept:,} of {len(plan.tiling):,} tiles ({100 * kept // len(plan.tiling)}%)"
            )
        if damaged:
            progress.say(f"Saved tiles that were damaged, and will be priced again: {damaged:,}")

        async def drive(driver: Driver) -> None:
            async with reported(client, request.performance_report, progress):
                await driver.run()
                await crew.close()

        with ThreadPoolExecutor(1) as background:
            describing = background.submit(write_description, checkpoint, job, hashes)
            with timings.stage("price"), closing(Driver(job, crew, checkpoint, progress, timings)) as driver:
                on_loop(client, drive(driver))
            if pool:
                pool.kill()  # now, so that they release their devices while the file is finished
            with timings.stage("write"):
                describing.result()


def _fingerprint(job: Job, plan: Plan, hashes: dict[str, str]) -> dict[str, Any]:
    """All that a tile's numbers depend on, but the device. Each key can follow the word 'another'."""
    keys, compute = parse_toml(job.config.text), job.config.compute
    keys["compute"] = [compute.precision, compute.shared_nodes]
    keys["output"] = [job.config.output.group_by, job.config.output.cube]
    return {
        "riskcl version": __version__,
        "config": _digest(json.dumps(keys, sort_keys=True, default=str).encode()),
        **{f"content of {name}": digest for name, digest in hashes.items()},
        "resolved book": _digest(job.portfolio.book.base_values().tobytes()),
        "tiling": [plan.tiling.scenarios, plan.tiling.width],
    }


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
