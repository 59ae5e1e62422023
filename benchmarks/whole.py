"""The reference jobs as whole processes, beside their floors."""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import RISKCL, Bench, Finished, points_of, stage_seconds, timed

_STAGES = ("import", "read", "resolve", "cluster", "prepare", "device", "price", "merge", "write")
_OFF = "off by {:.1e} of gross size"


def report_runs(bench: Bench, name: str, runs: list[Finished], check: str) -> float:
    seconds = statistics.median(run.seconds for run in runs)
    bench.report(f"{name}: whole process", seconds, "s", f"checked in float64: {check}")
    stages = {stage: statistics.median(stage_seconds(run).get(stage, 0) for run in runs) for stage in _STAGES}
    print("      " + ", ".join(f"{stage} {spent:.2f}" for stage, spent in stages.items()))
    bench.figures |= {f"{name}: stage {stage}": spent for stage, spent in stages.items()}
    bench.report(f"{name}: peak memory of a process", max(run.peak_memory for run in runs) / 1e9, "GB")
    return seconds


def whole_process(bench: Bench, name: str) -> None:
    config, empty = bench.config(name), tempfile.mkdtemp(dir=bench.folder)
    caches = {"RISKCL_CACHE_DIR": empty, "POCL_CACHE_DIR": empty, "CUDA_CACHE_PATH": empty}
    first = bench.run(config, environment=caches)
    error = bench.check(config)
    bench.report(f"{name}: first run, with self-test and compiling", first.seconds, "s")
    runs = runs_beside_floors(bench, name, config, caches)
    seconds, job = report_runs(bench, name, runs, _OFF.format(error)), bench.job(config)
    points = points_of(job) * job.scenarios.count
    bench.report(f"{name}: whole process, rate", points / seconds, "points/s")


def runs_beside_floors(
    bench: Bench, name: str, config: Path, environment: dict[str, str] | None = None
) -> list[Finished]:
    """Each run is followed at once by its floor, since a host's speed drifts within minutes."""
    runs, floors = [], []
    for _ in range(bench.repeats):
        runs.append(bench.run(config, environment=environment))
        floors.append(_floor(bench, size := config.with_name("results.h5").stat().st_size))
    over = statistics.median(run.seconds - floor for run, floor in zip(runs, floors, strict=True))
    bench.report(f"{name}: results file", size / 1e6, "MB")
    bench.report(f"{name}: floor", statistics.median(floors), "s", f"the run takes {over:+.2f} s")
    return runs


def _floor(bench: Bench, size: int) -> float:
    path = bench.folder / "floor"
    path.unlink(missing_ok=True)
    return timed([sys.executable, "-m", "benchmarks.floor", bench.kind, str(path), str(size)]).seconds


def against_release(bench: Bench, name: str, checkout: Path) -> None:
    """This code and an earlier release's, in turn, on the example as that release writes it."""
    earlier = {"PYTHONPATH": os.pathsep.join([str(checkout.resolve()), os.environ.get("PYTHONPATH", "")])}
    config = bench.folder / f"released-{name}" / "job.toml"
    size = "--instruments", str(bench.instruments), "--scenarios", str(bench.scenarios)
    timed([*RISKCL, "example", name, str(config.parent), *size], earlier)
    # The first pair compiles the kernels.
    _, *pairs = (
        (bench.run(config, environment=earlier), bench.run(config)) for _ in range(bench.repeats + 1)
    )
    bench.check(config)
    _compare(bench, f"{name} over the release", pairs)


def with_horizon(bench: Bench, name: str) -> None:
    """The example as it is and a year on, in turn."""
    config = bench.config(name)
    aged = bench.variant(config, "aged", '[horizon]\nperiod = "1Y"')
    _, *pairs = ((bench.run(config), bench.run(aged)) for _ in range(bench.repeats + 1))
    bench.check(aged)
    _compare(bench, f"{name} with a horizon over without", pairs)


def _compare(bench: Bench, title: str, pairs: list[tuple[Finished, Finished]]) -> None:
    for span in ("whole process", "resolve", "device"):
        first, second = (
            statistics.median(stage_seconds(run).get(span, run.seconds) for run in runs)
            for runs in zip(*pairs, strict=True)
        )
        bench.report(f"{title}: {span}", second / first, "x", f"{second:.2f} s against {first:.2f}")


def from_file(bench: Bench) -> None:
    """`bonds`, with its scenarios in a float32 HDF5 file that the page cache holds."""
    drawn, config = bench.config("bonds"), bench.config_with_file("bonds")
    runs = [bench.run(config) for _ in range(bench.repeats)]
    seconds = report_runs(bench, "bonds from a file", runs, _OFF.format(bench.check(drawn)))
    baseline = bench.figures.get("bonds: whole process") or bench.median(lambda: bench.run(drawn).seconds)
    bench.report("bonds from a file: more than drawn", seconds - baseline, "s")
