from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import json_option, results_argument
from riskcl.cli.summary import print_summary


@click.command("show", short_help="Print a finished run's summary.")
@results_argument
@json_option
def command(path: Path, as_json: bool) -> None:
    """Print the summary of a finished run."""
    from riskcl.results import Results

    print_summary(Results(path), as_json)
