from __future__ import annotations

from pathlib import Path

import click


@click.command("example")
@click.argument(
    "name",
    type=click.Choice(["demo", "bonds", "corporates", "curves", "options", "mixed", "insurer", "exposure"]),
)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))
@click.option("--instruments", type=click.IntRange(1), help="Default: 200 for demo, else 20,000.")
@click.option(
    "--scenarios", type=click.IntRange(1), help="Default: 20,000 for demo and exposure, else 2,000,000."
)
def command(name: str, folder: Path, instruments: int | None, scenarios: int | None) -> None:
    """Write a runnable job: DIR/job.toml and its inputs."""
    from riskcl.examples.write import write_example

    click.echo(f"Wrote {write_example(name, folder, instruments, scenarios)}")
