"""A job on paths as Dask tasks: one for each of its tiles."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from distributed import Future, get_worker

from riskcl.arrays import Ints, starts_of
from riskcl.config.compute import ComputeConfig
from riskcl.exposure.loading import PathJob
from riskcl.exposure.plan import PathPlan
from riskcl.exposure.problem import Figures, GroupValues, Problem, Work
from riskcl.instruments.product import products
from riskcl.job.plugins import load_plugins
from riskcl.kernels.device.description import Device
from riskcl.market.shocks import ShockLayout
from riskcl.paths.pricer import PathPricer
from riskcl.pricing.outputs import Wanted
from riskcl.scheduler.calls import Call, Caller
from riskcl.scheduler.culprits import Case
from riskcl.scheduler.graph import Graph, Packed
from riskcl.scheduler.parcels import LocalFiles, Parcels, unpacked
from riskcl.scheduler.tasks import Source, Tile, Unpacked, resident_of

_MOST_TRIED = 2_048  # paths, in a search for the instruments that make a tile fail


@dataclass(frozen=True)
class _Common:
    compute: ComputeConfig
    plugins: dict[Path, bytes]


@dataclass(frozen=True)
class PricedPaths:
    figures: Figures
    device: str  # its kind
    seconds: dict[str, float]

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.figures.values())


class _Run(Unpacked):
    def __init__(self, common: _Common) -> None:
        super().__init__(common)
        self.common, self._files, self._lock = common, LocalFiles(common.plugins), threading.Lock()
        self._problem: Problem | None = None

    def problem(self, parcels: Parcels) -> Problem:
        with self._lock:
            if self._problem is None:
                load_plugins([self._files.copies.get(path, path) for path in self.common.plugins])
                self._problem = unpacked(parcels["shard"])
            return self._problem


def import_early() -> None:
    """What the first tile would wait for."""
    import scipy.sparse  # noqa: F401

    products()


def prepare(source: Source, parcels: Parcels) -> None:
    resident_of(get_worker()).run(source, parcels, _Run).problem(parcels)


def price_tile(source: Source, work: Work, *inputs: Parcels) -> PricedPaths:
    parcels, resident = {name: each[name] for each in inputs for name in each}, resident_of(get_worker())
    run = resident.run(source, parcels, _Run)
    compute = run.common.compute
    device = resident.device(compute.device, compute.precision)
    pricer = PathPricer(device, partial(resident.watchdog.working, compute.tile_timeout))
    return PricedPaths(work.figures(run.problem(parcels), pricer), device.kind, pricer.seconds)


@dataclass(frozen=True)
class _PathCase(Case):
    problem: Problem
    instruments: Ints  # the problem's, for each of the book's
    plugins: Sequence[Path]

    def price_part(self, device: Device, part: Ints) -> None:
        load_plugins([path for path in self.plugins if path.exists()])
        book = self.problem.book
        book = replace(book, paths=replace(book.paths, count=min(book.paths.count, _MOST_TRIED)))
        work = GroupValues(np.zeros(1, np.int64), ["this part"], [self.instruments[part]])
        work.figures(replace(self.problem, book=book, ranks=[1]), PathPricer(device))


def tiles_of(job: PathJob, plan: PathPlan) -> dict[str, Tile]:
    """By their names in the journal. A tile's length is its count of instruments."""
    edges = starts_of(np.array([max(len(work.instruments(job.problem)), 1) for work in plan.tiles])).tolist()
    return {str(number): Tile(number, edges[number], edges[number + 1]) for number in range(len(plan.tiles))}


class PackedPaths(Packed):
    def __init__(self, job: PathJob, plan: PathPlan, folder: Path | None) -> None:
        super().__init__(folder)
        self.job, self.work, self.tiles = job, plan.tiles, len(plan.tiles)
        self.subject, self.holdings = (
            f"{len(job.portfolio.book):,} instruments of {job.config.path.stem}",
            ["contracts"],
        )
        plugins = {path: path.read_bytes() for path in job.config.portfolio.plugins}
        self.common = self._packer.packed(_Common(job.config.compute, plugins))
        self.parcels = [self._packer.packed(job.problem)]

    def graph(self, caller: Caller, threads: Mapping[str, int], only: list[str] | None, tiles: int) -> Graph:
        return _PathGraph(self, caller, threads, only, tiles)

    def label(self, scenario: int) -> str:
        return self.job.paths.label(scenario)

    def described(self, tile: Tile) -> str:
        return f"the {self.work[tile.number].described(self.job.problem)}"

    def case(self, tile: Tile, hangs: bool) -> Case:
        job, compute = self.job, self.job.config.compute
        own = self.work[tile.number].instruments(job.problem)
        unshocked = job.portfolio.book.take(own), ShockLayout([None]), np.zeros((1, 1))
        today = Case(*unshocked, compute.settings, compute.device, compute.tile_timeout, hangs)
        return _PathCase(
            **vars(today), problem=job.problem, instruments=own, plugins=job.config.portfolio.plugins
        )


class _PathGraph(Graph):
    _packed: PackedPaths
    _prepare = staticmethod(prepare)

    def submit(self, tiles: Sequence[Tile], wanted: Wanted, on_task: Callable[[Tile], None]) -> list[Future]:
        packed, [copies], calls = self._packed, self._copies, []
        for seat, tile in enumerate(tiles):
            inputs, name = copies[seat % len(copies)], (f"price {packed.subject}", packed.described(tile))
            calls.append(
                Call(
                    name, price_tile, (Source(packed.run, 0, inputs[0].key), packed.work[tile.number]), inputs
                )
            )
        return self._held(self._caller.submit(calls, **self._options))
