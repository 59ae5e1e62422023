"""A book on a device, ready to revalue under any block of scenarios."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Array, Floats, Ints
from riskcl.book.groups import Groups
from riskcl.book.legs import Book
from riskcl.errors import InputError, listing
from riskcl.kernels.device.description import Device
from riskcl.market.shocks import ShockLayout
from riskcl.pricing.launcher import Launcher, Shocks
from riskcl.pricing.settings import Settings

_NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Priced:
    sums: Floats  # (each group, then the total) x scenario
    worst: Floats  # by instrument
    cube: Array  # kept instrument x scenario, in the run's precision
    warnings: dict[str, Ints]  # the instruments that each applies to
    device_seconds: float  # drawing, launches and copies
    prepare_seconds: float  # building kernels and laying out the book, on first use


class NotFinite(InputError):
    """Some P&L is NaN or infinite. `scenario` is its position in the block that was priced."""

    def __init__(self, ids: list[str], scenario: int, label: object = None) -> None:
        super().__init__(
            f"the P&L of {listing(ids)} is not finite in scenario {scenario if label is None else label};"
            " check that scenario's shocks, and their units"
        )
        self.ids, self.scenario, self.label = ids, scenario, label

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return NotFinite, (self.ids, self.scenario, self.label)


class Pricer:
    """A scenario's results depend on that scenario alone, whatever block it comes in. Thread-safe."""

    def __init__(
        self,
        device: Device,
        book: Book,
        layout: ShockLayout,
        groups: Groups | None = None,
        settings: Settings | None = None,
    ) -> None:
        self._device, self._book, self._layout, self._settings = device, book, layout, settings or Settings()
        groups = Groups.of([], len(book)) if groups is None else groups
        self._launcher = Launcher(device, book, layout, groups, self._settings)

    def price(self, shocks: Shocks, kept: Ints = _NOTHING, *, reuse: bool = False) -> Priced:
        """Sums and worst P&L, with the P&L of the `kept` instruments, which must be distinct.

        With `reuse` the arrays may be pinned memory, which this thread's next such call overwrites.
        """
        priced = self._launcher.within_memory(lambda: self._price(shocks, kept, reuse))
        if not (finite := np.isfinite(priced.sums[-1])).all():
            raise self._not_finite(shocks, int(np.argmin(finite)))
        return priced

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

    def _price(self, shocks: Shocks, kept: Ints, reuse: bool) -> Priced:
        launcher, runtime, started = self._launcher, self._launcher.runtime, time.perf_counter()
        prepared_before = launcher.layout_seconds + runtime.build_seconds
        sums, cube = np.zeros((launcher.sum_count, 0)), np.zeros((len(kept), 0), launcher.dtype)
        worst = launcher.worst_start
        for part, block in self._launcher.blocks(shocks, kept):
            whole = block.length == len(shocks)
            names = ("sums", "cube") if whole and reuse else ("", "")
            block_sums = runtime.download_sums(block.sums, launcher.sum_count, block.length, names[0])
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
        warnings = launcher.take_warnings()
        preparing = launcher.layout_seconds + runtime.build_seconds - prepared_before
        worst = worst.astype(np.float64) + 0.0  # a zero's sign would depend on the order of comparison
        return Priced(sums, worst, cube, warnings, time.perf_counter() - started - preparing, preparing)

    def _not_finite(self, shocks: Shocks, scenario: int) -> NotFinite:
        # Point by point, since on shared nodes a row that is not finite spoils its neighbours too.
        settings = replace(self._settings, shared_nodes=False)
        pointwise = Pricer(self._device, self._book, self._layout, None, settings)
        everything, one = np.arange(len(self._book)), shocks[scenario : scenario + 1]
        pnl = pointwise._launcher.within_memory(lambda: pointwise._price(one, everything, False)).cube[:, 0]
        guilty = np.flatnonzero(~np.isfinite(pnl)).tolist()
        return NotFinite([self._book.ids[index] for index in guilty] or ["the book"], scenario)
