"""A backtest's files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from riskcl.backtesting.findings import Backtest
from riskcl.config.root import Config
from riskcl.errors import InputError
from riskcl.io.spool import drafting
from riskcl.io.tables.exports import SUFFIXES, Rows, write_tables
from riskcl.job.destinations import check_writable

PAGE = ".html"
_TITLE = b"<title>Backtest"


def destinations(outputs: Sequence[Path], config: Config, pnl: Path | None) -> list[Path]:
    """The files to write. Unless one is a page, that goes beside the first."""
    paths = list(dict.fromkeys(outputs))
    for path in paths:
        if path.suffix.lower() not in (*SUFFIXES, PAGE):
            raise InputError(f"{path}: the name must end in .csv, .parquet, .xlsx or .html")
    if paths and not any(path.suffix.lower() == PAGE for path in paths):
        paths.append(page := paths[0].with_suffix(PAGE))
        if page.is_file() and _TITLE not in page.read_bytes()[:1000]:
            raise InputError(
                f"{page}: would be replaced by the backtest's page; choose another output, or give the page"
                " an --output of its own"
            )
    for path in paths:
        check_writable(path, [config.path, *config.inputs, *filter(None, [pnl])])
    return paths


def write_backtest(backtest: Backtest, path: Path) -> None:
    suffix = path.suffix.lower()
    with drafting(path) as draft:
        if suffix == PAGE:
            from riskcl.io.report.backtest_page import render

            parts = backtest.statistics, backtest.exceptions, backtest.missing, backtest.warnings
            draft.file.write(render(backtest, *parts, backtest.facts).encode())
            return
        tables = {"backtest": _by_day(backtest)}
        if suffix == ".xlsx":
            tables |= {
                "statistics": backtest.statistics,
                "exceptions": _by_day(backtest.exceptions),
                "missing": _by_day(backtest.missing),
                "warnings": pd.DataFrame(index=pd.Index(backtest.warnings, object, name="warning")),
            }
        write_tables(draft.file, suffix, {name: Rows.of(frame) for name, frame in tables.items()})


def _by_day(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns="date").set_index(pd.Index(frame["date"].dt.date, name="date"))
