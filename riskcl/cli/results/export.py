from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import device_option, results_argument


@click.command("export", short_help="Write a run's figures as CSV, Parquet or xlsx.")
@results_argument
@click.option(
    "--output", type=click.Path(path_type=Path), required=True, help="A .csv, .parquet or .xlsx file."
)
@click.option(
    "--table",
    "tables",
    multiple=True,
    metavar="NAME",
    help="summary (the default), instruments, scenarios, cube, contributions, intervals, risk_classes,"
    " capital, capital_by_group, biting_scenario, convergence, sensitivities, quote_sensitivities or"
    " provenance."
    " A run on paths has profiles, among others. A workbook takes several.",
)
@click.option(
    "--window",
    type=click.IntRange(0),
    help="Smooth VaR over this many scenarios each side. Default: as each table's own command does.",
)
@device_option
def command(
    path: Path, output: Path, tables: tuple[str, ...], window: int | None, device: str | None
) -> None:
    """Write a run's figures as CSV, Parquet or xlsx."""
    from riskcl.results import Results

    with Results(path, device) as results:
        results.export(output, tables, window=window)
    click.echo(f"Wrote {output}")
