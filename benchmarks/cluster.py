"""A Dask cluster of separate processes on loopback, which the driver treats as it would a remote one."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client, get_task_stream

from benchmarks.bench import Bench
from riskcl.config.root import load_config
from riskcl.scheduler import batch
from riskcl.scheduler.cluster.processes import LOOPBACK, WORKER_THREADS
from riskcl.timing import Timings

_STARTING_SECONDS = 300


@contextmanager
def cluster_of(workers: int, threads: int = WORKER_THREADS) -> Iterator[Client]:
    with ExitStack() as stack:
        file = str(Path(stack.enter_context(tempfile.TemporaryDirectory())) / "scheduler.json")

        def start(*command: str) -> None:
            quiet = "--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *command, "--scheduler-file", file, *quiet],
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)

        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--no-nanny", "--nthreads", str(threads), "--memory-limit", "0")
        client = stack.enter_context(Client(scheduler_file=file, set_as_default=False))
        client.wait_for_workers(workers, _STARTING_SECONDS)
        client.run(exec, "import riskcl.scheduler.tasks", {})
        yield client


def run_on(client: Client, bench: Bench, config: Path) -> tuple[dict[str, float], list[float]]:
    """Gives the run's stages, and the seconds for which each worker had a task running.

    The job is read and resolved only once, since the cluster has no part in that.
    """
    timings, load_job = Timings(), batch.load_job
    request = batch.Request(
        load_config(config, {"compute": {"device": bench.kind}}), None, client, True, None
    )
    batch.load_job = lambda *_, **__: bench.job(config)
    try:
        with get_task_stream(client) as stream:
            batch.run_batch(request, timings)
    finally:
        batch.load_job = load_job
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for task in stream.data:
        spans[task["worker"]] += [
            (s["start"], s["stop"]) for s in task["startstops"] if s["action"] == "compute"
        ]
    return timings.seconds, [_covered(spans[worker]) for worker in client.nthreads()]


def _covered(spans: list[tuple[float, float]]) -> float:
    total = reached = 0.0
    for start, stop in sorted(spans):
        total, reached = total + max(stop - max(start, reached), 0), max(reached, stop)
    return total
