from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import json_option, print_json


@click.command("scenarios")
@click.argument("config", type=click.Path(path_type=Path))
@click.option(
    "--output", required=True, type=click.Path(path_type=Path), help="A .h5, .csv or .parquet file."
)
@json_option
def command(config: Path, output: Path, as_json: bool) -> None:
    """Write the scenarios that a run would use."""
    from riskcl.config.root import load_config
    from riskcl.job.scenario_export import write_scenarios

    scenarios, factors = write_scenarios(load_config(config), output)
    if as_json:
        print_json({"output": output, "scenarios": scenarios, "factors": factors})
    else:
        click.echo(f"Wrote {scenarios:,} scenarios of {factors:,} factors to {output}")
