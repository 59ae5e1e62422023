"""A job as Dask tasks: one for each shard in each tile, and a tree of merges for each tile."""

from __future__ import annotations

import operator
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from riskcl.io.results.blocks import Places
from riskcl.job.loading import Job
from riskcl.job.plan import Plan
from riskcl.pricing.outputs import Wanted
from riskcl.pricing.shards import FAN_IN, Shard, cut_book, in_batches, shared_rows
from riskcl.scheduler import culprits, tasks
from riskcl.scheduler.calls import Call, Caller
from riskcl.scheduler.cluster.processes import WorkerPool
from riskcl.scheduler.parcels import Packer, Parcel
from riskcl.scheduler.tasks import Source, Tile

if TYPE_CHECKING:
    from distributed import Future

_MOST_DEALT_SHARDS = 256  # more are so small that it matters little where they are
_FIRST_SHARDS_SECONDS = 1  # to wait for them to arrive
_RETRIES = 1  # of a task that raises; Dask has its own count for workers that die
_AHEAD = 1  # the priority of what frees memory or feeds other tasks


class Packed(ABC):
    """What workers are sent, packed once for the whole run, and what the driver must know of its tiles."""

    subject: str  # for the names of tasks
    common: Parcel
    parcels: list[Parcel]  # one for each shard
    holdings: list[str]  # likewise, in words
    tiles: int
    sends_shocks = False
    scenario_bytes = 0  # that pass between a worker and the driver, through Dask

    def __init__(self, folder: Path | None) -> None:
        """Workers can read the files in `folder`."""
        self.run, self._packer = uuid.uuid4().hex, Packer(folder)
        self.arrived = threading.Event()  # once the last shard has reached a worker

    @abstractmethod
    def graph(self, caller: Caller, threads: Mapping[str, int], only: list[str] | None, tiles: int) -> Graph:
        """Send it to the cluster."""

    @abstractmethod
    def label(self, scenario: int) -> str: ...

    @abstractmethod
    def described(self, tile: Tile) -> str:
        """In the plural."""

    @abstractmethod
    def case(self, tile: Tile, hangs: bool) -> culprits.Case:
        """A tile that keeps failing, for a search of its instruments."""

    def close(self) -> None:
        self._packer.close()


class PackedJob(Packed):
    def __init__(self, job: Job, plan: Plan, output: tuple[Path, Places] | None) -> None:
        """Workers that can write the `output` can read the driver's other files too."""
        super().__init__(output[0].parent if output else None)
        self.job, self.tiles, self.is_local = job, len(plan.tiling), output is not None
        book, source, compute = job.portfolio.book, job.scenarios, job.config.compute
        self.sends_shocks = source.readable_by == "driver" or (source.readable_by == "host" and not output)
        self.scenario_bytes = (
            0 if output else plan.contents.scenario_bytes + 8 * len(source.columns) * self.sends_shocks
        )
        scenarios = None if self.sends_shocks else replace(source, labels=None)
        settings = compute.settings, compute.device, compute.tile_timeout
        self.common = self._packer.packed(
            tasks.Common(book.signals, book.credit, job.coverage.layout, *settings, scenarios, output)
        )
        self.shared_rows = shared_rows(job.groups, plan.shard)
        packed = cut_book(book, job.groups, plan.shard, self._pack)
        self.shards, self.parcels = [each[0] for each in packed], [each[1] for each in packed]
        self.subject = f"{len(book):,} instruments of {job.config.path.stem}"
        self.holdings = [_holdings(shard) for shard in self.shards]

    def _pack(self, shard: Shard) -> tuple[Shard, Parcel]:
        """The driver keeps a shard without its legs."""
        parcel = self._packer.packed(replace(shard, book=replace(shard.book, signals=(), credit=None)))
        return replace(shard, book=replace(shard.book, legs=())), parcel

    def start_preparing(self, pool: WorkerPool) -> None:
        """Where every worker will need every shard, it need not wait for Dask to say so."""
        if len(self.parcels) <= (_MOST_DEALT_SHARDS if pool.has_one_worker else 1):
            inputs = [{"common": self.common, "shard": each} for each in self.parcels]
            parcels = self._packer.packed(inputs, always_spooled=True)
            pool.run_early(tasks.__name__, tasks.prepare_early.__name__, self.run, parcels)

    def shocks(self, tile: Tile) -> Parcel:
        return self._packer.packed(tile.shocks(self.job.scenarios))

    def graph(self, caller: Caller, threads: Mapping[str, int], only: list[str] | None, tiles: int) -> Graph:
        return TileGraph(self, caller, threads, only, tiles)

    def label(self, scenario: int) -> str:
        return self.job.scenarios.label(scenario)

    def described(self, tile: Tile) -> str:
        return "scenarios {} to {}".format(*map(self.label, tile.scenarios[[0, -1]]))

    def case(self, tile: Tile, hangs: bool) -> culprits.Case:
        return culprits.Case.of(self.job, tile.shocks(self.job.scenarios), hangs)


