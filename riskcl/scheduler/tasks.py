"""What runs on a Dask worker. Running any of it twice, even at once, is harmless.

A task's inputs are dicts of *parcels*. Dask keeps and copies those; the worker unpacks and prepares each
shard once, and keeps it while Dask keeps any of the run's parcels there.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from riskcl.arrays import Array, Floats, Ints
from riskcl.book.credit import Credit
from riskcl.errors import InputError, RunError
from riskcl.io.results.blocks import BlockFile, Places
from riskcl.kernels.device.description import Device, Precision
from riskcl.kernels.draws import Shocks, numbered
from riskcl.market.shocks import ShockLayout
from riskcl.market.signals import Signal
from riskcl.pricing.outputs import NotFinite, Priced, Wanted
from riskcl.pricing.settings import Settings
from riskcl.pricing.shards import Partial, Shard, bytes_of, completed, merged
from riskcl.risk.windows import sampled
from riskcl.scenarios.monte_carlo import DrawnScenarios
from riskcl.scenarios.source import ScenarioSource
from riskcl.scheduler.cluster.watchdog import Watchdog
from riskcl.scheduler.cluster.worker_device import take_device
from riskcl.scheduler.parcels import Parcel, Parcels, unpacked

if TYPE_CHECKING:  # the driver imports this module too, and needs no OpenCL
    from distributed import Worker

    from riskcl.pricing.pricer import Pricer

_SCENARIOS_LAID_OUT = 8192  # enough to meet the rungs that most tiles need
_WATCH_SECONDS = 0.25
_GRACE_SECONDS = 3  # Dask may drop a copy between two rounds, or while the driver submits again


class CannotWrite(RunError):
    """The results file would not take a tile. Another worker would do no better."""


@dataclass(frozen=True)
class Common:
    """What all of a run's tasks need."""

    signals: Sequence[Signal]
    credit: Credit | None
    layout: ShockLayout
    settings: Settings
    device: str  # as the job asks for it
    tile_timeout: float
    scenarios: ScenarioSource | None  # if workers can read them
    output: tuple[Path, Places] | None  # if workers can write it


@dataclass(frozen=True)
class Source:
    """Where a task finds what its worker has unpacked."""

    run: str
    shard: int
    held: object  # the key of a parcel that the task depends on; None before Dask has sent any


@dataclass(frozen=True)
class Tile:
    """A run of the scenarios, or with a `stride` above 1, of a pilot's sample of them."""

    number: int
    start: int
    stop: int
    stride: int = 1

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def scenarios(self) -> Ints:
        return sampled(self.stride, self.start, self.stop)

    def shocks(self, source: ScenarioSource) -> Shocks:
        shocks = source.block(self.start, self.stop) if self.stride == 1 else source.take(self.scenarios)
        return numbered(shocks, self.scenarios)


@dataclass(frozen=True)
class PricedTile:
    priced: Priced
    checksums: Array | None = None  # where the worker has written the sums and the cube itself

    def __sizeof__(self) -> int:
        return bytes_of(self.priced)


class Unpacked:
    """What one run keeps on one worker, made from its common parcel."""

    def __init__(self, common: Any) -> None:
        self.keys, self.last_held = set[object](), time.monotonic()


Kind = TypeVar("Kind", bound=Unpacked)


class _Run(Unpacked):
    def __init__(self, common: Common) -> None:
        super().__init__(common)
        self.common = common
        self.blocks = BlockFile(*common.output) if common.output else None
        self.prepared: dict[int, tuple[Shard, Pricer]] = {}
        self.locks: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self.unreported: dict[int, float] = {}  # each shard's seconds of preparing


class Resident:
    """What riskcl keeps on a worker. Several runs may share a worker, and several workers a process."""

    def __init__(self) -> None:
        self.watchdog, self.runs = Watchdog(), dict[str, Any]()
        self._devices: dict[tuple[str, Precision], Any] = {}
        self._lock, self._choosing = threading.Lock(), threading.Lock()

    def serve(self, worker: Worker) -> None:
        self.watchdog.report_to(worker)
        threading.Thread(target=self._watch, args=(worker,), daemon=True).start()

    def device(self, wanted: str, precision: Precision) -> Device:
        with self._choosing:
            try:
                if (wanted, precision) not in self._devices:
                    self._devices.clear()  # so that its own claim does not turn it to another device
                    self._devices[wanted, precision] = take_device(wanted, precision)
            except (InputError, RunError) as error:
                error.is_refusal = True  # type: ignore[union-attr]
                raise
            device = self._devices[wanted, precision][0]
        self.watchdog.device_name = device.name
        return device

    def run(self, source: Source, parcels: Parcels, kind: type[Kind]) -> Kind:
        with self._lock:
            if source.run not in self.runs:
                self.runs[source.run] = kind(unpacked(parcels["common"]))
            run = self.runs[source.run]
            if source.held is not None:
                run.keys.add(source.held)
            run.last_held = time.monotonic()
            return run

    def _watch(self, worker: Worker) -> None:
        from distributed import Status

        while worker.status not in (Status.closed, Status.failed):
            time.sleep(_WATCH_SECONDS)
            self.watchdog.check(worker)
            with self._lock:
                for name in list(self.runs):
                    if not self.runs[name].keys or any(key in worker.data for key in self.runs[name].keys):
                        self.runs[name].last_held = time.monotonic()
                    elif time.monotonic() - self.runs[name].last_held > _GRACE_SECONDS:
                        del self.runs[name]
        self.runs.clear()
        self._devices.clear()


