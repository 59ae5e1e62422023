"""Exposure along paths: the reference job, and swaps beside the Open Source Risk Engine (ORE)."""

from __future__ import annotations

import json
import resource
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import riskcl
from benchmarks.bench import Bench, timed
from benchmarks.whole import report_runs, runs_beside_floors
from riskcl.examples.exposure import PATHS
from riskcl.examples.world import VALUATION_DATE
from riskcl.market.dates import add_months, tenor_date

_MARKET = {"rate": 0.02, "reversion": 0.03, "volatility": 0.01, "hazard": 0.01, "recovery": 0.4}
_SWAP = {
    "type": "swap",
    "pay_index": "EUR",
    "pay_frequency": 2,
    "receive_frequency": 1,
    "day_count": "ACT/365F",
}
_CONFIG = """valuation_date = {today}
currency = "EUR"
portfolio.file = "portfolio.csv"
market.file = "market.csv"
exposure.netting_sets = "netting.csv"
output.confidence = [0.975]

[scenarios]
source = "paths"
count = {paths}
seed = 1
dates = {dates}
models."rate/EUR" = {{ model = "hull_white", reversion = {reversion}, volatility = {volatility} }}
"""


def exposure(bench: Bench) -> None:
    """The example, and then with ten times its paths. A CPU takes a tenth of the paths."""
    paths, seconds = PATHS if bench.device.is_gpu else PATHS // 10, []
    for title, count in (("exposure", paths), ("exposure, ten times the paths", 10 * paths)):
        config = bench.config("exposure", scenarios=count)
        if not seconds:
            bench.report(f"{title}: first run", bench.run(config).seconds, "s")
        runs = runs_beside_floors(bench, title, config)
        with riskcl.open_results(config.with_name("results.h5"), device=bench.kind) as results:
            if not (outcome := results.verify(sample=8, seed=0)) or results.facts["warnings"]:
                sys.exit(f"{config}: {outcome.problems or results.facts['warnings']}")
        check = f"{outcome.largest_error:.0%} of the error allowed, on {count:,} paths"
        seconds.append(report_runs(bench, title, runs, check))
    bench.report("exposure: ten times the paths take", seconds[1] / seconds[0], "x")


def _problem(swaps: int, per_set: int, years: int, paths: int, grid: str, **options: Any) -> dict[str, Any]:
    """Swaps of up to so many years, which start on days of their own within the coming year."""
    random = np.random.default_rng(1)
    start = np.busday_offset(VALUATION_DATE, random.integers(1, 250, swaps))
    start = np.where(start.astype("datetime64[M]") == (start + 3).astype("datetime64[M]"), start, start - 7)
    rows = pd.DataFrame(
        {
            "id": [f"S{number}" for number in range(swaps)],
            "netting_set": [f"N{number // per_set:05}" for number in range(swaps)],
            "quantity": (random.uniform(1e6, 1e7, swaps) * random.choice([-1, 1, 1], swaps)).round(),
            "start_date": start.astype(str),
            "maturity": add_months(start, 12 * random.integers(1, years, swaps)).astype(str),
            "receive_fixed_rate": random.uniform(0.015, 0.025, swaps).round(5),
        }
    )
    sizes = {"today": str(VALUATION_DATE), "paths": paths, "grid": grid, "swaps": rows.to_dict("records")}
    return {**_MARKET, **sizes, "threshold": None, "regression": False, **options}


def _dates(problem: dict[str, Any]) -> list[str]:
    """ORE's grid is a count and a period, such as 80,3M."""
    count, period = problem["grid"].split(",")
    tenors = (f"{step * int(period[:-1])}{period[-1]}" for step in range(1, int(count) + 1))
    return [str(tenor_date(tenor, VALUATION_DATE)) for tenor in tenors]


def _valuations(problem: dict[str, Any]) -> int:
    """Of swaps that are still alive."""
    ends = [swap["maturity"] for swap in problem["swaps"]]
    return int(np.searchsorted(_dates(problem), ends).sum()) * problem["paths"]


