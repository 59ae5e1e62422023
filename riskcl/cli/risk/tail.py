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


@click.command("tail", short_help="List the worst scenarios, and what moved in them.")
@results_argument
@click.option("--confidence", type=float, help="Show the scenarios around this VaR. Default: the worst ones.")
@click.option("--count", type=click.IntRange(1), default=11, show_default=True, help="Scenarios.")
@click.option(
    "--factors", type=click.IntRange(1), default=3, show_default=True, help="Moves for each scenario."
)
@click.option(
    "--by",
    type=click.Choice(["module", "curve", "factor", "issuer"]),
    help="What to rank. Default: modules, whole curves and any issuers; with --json, single factors.",
)
@group_option
@device_option
@json_option
def command(
    path: Path,
    confidence: float | None,
    count: int,
    factors: int,
    by: str | None,
    group: str,
    device: str | None,
    as_json: bool,
) -> None:
    """Print the worst scenarios, or those around a VaR, with the factor moves that drive them."""
    from riskcl.results import Results

    with Results(path, device) as results:
        usual = ["module", "curve", *["issuer"] * bool(results.facts.get("issuers"))]
        tables = {
            each: results.tail(confidence, count=count, factors=factors, group=group, by=each)
            for each in ([by or "factor"] if by or as_json else usual)
        }
    if as_json:
        print_json(*tables.values())
        return
    for number, (each, lines) in enumerate(tables.items()):
        is_first, lines = ~lines.index.duplicated(), lines.reset_index().rename(columns={"factor": each})
        for name in ("rank", "scenario", "pnl"):
            lines[name] = lines[name].astype(float if name == "pnl" else str).where(is_first)
        title = "\n" * bool(number) + f"The P&L of {group}, with the effect of each {each} on its own"
        print_table(
            lines.drop(columns="shock") if each in ("module", "issuer") else lines, title, {"shock": "+.6f"}
        )
