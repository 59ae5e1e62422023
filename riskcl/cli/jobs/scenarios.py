from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from riskcl.cli.output import json_option, print_json, print_table, print_warnings


@click.command("scenarios", short_help="Write or describe a job's scenarios.")
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--output", type=click.Path(path_type=Path), help="A .h5, .csv or .parquet file.")
@click.option(
    "--describe", is_flag=True, help="Print each factor's mean, deviation and tails, beside its targets."
)
@json_option
def command(config: Path, output: Path | None, describe: bool, as_json: bool) -> None:
    """Write or describe the scenarios that a run would use."""
    if output is None and not describe:
        raise click.UsageError("Missing option '--output'. Give it, or --describe, or both.")
    from riskcl.config.root import load_config
    from riskcl.errors import Faults, InputError, counted
    from riskcl.exposure.levels import write_paths
    from riskcl.exposure.sources import is_on_paths
    from riskcl.job.scenarios.description import TAIL, describe_scenarios
    from riskcl.job.scenarios.export import write_scenarios

    loaded, doubts = load_config(config), Faults()
    answer: dict[str, Any] = {}
    if (on_paths := is_on_paths(loaded)) and describe:
        raise InputError(
            "--describe has no meaning for paths; a run says how well they reprice today's market"
        )
    if on_paths and output is not None:
        paths, factors = write_paths(loaded, output, doubts)
        answer = {
            "output": output,
            "scenarios": paths.count,
            "dates": len(paths.days) - 1,
            "factors": factors,
        }
        if not as_json:
            size = f"{counted(paths.count, 'path')} of {counted(factors, 'factor')}"
            click.echo(f"Wrote {size} at {counted(answer['dates'], 'date')} to {output}")
    elif output is not None:
        scenarios, factors = write_scenarios(loaded, output, doubts)
        answer = {"output": output, "scenarios": scenarios, "factors": factors}
        if not as_json:
            click.echo(f"Wrote {counted(scenarios, 'scenario')} of {counted(factors, 'factor')} to {output}")
    if describe:
        scenarios, table = describe_scenarios(loaded, doubts)
        answer |= {"scenarios": scenarios, "factors": len(table), "tail": TAIL, "description": table}
        if not as_json:
            title = (
                f"{counted(scenarios, 'scenario')}. Low and high are the shocks at {TAIL:.1%} and"
                f" {1 - TAIL:.1%}"
            )
            print_table(table, title, dict.fromkeys(table.columns, ".4g"))
    print_warnings(doubts.warnings)
    if as_json:
        print_json(answer | {"warnings": doubts.warnings})
