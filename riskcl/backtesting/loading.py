"""From a config and two dates to a backtest that is ready to price."""

from __future__ import annotations

import datetime
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskcl.arrays import Floats
from riskcl.backtesting.dated_job import DatedJob
from riskcl.backtesting.own_pnl import read_own_pnl
from riskcl.backtesting.schedule import Schedule, move_keys, schedule_of, window_of
from riskcl.book.groups import TOTAL
from riskcl.config.root import Config
from riskcl.config.scenarios import StressScenarios
from riskcl.errors import Faults, InputError
from riskcl.instruments.trades import MATURED
from riskcl.io.market.market_series import read_market_series
from riskcl.job.loading import Job, load_job
from riskcl.scenarios.source import ArrayScenarios, ScenarioSource
from riskcl.scenarios.windows import Sampling


@dataclass(frozen=True)
class Study:
    job: Job  # on its own date, where prices were solved
    dated: DatedJob
    schedule: Schedule
    own_pnl: Floats | None  # date x group
    warnings: list[str]

    @property
    def group_names(self) -> list[str]:
        return [*self.job.groups.names, TOTAL]


def load_study(
    config: Config,
    start: datetime.date,
    end: datetime.date,
    pnl: Path | pd.DataFrame | pd.Series | None,
    move: int | str | None,
) -> Study:
    if isinstance(config.scenarios, StressScenarios):
        raise InputError(
            f"{config.path}: stresses have no VaR to backtest; choose another [scenarios] source"
        )
    if not config.market.history:
        raise InputError(f"{config.path}: a backtest needs dated levels; name them in [[market.history]]")
    faults = Faults()
    sampling = Sampling.of(move_keys(config, move, faults))
    job = load_job(config, since=np.datetime64(min(start, config.valuation_date), "D"))
    with closing(job.scenarios):
        fixed = None if window_of(config) else _in_memory(job.scenarios)
    # What has matured by the job's own date is alive on earlier ones.
    lasting = {what: own for what, own in job.portfolio.warnings.items() if what != MATURED}
    job = replace(job, portfolio=replace(job.portfolio, warnings=lasting))
    markets = read_market_series(config, faults)
    schedule = schedule_of(markets.history, sampling, start, end)
    names = [*job.groups.names, TOTAL]
    own_pnl = None if pnl is None else read_own_pnl(pnl, schedule.dates, names, faults)
    dated = DatedJob(config, markets, job.groups, fixed, schedule.sampling if pnl is None else None)
    return Study(job, dated, schedule, own_pnl, list(dict.fromkeys([*job.warnings, *faults.warnings])))


def _in_memory(source: ScenarioSource) -> ScenarioSource:
    if source.readable_by == "anyone":
        return replace(source, labels=None)
    shocks = np.array(source.block(0, source.count))
    return ArrayScenarios(
        name=source.name, columns=source.columns, count=source.count, labels=source.labels, shocks=shocks
    )
