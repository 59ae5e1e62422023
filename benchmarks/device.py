"""Device time: riskcl and its peers on the same job, warmed up."""

from __future__ import annotations

import json
import math
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench, points_of, timed
from benchmarks.hardware import limits
from benchmarks.peers.problem import PaymentProblem, Problem
from benchmarks.problems import problem_of
from riskcl.job.loading import Job
from riskcl.job.plan import plan_job
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.draws import Draws, drawn
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.settings import Settings
from riskcl.scheduler.cluster.processes import WORKER_THREADS

# Name: module, function, and the jobs that it prices.
_PAYMENTS, _ALL = ("bonds", "curves"), ("bonds", "curves", "options")
_GPU_PEERS = {
    "torch.compile": ("with_torch", "compiled", _ALL),
    "JAX": ("with_jax", "jitted", _ALL),
    "CuPy": ("with_cupy", "elementwise", _ALL),
    "PyTorch on the same nodes": ("with_torch", "on_nodes", _PAYMENTS),
}
_CPU_PEERS = {
    "blocked NumPy": ("with_numpy", "blocked", _ALL),
    "Numba": ("with_numba", "looped", _PAYMENTS),
    "JAX": ("with_jax", "jitted", _ALL),
    "QuantLib": ("with_quantlib", "looped", ("bonds",)),
    "NumPy on the same nodes": ("with_numpy", "on_nodes", _PAYMENTS),
}
_EXTRAPOLATION = """[market.factors."rate/*".extrapolation]
method = "{}"
last_liquid_point = "20Y"
ultimate_forward_rate = "3.3%"
"""
_LONGEST_REPEAT = 2.0  # seconds: riskcl point by point runs as much of the job as fits in this


def warm_pricer(
    bench: Bench, job: Job, use_nodes: bool, longest: float = math.inf
) -> tuple[Callable[[], float], float]:
    """A function that gives the job's seconds, tile by tile; and the fraction that fits in `longest`."""
    pricer = Pricer(
        bench.device, job.portfolio.book, job.coverage.layout, job.groups, Settings("single", use_nodes)
    )
    tiling = plan_job(job).tiling

    threads = ThreadPoolExecutor(WORKER_THREADS)  # as a worker has

    def price(tile: int) -> None:
        pricer.price(job.scenarios.block(*tiling.bounds(tile)), reuse=True)

    def seconds(tiles: int) -> float:
        started = time.perf_counter()
        list(threads.map(price, range(tiles)))
        return time.perf_counter() - started

    seconds(1)
    tiles = int(np.clip(longest / seconds(1), 1, len(tiling)))
    fraction = tiling.bounds(tiles - 1)[1] / tiling.scenarios
    seconds(tiles)
    return lambda: seconds(tiles) / fraction, fraction


def device_time(bench: Bench, name: str) -> None:
    config = bench.config(name)
    job = bench.job(config)
    points, problem = points_of(job) * job.scenarios.count, problem_of(job) if name in _ALL else None

    def report(who: str, seconds: float, fraction: float, remark: str = "") -> None:
        part = f"; ran {fraction:.2g} of the job" if fraction < 1 else ""
        bench.report(f"{name}: {who}", seconds, "s", f"{points / seconds:.2e} points/s{part}{remark}")

    for who, use_nodes in {"riskcl": True, "riskcl point by point": False}.items():
        if use_nodes or name in _PAYMENTS:
            measure, fraction = warm_pricer(bench, job, use_nodes, math.inf if use_nodes else _LONGEST_REPEAT)
            report(who, bench.median(measure), fraction)
    for method in ("smith_wilson", "solvency2_2027") if name == "mixed" else ():
        extrapolated = bench.job(bench.variant(config, method, _EXTRAPOLATION.format(method)))
        measure, fraction = warm_pricer(bench, extrapolated, True)
        report(f"riskcl with {method} curves", bench.median(measure), fraction)
    if isinstance(problem, PaymentProblem):
        for limit, seconds in limits(bench, problem).items():
            report(limit, seconds * job.scenarios.count, 1)
    if problem is None:
        return
    path = _saved(bench, config, problem)
    for who, (module, function, jobs) in (_GPU_PEERS if bench.device.is_gpu else _CPU_PEERS).items():
        if name in jobs and function == "on_nodes" and not problem.nodes:
            print(f"  {who} did not run: riskcl prices some of this book point by point")
        elif name in jobs and (found := _run_peer(bench, who, module, function, path)):
            lead = found["seconds"] / bench.figures[f"{name}: riskcl"]
            report(
                who,
                found["seconds"],
                found["fraction"],
                f"; first run {found['first']:.1f} s; {lead:.1f} x riskcl",
            )


def _saved(bench: Bench, config: Path, problem: Problem) -> Path:
    job, (chosen, expected, gross) = bench.job(config), bench.reference(config)
    draws = job.scenarios.take(np.concatenate([chosen, np.arange(4096)]))
    assert isinstance(draws, Draws)
    path, shocks = config.with_name("problem.pickle"), drawn(runtime_of(bench.device), draws)
    path.write_bytes(pickle.dumps((problem, shocks, expected[:-1], gross[:-1], job.scenarios.count)))
    return path


def _run_peer(bench: Bench, who: str, module: str, function: str, path: Path) -> dict[str, float] | None:
    command = [sys.executable, "-m", "benchmarks.peers", module, function, str(path), str(bench.repeats)]
    # The NumPy peer has a thread for each core already, so BLAS must not start more.
    environment = {"JAX_PLATFORMS": "cuda" if bench.device.is_gpu else "cpu", "OPENBLAS_NUM_THREADS": "1"}
    try:
        return json.loads(timed(command, environment).stdout.splitlines()[-1])
    except subprocess.CalledProcessError as error:
        print(f"  {who} did not run: {error.stderr.strip().splitlines()[-1][:200]}")
        return None
