"""Printing to stdout: tables for people, and JSON for scripts."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
strict_option = click.option("--strict", is_flag=True, help="Treat any warning as bad input, and exit 2.")
results_argument = click.argument("path", metavar="RESULTS", type=click.Path(path_type=Path))
device_option = click.option(
    "--device", help="auto, gpu, cpu, or part of a name. Default: the run's, if it is here."
)
group_option = click.option(
    "--group", default="total", metavar="NAME", help="Look at this group, not the total."
)
confidence_option = click.option("--confidence", type=float, help="Default: the run's highest.")
level_option = click.option(
    "--level", type=float, default=0.95, show_default=True, help="The chance that each holds its VaR."
)
window_option = click.option(
    "--window", type=click.IntRange(0), default=0, help="Smooth VaR over this many scenarios each side."
)
tail_window_option = click.option(
    "--window",
    type=click.IntRange(0),
    help="Scenarios on each side of the VaR. Default: a quarter of the tail.",
)
top_option = click.option(
    "--top",
    type=click.IntRange(1),
    default=20,
    help="Rows to print. Default: 20, but all of a table by group. --json prints all.",
)
_GAP = "   "
Column = list[str]  # its heading and cells, all of one width
# They would move the cursor, restyle the terminal, or turn the rest of a line around.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """With control characters spelt out, so that a label stays text."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def settle_streams() -> None:
    """So that printing fails neither on a closed stream nor on a label that the locale cannot encode."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            # This takes the closed descriptor, which a results file would otherwise get.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
            os.set_inheritable(getattr(sys, name).fileno(), True)
        getattr(sys, name).reconfigure(errors="backslashreplace")


@contextmanager
def after_writing(path: Path) -> Iterator[None]:
    """For printing once a command has replaced its output. The exit status must still say that it has."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        with suppress(OSError):
            print_warnings([f"{path} is written, but its summary could not be printed: {error.strerror}"])
        for stream in (sys.stdout, sys.stderr):  # or Python would fail to flush them as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {printable(warning)}", err=True)


def warn_unless_drawn(facts: Mapping[str, Any]) -> None:
    """Beside confidence intervals."""
    if not facts["is_drawn"]:
        print_warnings(
            ["these hold only for independent scenarios, which overlapping historical moves are not"]
        )


def print_by_group(frame: pd.DataFrame, sizes: pd.Series, top: int, title: str) -> None:
    """Whole and in its own order, unless --top is given."""
    if click.get_current_context().get_parameter_source("top") == click.core.ParameterSource.DEFAULT:
        print_table(frame, title)
    else:
        print_largest(frame, sizes, top, title)


def print_largest(frame: pd.DataFrame, sizes: pd.Series, top: int, title: str, **formats: str) -> None:
    """The rows whose `sizes` are largest, of either sign, and then any total."""
    order = (-sizes.abs()).argsort(kind="stable").to_numpy()
    is_total = (frame.index.get_level_values(0)[order] == "total") & (frame.index.name == "group")
    shown = frame.iloc[[*order[~is_total][:top], *order[is_total]]]
    print_table(shown, title, formats)
    if left_out := len(frame) - len(shown):
        click.echo(f"{left_out:,} smaller rows are left out; --top prints more, and --json all")


def changed_groups(figures: pd.DataFrame) -> pd.DataFrame:
    """Of a comparison by group and measure, the groups in which anything moved, and the total."""
    names = figures.index.get_level_values("group")
    return figures[names.isin(["total", *names[(figures["change"] != 0) | (figures["status"] != "kept")]])]


def print_json(content: object) -> None:
    """DataFrames become lists of rows, their index included, and NaN becomes null."""
    click.echo(json.dumps(_plain(content), indent=2, default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "reset_index"):
        from riskcl.io.tables.frames import flattened

        value = flattened(value).to_dict("records")
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(frame: pd.DataFrame, title: str = "", formats: Mapping[str, str] | None = None) -> None:
    """Floats are printed as money, unless `formats` has a format for their column. No cell is cut short."""
    from riskcl.book.groups import shown_group

    if "group" in frame.index.names:
        frame = frame.rename(index=shown_group, level="group")
    figures = len(frame.columns)
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    if frame.columns.name == "group":
        frame = frame.rename(columns=shown_group)
    columns = []
    for name, values in frame.items():
        spec = (formats or {}).get(name, "z,.2f")
        cells = [printable(name), *(_cell(value, spec) for value in values)]
        columns.append(_aligned(cells, to_right=values.dtype.kind in "fiu"))
    if title:
        click.echo("\n".join(map(printable, title.split("\n"))))
    is_terminal, names = sys.stdout.isatty(), len(columns) - figures
    room = shutil.get_terminal_size().columns if is_terminal else math.inf
    for number, panel in enumerate(_panels(columns[:names], columns[names:], room)):
        heading, *rows = map(_GAP.join, zip(*panel, strict=True))
        rule = ("─" if (sys.stdout.encoding or "utf").lower().startswith("utf") else "-") * _width(heading)
        heading = click.style(heading, bold=True) if is_terminal else heading
        click.echo("\n" * bool(number) + "\n".join([heading, rule, *rows]))


def _panels(names: list[Column], figures: list[Column], room: float) -> Iterator[list[Column]]:
    """As many of the figures at a time as fit a line, after the names of the rows."""
    panel = names
    for column in figures:
        if len(panel) > len(names) and _width(_GAP.join(each[0] for each in (*panel, column))) > room:
            yield panel
            panel = names
        panel = [*panel, column]
    yield panel


def _aligned(cells: list[str], to_right: bool) -> Column:
    widths = list(map(_width, cells))
    widest = max(widths)
    padded = ((cell, " " * (widest - width)) for cell, width in zip(cells, widths, strict=True))
    return [gap + cell if to_right else cell + gap for cell, gap in padded]


def _width(text: str) -> int:
    """In a terminal, where East Asian characters take two cells and accents none."""
    if text.isascii():
        return len(text)
    shown = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in shown)


def _cell(value: object, spec: str) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else format(value + 0.0, spec)
    return "" if value is None else printable(value)
