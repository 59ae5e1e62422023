"""How a run grows: with its cube, with its size, and with its workers."""

from __future__ import annotations

import time

import riskcl
from benchmarks.bench import Bench, stage_seconds
from benchmarks.floor import write_and_sync

_PLAIN_WRITE_BYTES = 8e9  # at most: enough to outlast a disk's own cache


def cube(bench: Bench, gigabytes: float) -> None:
    scenarios = max(int(gigabytes * 1e9 / 4 / bench.instruments), 1)
    config = bench.variant(bench.config("bonds", scenarios=scenarios), "cube", "cube = true")
    plain, size = bench.folder / "plain", int(min(gigabytes * 1e9, _PLAIN_WRITE_BYTES))
    started = time.perf_counter()
    write_and_sync(plain, size)
    disk = size / (time.perf_counter() - started)
    plain.unlink()
    run, path = bench.run(config), config.with_name("results.h5")
    bench.check(config)
    written, stages = path.stat().st_size, stage_seconds(run)
    bench.report("cube: plain sequential write", disk / 1e9, "GB/s", f"of {size / 1e9:.3g} GB")
    for span, seconds in {
        "first tile to last sync": sum(stages[s] for s in ("price", "merge", "write")),
        "whole process": run.seconds,
    }.items():
        rate = written / seconds
        bench.report(
            f"cube: {span}", rate / 1e9, "GB/s", f"of {written / 1e9:.3g} GB: {rate / disk:.0%} of plain"
        )
    bench.report("cube: peak memory of a process", run.peak_memory / 1e9, "GB")
    with riskcl.open_results(path) as results:
        rows, columns = results.pnl.shape
        for name, index in {"row": (rows // 2, slice(None)), "column": (slice(None), columns // 2)}.items():
            started = time.perf_counter()
            results.pnl[index]
            bench.report(f"cube: reading one {name}", time.perf_counter() - started, "s")
    path.unlink()


def ten_times(bench: Bench) -> None:
    sizes = {
        "as it is": (0, 0),
        "ten times the instruments": (10 * bench.instruments, 0),
        "ten times the scenarios": (0, 10 * bench.scenarios),
    }
    for name, size in sizes.items():
        config = bench.config("bonds", *size)
        run = bench.run(config)
        bench.check(config)
        ratio = run.seconds / bench.figures.get("scale: as it is", run.seconds)
        remark = f"{ratio:.1f} x; device {stage_seconds(run)['device']:.2f} s;"
        remark += f" peak memory {run.peak_memory / 1e9:.2f} GB"
        bench.report(f"scale: {name}", run.seconds, "s", remark)
        config.with_name("results.h5").unlink()


def workers(bench: Bench) -> None:
    """One and two CPU workers of one core each."""
    config, one_core = bench.config("bonds"), {"POCL_MAX_PTHREAD_COUNT": "1"}
    bench.run(config)  # so that kernels are compiled
    for count in (1, 2):
        runs = [
            bench.run(config, "--workers", str(count), environment=one_core) for _ in range(bench.repeats)
        ]
        bench.check(config)
        for span, measure in {
            "pricing": lambda run: stage_seconds(run)["price"],
            "whole process": lambda run: run.seconds,
        }.items():
            seconds = sorted(map(measure, runs))[len(runs) // 2]
            gain = bench.figures.get(f"1 one-core workers: {span}", seconds) / seconds
            bench.report(f"{count} one-core workers: {span}", seconds, "s", f"{gain:.2f} x one worker")
