from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    confidence_option,
    device_option,
    group_option,
    json_option,
    level_option,
    print_json,
    print_table,
    results_argument,
    warn_unless_drawn,
)


@click.command("convergence", short_help="Show how a VaR settles as scenarios are added.")
@results_argument
@confidence_option
@group_option
@level_option
@device_option
@json_option
def command(
    path: Path, confidence: float | None, group: str, level: float, device: str | None, as_json: bool
) -> None:
    """Print how a VaR and its interval settle as scenarios are added."""
    from riskcl.book.horizon import over_horizon
    from riskcl.results import Results
    from riskcl.risk.measures import percent

    with Results(path, device) as results:
        table = results.convergence(confidence, group, level=level)
        warn_unless_drawn(facts := results.facts)
    if as_json:
        print_json(table)
    else:
        measure = f"VaR {percent(table.attrs['confidence'])}{over_horizon(facts)} of {group}"
        print_table(table, f"The {measure} in the first scenarios, with its {percent(level)} interval")
