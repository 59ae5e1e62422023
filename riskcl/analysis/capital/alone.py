"""The P&L of some groups when one module alone is shocked. With a horizon, it excludes that of time."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from riskcl.analysis.run import Run
from riskcl.arrays import Floats, Ints, in_threads, sum_lists
from riskcl.book.groups import Groups
from riskcl.book.legs import Book, Formulas, Legs, Payments, Projections
from riskcl.market.factors import CREDIT
from riskcl.market.signals import Signal
from riskcl.pricing.outputs import NOTHING, Wanted

if TYPE_CHECKING:
    from riskcl.kernels.draws import Shocks
    from riskcl.pricing.pricer import Pricer


class Alone:
    """A module, with the part of some rows of the sums that it moves. The rows ascend."""

    def __init__(self, run: Run, names: Collection[str], instruments: Ints, rows: Ints) -> None:
        self._run, self._names, self._instruments = run, names, instruments
        self._groups: Groups | None = None
        self.moved, self._wanted = np.arange(1), NOTHING  # `moved` are positions among `rows`
        if len(rows) > 1:
            self._groups, own = run.groups.take(instruments)
            self.moved, self._wanted = (
                np.flatnonzero(np.isin(rows, own)),
                np.flatnonzero(np.isin(own[:-1], rows)),
            )

    @cached_property
    def pricer(self) -> Pricer:
        run, layout = self._run, self._run.model.layout
        # The other names borrow from no name. Zeroing their columns would also stop those that they lend to.
        still = {name: "" for name in run.dependents if name not in self._names}
        book = _responding(replace(run.model.book.take(self._instruments), today=None), self._names)
        return run.pricer_of(book, replace(layout, lent={**layout.lent, **still}), self._groups)

    def pnl(self, shocks: Shocks) -> Floats:
        """`moved` x scenario. This thread's next pricing overwrites it."""
        return self.pricer.reduce(shocks, Wanted(groups=self._wanted), reuse=True).sums[: len(self.moved)]


def modules_alone(
    run: Run, rows: Ints, modules: Mapping[str, Sequence[str]] | None = None
) -> dict[str, Alone]:
    """Those that move any of the rows, in order. `modules` gives their names, by default the run's."""
    run.device  # noqa: B018 (first, so that the book is read while it opens)
    is_member, groups = np.zeros(len(run.model.book), bool), run.groups
    leaves = np.concatenate([groups.leaves[groups.starts[row] : groups.starts[row + 1]] for row in rows])
    is_member[np.isin(groups.leaf, leaves)] = True
    found = {}
    for module, names in (run.shocked_names if modules is None else modules).items():
        users = np.unique(np.concatenate([run.dependents[name] for name in names]))
        if len(users := users[is_member[users]]):
            found[module] = Alone(run, set(names), users, rows)
    return found


def priced_alone(run: Run, modules: dict[str, Alone], scenarios: Ints) -> Iterator[tuple[str, slice, Floats]]:
    """Each module's P&L in each part of `scenarios`, which ascend. They are read only once."""
    if not modules:
        return
    in_threads(lambda alone: alone.pricer, modules.values())
    for part, shocks in run.blocks(scenarios, max(len(alone.moved) for alone in modules.values())):
        for module, alone in modules.items():
            with run.naming(scenarios[part]):
                pnl = alone.pnl(shocks)
            yield module, part, pnl


def pnl_alone(run: Run, modules: dict[str, Alone], scenarios: Ints) -> dict[str, Floats]:
    """Of modules on one row, in some scenarios, which ascend."""
    pnl = {module: np.empty(len(scenarios)) for module in modules}
    for module, part, (own,) in priced_alone(run, modules, scenarios):
        pnl[module][part] = own
    return pnl


def time_pnl(run: Run) -> Floats | None:
    """Of each row of the sums under no shock, if the run has a horizon."""
    book = run.model.book
    return None if book.today is None else run.groups.sums(book.time_pnl())


def _responding(book: Book, names: Collection[str]) -> Book:
    """A book with the same P&L while only these names move, and with less to price.

    A leg of which only the scale moves, such as any foreign one under FX shocks, is as good as cash.
    """
    if CREDIT in names:  # a default settles against all of a holding's legs
        return book
    book = book.without_credit()
    is_moved = np.array([any(name in names for name, _ in signal.terms) for signal in book.signals])
    kept: list[Legs] = []
    for legs in book.legs:
        if isinstance(legs, Formulas):
            is_priced = sum_lists(is_moved[legs.read_signal].astype(float), legs.read_starts) > 0
        else:
            assert isinstance(legs, Payments | Projections)
            is_priced = is_moved[legs.curve if isinstance(legs, Payments) else legs.projection]
        if is_priced.any():
            kept.append(legs.take(is_priced))
        values = legs.base_values()
        if count := len(scaled := np.flatnonzero(~is_priced & is_moved[legs.scale] & (values != 0))):
            no_curve, starts = np.full(count, len(book.signals)), np.arange(count + 1)
            owner, scale = legs.instrument[scaled], legs.scale[scaled]
            kept.append(Payments(owner, scale, no_curve, starts, np.zeros(count), values[scaled]))
    payments = [legs for legs in kept if isinstance(legs, Payments)]
    others = [legs for legs in kept if not isinstance(legs, Payments)]
    joined = [Payments.join(payments)] if payments else []
    return replace(book, signals=[*book.signals, Signal.of("curve", [])], legs=[*joined, *others])
