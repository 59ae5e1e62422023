"""A batch run, from a config to its results file."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from riskcl.config.root import Config
from riskcl.errors import InputError, RunError, refuse_warnings
from riskcl.instruments.fit_ranges import Outside
from riskcl.io.hashes import InputFiles
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.job.destinations import check_destinations, free_disk
from riskcl.job.fingerprint import fingerprint
from riskcl.job.loading import Job, load_job
from riskcl.job.outcome import outcome_of, warnings_of
from riskcl.job.plan import Plan, plan_job
from riskcl.job.recording import write_description, write_outcome
from riskcl.risk.tails import Measures
from riskcl.scheduler.calls import Caller
from riskcl.scheduler.cluster.connection import connected, reported
from riskcl.scheduler.cluster.processes import OwnCluster, result_of
from riskcl.scheduler.cluster.roster import Roster
from riskcl.scheduler.driver import Driver
from riskcl.scheduler.graph import PackedJob
from riskcl.scheduler.progress import Progress
from riskcl.scheduler.range_tasks import count_outside
from riskcl.scheduler.rounds import Rounds
from riskcl.scheduler.tasks import CannotWrite
from riskcl.timing import Timings

if TYPE_CHECKING:
    from distributed import Client

Lock = TypeVar("Lock")
KEPT = "The finished work is kept: run the same command again to resume."
_LARGE_BOOK = 1e8  # bytes: storing it is the work of the disk, and takes little from the interpreter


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
        checkpoint = stack.enter_context(closing(claimed(output, Checkpoint, len(job.portfolio.book))))
        free_disk(output, plan.disk)
        try:
            with timings.stage("read"):
                hashes = result_of(hashing)
            measures, outside = _price(request, job, plan, checkpoint, hashes, timings)
            syncing = background.submit(checkpoint.sync)
            with timings.stage("merge"):
                outcome = outcome_of(job, checkpoint, measures, outside)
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
                error.add_note(KEPT)
            elif isinstance(error, RunError | OSError):
                cause = str(error)
                if isinstance(error, OSError | CannotWrite):
                    cause = f"cannot write {output}: {getattr(error, 'strerror', None) or error}"
                raise RunError(f"{cause}\n{KEPT}" if checkpoint.checksums else cause) from None
            elif isinstance(error, InputError) and checkpoint.checksums:
                checkpoint.discard()  # the inputs must change, so this work can never be resumed
            raise


def claimed(output: Path, lock: Callable[..., Lock], *arguments: object) -> Lock:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        return lock(output, *arguments)
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"{output}: cannot be written: {error.strerror}; choose another output") from None
    except OSError as error:
        raise RunError(f"cannot write {output}: {error.strerror}") from None


@contextmanager
def joined(request: Request, progress: Progress, timings: Timings) -> Iterator[Roster]:
    """The workers of the request's cluster."""
    compute, pool = request.config.compute, request.cluster.workers if request.cluster else None
    with timings.stage("import"):
        import distributed  # noqa: F401
    with ExitStack() as stack:
        with timings.stage("cluster"):
            client = stack.enter_context(connected(request.client, request.cluster, compute.scheduler))
            with suppress(KeyError):  # a scheduler without one
                progress.say(f"Dashboard: {client.dashboard_link}")
            roster = stack.enter_context(closing(Roster(Caller(client, not pool), pool, compute, progress)))
        yield roster


def _price(
    request: Request, job: Job, plan: Plan, checkpoint: Checkpoint, hashes: dict[str, str], timings: Timings
) -> tuple[Measures | None, Outside | None]:
    """When it returns, no worker is writing. Gives the groups' measures, where their P&L is not stored."""
    pool = request.cluster.workers if request.cluster else None
    with ExitStack() as stack:
        progress, own = stack.enter_context(closing(Progress())), fingerprint(job, plan, hashes)
        for line in plan.advice:
            progress.say(line)
        if checkpoint.lock_problem:
            progress.say(
                f"warning: {checkpoint.output} cannot be locked ({checkpoint.lock_problem});"
                " make sure that no other run writes it"
            )
        roster, devices = None, checkpoint.earlier_devices
        may_resume = devices and not (request.fresh or checkpoint.changes(own))
        if may_resume or not pool:  # a cluster that cannot be reached then costs no saved work
            roster = stack.enter_context(joined(request, progress, timings))
        if roster and may_resume:
            with timings.stage("cluster"):
                devices = roster.device_kinds(devices)
        with timings.stage("write"):
            if reason := checkpoint.start(own, devices, request.fresh):
                progress.say(f"Starting afresh, {reason}")
            damaged = checkpoint.lay_out(plan.contents)
        if kept := len(checkpoint.checksums):
            progress.say(
                f"Resuming: kept {kept:,} of {len(plan.tiling):,} tiles ({100 * kept // len(plan.tiling)}%)"
            )
        if damaged:
            progress.say(f"Saved tiles that were damaged, and will be priced again: {damaged:,}")

        def describe() -> None:
            write_description(checkpoint, job, plan, hashes)
            checkpoint.sync()  # so that a large book reaches the disk while it is priced

        background, describing = stack.enter_context(ThreadPoolExecutor(1)), None
        if pool and plan.book_bytes > _LARGE_BOOK:
            describing = background.submit(describe)
        with timings.stage("price"):
            output = (checkpoint.path, checkpoint.blocks.places) if pool else None
            packed = stack.enter_context(closing(PackedJob(job, plan, output)))
            if pool:
                packed.start_preparing(pool)
        roster = roster or stack.enter_context(joined(request, progress, timings))
        stack.callback(packed.arrived.set)
        background.submit(packed.arrived.wait)  # or the next would take the interpreter from the sending
        describing = describing or background.submit(describe)
        background.submit(importlib.import_module, "riskcl.results")
        with timings.stage("cluster"):
            roster.wait_for_own_workers(everyone=plan.shards > 1)
        with (
            timings.stage("price"),
            closing(Driver(packed, roster, progress)) as driver,
            reported(roster.caller.client, request.performance_report, progress),
        ):
            measures = Rounds(job, plan, checkpoint, driver, progress, timings).run()
        with timings.stage("price"):
            outside = count_outside(job, plan, checkpoint, output, roster, progress)
        if pool:
            pool.kill()  # now, so that they release their devices while the file is finished
        with timings.stage("write"):
            packed.arrived.set()  # a resumed run may have had nothing to send
            describing.result()
            # A task may run twice, and only devices of one kind are sure to write the same bytes.
            if pool and len(checkpoint.devices | roster.kinds_seen) > 1:
                pool.close()
                if checkpoint.drop_damaged():
                    raise RunError("a tile was written twice, by different kinds of device")
        return measures, outside