def _by_riskcl(bench: Bench, name: str, problem: dict[str, Any]) -> tuple[Path, float]:
    """Its results, and the CPU seconds of all its processes."""
    (folder := bench.folder / name).mkdir(exist_ok=True)
    swaps = pd.DataFrame(problem["swaps"]).assign(**_SWAP, roll="following", fixing_lag=0)
    netting = swaps[["netting_set"]].drop_duplicates()
    netting = netting.assign(counterparty="P" + netting["netting_set"], recovery=problem["recovery"])
    if problem["threshold"] is not None:
        netting = netting.assign(threshold=problem["threshold"], margin_period=14)
    levels = {
        "rate/EUR": problem["rate"],
        **dict.fromkeys("hazard/" + netting["counterparty"], problem["hazard"]),
    }
    market = pd.DataFrame(levels.items(), columns=["factor", "value"])
    for file, table in {"portfolio": swaps, "netting": netting, "market": market}.items():
        table.to_csv(folder / f"{file}.csv", index=False)
    (folder / "job.toml").write_text(_CONFIG.format(**problem, dates=json.dumps(_dates(problem))))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    bench.run(folder / "job.toml")
    return folder / "results.h5", sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _by_ore(bench: Bench, name: str, problem: dict[str, Any]) -> dict[str, Any]:
    (folder := bench.folder / f"ore-{name}").mkdir(exist_ok=True)
    (folder / "problem.json").write_text(json.dumps(problem))
    return json.loads(
        timed([sys.executable, "-m", "benchmarks.peers.with_ore", str(folder)]).stdout.splitlines()[-1]
    )


def against_ore(bench: Bench) -> None:
    """One netting set's figures, by ORE's full revaluation, and then the speed of its regression method."""
    if not find_spec("ORE"):
        sys.exit("this needs ORE: install the extra `peers`")
    for name, problem in (
        ("no collateral", _problem(50, 50, 10, 1024, "40,3M")),
        ("collateral", _problem(50, 50, 4, 1024, "104,2W", threshold=0.0)),
    ):
        theirs, (path, _) = (
            _by_ore(bench, name, problem),
            _by_riskcl(bench, name, problem | {"paths": 100 * 1024}),
        )
        with riskcl.open_results(path) as ours:  # its errors are ten times those of as many paths as ORE has
            for dataset, column in (("discounted_exposure", "EPE"), ("discounted_negative_exposure", "ENE")):
                found, error = getattr(ours, dataset)[0, 1:], 10 * getattr(ours, f"{dataset}_error")[0, 1:]
                gaps = np.abs(found - theirs[column][1:])[error > 0] / error[error > 0]
                remark = f"{(gaps < 4).sum()} of {len(gaps)} dates are within 4"
                bench.report(
                    f"50 swaps, {name}: median gap to ORE's {column}", np.median(gaps), "errors", remark
                )
            remark = f"{ours.cva[0]:,.0f} against {theirs['cva']:,.0f}; error {10 * ours.cva_error[0]:,.0f}"
            bench.report(f"50 swaps, {name}: CVA over ORE's", ours.cva[0] / theirs["cva"], "x", remark)

    small, large = (
        _problem(200, 10, 25, 4096, "100,3M", regression=True),
        _problem(bench.instruments, 10, 25, PATHS, "100,3M"),
    )
    seconds = _by_ore(bench, "speed", small)["cpu_seconds"], _by_riskcl(bench, "speed", large)[1]
    rates = [_valuations(problem) / spent for problem, spent in zip((small, large), seconds, strict=True)]
    for name, rate, spent in zip(("ORE's regression", "riskcl"), rates, seconds, strict=True):
        bench.report(f"swaps: {name}", rate, "/CPU s", f"valuations, in {spent:.1f} CPU s")
    bench.report("swaps: riskcl over ORE's regression", rates[1] / rates[0], "x")
