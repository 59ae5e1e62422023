from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import json_option, print_json, print_warnings, strict_option
from riskcl.cli.summary import coverage_lines


@click.command("check")
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--output", type=click.Path(path_type=Path), help="The results file, in place of the config's.")
@strict_option
@json_option
def command(config: Path, output: Path | None, strict: bool, as_json: bool) -> None:
    """Validate a job's inputs, and print its plan, with its memory and disk."""
    from riskcl.job.check import check_job
    from riskcl.units import byte_size

    plan = check_job(config, output, strict)
    print_warnings(plan["warnings"])
    if as_json:
        print_json(plan)
        return
    click.echo(
        "The inputs are valid.\n"
        f"Book:      {plan['instruments']:,} instruments, {plan['points']:,} points,"
        f" {plan['groups']:,} groups\n"
        f"Scenarios: {plan['scenarios']:,}, of {plan['factors']:,} factors\n"
        f"Plan:      {plan['tiles']:,} tiles of {plan['tile_scenarios']:,} scenarios,"
        f" with the book in {plan['shards']:,} shard{'s' * (plan['shards'] > 1)}\n"
        f"Memory:    about {byte_size(plan['driver_memory'])} for the driver,"
        f" and {byte_size(plan['worker_memory'])} for each worker\n"
        f"Disk:      {byte_size(plan['disk'])} for {plan['output']}, with {byte_size(plan['disk_free'])} free"
    )
    if "horizon_date" in plan:
        click.echo(f"Horizon:   {plan['horizon_date']}, with {plan['horizon_curves']} curves")
    for line in coverage_lines(plan["ignored"], plan["unshocked"], plan["lent"]) + plan["notes"]:
        click.echo(line)
