from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from riskcl.cli.output import json_option, print_json, print_table, print_warnings, printable, strict_option
from riskcl.errors import counted

_FILE = click.Path(path_type=Path)
_COLUMNS = {
    "observations": "moves",
    "exceptions": "exceptions",
    "expected": "expected",
    "zone": "zone",
    "kupiec_p": "Kupiec p",
    "christoffersen_p": "Christoffersen p",
    "acerbi_szekely": "Z2",
    "acerbi_szekely_p": "Z2 p",
}


@click.command("backtest", short_help="Test each date's VaR against the P&L that followed.")
@click.argument("config", type=_FILE)
@click.option("--start", required=True, metavar="DATE", help="The first date, such as 2024-01-02.")
@click.option("--end", required=True, metavar="DATE", help="The last date.")
@click.option(
    "--output",
    multiple=True,
    type=_FILE,
    help="A .csv, .parquet, .xlsx or .html file. Repeatable. By default the page goes beside the first.",
)
@click.option("--pnl", type=_FILE, help="Your own P&L, with the columns date, pnl and optionally group.")
@click.option(
    "--move", metavar="N|PERIOD", help="The horizon of scenarios that do not come from the history."
)
@click.option("--workers", type=click.IntRange(1), help="Local workers. Default: one for each core.")
@click.option("--device", help="auto, gpu, cpu, or part of a device's name.")
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster, and start none.")
@click.option("--fresh", is_flag=True, help="Start over, where an interrupted backtest would resume.")
@strict_option
@json_option
def command(config: Path, as_json: bool, **options: Any) -> None:
    """Run a job on each date of its history, and test its VaR against the P&L that followed."""
    from riskcl.api import backtest

    found = backtest(config, **options)
    facts = found.facts
    exceptions, missing = (each.astype({"date": str}) for each in (found.exceptions, found.missing))
    print_warnings(found.warnings)
    if as_json:
        tables = {"exceptions": exceptions.set_index("date"), "missing": missing.set_index("date")}
        print_json({**facts, "statistics": found.statistics, **tables, "warnings": found.warnings})
        return
    from riskcl.book.groups import shown_group
    from riskcl.risk.measures import percent

    title = f"{counted(facts['dates'], 'date')} from {facts['start']} to {facts['end']}"
    title += f", with moves of {facts['move']}"
    title += "\nThe statistics use moves that do not overlap" * facts["overlaps"]
    shown = found.statistics[list(_COLUMNS)].rename(columns=_COLUMNS)
    formats = {name: ".4f" for name in shown.columns if name.endswith(" p")}
    print_table(shown.rename(index=percent, level="confidence"), "\n".join([title, *facts["notes"]]), formats)
    if len(exceptions):
        click.echo("\nExceptions" + " (in brackets, those on overlapping moves)" * facts["overlaps"])
    dates = exceptions["date"].where(exceptions["is_counted"], "(" + exceptions["date"] + ")")
    for (group, level), own in dates.groupby([exceptions["group"], exceptions["confidence"]]):
        click.echo(f"{printable(shown_group(str(group)))} at {percent(level)}: {', '.join(own)}")
    for date, lacks, _ in missing.itertuples(index=False):
        click.echo(f"No {lacks} on {date}")
    if facts["outputs"]:
        click.echo(f"\nWrote {', '.join(facts['outputs'])}")
