from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    device_option,
    group_option,
    json_option,
    print_by_group,
    print_json,
    print_largest,
    print_table,
    results_argument,
    top_option,
    window_option,
)


@click.command("contributions", short_help="Split VaR, shortfall or CVA by instrument or group.")
@results_argument
@click.option("--by", multiple=True, metavar="NAME", help="instrument (the default), group, or labels.")
@group_option
@window_option
@top_option
@device_option
@json_option
def command(
    path: Path, by: tuple[str, ...], group: str, window: int, top: int, device: str | None, as_json: bool
) -> None:
    """Print each instrument's or group's share of VaR and expected shortfall, or of CVA."""
    from riskcl.results import Results

    with Results(path, device) as results:
        shares = results.contributions(
            by[0] if len(by) == 1 else by or "instrument", group=group, window=window
        )
        title = f"Contributions to the risk of {group}, in {results.facts['currency']}"
    if as_json:
        print_json(shares)
    elif shares.index.name == "group":
        print_by_group(shares, shares.iloc[:, -1], top, title)
    else:
        print_largest(shares, shares.iloc[:, -1], top, title)
        print_table(shares.sum().to_frame().T, f"\nAll {len(shares):,} instruments")
