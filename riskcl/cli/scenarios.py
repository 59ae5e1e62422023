from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from riskcl.cli.output import json_option, print_json, print_table, print_warnings


@click.command("scenarios")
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
    from riskcl.errors import Faults, counted
    from riskcl.job.scenario_description import TAIL, describe_scenarios
    from riskcl.job.scenario_export import write_scenarios

    loaded, doubts = load_config(config), Faults()
    answer: dict[str, Any] = {}
    if output is not None:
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
