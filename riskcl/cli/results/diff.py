from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from riskcl.cli.output import (
    device_option,
    json_option,
    print_json,
    print_largest,
    print_table,
    top_option,
    window_option,
)
from riskcl.errors import counted

if TYPE_CHECKING:
    import pandas as pd

_HALF_CENT = 0.005  # a smaller change is printed as zero


@click.command("diff", short_help="List what changed between two runs.")
@click.argument("before", type=click.Path(path_type=Path))
@click.argument("after", type=click.Path(path_type=Path))
@window_option
@top_option
@device_option
@json_option
def command(before: Path, after: Path, window: int, top: int, device: str | None, as_json: bool) -> None:
    """Print what moved between two runs, by group and instrument, and which inputs changed."""
    from riskcl.results import Results

    with Results(before, device) as earlier, Results(after, device) as later:
        moved, has_var = earlier.diff(later, window=window), hasattr(later, "confidence")
    if as_json:
        print_json(vars(moved))
        return
    if len(moved.inputs):
        print_table(moved.inputs.replace(r"^(sha256:\w{12})\w+$", r"\1", regex=True), "Inputs that changed")
    else:
        click.echo("The runs have the same inputs.")
    _print_groups(moved.groups, top)
    counts = moved.instruments["status"].groupby("instrument").first().value_counts()
    click.echo(
        "\nInstruments: "
        + ", ".join(f"{counts.get(status, 0):,} {status}" for status in ("kept", "added", "removed"))
    )
    for measure, lines in moved.instruments.groupby("measure", sort=False):
        lines = _moved(lines).droplevel("measure")
        if len(lines):
            name = f"Contributions to {measure}" if has_var and measure != "base_value" else measure
            print_largest(lines, lines["change"], top, f"\n{name}, largest move first")


def _moved(lines: pd.DataFrame) -> pd.DataFrame:
    return lines[lines["change"].abs() >= _HALF_CENT]


def _print_groups(figures: pd.DataFrame, top: int) -> None:
    moved, noun = _moved(figures.drop("total", level=0)), str(figures.index.names[0]).replace("_", " ")
    sizes = moved["change"].abs().groupby(level=0).max()
    shown = moved.index[moved.index.isin(sizes.nlargest(top).index, level=0)]
    is_shown = figures.index.isin(shown) | figures.index.isin(["total"], level=0)
    print_table(figures[is_shown], f"\nThe total, and the {noun}s that moved")
    if len(sizes) > top:
        click.echo(f"Left out: {counted(len(sizes) - top, noun)} that moved less; --top prints more")
