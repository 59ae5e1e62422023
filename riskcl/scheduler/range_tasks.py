"""A further pass over the scenarios, which counts those outside the range of each proxy's fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.book.groups import Groups
from riskcl.instruments.fit_ranges import FIT_RANGE, Outside, RangeCounter
from riskcl.io.results.blocks import Places
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.job.loading import Job
from riskcl.job.plan import Plan
from riskcl.pricing.outputs import Wanted
from riskcl.risk.measures import tail_length, worst_scenarios
from riskcl.scheduler import tasks
from riskcl.scheduler.calls import Call, Caller
from riskcl.scheduler.cluster.roster import Roster
from riskcl.scheduler.driver import Driver
from riskcl.scheduler.graph import Graph, PackedJob, TileGraph
from riskcl.scheduler.progress import Progress
from riskcl.scheduler.tasks import Source, Tile

if TYPE_CHECKING:
    from distributed import Future


def count_outside(
    job: Job,
    plan: Plan,
    checkpoint: Checkpoint,
    output: tuple[Path, Places] | None,
    roster: Roster,
    progress: Progress,
) -> Outside | None:
    """Once every tile is in, since the tails are the total's. None if no proxy states a range."""
    if (counter := RangeCounter.of(job.portfolio.book)) is None:
        return None
    count, settings, book = job.scenarios.count, job.config.output, counter.book
    levels = () if job.scenarios.is_stress else settings.confidence
    lengths = [tail_length(count, confidence, settings.tail_rule) for confidence in levels]
    sizes = np.array([count, *lengths])
    counts = np.zeros((len(sizes), len(book)))
    if FIT_RANGE.warning in checkpoint.warnings:  # or else pricing met no scenario outside
        worst = worst_scenarios(checkpoint.blocks.sum_row(-1), max(lengths, default=1))
        own = replace(job, portfolio=replace(job.portfolio, book=book), groups=Groups.of([], len(book)))
        tiles = [Tile(number, *plan.tiling.bounds(number)) for number in range(len(plan.tiling))]
        packed = _PackedCounts(own, replace(plan, shard=np.zeros(len(book), np.int64)), output)
        packed.tails = [np.sort(worst[:length]) for length in lengths]
        progress.say("Counting the scenarios outside the ranges of the proxies' fits")
        progress.begin(count, 0, len(book))
        pnl: list[Floats] = []
        with closing(packed), closing(Driver(packed, roster, progress)) as driver:
            driver.price(tiles, Wanted(), lambda _, sums: pnl.append(sums))
        counts = sum(pnl, np.outer(sizes, book.base_values()))
    return counter.outside(counts, job.market)


class _PackedCounts(PackedJob):
    tails: list[Ints]  # each ascends

    def graph(self, caller: Caller, threads: Mapping[str, int], only: list[str] | None, tiles: int) -> Graph:
        return _CountGraph(self, caller, threads, only, tiles)


class _CountGraph(TileGraph):
    _packed: _PackedCounts

    def submit(self, tiles: Sequence[Tile], wanted: Wanted, on_task: Callable[[Tile], None]) -> list[Future]:
        packed, (copies,), calls = self._packed, self._copies, []
        for tile in tiles:
            inputs = copies[tile.number % len(copies)]
            tails = [own[slice(*np.searchsorted(own, [tile.start, tile.stop]))] for own in packed.tails]
            shocks = [{"shocks": packed.shocks(tile)}] if packed.sends_shocks else []
            name = "count scenarios outside the fits", packed.described(tile)
            arguments = Source(packed.run, 0, inputs[0].key), tile, tails
            calls.append(Call(name, tasks.summed, arguments, [*inputs, *shocks]))
        return self._held(self._caller.submit(calls, **self._options))
