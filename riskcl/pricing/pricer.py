"""A book on a device, ready to revalue under any block of scenarios."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.book.groups import Groups
from riskcl.book.legs import Book
from riskcl.kernels.device.description import Device
from riskcl.kernels.draws import Shocks
from riskcl.kernels.tails import DeviceTally, gather_sums, likely_room
from riskcl.market.shocks import ShockLayout
from riskcl.pricing.launcher import Launcher
from riskcl.pricing.outputs import NOTHING, NotFinite, Priced, Wanted
from riskcl.pricing.settings import Settings
from riskcl.risk.windows import INSIDE, Tally, Windows

_MANY_SCENARIOS = 500_000
_HOST_TALLY_SCENARIOS = 4096  # at a time, on a device without float64


class Pricer:
    """A scenario's results depend on that scenario alone, whatever block it comes in. Thread-safe."""

    def __init__(
        self,
        device: Device,
        book: Book,
        layout: ShockLayout,
        groups: Groups | None = None,
        settings: Settings | None = None,
        scenarios: int = 0,
    ) -> None:
        """With very many `scenarios` to come, it lays out every rung's nodes at once, side by side."""
        self._device, self._book, self._layout, self._settings = device, book, layout, settings or Settings()
        groups = Groups.of([], len(book)) if groups is None else groups
        self._launcher = Launcher(device, book, layout, groups, self._settings, scenarios >= _MANY_SCENARIOS)

    def lay_out(self, shocks: Shocks) -> None:
        """Do now the preparing that is otherwise left to the first pricing of such scenarios."""
        self._launcher.within_memory(lambda: self._launcher.lay_out(shocks))

    def price(self, shocks: Shocks, kept: Ints = NOTHING, *, reuse: bool = False) -> Priced:
        """Every sum, with the P&L of the `kept` instruments."""
        return self.reduce(shocks, Wanted(kept), reuse=reuse)

    def reduce(self, shocks: Shocks, wanted: Wanted, *, reuse: bool = False) -> Priced:
        """With `reuse` the arrays may be pinned memory, which this thread's next such call overwrites."""
        windows, launcher = wanted.windows, self._launcher
        if windows is not None and not launcher.runtime.device.has_double:
            priced = self.reduce(shocks, replace(wanted, windows=None))
            return replace(priced, tally=self._tallied_on_host(shocks, windows))
        room = likely_room(windows, len(shocks)) if windows else None
        priced, tally = launcher.within_memory(lambda: self._price(shocks, wanted, room, reuse))
        if not (finite := np.isfinite(priced.sums[-1])).all():
            raise self._not_finite(shocks, int(np.argmin(finite)))
        return replace(priced, tally=tally.result() if tally else None)

    def _tallied_on_host(self, shocks: Shocks, windows: Windows) -> Tally:
        parts = (
            shocks[at : at + _HOST_TALLY_SCENARIOS] for at in range(0, len(shocks), _HOST_TALLY_SCENARIOS)
        )
        wanted = Wanted(groups=windows.rows)
        return Tally.added([Tally.of(self.reduce(part, wanted).sums[:-1], windows) for part in parts])

    def weighted(self, shocks: Shocks, weights: Floats) -> Floats:
        """Each instrument's weighted sums of P&L over the scenarios: a row for each row of weights."""
        everything = np.arange(len(self._book))

        def weigh() -> Floats:
            total = np.zeros((len(weights), len(everything)))
            for part, block in self._launcher.blocks(shocks, everything):
                total += self._launcher.kernels.weigh(block.cube, len(everything), weights[:, part])
            return total

        total = self._launcher.within_memory(weigh)
        if not np.isfinite(total).all():
            self.price(shocks)  # raises, naming the scenario
        return total

    def _price(
        self, shocks: Shocks, wanted: Wanted, room: Ints | None, reuse: bool
    ) -> tuple[Priced, DeviceTally | None]:
        launcher, runtime = self._launcher, self._launcher.runtime
        started = runtime.queues.clock()
        prepared_before, kept = launcher.layout_seconds + runtime.build_seconds, wanted.kept
        rows = None if wanted.groups is None else np.append(wanted.groups, launcher.sum_count - 1)
        sums = np.zeros((launcher.sum_count if rows is None else len(rows), 0))
        worst, cube = launcher.worst_start, np.zeros((len(kept), 0), launcher.dtype)
        tally = None if wanted.windows is None or room is None else DeviceTally(runtime, wanted.windows, room)
        for part, block in launcher.blocks(shocks, kept):
            whole = block.length == len(shocks)
            names = ("sums", "cube") if whole and reuse else ("", "")
            if tally:
                tally.add(block.sums, block.length)
            listed = block.sums if rows is None else gather_sums(runtime, block.sums, rows, block.length)
            block_sums = runtime.download_sums(listed, len(sums), block.length, names[0])
            block_cube = runtime.download(block.cube, (len(kept), block.length), launcher.dtype, names[1])
            worst = np.minimum(worst, runtime.download(block.worst, worst.shape, launcher.dtype))
            if whole:
                sums, cube = block_sums, block_cube
                continue
            if part.start == 0:
                sums, cube = (
                    np.empty((len(sums), len(shocks))),
                    np.empty((len(kept), len(shocks)), launcher.dtype),
                )
            sums[:, part], cube[:, part] = block_sums, block_cube
        if tally and not tally.download():  # as where the scenarios come sorted
            return self._price(shocks, wanted, tally.counts[..., INSIDE].ravel(), reuse)
        warnings = launcher.take_warnings()
        preparing = launcher.layout_seconds + runtime.build_seconds - prepared_before
        seconds = {"device": runtime.queues.clock() - started - preparing, "prepare": preparing}
        # Adding also clears a zero's sign, which would depend on the order of comparison.
        worst = (worst + launcher.time_pnl).astype(np.float64) + 0.0
        return Priced(sums, worst, cube, None, warnings, seconds, frozenset([self._device.kind])), tally

    def _not_finite(self, shocks: Shocks, scenario: int) -> NotFinite:
        # Point by point, since on shared nodes a row that is not finite spoils its neighbours too.
        settings = replace(self._settings, shared_nodes=False)
        pointwise = Pricer(self._device, self._book, self._layout, None, settings)
        everything, one = np.arange(len(self._book)), shocks[scenario : scenario + 1]
        priced, _ = pointwise._launcher.within_memory(
            lambda: pointwise._price(one, Wanted(everything), None, False)
        )
        guilty = np.flatnonzero(~np.isfinite(priced.cube[:, 0])).tolist()
        return NotFinite([self._book.ids[index] for index in guilty] or ["the book"], scenario)
