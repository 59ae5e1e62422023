from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    changed_groups,
    device_option,
    json_option,
    print_json,
    print_largest,
    print_table,
    top_option,
    window_option,
)


@click.command("diff")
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
    print_table(changed_groups(moved.groups), "\nThe total, and the groups that moved")
    counts = moved.instruments["status"].groupby("instrument").first().value_counts()
    click.echo(
        "\nInstruments: "
        + ", ".join(f"{counts.get(status, 0):,} {status}" for status in ("kept", "added", "removed"))
    )
    for measure, lines in moved.instruments.groupby("measure", sort=False):
        lines = lines[(lines["change"] != 0) | (lines["status"] != "kept")].droplevel("measure")
        if len(lines):
            name = f"Contributions to {measure}" if has_var and measure != "base_value" else measure
            print_largest(lines, lines["change"], top, f"\n{name}, largest move first")
