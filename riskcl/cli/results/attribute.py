from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    device_option,
    json_option,
    print_json,
    print_largest,
    print_table,
    print_warnings,
    top_option,
)

_MOST_GROUPS = 200


@click.command("attribute", short_help="Explain why value and risk changed between two runs.")
@click.argument("earlier", type=click.Path(path_type=Path))
@click.argument("later", type=click.Path(path_type=Path))
@click.option("--report", type=click.Path(path_type=Path), help="Also write one HTML page, with waterfalls.")
@top_option
@device_option
@json_option
def command(
    earlier: Path, later: Path, report: Path | None, top: int, device: str | None, as_json: bool
) -> None:
    """Print why value and risk moved between two runs: time, cash, the market, trades and scenarios."""
    from riskcl.results import Results

    with Results(earlier, device) as first, Results(later, device) as last:
        found = first.attribute(last, report=report)
        start, end, currency = (
            first.facts["valuation_date"],
            last.facts["valuation_date"],
            last.facts["currency"],
        )
    print_warnings(found.warnings)
    if as_json:
        print_json(vars(found))
        return
    steps = [
        step
        for step in found.value
        if step in ("time", "cash", "trades", "residual") or found.value[step].any()
    ]
    groups, value = (table[steps].assign(change=table.sum(axis=1)) for table in (found.groups, found.value))
    shown = [*groups.index[:-1][:_MOST_GROUPS], "total"]
    print_table(groups.loc[shown], f"The change in value from {start} to {end}, in {currency}")
    if len(groups) > len(shown):
        click.echo(f"{len(groups) - len(shown):,} more groups are left out; --json prints them all")
    print_largest(value, value["change"], top, "\nBy instrument, largest change first")
    if len(found.risk):
        print_table(found.risk[found.risk.index.isin(shown, level="group")], "\nThe change in risk")
    if report:
        click.echo(f"Wrote {report}")
