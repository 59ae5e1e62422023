"""The summary of a finished run, as `run` and `show` print it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import click

from riskcl.cli.output import print_json, print_table, print_warnings, printable
from riskcl.cli.paths import print_path_summary
from riskcl.errors import counted

if TYPE_CHECKING:
    import pandas as pd

    from riskcl.results import Results

_MOST_GROUPS, _MOST_PROXIES = 200, 10


def print_summary(results: Results, as_json: bool, **extra: object) -> None:
    from riskcl.book.horizon import over_horizon

    if "dates" in (facts := results.facts):
        print_path_summary(
            results, as_json, coverage_lines([], facts["unshocked"], {}) + facts["notes"], **extra
        )
        return
    summary, outside = results.summary(), results.outside_fits()
    print_warnings(facts["warnings"])
    if len(outside):
        extra = {"outside_fits": outside, **extra}
    if as_json:
        print_json({"file": str(results.path), **facts, "summary": summary, **extra})
        return
    click.echo(
        f"{counted(facts['instruments'], 'instrument')} under {counted(facts['scenarios'], 'scenario')}, on"
        f" {facts['valuation_date']}, in {facts['currency']}"
    )
    if over := over_horizon(facts):
        click.echo(f"P&L runs to the horizon, {facts['horizon_date']}, with {facts['horizon_curves']} curves")
    if hasattr(results, "confidence"):
        summary = summary.rename(columns={name: name + over for name in summary.columns[1:]})
    click.echo(f"Priced in {facts['precision']} precision on {'; '.join(facts['devices'])}")
    for line in coverage_lines(facts["ignored"], facts["unshocked"], facts["lent"]) + facts["notes"]:
        click.echo(printable(line))
    click.echo()
    further = tuple(f"{columns[0]}=" for columns in facts["also_by"])
    rows = sorted(range(len(summary) - 1), key=lambda row: summary.index[row].startswith(further))
    print_table(summary.iloc[[*rows[:_MOST_GROUPS], -1]])
    if len(summary) - 1 > _MOST_GROUPS:
        click.echo(f"{len(summary) - 1 - _MOST_GROUPS:,} more groups are left out; --json prints them all")
    if facts["is_drawn"]:
        for (_, confidence), (_, low, high) in results.intervals(group="total").iterrows():
            bounds = f"{low:,.2f} to {high:,.2f}" if math.isfinite(high) else f"at least {low:,.2f}"
            click.echo(f"The total's VaR {100 * confidence:.10g}%{over} is {bounds}, with 95% confidence")
    if len(outside):
        _print_outside(outside, results)
    click.echo(f"\nResults: {results.path}")


def _print_outside(outside: pd.DataFrame, results: Results) -> None:
    """The proxies that are most often outside, and then any."""
    from riskcl.risk.measures import tail_length

    count, own = results.facts["scenarios"], outside.iloc[:-1]
    if not len(own := own[own["outside"] > 0].sort_values("outside", ascending=False, kind="stable")):
        click.echo("No scenario is outside the range of a proxy's fit")
        return
    levels = getattr(results, "confidence", ())
    tails = " and ".join(
        f"{tail_length(count, at, results.facts['tail_rule']):,}" for at in map(float, levels)
    )
    title = f"\nScenarios outside the range of a fit, of {count:,}" + (
        f", and of the worst {tails}" if tails else ""
    )
    shown = own.iloc[:_MOST_PROXIES]
    print_table(outside.loc[[*shown.index, outside.index[-1]]], title)
    if len(own) > len(shown):
        click.echo(f"{len(own) - len(shown):,} more proxies are left out; --json prints them all")


def coverage_lines(ignored: list[str], unshocked: list[str], lent: dict[str, str]) -> list[str]:
    loans = [f"{name} from {lender}" for name, lender in lent.items()]
    listed = {"Ignored": ignored, "Unshocked": unshocked, "Lent shocks": loans}
    return [f"{heading}: {', '.join(names)}" for heading, names in listed.items() if names]
