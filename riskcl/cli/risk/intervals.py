from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    json_option,
    level_option,
    print_json,
    print_table,
    results_argument,
    warn_unless_drawn,
)


@click.command("intervals", short_help="Print each VaR's confidence interval.")
@results_argument
@level_option
@json_option
def command(path: Path, level: float, as_json: bool) -> None:
    """Print a confidence interval for each Monte Carlo VaR."""
    from riskcl.results import Results
    from riskcl.risk.measures import percent

    with Results(path) as results:
        bounds = results.intervals(level)
        warn_unless_drawn(results.facts)
    if as_json:
        print_json(bounds)
    else:
        print_table(bounds, f"{percent(level)} confidence intervals", {"confidence": ".10g"})
