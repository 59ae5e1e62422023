"""What the commands print for a run on paths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from riskcl.cli.output import print_json, print_largest, print_table, print_warnings, printable
from riskcl.errors import counted

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS, _MOST_FOLLOWED = 30, 3  # of a summary; and netting sets whose path is printed whole


def print_path_summary(results: Any, as_json: bool, lines: Sequence[str], **extra: object) -> None:
    facts, names = results.facts, dir(results)
    tables = {"summary": results.summary()}
    if "netting_set" in names:
        tables["counterparties"] = results.summary("counterparty")
        tables |= {"groups": results.summary("group")} if "expected_value" in names else {}
    print_warnings(facts["warnings"])
    if as_json:
        print_json(
            {"file": str(results.path), **facts, **tables, "calibration": results.calibration(), **extra}
        )
        return
    click.echo(
        f"{counted(facts['instruments'], 'instrument')} on {counted(facts['scenarios'], 'path')} at"
        f" {counted(facts['dates'], 'date')}, from {facts['valuation_date']} to {results.date[-1]}, in"
        f" {facts['currency']}\nPriced in {facts['precision']} precision on {'; '.join(facts['devices'])}"
    )
    for line in lines:
        click.echo(printable(line))
    if len(tables.get("counterparties", ())) == len(tables["summary"]):
        del tables["counterparties"]  # each has one netting set
    for table in tables.values():
        click.echo()
        _print_with_total(table.drop(columns=["epe", "dva_error"], errors="ignore"))
    click.echo(f"\nResults: {results.path}")


def _print_with_total(table: pd.DataFrame) -> None:
    """If there are many rows, those of the largest CVA or value."""
    rows = list(range(len(table) - 1))
    if len(rows) > _MOST_ROWS:
        sizes = table["cva" if "cva" in table else "base_value"].abs().to_numpy()[:-1]
        rows = (-sizes).argsort(kind="stable")[:_MOST_ROWS].tolist()
    print_table(table.iloc[[*rows, -1]])
    if left_out := len(table) - 1 - len(rows):
        click.echo(f"{left_out:,} smaller rows are left out; --json prints them all")


def print_paths(
    results: Any, scenarios: Sequence[str], instruments: Sequence[str], top: int, as_json: bool
) -> None:
    """What `drill` prints."""
    if not scenarios:
        raise click.UsageError("give the --scenario to follow: on paths, it is a path")
    tables: dict[str, Any] = {"values": results.drill_down(scenarios, instruments or None)}
    if len(scenarios) == 1:
        tables["market"] = results.market_on(scenarios[0], instruments or None)
        if "netting_set" in dir(results):
            tables["exposure"] = results.exposure_on(
                scenarios[0], results.netting_sets_of(instruments) if instruments else None
            )
    if as_json:
        print_json(tables | {"values": tables["values"].stack().to_frame("value")})
        return
    if instruments:
        print_table(tables["values"], f"Values, in {results.facts['currency']}")
    else:
        peaks = tables["values"].agg(["min", "max"]).T.set_axis(["lowest value", "highest value"], axis=1)
        print_largest(
            peaks, peaks.abs().max(axis=1), top, f"In {results.facts['currency']}, largest value first"
        )
    if "exposure" in tables:
        largest = (
            tables["exposure"]["exposure"].groupby("netting_set").max().nlargest(min(top, _MOST_FOLLOWED))
        )
        print_table(
            tables["exposure"].loc[largest.index],
            "\nThe netting sets of highest exposure on this path; --json prints all",
        )
    if "market" in tables:
        print_table(tables["market"], "\nThe market", dict.fromkeys(tables["market"].columns, ".6g"))


def print_path_plan(plan: dict[str, Any]) -> None:
    """The first lines of `check`."""
    click.echo(
        "The inputs are valid.\n"
        f"Book:      {counted(plan['instruments'], 'instrument')},"
        f" {counted(plan['netting_sets'], 'netting set')}, {counted(plan['groups'], 'group')}\n"
        f"Paths:     {plan['scenarios']:,}, at {counted(plan['dates'], 'date')} up to {plan['last_date']}\n"
        f"Plan:      {counted(plan['tiles'], 'tile')}"
    )
