from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import json_option, print_json, print_warnings, strict_option
from riskcl.cli.paths import print_path_plan
from riskcl.cli.summary import coverage_lines
from riskcl.errors import counted


@click.command("check", short_help="Check a job's inputs, and print its plan.")
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--output", type=click.Path(path_type=Path), help="The results file, in place of the config's.")
@strict_option
@json_option
def command(config: Path, output: Path | None, strict: bool, as_json: bool) -> None:
    """Validate a job's inputs, and print its plan, with its memory and disk."""
    from riskcl.config.root import load_config
    from riskcl.exposure.check import check_path_job
    from riskcl.exposure.sources import is_on_paths
    from riskcl.job.check import check_job
    from riskcl.units import byte_size

    loaded = load_config(config, {"output": {"file": output and output.absolute()}})
    plan = check_path_job(loaded, strict) if is_on_paths(loaded) else check_job(config, output, strict)
    print_warnings(plan["warnings"])
    if as_json:
        print_json(plan)
        return
    if "dates" in plan:
        print_path_plan(plan)
    else:
        click.echo(
            "The inputs are valid.\n"
            f"Book:      {counted(plan['instruments'], 'instrument')}, {counted(plan['points'], 'point')},"
            f" {counted(plan['groups'], 'group')}\n"
            f"Scenarios: {plan['scenarios']:,}, of {counted(plan['factors'], 'factor')}\n"
            f"Plan:      {counted(plan['tiles'], 'tile')} of {counted(plan['tile_scenarios'], 'scenario')},"
            f" with the book in {counted(plan['shards'], 'shard')}"
        )
    click.echo(
        f"Memory:    about {byte_size(plan['driver_memory'])} for the driver,"
        f" and {byte_size(plan['worker_memory'])} for each worker\n"
        f"Disk:      {byte_size(plan['disk'])} for {plan['output']}, with {byte_size(plan['disk_free'])} free"
    )
    if "horizon_date" in plan:
        click.echo(f"Horizon:   {plan['horizon_date']}, with {plan['horizon_curves']} curves")
    if "issuers" in plan:
        click.echo(f"Credit:    {counted(plan['issuers'], 'issuer')} that can move or default")
    for line in coverage_lines(plan["ignored"], plan["unshocked"], plan["lent"]) + plan["notes"]:
        click.echo(line)
