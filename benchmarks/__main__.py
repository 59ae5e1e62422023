"""Times riskcl and its peers on the reference jobs. docs/benchmarks.md describes the method."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import click

from benchmarks import scale
from benchmarks.bench import Bench
from benchmarks.cluster import cluster_costs
from benchmarks.device import device_time
from benchmarks.interactive import interactive
from benchmarks.whole import from_file, whole_process
from riskcl.kernels.device.choice import choose_devices

_JOBS = ("bonds", "curves", "options", "mixed")
_PARTS = ("whole", "device", "file", "interactive", "cube", "scale", "workers", "cluster")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--job", "jobs", multiple=True, type=click.Choice(_JOBS), help="Repeatable. Default: all.")
@click.option("--device", default="auto", help="auto, gpu or cpu.")
@click.option("--instruments", type=int, help="Default: 20,000.")
@click.option("--scenarios", type=int, help="Default: 2,000,000 on a GPU, and 20,000 on a CPU.")
@click.option("--repeats", default=5, show_default=True, help="Runs behind each median.")
@click.option("--cube-gb", default=30.0, show_default=True, help="The size of the cube.")
@click.option(
    "--folder", type=click.Path(file_okay=False, exists=True), help="Where to write, on the disk to test."
)
@click.option("--json", "json_path", type=click.Path(path_type=Path), help="Also save the figures here.")
def main(
    parts: tuple[str, ...],
    jobs: tuple[str, ...],
    device: str,
    instruments: int | None,
    scenarios: int | None,
    repeats: int,
    cube_gb: float,
    folder: str | None,
    json_path: Path | None,
) -> None:
    chosen = choose_devices(device)[0]
    instruments = instruments or 20_000
    scenarios = scenarios or (2_000_000 if chosen.is_gpu else 20_000)
    print(f"{chosen}\n{instruments:,} instruments x {scenarios:,} scenarios; medians of {repeats}")
    with tempfile.TemporaryDirectory(prefix="riskcl-benchmark-", dir=folder) as scratch:
        bench = Bench(chosen, Path(scratch), instruments, scenarios, repeats)
        for_each_job = {"whole": whole_process, "device": device_time}
        once = {
            "file": from_file,
            "interactive": interactive,
            "scale": scale.ten_times,
            "workers": scale.workers,
            "cluster": cluster_costs,
        }
        for part in parts or ("whole", "device"):
            if part in for_each_job:
                for job in jobs or _JOBS:
                    for_each_job[part](bench, job)
            elif part == "cube":
                scale.cube(bench, cube_gb)
            else:
                once[part](bench)
            if json_path:
                json_path.write_text(json.dumps({"device": str(chosen), **bench.figures}, indent=2))


main(prog_name="scripts/benchmark")
