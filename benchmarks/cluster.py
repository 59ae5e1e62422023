"""What a cluster costs: Dask's time for each tile, and its rate of bringing results to the driver."""

from __future__ import annotations

import subprocess
from pathlib import Path

from distributed import LocalCluster

from benchmarks.bench import RISKCL, Bench, stage_seconds
from riskcl.job.plan import plan_job


def cluster_costs(bench: Bench) -> None:
    """One `riskcl worker` on loopback, which the driver treats as it would a remote one."""
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        device, address = "gpu" if bench.device.is_gpu else "cpu", cluster.scheduler_address
        worker = subprocess.Popen([*RISKCL, "worker", address, "--device", device], stderr=subprocess.DEVNULL)

        def pricing_seconds(config: Path) -> float:
            stages = stage_seconds(bench.run(config, "--scheduler", address))
            return stages["price"] - stages["prepare"]

        try:
            tiny, full = bench.config("bonds", 10, 12_288), bench.config("bonds")
            pricing_seconds(tiny)  # so that the worker is up
            tiles = len(plan_job(bench.job(tiny)).tiling)
            each = bench.median(lambda: pricing_seconds(tiny)) / tiles
            bench.report("cluster: a tile with next to no work", 1000 * each, "ms")
            seconds, job = bench.median(lambda: pricing_seconds(full)), bench.job(full)
            bench.check(full)
            returned = 8 * (len(job.groups) + 1) * job.scenarios.count
            bench.report("cluster: bonds' sums, back to the driver", returned / seconds / 1e9, "GB/s")
        finally:
            worker.terminate()
            worker.wait()
