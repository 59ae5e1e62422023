from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from riskcl.cli.output import after_writing, json_option, strict_option
from riskcl.cli.summary import print_summary


@click.command("run", short_help="Run a job, and print its summary.")
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--output", type=click.Path(path_type=Path), help="The results file, in place of the config's.")
@click.option("--workers", type=click.IntRange(1), help="Local workers. Default: one for each GPU, else one.")
@click.option("--device", help="auto, gpu, cpu, or part of a device's name.")
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster, and start none.")
@click.option("--fresh", is_flag=True, help="Start over, where an interrupted run would resume.")
@click.option("--performance-report", type=click.Path(path_type=Path), help="Save Dask's report, as HTML.")
@strict_option
@json_option
def command(config: Path, as_json: bool, **options: Any) -> None:
    """Run a job, and print its summary."""
    from riskcl.api import timed_run

    results, timings = timed_run(config, **options)
    with after_writing(results.path):
        print_summary(results, as_json, seconds=timings.seconds)
