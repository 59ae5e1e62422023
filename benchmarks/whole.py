"""The reference jobs as whole processes, beside their floors."""

from __future__ import annotations

import statistics
import sys

from benchmarks.bench import Bench, Finished, points_of, stage_seconds, timed
from benchmarks.device import warm_pricer

_STAGES = ("import", "read", "resolve", "cluster", "prepare", "device", "price", "merge", "write")


def _report(bench: Bench, name: str, runs: list[Finished], error: float) -> float:
    seconds = statistics.median(run.seconds for run in runs)
    bench.report(
        f"{name}: whole process", seconds, "s", f"checked in float64: off by {error:.1e} of gross size"
    )
    stages = {stage: statistics.median(stage_seconds(run).get(stage, 0) for run in runs) for stage in _STAGES}
    print("      " + ", ".join(f"{stage} {spent:.2f}" for stage, spent in stages.items()))
    bench.figures |= {f"{name}: stage {stage}": spent for stage, spent in stages.items()}
    bench.report(f"{name}: peak memory of a process", max(run.peak_memory for run in runs) / 1e9, "GB")
    return seconds


def whole_process(bench: Bench, name: str) -> None:
    config = bench.config(name)
    empty = str(config.parent / "empty-cache")
    first = bench.run(
        config, environment={"RISKCL_CACHE_DIR": empty, "POCL_CACHE_DIR": empty, "CUDA_CACHE_PATH": empty}
    )
    error = bench.check(config)
    bench.report(f"{name}: first run, with self-test and compiling", first.seconds, "s")
    warm_pricer(bench, bench.job(config), use_nodes=True)  # fills the usual caches
    seconds = _report(bench, name, [bench.run(config) for _ in range(bench.repeats)], error)
    job = bench.job(config)
    points = points_of(job) * job.scenarios.count
    bench.report(f"{name}: whole process, rate", points / seconds, "points/s")
    floor = bench.median(lambda: _floor(bench, config.with_name("results.h5").stat().st_size))
    bench.report(f"{name}: floor", floor, "s", f"the run takes {seconds - floor:+.2f} s")


def _floor(bench: Bench, size: int) -> float:
    path, device = bench.folder / "floor", "gpu" if bench.device.is_gpu else "cpu"
    path.unlink(missing_ok=True)
    return timed([sys.executable, "-m", "benchmarks.floor", device, str(path), str(size)]).seconds


def from_file(bench: Bench) -> None:
    """`bonds`, with its scenarios in a float32 HDF5 file that the page cache holds."""
    drawn, config = bench.config("bonds"), bench.config_with_file("bonds")
    runs = [bench.run(config) for _ in range(bench.repeats)]
    seconds = _report(bench, "bonds from a file", runs, bench.check(drawn))
    baseline = bench.figures.get("bonds: whole process") or bench.median(lambda: bench.run(drawn).seconds)
    bench.report("bonds from a file: more than drawn", seconds - baseline, "s")
