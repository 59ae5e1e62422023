from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    device_option,
    json_option,
    print_json,
    print_largest,
    results_argument,
    top_option,
)
from riskcl.cli.paths import print_paths


@click.command("drill", short_help="Print instruments' P&L in chosen scenarios.")
@results_argument
@click.option(
    "--scenario", "scenarios", multiple=True, metavar="LABEL", help="May be repeated. Default: all."
)
@click.option(
    "--instrument", "instruments", multiple=True, metavar="ID", help="May be repeated. Default: all."
)
@top_option
@device_option
@json_option
def command(
    path: Path,
    scenarios: tuple[str, ...],
    instruments: tuple[str, ...],
    top: int,
    device: str | None,
    as_json: bool,
) -> None:
    """Print the P&L of any instruments in any scenarios, or their values along a path."""
    if not scenarios and not instruments:
        raise click.UsageError("give --scenario, --instrument, or both")
    import pandas as pd

    from riskcl.results import Results

    with Results(path, device) as results:
        if "dates" in results.facts:
            print_paths(results, scenarios, instruments, top, as_json)
            return
        lines = results.drill_down(scenarios or None, instruments or None).stack().to_frame("pnl")
        base_values = pd.Series(results.base_value, results.instrument)
        lines.insert(0, "base_value", base_values[lines.index.get_level_values("instrument")].to_numpy())
        lines.insert(1, "value", lines["base_value"] + lines["pnl"])
        effects = results.factor_effects(scenarios[0], instruments or None) if len(scenarios) == 1 else None
        has_issuers = scenarios and results.facts.get("issuers")
        moved = results.migrations(scenarios, instruments or None) if has_issuers else None
        currency = results.facts["currency"]
    if as_json:
        print_json(
            {"pnl": lines, "factor_effects": effects} | ({} if moved is None else {"migrations": moved})
        )
        return
    print_largest(lines, lines["pnl"], top, f"In {currency}, largest P&L first")
    if effects is not None and len(effects):
        print_largest(effects, effects["effect"], top, "\nThe effect of each move on its own", shock="+.6f")
    if moved is not None and len(moved):
        title = "\nIssuers that move or default, with the effect of each on its own"
        print_largest(moved, moved["effect"], top, title, recovery=".4f")