def _holdings(shard: Shard) -> str:
    """Which instruments it has, for its tasks' names."""
    ids, groups = shard.book.ids, shard.groups
    if len(ids) < 2:
        return f"instrument {''.join(ids)}"
    if len(ids) <= 4:
        return f"instruments {', '.join(ids)}"
    if shard.instruments[-1] - shard.instruments[0] == len(ids) - 1:
        return f"instruments {ids[0]} to {ids[-1]}"
    whole = [groups.names[row] for row in np.flatnonzero(shard.is_whole).tolist()] or groups.names
    within = f", in {' to '.join(dict.fromkeys([whole[0], whole[-1]]))}" if whole else ""
    return f"{len(ids):,} instruments from {ids[0]} to {ids[-1]}{within}"


class Graph(ABC):
    """The tasks that Dask has been given. Closing it withdraws them all.

    Dask runs a task where its inputs are, and does not know that a worker must first prepare a shard. So
    the shards are dealt round the workers that are there, as hints. Dask places and steals from there.
    """

    _prepare: Callable[..., None]  # the task that readies a shard on a worker

    def __init__(
        self,
        packed: Packed,
        caller: Caller,
        threads: Mapping[str, int],
        only: list[str] | None,
        tiles: int,
    ) -> None:
        """`threads` are each usable worker's. `only` keeps tasks from the rest. `tiles` come at once."""
        self._packed, self._caller, self.only = packed, caller, only
        self._options: dict[str, Any] = {"workers": only, "retries": _RETRIES}
        self._futures: set[Future] = set()
        [self._common] = self._held(self._send("common", ["market"], [packed.common]))
        self._copies: list[list[list[Future]]]  # for each shard, the inputs of each of its copies
        if len(packed.parcels) <= _MOST_DEALT_SHARDS:
            # Tasks with one input wait in Dask's queue for any worker, if they are over twice the threads.
            self._deal(list(threads), len(packed.parcels) == 1 and tiles > 2 * sum(threads.values()))
        else:
            shards = self._held(self._send("shard", packed.holdings, packed.parcels))
            self._copies = [[[self._common, shard]] for shard in shards]
        self._copies[-1][0][-1].add_done_callback(lambda _: packed.arrived.set())

    def _send(self, what: str, details: Sequence[str], parcels: list[Parcel]) -> list[Future]:
        names = [(f"send {self._packed.subject}", detail) for detail in details]
        return self._caller.map(dict, names, [[(what, parcel)] for parcel in parcels], workers=self.only)

    def _deal(self, workers: list[str], is_queued: bool) -> None:
        packed, count = self._packed, len(self._packed.parcels)
        self._copies = [[] for _ in range(count)]
        for seat in range(max(count, len(workers))):
            number, worker = seat % count, workers[seat % len(workers)] if workers else None
            hint: dict[str, Any] = {
                "workers": worker,
                "allow_other_workers": bool(worker) and not self.only,
                "priority": _AHEAD,
            }
            copies, holdings = self._copies[number], packed.holdings[number]
            if 0 < seat == len(workers) < count and isinstance(packed.parcels[number], np.ndarray):
                # Dask would put the other shards in one message with each worker's first, and so delay it.
                with suppress(Exception):
                    self._copies[seat - 1][0][0].exception(_FIRST_SHARDS_SECONDS)
            # Shards go one by one, so that the first is prepared while the others travel. Each waits for
            # the common parcel, since Dask never starts a hinted task that became ready with no worker there.
            verb, shard = ("copy", copies[0][0]) if copies else ("send", {"shard": packed.parcels[number]})
            if not (copies and is_queued):
                name = (f"{verb} {packed.subject}", holdings)
                copies.append(
                    self._held(self._caller.map(operator.or_, [name], [self._common], [shard], **hint))
                )
            # So that none waits for a pilot to end, or for the last shard to be sent.
            if len(workers) > 1 and seat < 2 * len(workers):
                source = Source(packed.run, number, copies[-1][0].key)
                call = Call((f"prepare {packed.subject}", holdings), self._prepare, (source,), copies[-1])
                self._held(self._caller.submit([call], **hint))

    def _held(self, futures: list[Future]) -> list[Future]:
        self._futures.update(futures)
        return futures

    @abstractmethod
    def submit(self, tiles: Sequence[Tile], wanted: Wanted, on_task: Callable[[Tile], None]) -> list[Future]:
        """Gives each tile's future. In a cut book `on_task` hears of each task, on another thread."""

    def release(self, future: Future) -> None:
        self._futures.discard(future)
        future.release()

    def close(self) -> None:
        for future in self._futures.copy():
            self.release(future)


