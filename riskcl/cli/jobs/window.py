from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from riskcl.cli.output import group_option, json_option, print_json, print_table, print_warnings
from riskcl.errors import counted

_MEASURES = {"var": "value_at_risk", "es": "expected_shortfall"}


@click.command("window", short_help="Find the history's worst window, for a stressed VaR.")
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--length", required=True, metavar="N|PERIOD", help="So many moves (250), or a period (1Y).")
@click.option(
    "--measure", type=click.Choice(list(_MEASURES), case_sensitive=False), default="var", show_default=True
)
@click.option("--confidence", type=float, help="Default: the job's highest.")
@group_option
@click.option("--start", metavar="DATE", help="Search from here. Default: the history's first date.")
@click.option("--end", metavar="DATE", help="Search up to here. Default: the valuation date.")
@click.option("--top", type=click.IntRange(1), default=5, show_default=True, help="Separate windows to give.")
@click.option("--device", help="auto, gpu, cpu, or part of a device's name.")
@json_option
def command(config: Path, length: str, measure: str, top: int, as_json: bool, **options: Any) -> None:
    """Find the window of the history in which today's book has its worst VaR or shortfall."""
    from riskcl.api import worst_windows
    from riskcl.backtesting.worst_window import distinct_windows
    from riskcl.risk.measures import measure_names

    found = worst_windows(config, length=length, measure=_MEASURES[measure], **options)
    windows = distinct_windows(found, top).astype({"start": str, "end": str})
    print_warnings(found.attrs["warnings"])
    if as_json:
        print_json({**found.attrs, "searched": len(found), "windows": windows.set_index("start")})
        return
    names = dict(zip(_MEASURES.values(), measure_names([found.attrs["confidence"]]), strict=True))
    worst = names[_MEASURES[measure]]
    title = f"Of {counted(len(found), 'window')}, those with the worst {worst} that do not overlap"
    print_table(windows.rename(columns=names), title)
    window = length if length.isdecimal() else f'"{length}"'
    click.echo(
        f"\nTo run the worst, set under [scenarios]:\nwindow = {window}\nend = {windows['end'].iloc[0]}"
    )
