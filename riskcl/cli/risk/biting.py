from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    confidence_option,
    device_option,
    group_option,
    json_option,
    print_json,
    print_largest,
    print_warnings,
    results_argument,
    tail_window_option,
    top_option,
)


@click.command("biting", short_help="Find one scenario that loses the VaR.")
@results_argument
@confidence_option
@group_option
@tail_window_option
@click.option(
    "--output", type=click.Path(path_type=Path), help="Write a job that runs it as a stress: a .toml."
)
@top_option
@device_option
@json_option
def command(
    path: Path,
    confidence: float | None,
    group: str,
    window: int | None,
    output: Path | None,
    top: int,
    device: str | None,
    as_json: bool,
) -> None:
    """Print the mean of the scenarios around a VaR, scaled until it loses that VaR."""
    from riskcl.results import Results
    from riskcl.risk.measures import percent

    with Results(path, device) as results:
        moves = results.biting_scenario(confidence, group, window=window, output=output)
    found = moves.attrs
    print_warnings(found["warnings"])
    if as_json:
        print_json({**found, "moves": moves})
        return
    title = (
        f"The mean scenario x {found['scale']:.4f} loses {found['value_at_risk']:,.2f}, the VaR"
        f" {percent(found['confidence'])} of {group}\nThe effect of each move on its own"
    )
    print_largest(moves, moves["effect"], top, title, mean="+.6f", shock="+.6f")
    if output:
        click.echo(f"Wrote {output}")
