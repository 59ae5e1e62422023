from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import print_warnings


@click.command("example", short_help="Write an example job, with its inputs.")
@click.argument(
    "name",
    metavar="NAME",
    type=click.Choice(
        ["demo", "insurer", "backtest", "exposure", "mixed", "bonds", "corporates", "curves", "options"]
    ),
)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))
@click.option(
    "--instruments", type=click.IntRange(1), help="Default: 200 for demo and backtest, else 20,000."
)
@click.option(
    "--scenarios",
    type=click.IntRange(1),
    help="Or paths. Default: 20,000 for demo and exposure, 500 for backtest, else 2,000,000.",
)
def command(name: str, folder: Path, instruments: int | None, scenarios: int | None) -> None:
    """Write a runnable job: DIR/job.toml and its inputs. Its trades and market are invented. NAME is one of:

    \b
    demo        Market risk of a small book of bonds, swaps and options
    insurer     One-year capital, with defaults and extrapolated curves
    backtest    The demo's book, with a history on which to backtest its VaR
    exposure    Exposure and CVA of netting sets, along paths
    mixed       Market risk of most kinds of product
    bonds       Bonds on eight curves
    corporates  Bonds of many issuers, each with its own spread curve
    curves      Long lists of payments
    options     European options

    All but demo and backtest are sized for a GPU. On a CPU, make them smaller with the two options.
    An earlier example in DIR is replaced, and any file of it that you have changed is kept under a new name.
    """
    from riskcl.examples.write import write_example

    click.echo(f"Wrote {write_example(name, folder, instruments, scenarios, print_warnings)}")
