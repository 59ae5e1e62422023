"""A backtest as Dask tasks: one for each date. Its tiles are of one date each."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from distributed import Future

from riskcl.backtesting.dated_job import DatedJob, DateResult
from riskcl.backtesting.loading import Study
from riskcl.config.section import paths_in, with_paths
from riskcl.instruments.contracts import Contracts
from riskcl.job.plugins import load_plugins
from riskcl.pricing.outputs import Wanted
from riskcl.scheduler.calls import Call, Caller
from riskcl.scheduler.culprits import Case
from riskcl.scheduler.graph import Graph, Packed
from riskcl.scheduler.parcels import LocalFiles, Parcels, unpacked
from riskcl.scheduler.tasks import Source, Tile, Unpacked, resident_of

_MOST_TRIED = 10_000  # scenarios, in a search for the instruments that make a date fail


@dataclass(frozen=True)
class _Common:
    job: DatedJob
    files: dict[Path, bytes]  # those that a date reads again: plugins, and the likes of `loadings`


class _Run(Unpacked):
    def __init__(self, common: _Common) -> None:
        super().__init__(common)
        self._files = LocalFiles(common.files)
        self.job = replace(common.job, config=with_paths(common.job.config, self._files.copies))
        self._contracts: Contracts | None = None
        self._lock = threading.Lock()

    def contracts(self, parcels: Parcels) -> Contracts:
        with self._lock:
            if self._contracts is None:
                load_plugins(self.job.config.portfolio.plugins)
                self._contracts = unpacked(parcels["shard"])
            return self._contracts


def prepare(source: Source, parcels: Parcels) -> None:
    resident_of().run(source, parcels, _Run).contracts(parcels)


def price_date(source: Source, date: np.datetime64, end: np.datetime64, *inputs: Parcels) -> DateResult:
    parcels, resident = {name: each[name] for each in inputs for name in each}, resident_of()
    run = resident.run(source, parcels, _Run)
    compute = run.job.config.compute
    device = resident.device(compute.device, compute.precision)
    with resident.watchdog.working(compute.tile_timeout):
        return run.job.price(run.contracts(parcels), date, end, device)


class PackedStudy(Packed):
    def __init__(self, study: Study, folder: Path | None) -> None:
        super().__init__(folder)
        config, contracts = study.job.config, study.job.portfolio.contracts
        read = [*config.portfolio.plugins, *(() if study.dated.fixed else paths_in(config.scenarios))]
        self.study, self.tiles = study, len(study.schedule.dates)
        self.subject, self.holdings = (
            f"{len(contracts.ids):,} instruments of {config.path.stem}",
            ["contracts"],
        )
        self.common = self._packer.packed(_Common(study.dated, {path: path.read_bytes() for path in read}))
        self.parcels = [self._packer.packed(contracts)]

    def graph(self, caller: Caller, threads: Mapping[str, int], only: list[str] | None, tiles: int) -> Graph:
        return _DateGraph(self, caller, threads, only, tiles)

    def span(self, tile: Tile) -> tuple[np.datetime64, np.datetime64]:
        return self.study.schedule.dates[tile.number], self.study.schedule.ends[tile.number]

    def label(self, scenario: int) -> str:
        return str(self.study.schedule.dates[scenario])

    def described(self, tile: Tile) -> str:
        return f"the scenarios of {self.label(tile.number)}"

    def case(self, tile: Tile, hangs: bool) -> Case:
        job = self.study.job
        own, _ = self.study.dated.on(job.portfolio.contracts, *self.span(tile), DateResult())
        shocks = own.scenarios.block(0, min(own.scenarios.count, _MOST_TRIED))
        return replace(Case.of(job, shocks, hangs), book=own.book, layout=own.layout)


class _DateGraph(Graph):
    _packed: PackedStudy
    _prepare = staticmethod(prepare)

    def submit(self, tiles: Sequence[Tile], wanted: Wanted, on_task: Callable[[Tile], None]) -> list[Future]:
        packed, [copies], calls = self._packed, self._copies, []
        for seat, tile in enumerate(tiles):
            inputs, name = (
                copies[seat % len(copies)],
                (f"backtest {packed.subject}", packed.label(tile.number)),
            )
            calls.append(
                Call(name, price_date, (Source(packed.run, 0, inputs[0].key), *packed.span(tile)), inputs)
            )
        return self._held(self._caller.submit(calls, **self._options))
