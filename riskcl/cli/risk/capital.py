from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    confidence_option,
    device_option,
    group_option,
    json_option,
    print_json,
    print_table,
    results_argument,
    tail_window_option,
)

_TITLES = {
    "standalone": "Standalone: each group's {} with one module shocked",
    "allocated": "\nAllocated: each module's share of each group's own {}",
    "contribution": "\nContributions to the total's {}",
}


@click.command("capital", short_help="Print standalone and allocated capital by module.")
@results_argument
@confidence_option
@group_option
@click.option("--all-groups", is_flag=True, help="Print groups x modules.")
@tail_window_option
@device_option
@json_option
def command(
    path: Path,
    confidence: float | None,
    group: str,
    all_groups: bool,
    window: int | None,
    device: str | None,
    as_json: bool,
) -> None:
    """Print standalone and allocated capital by module."""
    if all_groups and group != "total":
        raise click.UsageError("give --group or --all-groups, but not both")
    from riskcl.book.horizon import over_horizon
    from riskcl.results import Results
    from riskcl.risk.measures import percent

    with Results(path, device) as results:
        table = results.capital(confidence, None if all_groups else group, window=window)
        facts = results.facts
    measure = f"VaR {percent(table.attrs['confidence'])}{over_horizon(facts)}"
    if as_json:
        print_json(table)
    elif all_groups:
        for column, title in _TITLES.items():
            wide = table[column].unstack("module", sort=False)
            print_table(wide, f"{title.format(measure)}, in {facts['currency']}")
    else:
        print_table(table, f"The capital of {group}, as {measure}, in {facts['currency']}")
