from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import (
    device_option,
    json_option,
    print_json,
    print_warnings,
    printable,
    results_argument,
)
from riskcl.errors import RunError, counted


@click.command("verify", short_help="Check a results file, and price a sample again.")
@results_argument
@click.option(
    "--sample", type=click.IntRange(0), default=64, show_default=True, help="Scenarios to price again."
)
@click.option("--seed", type=click.IntRange(0), help="Of the sample. Default: a new one each time.")
@device_option
@json_option
def command(path: Path, sample: int, seed: int | None, device: str | None, as_json: bool) -> None:
    """Check a results file's checksums, and price a random sample again in double precision."""
    from riskcl.analysis.verify import Verification
    from riskcl.io.results.reader import Unreadable
    from riskcl.results import Results

    try:
        with Results(path, device) as results:
            outcome, on_paths = results.verify(sample, seed), "dates" in results.facts
    except Unreadable as error:
        outcome = Verification(seed or 0, [str(error)])
    print_warnings(outcome.notes)
    if as_json:
        print_json({"file": str(path), "ok": bool(outcome), **vars(outcome)})
    if not outcome:
        raise RunError("\n  ".join([f"{path} fails verification:", *map(printable, outcome.problems)]))
    if not as_json:
        but = ", as far as they could be checked" * bool(outcome.notes)
        whole, part = ("profiles", "profile") if on_paths else ("P&L", "scenario")
        click.echo(f"{path} is sound: every checksum matches, and its measures follow from its {whole}{but}.")
        if outcome.repriced:
            click.echo(
                f"Priced {counted(outcome.repriced, part)} again (seed {outcome.seed}):"
                f" the largest error is {outcome.largest_error:.1%} of what is allowed."
            )
