"""Following single paths."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskcl.analysis.paths.run import PathRun
from riskcl.analysis.selection import Names, instruments_named, scenarios_named
from riskcl.arrays import Ints
from riskcl.errors import InputError
from riskcl.exposure.levels import Levels
from riskcl.exposure.problem import Problem, SetValues, TradeValues
from riskcl.kernels.device.description import Device
from riskcl.paths.pricer import PathPricer

_MOST_VALUES, _CELLS = 200_000_000, 100_000  # in an answer; and trades or sets x dates in one tile
_MONTHS = (3, 24, 120)


def _runs(rows: Ints, problem: Problem) -> list[Ints]:
    step = max(_CELLS // len(problem.book.paths.days), 1)
    return np.split(rows, range(step, len(rows), step))


def drill_down(run: PathRun, scenarios: Names | None, instruments: Names | None) -> pd.DataFrame:
    chosen = np.arange(run.count) if scenarios is None else scenarios_named(run, scenarios)
    wanted = (
        np.arange(run.facts["instruments"]) if instruments is None else instruments_named(run, instruments)
    )
    (trades, column), dates = np.unique(wanted, return_inverse=True), run.file["date"]
    if (size := len(chosen) * len(trades) * len(dates)) > _MOST_VALUES or not size:
        raise InputError(
            f"that is {size:,} values; ask for some paths and instruments, with up to {_MOST_VALUES:,}"
        )
    tiles = run.priced([TradeValues(own, own, chosen) for own in _runs(trades, run.problem)])
    values = np.concatenate([tile["value"] for tile in tiles])[column].T.reshape(-1, len(wanted))
    index = pd.MultiIndex.from_product([run.labels(chosen), dates], names=["scenario", "date"])
    return pd.DataFrame(
        values.astype(float), index, pd.Index(run.file["instrument"][wanted], name="instrument")
    )


def sets_on_path(problem: Problem, device: Device, sets: Ints, path: int) -> pd.DataFrame:
    assert problem.netting is not None
    tiles = [
        SetValues(own, own, np.array([path])).figures(problem, PathPricer(device))
        for own in _runs(sets, problem)
    ]
    value, held = (
        np.concatenate([tile[name].ravel() for tile in tiles]).astype(float)
        for name in ("netting_set_value", "collateral")
    )
    index = pd.MultiIndex.from_product(
        [problem.netting.netting_set[sets], problem.book.paths.dates.astype(str)],
        names=["netting_set", "date"],
    )
    return pd.DataFrame({"value": value, "collateral": held, "exposure": np.maximum(value - held, 0)}, index)


def market_on_path(problem: Problem, device: Device, names: Sequence[str], path: int) -> pd.DataFrame:
    levels = Levels.of(
        problem.book, [name for name in names if name in problem.book.paths.market.levels], _MONTHS
    )
    [values], [deflators] = levels.on(device, np.array([path]))
    dates = pd.Index(problem.book.paths.dates.astype(str), name="date")
    return pd.DataFrame(np.column_stack([deflators, values]), dates, ["deflator", *levels.columns])


def exposure_on(run: PathRun, scenario: str | int, netting_sets: Names | None) -> pd.DataFrame:
    run.require_netting("exposure")
    sets = (
        np.arange(len(run.file["netting_set"]))
        if netting_sets is None
        else pd.unique(run.sets_named(netting_sets))
    )
    return sets_on_path(run.problem, run.device, sets, int(scenarios_named(run, scenario)[0]))


def market_on(run: PathRun, scenario: str | int, instruments: Names | None) -> pd.DataFrame:
    book = (
        run.model.book
        if instruments is None
        else run.model.book.take(np.unique(instruments_named(run, instruments)))
    )
    names = sorted(filter(run.paths.moves, book.dependents()))
    return market_on_path(run.problem, run.device, names, int(scenarios_named(run, scenario)[0]))
