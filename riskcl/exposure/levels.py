"""The market along paths, and writing it as a scenario file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.config.root import Config
from riskcl.errors import Faults
from riskcl.exposure.loading import load_path_job
from riskcl.exposure.sources import read_paths
from riskcl.instruments.observables import SignalTable
from riskcl.io.scenarios.path_files import DATE, DEFLATOR
from riskcl.io.scenarios.scenario_writer import ScenarioTable, write_scenario_file
from riskcl.job.scenarios.export import check_output
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.description import Device
from riskcl.kernels.paths import SUM
from riskcl.market.coverage import is_ignored
from riskcl.market.factors import CURVE_KINDS, Factor, kind_of
from riskcl.paths.pricer import PathPricer
from riskcl.paths.reads import Reader, Table
from riskcl.paths.sheet import PathBook, Sheet
from riskcl.paths.sources.base import YEAR, Paths
from riskcl.paths.sources.drawn import DrawnPaths
from riskcl.pricing.settings import Settings

# A written curve has these tenors and the market's own. It is interpolated between them.
_MONTHS = [1, 2, *range(3, 36, 3), *range(36, 120, 6), *range(120, 360, 12), *range(360, 721, 60)]
_BLOCK_CELLS = 1 << 24


@dataclass(frozen=True)
class Levels:
    """Continuous zero rates by time to maturity, and prices."""

    book: PathBook
    factors: Sequence[Factor]

    @classmethod
    def of(cls, book: PathBook, names: Sequence[str], months: Sequence[int] | None = None) -> Levels:
        """Curves are taken at those months, or else at enough tenors to stand for them."""
        market, factors = book.paths.market, list[Factor]()
        for name in names:
            if kind_of(name) in CURVE_KINDS:
                pillars = market.shocked_pillars(name) if months is None else np.zeros(0)
                times = np.union1d(pillars[pillars > 0], market.month_times(name, list(months or _MONTHS)))
                factors += [
                    at for at in (Factor(name, time) for time in times.tolist()) if not market.is_unused(at)
                ]
            elif kind_of(name) in ("fx", "spot"):
                factors.append(Factor(name))
        return cls(book, factors)

    @property
    def columns(self) -> list[str]:
        return [self.book.paths.market.factor_text(factor) for factor in self.factors]

    @property
    def is_price(self) -> Ints:
        return np.array([factor.time is None for factor in self.factors], bool)

    def today(self) -> Floats:
        paths = self.book.paths
        return np.array(
            [
                paths.exponent(at.name, np.array([at.time]))[0] / at.time
                if at.time
                else paths.market.scalar(at.name)
                for at in self.factors
            ]
        )

    def on(self, device: Device, chosen: Ints) -> tuple[Floats, Floats]:
        """Path x date x factor, and the deflators."""
        paths, signals = self.book.paths, SignalTable(self.book.paths.market)
        sheet, dates = Sheet(replace(self.book, settings=Settings(device.widest))), len(paths.days)
        own = [signals.number("curve" if at.time else "ratio", [(at.name, 1)]) for at in self.factors]
        tenors = np.array([at.time or 0.0 for at in self.factors])
        signal, tenor, day = (
            np.tile(own, dates).astype(int),
            np.tile(tenors, dates),
            np.repeat(paths.days, len(own)),
        )
        prices, rates, now = np.flatnonzero(tenor == 0), np.flatnonzero(tenor), day / YEAR

        def fill(reader: Reader, table: Table) -> None:
            reader.log_price(table, prices, signal[prices], day[prices])
            curve, start, end = signal[rates], now[rates], (now + tenor)[rates]
            reader.growth(table, rates, curve, day[rates], start, end, start)
            table.constants[rates] += reader.today(curve, end) - reader.today(curve, start)

        sheet.keep(np.append(sheet.deflators(), sheet.made(len(day), fill, signals, SUM))[:, None])
        kept = PathPricer(device).fill(sheet, chosen).kept.astype(float).T
        levels = kept[:, dates:].reshape(len(chosen), dates, len(own)) / np.where(self.is_price, 1, tenors)
        levels[..., self.is_price] = self.today()[self.is_price] * np.exp(levels[..., self.is_price])
        return levels, kept[:, :dates]


def write_paths(config: Config, output: Path, doubts: Faults) -> tuple[Paths, int]:
    """Gives the paths, and the count of factors written. A name that nothing moves has no column."""
    check_output(config, output)
    job = load_path_job(config)
    paths, market = job.paths, job.paths.market
    for warning in job.warnings:
        doubts.warn(warning)
    if isinstance(paths, DrawnPaths):
        device = choose_devices(config.compute.device, config.compute.precision)[0]
        levels = Levels.of(job.problem.book, [name for name in sorted(market.levels) if paths.moves(name)])
        step = max(_BLOCK_CELLS // (len(paths.days) * (len(levels.factors) + 1)), 1)
        runs = np.split(np.arange(paths.count), range(step, paths.count, step))
        deflators = np.concatenate(
            [replace(levels, factors=[]).on(device, run)[1][:, 1:].ravel() for run in runs]
        )

        def shocks() -> Iterator[Floats]:
            today = levels.today()
            for run in runs:
                moves = (levels.on(device, run)[0][:, 1:] - today) / np.where(levels.is_price, today, 1)
                yield moves.reshape(len(run) * (len(paths.days) - 1), len(today))

        columns, blocks, kept = levels.columns, shocks(), {DEFLATOR: deflators}
    else:
        _, every, stated, rows = read_paths(config, market, Faults())
        used = [
            at for at, column in enumerate(every) if not is_ignored(column, market, config.scenarios.rules)
        ]
        order = rows.row[rows.dates > market.valuation_date].T.ravel()
        columns, blocks = [every[at] for at in used], iter([stated[order][:, used]])
        kept = {} if rows.deflators is None else {DEFLATOR: rows.deflators[order]}
    labels = np.repeat(np.arange(paths.count) if paths.labels is None else paths.labels, len(paths.days) - 1)
    keys = {DATE: np.tile(paths.dates[1:].astype(str).astype(object), paths.count), **kept}
    write_scenario_file(output, ScenarioTable(columns, len(labels), labels, blocks, keys))
    return paths, len(columns)
