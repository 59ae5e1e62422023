from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    device_option,
    group_option,
    json_option,
    print_json,
    print_table,
    results_argument,
)


@click.command("classes", short_help="Print VaR and shortfall by risk class.")
@results_argument
@group_option
@device_option
@json_option
def command(path: Path, group: str, device: str | None, as_json: bool) -> None:
    """Print VaR and expected shortfall by risk class or module, with the diversification."""
    from riskcl.results import Results

    with Results(path, device) as results:
        classes = results.risk_classes(group)
    if as_json:
        print_json(classes)
    else:
        print_table(classes, f"The risk of {group}, with one class of factors shocked at a time")
