from __future__ import annotations

import json
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from riskcl.cli.output import (
    after_writing,
    json_option,
    print_largest,
    print_warnings,
    strict_option,
    top_option,
)

if TYPE_CHECKING:
    import pandas as pd


@click.command("analytics", short_help="Print yields, durations and greeks, with no run.")
@click.argument("config", type=click.Path(path_type=Path))
@click.option(
    "--output", type=click.Path(path_type=Path), help="A .csv, .parquet or .xlsx file, with every row."
)
@click.option(
    "--yields",
    type=click.Choice(["compound", "street", "treasury"]),
    default="compound",
    show_default=True,
    help="street has simple interest in the last period, and treasury up to the next coupon.",
)
@top_option
@strict_option
@json_option
def command(config: Path, output: Path | None, yields: Any, top: int, strict: bool, as_json: bool) -> None:
    """Print bonds' prices, yields and durations, and options' volatilities and greeks. It needs no run."""
    from riskcl.job.analytics import job_analytics

    table = job_analytics(config, yields, output, strict)
    with after_writing(output) if output else nullcontext():
        print_warnings(table.attrs.pop("warnings"))
        if as_json:
            _print_rows(table.reset_index())
        elif output:
            click.echo(f"Wrote {output}")
        else:
            _print_by_kind(table, top)


def _print_rows(table: pd.DataFrame) -> None:
    """A line for each: indenting a large book's figures would take longer than finding them."""
    names, encoder = list(table), json.JSONEncoder(default=str)
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    click.echo("[\n" + ",\n".join(encoder.encode(dict(zip(names, row, strict=True))) for row in rows) + "\n]")


def _print_by_kind(table: pd.DataFrame, top: int) -> None:
    from riskcl.job.analytics import BOND_FIGURES, OPTION_FIGURES

    formats = dict.fromkeys(BOND_FIGURES, ".4f") | dict.fromkeys(OPTION_FIGURES, ".6g")
    formats |= dict.fromkeys(("yield", "yield_to_worst", "spread", "implied_volatility"), ".4%")
    is_bond, is_option = table["settlement_date"].notna(), table["implied_volatility"].notna()
    for title, chosen in (
        ("Bonds, per 100 of face", is_bond),
        ("Options, for one unit", is_option),
        ("Other instruments", ~is_bond & ~is_option),
    ):
        if len(rows := table[chosen].dropna(axis=1, how="all")):
            shown = rows if (rows["multiplier"] != 1).any() else rows.drop(columns="multiplier")
            print_largest(shown, rows["value"], top, f"\n{title}", **formats)
