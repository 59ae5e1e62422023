from __future__ import annotations

import sys
from pathlib import Path

import click

from riskcl.cli.output import (
    device_option,
    json_option,
    print_by_group,
    print_json,
    print_largest,
    results_argument,
    top_option,
)

_TITLE = "The P&L of a rise of 1bp in a rate or a spread, 1% of a price or a volatility, or 0.01 in a driver"
_QUOTES_TITLE = (
    "The P&L of a rise of 1bp in a quoted rate or spread, a pip of points, or 1% of a price or a volatility"
)
_MOST_GROUPS = 24  # on a terminal, where every few columns repeat all the rows


@click.command("sensitivities", short_help="Print DV01, CS01, delta and vega by factor.")
@results_argument
@click.option("--by", multiple=True, metavar="NAME", help="group (the default), instrument, or labels.")
@click.option("--quotes", is_flag=True, help="To the quotes that the curves were built from, not zero rates.")
@top_option
@device_option
@json_option
def command(
    path: Path, by: tuple[str, ...], quotes: bool, top: int, device: str | None, as_json: bool
) -> None:
    """Print key-rate DV01, delta and vega by factor."""
    from riskcl.results import Results

    with Results(path, device) as results:
        table = results.sensitivities(by[0] if len(by) == 1 else by or "group", quotes=quotes)
    from riskcl.analysis.sensitivities import listed  # only now, so that the device opens during the imports

    title = _QUOTES_TITLE if quotes else _TITLE
    if as_json:
        print_json(listed(table))
    elif table.columns.name == "group":
        groups = len(table.columns) - 1
        if is_cut := groups > _MOST_GROUPS and sys.stdout.isatty():
            table = table[["total"]]
        print_by_group(table, table.abs().max(axis=1), top, title)
        if is_cut:
            click.echo(f"{groups:,} groups are left out; --json prints them, and so does a pipe or a file")
    else:
        lines = listed(table)
        print_largest(lines, lines["sensitivity"], top, title)