_residents: WeakKeyDictionary[Worker, Resident] = WeakKeyDictionary()
_residents_lock = threading.Lock()
own_resident: Resident | None = None  # set in the workers that riskcl starts, before they join Dask


def resident_of(worker: Worker | None = None) -> Resident:
    """By default, of the worker that runs this code."""
    from distributed import get_worker

    if own_resident:
        return own_resident
    worker = worker or get_worker()
    with _residents_lock:
        if worker not in _residents:
            _residents[worker] = Resident()
            _residents[worker].serve(worker)
        return _residents[worker]


def test_device(wanted: str, precision: Precision) -> Device:
    return resident_of().device(wanted, precision)


def prepare(source: Source, parcels: Parcels) -> None:
    """Ready a shard while other workers price a pilot, or while the driver starts."""
    run, _, pricer = _prepared(source, parcels)
    if isinstance(scenarios := run.common.scenarios, DrawnScenarios):
        started, count = time.perf_counter(), min(scenarios.count // 16, _SCENARIOS_LAID_OUT)
        with resident_of().watchdog.working(run.common.tile_timeout):
            pricer.lay_out(scenarios.block(0, count))
        run.unreported[source.shard] = run.unreported.get(source.shard, 0) + time.perf_counter() - started


def prepare_early(run: str, parcels: Parcel) -> None:
    for shard, own in enumerate(unpacked(parcels)):
        prepare(Source(run, shard, None), own)


def _prepared(source: Source, parcels: Parcels) -> tuple[_Run, Shard, Pricer]:
    resident = resident_of()
    run = resident.run(source, parcels, _Run)
    common = run.common
    with run.locks[source.shard]:
        if source.shard not in run.prepared:
            device, started = resident.device(common.device, common.settings.precision), time.perf_counter()
            from riskcl.pricing.pricer import Pricer

            with resident.watchdog.working(common.tile_timeout):
                shard: Shard = unpacked(parcels["shard"])
                book = replace(shard.book, signals=common.signals, credit=common.credit)
                count = common.scenarios.count if common.scenarios else 0
                pricer = Pricer(device, book, common.layout, shard.groups, common.settings, count)
                run.prepared[source.shard] = shard, pricer
            run.unreported[source.shard] = time.perf_counter() - started
    return run, *run.prepared[source.shard]


def price(
    source: Source, tile: Tile, share: Wanted, is_whole: bool, *inputs: Parcels
) -> Partial | PricedTile:
    """A shard that is the whole book finishes its tile."""
    parcels = {name: parcel for each in inputs for name, parcel in each.items()}
    run, shard, pricer = _prepared(source, parcels)
    common, writes = run.common, is_whole and tile.stride == 1 and run.blocks is not None
    with resident_of().watchdog.working(common.tile_timeout, len(shard.book) * len(tile)):
        shocks = tile.shocks(common.scenarios) if common.scenarios else unpacked(parcels["shocks"])
        try:
            priced = pricer.reduce(shocks, share, reuse=writes)
        except NotFinite as error:
            raise NotFinite(error.ids, int(tile.scenarios[error.scenario])) from None
    priced.seconds["prepare"] += run.unreported.pop(source.shard, 0)
    return _delivered(priced, tile, run.blocks) if is_whole else shard.partial(share, priced)


def summed(source: Source, tile: Tile, subsets: Sequence[Ints], *inputs: Parcels) -> Floats:
    """Each instrument's P&L, summed over the tile's scenarios and then over each subset of them."""
    parcels = {name: parcel for each in inputs for name, parcel in each.items()}
    run, shard, pricer = _prepared(source, parcels)
    common, scenarios = run.common, tile.scenarios
    weights = np.array([np.ones(len(tile)), *(np.isin(scenarios, own) for own in subsets)])
    with resident_of().watchdog.working(common.tile_timeout, len(shard.book) * len(tile)):
        shocks = tile.shocks(common.scenarios) if common.scenarios else unpacked(parcels["shocks"])
        return pricer.weighted(shocks, weights)


def merge(*partials: Partial) -> Partial:
    return merged(partials)


def finish(source: Source, tile: Tile, wanted: Wanted, parcels: Parcels, *partials: Partial) -> PricedTile:
    """`parcels` is empty unless workers write the results."""
    blocks = resident_of().run(source, parcels, _Run).blocks if parcels else None
    return _delivered(completed(merged(partials), wanted), tile, blocks)


def _delivered(priced: Priced, tile: Tile, blocks: BlockFile | None) -> PricedTile:
    checksums = None
    if tile.stride == 1:
        if blocks is None:
            return PricedTile(priced)
        try:
            checksums = blocks.write(tile.number, priced.sums, priced.cube)
        except OSError as error:
            raise CannotWrite(error.strerror) from None
    return PricedTile(replace(priced, sums=np.zeros(0), cube=np.zeros(0)), checksums)
