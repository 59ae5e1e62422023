from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from riskcl.cli.output import (
    changed_groups,
    device_option,
    json_option,
    print_json,
    print_table,
    print_warnings,
    results_argument,
)


@click.command("whatif", short_help="Print the risk with trades added or removed.")
@results_argument
@click.option("--add", type=click.Path(path_type=Path), help="A portfolio table of new trades.")
@click.option(
    "--with", "sides", multiple=True, metavar="KEY=FILE", help="Their side table, as in cashflows=new.csv."
)
@click.option("--remove", multiple=True, metavar="ID", help="An instrument to leave out. May be repeated.")
@click.option("--profiles", is_flag=True, help="For a run on paths: print the change on each date.")
@device_option
@json_option
def command(
    path: Path,
    add: Path | None,
    sides: tuple[str, ...],
    remove: tuple[str, ...],
    profiles: bool,
    device: str | None,
    as_json: bool,
) -> None:
    """Print VaR and shortfall, or CVA and exposure, with some trades added or removed."""
    from riskcl.config.portfolio import SIDE_TABLES
    from riskcl.results import Results

    side_tables = {key: file for key, _, file in (side.partition("=") for side in sides) if file}
    if len(side_tables) < len(sides) or not set(side_tables) <= set(SIDE_TABLES):
        raise click.BadParameter(
            f"write KEY=FILE, at most once for each of {', '.join(SIDE_TABLES)}", param_hint="--with"
        )
    with Results(path, device) as results:
        if profiles and "dates" not in results.facts:
            raise click.UsageError("--profiles is for a run on paths")
        options: dict[str, Any] = {"profiles": True} if profiles else {}
        figures = results.what_if(add, remove, **options, **side_tables)
    print_warnings(figures.attrs["warnings"])
    if as_json:
        print_json(figures)
    elif "netting_set" in figures.index.names:
        print_table(figures, "The netting sets that change")
    else:
        print_table(changed_groups(figures), "The total, and the groups that change")
