"""The pricing of a job, on whichever cluster it has: any pilots, and then every tile that is not saved."""

from __future__ import annotations

from riskcl.io.results.blocks import Tiling
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.job.loading import Job
from riskcl.job.outcome import ranking_of
from riskcl.job.plan import Plan
from riskcl.pricing.outputs import NOTHING, Wanted
from riskcl.risk.tails import Measures
from riskcl.risk.windows import Tally, Windows, pilot_strides, windowed_measures
from riskcl.scheduler.driver import Driver
from riskcl.scheduler.progress import Progress
from riskcl.scheduler.tasks import PricedTile, Tile
from riskcl.timing import Timings


class Rounds:
    def __init__(
        self,
        job: Job,
        plan: Plan,
        checkpoint: Checkpoint,
        driver: Driver,
        progress: Progress,
        timings: Timings,
    ) -> None:
        self._job, self._plan, self._checkpoint = job, plan, checkpoint
        self._driver, self._progress, self._timings = driver, progress, timings
        self._has_passed = False  # over all the scenarios

    def run(self) -> Measures | None:
        """Gives the groups' measures, where their P&L is not stored."""
        job, checkpoint, count = self._job, self._checkpoint, self._job.scenarios.count
        windows = checkpoint.windows
        pilots = (
            sum(count // stride for stride in pilot_strides(count))
            if self._plan.is_tallied and not windows
            else 0
        )
        saved = sum(len(tile) for tile in self._tiles(1) if tile.number in checkpoint.checksums)
        self._progress.begin(count + pilots, saved, len(job.portfolio.book))
        if self._plan.is_tallied:
            return windowed_measures(len(job.groups), ranking_of(job), self._tally, windows)
        self._price_all(Wanted(job.cube, None if self._plan.contents.groups else NOTHING))
        return None

    def _tiles(self, stride: int) -> list[Tile]:
        tiling = Tiling(self._job.scenarios.count // stride, self._plan.tiling.width)
        return [Tile(number, *tiling.bounds(number), stride) for number in range(len(tiling))]

    def _tally(self, stride: int, windows: Windows) -> Tally:
        if stride > 1:
            tallies = {}

            def keep(tile: Tile, result: PricedTile) -> None:
                assert result.priced.tally
                tallies[tile.number] = result.priced.tally
                self._timings.add(result.priced.seconds)

            self._driver.price(self._tiles(stride), Wanted(NOTHING, NOTHING, windows), keep)
            if len(tallies) == 1:
                return tallies[0]
        else:
            if self._has_passed:
                self._progress.say("A pilot misjudged some group's VaR, so every scenario is priced again")
                self._progress.begin(self._job.scenarios.count, 0, len(self._job.portfolio.book))
            self._checkpoint.use_windows(windows)
            self._price_all(Wanted(self._job.cube, NOTHING, windows))
            tallies, self._has_passed = self._checkpoint.tallies, True
        return Tally.added([tallies[number] for number in sorted(tallies)])

    def _price_all(self, wanted: Wanted) -> None:
        missing = [tile for tile in self._tiles(1) if tile.number not in self._checkpoint.checksums]
        self._driver.price(missing, wanted, self._store)

    def _store(self, tile: Tile, result: PricedTile) -> None:
        checksums, priced = result.checksums, result.priced
        if checksums is None:
            checksums = self._checkpoint.blocks.write(tile.number, priced.sums, priced.cube)
        self._checkpoint.record(tile.number, checksums, priced)
        self._timings.add(priced.seconds)
