"""A backtest of `bonds` and of `mixed` on an invented history, as a whole process."""

from __future__ import annotations

import json
import statistics
import sys

from benchmarks.bench import RISKCL, Bench, timed
from riskcl.examples.history import DATES, END, START
from riskcl.examples.write import write_example


def backtest(bench: Bench, name: str) -> None:
    """The first run fills the caches of kernels. Exits if any date lacks a figure."""
    folder = bench.folder / f"backtest-{name}"
    config = write_example(name, folder, bench.instruments, with_history=True)
    command = [*RISKCL, "backtest", str(config), "--start", str(START), "--end", str(END), "--json"]
    command += ["--output", str(folder / "backtest.csv"), "--device", bench.kind]
    first, *runs = (timed(command) for _ in range(1 + bench.repeats))
    found = json.loads(first.stdout)
    if found["missing"] or found["dates"] != DATES:
        sys.exit(f"{config}: {found['missing'][:3]}")
    total, title = found["statistics"][-1], f"{name}: backtest of {DATES} dates"
    bench.report(f"{title}, first run", first.seconds, "s")
    remark = f"{total['exceptions']} exceptions at 99%, where {total['expected']:.1f} are expected"
    bench.report(title, statistics.median(run.seconds for run in runs or [first]), "s", remark)
    bench.report(f"{title}, peak memory of a process", first.peak_memory / 1e9, "GB")
