"""What default and migration add to the `corporates` job."""

from __future__ import annotations

import shutil
import statistics
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, stage_seconds
from riskcl.examples import credit

_SHARES = (0.02, 0.10, 0.30, 0.38, 0.12, 0.06, 0.02)  # of the issuers, by rating


def credit_cost(bench: Bench) -> None:
    plain = bench.config("corporates")
    device = []
    for name, config in (("corporates", plain), ("corporates with credit", _with_credit(plain))):
        bench.run(config)  # which compiles
        error, runs = bench.check(config), [bench.run(config) for _ in range(bench.repeats)]
        device.append(statistics.median(stage_seconds(run)["device"] for run in runs))
        bench.report(f"{name}: device", device[-1], "s", f"within {error:.1g} of gross size")
        bench.report(f"{name}: whole process", statistics.median(run.seconds for run in runs), "s")
    bench.report("credit adds to the device time", device[1] - device[0], "s")


def _with_credit(plain: Path) -> Path:
    """Every issuer migrates between seven shocked curves of eight pillars, and has a drawn recovery."""
    folder = shutil.copytree(plain.parent, f"{plain.parent}-credit", dirs_exist_ok=True)
    config, random = Path(folder) / plain.name, np.random.default_rng(0)
    names = np.unique(pd.read_csv(config.with_name("portfolio.csv"))["issuer"])
    ratings = random.choice(list(credit.SPREADS), len(names), p=_SHARES)
    tables = credit.tables(names, ratings, "driver/credit", random)
    tables["issuers.csv"]["driver/credit"] *= -1  # spreads widen as it rises
    levels = pd.DataFrame(credit.spread_levels().items(), columns=["factor", "value"])
    size = 0.25 * levels["value"]
    shocks = pd.DataFrame({"factor": levels["factor"], "specific": 0.1 * size, "driver/credit": size})
    for name, rows in {"market.csv": levels, "loadings.csv": shocks}.items():
        tables[name] = pd.concat([pd.read_csv(config.with_name(name)), rows])
    for name, table in tables.items():
        table.to_csv(config.with_name(name), index=False)
    config.write_text(plain.read_text().replace("[output]", f"{credit.SECTION}[output]"))
    return config
