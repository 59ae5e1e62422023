"""What a user waits for at a prompt: sweeps, questions put to a finished run, and --help."""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np

import riskcl
from benchmarks.bench import RISKCL, Bench, timed

# In a new process, so that opening the device and laying out the book are counted.
_ASK = """
import sys, time, riskcl
results = riskcl.open_results(sys.argv[1])
started = time.perf_counter()
results.{}
print(time.perf_counter() - started)
"""
_QUESTIONS = {"contributions": "contributions()", "drill-down": "drill_down(12_345, '000007')"}


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def interactive(bench: Bench) -> None:
    config = bench.config("bonds")
    engine = riskcl.Engine.from_config(config, device=bench.kind)
    for axes in (3, 4):
        grid = {f"rate/CURVE{number}": np.linspace(-0.02, 0.02, 10) for number in range(axes)}

        def sweep(grid: dict = grid) -> object:
            return engine.sweep(grid, by="book")

        first = _seconds(sweep)
        warm = bench.median(lambda: _seconds(sweep))
        bench.report(
            f"sweep of {10**axes:,} points over bonds",
            warm,
            "s",
            f"the first on these factors: {first:.2f} s",
        )
    for job, source in {"bonds": config, "bonds from a file": bench.config_with_file("bonds")}.items():
        bench.run(source)
        for name, call in _QUESTIONS.items():
            command = [sys.executable, "-c", _ASK.format(call), str(source.with_name("results.h5"))]
            seconds = bench.median(lambda command=command: float(timed(command).stdout))
            bench.report(f"{name} on {job}", seconds, "s", "in a new process")
    bench.report("riskcl --help", bench.median(lambda: timed([*RISKCL, "--help"]).seconds), "s")


def analyses(bench: Bench) -> None:
    """Whole commands on a run of `mixed`. Each first meets caches that hold only that run's kernels."""
    config, caches = bench.config("mixed"), _empty_caches(bench)
    bench.run(config, environment=caches)
    results = str(config.with_name("results.h5"))
    first = timed([*RISKCL, "sensitivities", results], _empty_caches(bench))
    bench.report("sensitivities on mixed: with empty caches", first.seconds, "s", "with the self-test")
    for name in ("sensitivities", "contributions", "classes", "capital"):
        command = [*RISKCL, name, results]
        bench.report(f"{name} on mixed: first after the run", timed(command, caches).seconds, "s")
        later = bench.median(lambda command=command: timed(command, caches).seconds)
        bench.report(f"{name} on mixed: later", later, "s")


def _empty_caches(bench: Bench) -> dict[str, str]:
    names = "RISKCL_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"
    return dict.fromkeys(names, tempfile.mkdtemp(dir=bench.folder))
