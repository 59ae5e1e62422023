"""A backtest of `bonds` and of `mixed` on an invented history, as a whole process."""

from __future__ import annotations

import json
import re
import statistics
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.bench import RISKCL, Bench, timed
from riskcl.examples.world import VALUATION_DATE
from riskcl.examples.write import write_example
from riskcl.market.factors import is_relative

DATES, WINDOW = 250, 500
_DAYS_IN_YEAR = 250
_EARLIER_FIXINGS = 400  # weekdays


def write_backtest_job(name: str, folder: Path, instruments: int, dates: int) -> tuple[Path, str, str]:
    """The example, with a history that is drawn from its covariance. Gives the first and last date too.

    The last date is the example's own, where the history has its market.
    """
    config = write_example(name, folder, instruments)
    covariance = pd.read_csv(folder / "covariance.csv", index_col="factor")
    market = pd.read_csv(folder / "market.csv", index_col="factor")["value"]
    today = market.reindex(covariance.index, fill_value=0.0).to_numpy()
    days = np.busday_offset(VALUATION_DATE, np.arange(1 - dates - WINDOW, 2))
    steps = np.random.default_rng(1).multivariate_normal(
        np.zeros(len(today)), covariance.to_numpy() / _DAYS_IN_YEAR, len(days), method="eigh"
    )
    walks = steps.cumsum(axis=0)
    walks -= walks[-2]
    relative, is_hazard = covariance.index.map(is_relative), covariance.index.str.startswith("hazard/")
    levels = np.where(relative, today * np.exp(walks), today + walks)
    levels[:, is_hazard] = np.abs(levels[:, is_hazard])
    history = pd.DataFrame(levels, pd.Index(days.astype(str), name="date"), covariance.index)
    history.to_csv(folder / "history.csv", float_format="%.10g")
    if (folder / "fixings.csv").exists():
        _extend_fixings(folder / "fixings.csv")
    text = re.sub(
        r"(?s)source = .*?\n\n", f'source = "historical"\nwindow = {WINDOW}\n\n', config.read_text()
    )
    text = text.replace('file = "market.csv"', 'file = "market.csv"\nhistory = "history.csv"')
    config.write_text(text.replace("0.995", "0.99"))
    return config, str(days[WINDOW]), str(days[-2])


def _extend_fixings(path: Path) -> None:
    """Earlier dates have earlier coupons running. Each daily index is held at its first value."""
    fixings = pd.read_csv(path).sort_values("date")
    firsts = fixings[fixings["index"].str.contains("-")].drop_duplicates("index")
    back = np.arange(-_EARLIER_FIXINGS, 0)
    earlier = [
        pd.DataFrame({"index": index, "date": np.busday_offset(date, back).astype(str), "value": value})
        for index, date, value in firsts[["index", "date", "value"]].to_numpy()
    ]
    pd.concat([*earlier, fixings]).to_csv(path, index=False)


def backtest(bench: Bench, name: str, dates: int = DATES) -> None:
    """The first run fills the caches of kernels. Exits if any date lacks a figure."""
    folder = bench.folder / f"backtest-{name}"
    config, start, end = write_backtest_job(name, folder, bench.instruments, dates)
    command = [*RISKCL, "backtest", str(config), "--start", start, "--end", end, "--json"]
    command += ["--output", str(folder / "backtest.csv"), "--device", bench.kind]
    first, *runs = (timed(command) for _ in range(1 + bench.repeats))
    found = json.loads(first.stdout)
    if found["missing"] or found["dates"] != dates:
        sys.exit(f"{config}: {found['missing'][:3]}")
    total, title = found["statistics"][-1], f"{name}: backtest of {dates} dates"
    bench.report(f"{title}, first run", first.seconds, "s")
    remark = f"{total['exceptions']} exceptions at 99%, where {total['expected']:.1f} are expected"
    bench.report(title, statistics.median(run.seconds for run in runs or [first]), "s", remark)
    bench.report(f"{title}, peak memory of a process", first.peak_memory / 1e9, "GB")
