from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import device_option, results_argument


@click.command("report", short_help="Write a run's report, as one HTML page.")
@results_argument
@click.option(
    "--output", type=click.Path(path_type=Path), help="Default: the results' name, ending in .html."
)
@click.option(
    "--risk-classes", is_flag=True, help="Add VaR by risk class, which prices every scenario again."
)
@click.option(
    "--capital/--no-capital",
    default=None,
    help="Add capital and the biting scenario, at a like cost. Default: if the job has [output.modules].",
)
@click.option(
    "--window",
    type=click.IntRange(0),
    help="List shares of the VaR, not of the shortfall, smoothed over this many scenarios each side.",
)
@device_option
def command(
    path: Path,
    output: Path | None,
    risk_classes: bool,
    capital: bool | None,
    window: int | None,
    device: str | None,
) -> None:
    """Write a run's report: one HTML page that needs no network."""
    from riskcl.results import Results

    with Results(path, device) as results:
        output = output or path.with_suffix(".html")
        results.report(output, risk_classes=risk_classes, capital=capital, window=window)
    click.echo(f"Wrote {output}")
