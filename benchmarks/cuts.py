"""Jobs of few scenarios, which are shared out by cutting the book."""

from __future__ import annotations

import statistics

from benchmarks.bench import Bench, stage_seconds
from benchmarks.cluster import cluster_of, run_on
from riskcl.job.plan import plan_job

_SCENARIOS, _WORKERS = 500, 4


def large_book(bench: Bench) -> None:
    """`mixed` with ten times the instruments. The workers share this machine's device."""
    config = bench.config("mixed", 10 * bench.instruments, _SCENARIOS)
    shards = plan_job(bench.job(config)).shards
    for workers in (1, _WORKERS):
        with cluster_of(workers) as client:
            run_on(client, bench, config)  # compiles the kernels
            stages, busy = run_on(client, bench, config)
        bench.check(config)
        shares = ", ".join(f"{seconds / stages['price']:.0%}" for seconds in busy)
        remark = f"{shards} shards; each worker is busy for {shares} of it"
        bench.report(f"large book: pricing on {workers} of the workers", stages["price"], "s", remark)


def one_bond_tasks(bench: Bench) -> None:
    default = bench.config("bonds", scenarios=_SCENARIOS)
    cut = bench.variant(default, "cut", "[compute]\ninstruments_per_task = 1")
    for name, config, repeats in (("the default cut", default, bench.repeats), ("a task for each", cut, 1)):
        runs = [bench.run(config) for _ in range(repeats)]
        pricing = statistics.median(stage_seconds(run)["price"] for run in runs)
        remark = f"{plan_job(bench.job(config)).shards:,} shards; pricing {pricing:.2f} s;"
        remark += f" off by {bench.check(config):.1e} of gross size"
        bench.report(f"bonds with {name}", statistics.median(run.seconds for run in runs), "s", remark)
