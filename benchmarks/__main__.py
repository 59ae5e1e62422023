"""Times riskcl and its peers on the reference jobs. docs/benchmarks.md describes the method."""

from __future__ import annotations

import json
import tempfile
from functools import partial
from pathlib import Path

import click

from benchmarks import cuts, scale
from benchmarks.analytics import analytics
from benchmarks.backtest import backtest
from benchmarks.bench import Bench
from benchmarks.credit import credit_cost
from benchmarks.device import device_time
from benchmarks.exposure import against_ore, exposure
from benchmarks.interactive import analyses, interactive
from benchmarks.names import many_names
from benchmarks.report import report
from benchmarks.simulation import many_gpus
from benchmarks.whole import against_release, from_file, whole_process, with_horizon
from riskcl.kernels.device.choice import choose_devices

_RELEASED = ("bonds", "curves", "options", "mixed")
_JOBS = (*_RELEASED, "corporates", "insurer", "issuers", "groups")
_DEFAULT_JOBS = {"whole": _JOBS, "horizon": ("bonds", "mixed"), "backtest": ("bonds", "mixed")}
_FOR_EACH_JOB = ("whole", "device", "release", "horizon", "backtest")
_ONCE = (
    "names",
    "credit",
    "exposure",
    "ore",
    "file",
    "interactive",
    "analyses",
    "report",
    "analytics",
    "cube",
    "scale",
    "workers",
    "large-book",
    "tasks",
    "simulation",
)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(_FOR_EACH_JOB + _ONCE))
@click.option(
    "--job", "jobs", multiple=True, help=f"{', '.join(_JOBS)}, or a config. Repeatable. Default: all."
)
@click.option("--device", default="auto", help="auto, gpu or cpu.")
@click.option("--instruments", type=int, help="Default: 20,000.")
@click.option("--scenarios", type=int, help="Default: 2,000,000 on a GPU, and 20,000 on a CPU.")
@click.option("--repeats", default=5, show_default=True, help="Runs behind each median.")
@click.option("--cube-gb", default=30.0, show_default=True, help="The size of the cube.")
@click.option(
    "--release", type=click.Path(path_type=Path, exists=True), help="An earlier release's checkout."
)
@click.option("--gpus", multiple=True, default=(1, 8, 64), show_default=True, help="To simulate. Repeatable.")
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
    release: Path | None,
    gpus: tuple[int, ...],
    folder: str | None,
    json_path: Path | None,
) -> None:
    if "release" in parts and release is None:
        raise click.UsageError("the part `release` needs --release")
    if unknown := [job for job in jobs if job not in _JOBS and not Path(job).is_file()]:
        raise click.UsageError(f"--job {unknown[0]} is neither a reference job nor a file")
    chosen = choose_devices(device)[0]
    instruments = instruments or 20_000
    scenarios = scenarios or (2_000_000 if chosen.is_gpu else 20_000)
    print(f"{chosen}\n{instruments:,} instruments x {scenarios:,} scenarios; medians of {repeats}")
    with tempfile.TemporaryDirectory(prefix="riskcl-benchmark-", dir=folder) as scratch:
        bench = Bench(chosen, Path(scratch), instruments, scenarios, repeats)
        for_each_job = {
            "whole": whole_process,
            "device": device_time,
            "release": partial(against_release, checkout=release),
            "horizon": with_horizon,
            "backtest": backtest,
        }
        once = {
            "names": many_names,
            "credit": credit_cost,
            "exposure": exposure,
            "ore": against_ore,
            "file": from_file,
            "interactive": interactive,
            "analyses": analyses,
            "report": report,
            "analytics": analytics,
            "cube": partial(scale.cube, gigabytes=cube_gb),
            "scale": scale.ten_times,
            "workers": scale.workers,
            "large-book": cuts.large_book,
            "tasks": cuts.one_bond_tasks,
            "simulation": partial(many_gpus, counts=gpus),
        }
        for part in parts or ("whole", "device"):
            if part in once:
                once[part](bench)
            else:
                for job in jobs or _DEFAULT_JOBS.get(part, _RELEASED):
                    for_each_job[part](bench, job)
            if json_path:
                json_path.write_text(json.dumps({"device": str(chosen), **bench.figures}, indent=2))


main(prog_name="scripts/benchmark")