class TileGraph(Graph):
    _packed: PackedJob
    _prepare = staticmethod(tasks.prepare)
    _shares: tuple[Wanted, list[Wanted]] | None = None

    def submit(self, tiles: Sequence[Tile], wanted: Wanted, on_task: Callable[[Tile], None]) -> list[Future]:
        packed, is_whole = self._packed, len(self._packed.shards) == 1
        if self._shares is None or self._shares[0] is not wanted:
            self._shares = wanted, [shard.share_of(wanted) for shard in packed.shards]
        calls, verb = [], "price" if tiles[0].stride == 1 else "pilot"
        for tile in tiles:
            shocks: list[Any] = []
            if packed.sends_shocks:
                parcel = packed.shocks(tile)
                shocks = [{"shocks": parcel}] if is_whole else self._send("shocks", [_span(tile)], [parcel])
            for number, (copies, share) in enumerate(zip(self._copies, self._shares[1], strict=True)):
                inputs, name = copies[tile.number % len(copies)], (f"{verb} {packed.subject}", _span(tile))
                arguments = Source(packed.run, number, inputs[0].key), tile, share, is_whole
                calls.append(
                    Call((*name, packed.holdings[number]), tasks.price, arguments, [*inputs, *shocks])
                )
        priced = self._held(self._caller.submit(calls, **self._options))
        if is_whole:
            return priced
        by_tile = [priced[at : at + len(packed.shards)] for at in range(0, len(priced), len(packed.shards))]
        finished = self._held(self._merges(tiles, wanted, by_tile))

        def let_go(tile: Tile, done: Future) -> None:
            self.release(done)  # so that a partial result lasts only until it is merged
            on_task(tile)

        for tile, futures in zip(tiles, by_tile, strict=True):
            for future in futures:
                future.add_done_callback(partial(let_go, tile))
        return finished

    def _merges(self, tiles: Sequence[Tile], wanted: Wanted, by_tile: list[list[Future]]) -> list[Future]:
        packed, options = self._packed, {**self._options, "priority": _AHEAD}
        names = [(f"merge {packed.subject}", _span(tile)) for tile in tiles]
        while len(by_tile[0]) > FAN_IN:
            calls = [
                Call(name, tasks.merge, (), batch)
                for name, own in zip(names, by_tile, strict=True)
                for batch in in_batches(own)
            ]
            merged, each = self._caller.submit(calls, **options), len(calls) // len(tiles)
            by_tile = [merged[at : at + each] for at in range(0, len(merged), each)]
        wanted = Wanted(
            groups=wanted.groups, windows=wanted.windows and wanted.windows.among(packed.shared_rows)
        )
        source = Source(packed.run, 0, self._common.key)
        common: object = self._common if packed.is_local else {}
        calls = [
            Call(name, tasks.finish, (source, tile, wanted), [common, *own])
            for name, tile, own in zip(names, tiles, by_tile, strict=True)
        ]
        return self._caller.submit(calls, **options)


def _span(tile: Tile) -> str:
    sample = f"1 in {tile.stride:,} of " if tile.stride > 1 else ""
    return f"{sample}scenarios {tile.start * tile.stride:,} to {tile.stop * tile.stride - 1:,}"
