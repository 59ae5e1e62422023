"""The P&L of some groups when one module alone is shocked. With a horizon, it excludes that of time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from riskcl.analysis.run import Run
from riskcl.arrays import Floats, Ints, sum_lists
from riskcl.book.groups import Groups
from riskcl.book.legs import Book, Formulas, Legs, Payments, Projections
from riskcl.kernels.draws import Shocks
from riskcl.market.factors import CREDIT
from riskcl.market.signals import Signal
from riskcl.pricing.outputs import NOTHING, Wanted

if TYPE_CHECKING:
    from riskcl.pricing.pricer import Pricer

_MOST_THREADS = 8


class Alone:
    """A module, with the part of some rows of the sums that it moves. The rows ascend."""

    def __init__(self, run: Run, names: Collection[str], instruments: Ints, rows: Ints) -> None:
        self._run, self._names, self._instruments = run, names, instruments
        self._groups: Groups | None = None
        self.moved, self.wanted = np.arange(1), NOTHING  # `moved` are positions among `rows`
        if len(rows) > 1:
            self._groups, own = run.groups.take(instruments)
            self.moved, self.wanted = (
                np.flatnonzero(np.isin(rows, own)),
                np.flatnonzero(np.isin(own[:-1], rows)),
            )

    def pricer(self, scenarios: int = 0) -> Pricer:
        run, layout = self._run, self._run.model.layout
        # The other names borrow from no name. Zeroing their columns would also stop those that they lend to.
        still = {name: "" for name in run.dependents if name not in self._names}
        book = _responding(replace(run.model.book.take(self._instruments), today=None), self._names)
        return run.pricer_of(book, replace(layout, lent={**layout.lent, **still}), self._groups, scenarios)


def modules_alone(
    run: Run, rows: Ints, modules: Mapping[str, Sequence[str]] | None = None
) -> dict[str, Alone]:
    """Those that move any of the rows, in order. `modules` gives their names, by default the run's."""
    is_member, groups = np.zeros(len(run.model.book), bool), run.groups
    leaves = np.concatenate([groups.leaves[groups.starts[row] : groups.starts[row + 1]] for row in rows])
    is_member[np.isin(groups.leaf, leaves)] = True
    found = {}
    for module, names in (run.shocked_names if modules is None else modules).items():
        users = np.unique(np.concatenate([run.dependents[name] for name in names]))
        if len(users := users[is_member[users]]):
            found[module] = Alone(run, set(names), users, rows)
    return found


def price_alone(
    run: Run, modules: dict[str, Alone], scenarios: Ints, take: Callable[[str, slice, Floats], None]
) -> None:
    """`take` borrows each module's P&L, `moved` x scenario, in each part of `scenarios`, which ascend.

    It gets a module's parts in order, but several modules' at once. The scenarios are read only once.
    """

    def price(part: slice, shocks: Shocks, pricer: Future[Pricer]) -> None:
        alone = modules[module := pricers[pricer]]
        with run.naming(scenarios[part]):
            priced = pricer.result().reduce(shocks, Wanted(groups=alone.wanted), reuse=True)
        take(module, part, priced.sums[: len(alone.moved)])

    if not modules:
        return
    with ThreadPoolExecutor(run.device.queues) as pricing, ThreadPoolExecutor(_MOST_THREADS) as preparing:
        pricers = {preparing.submit(alone.pricer, len(scenarios)): name for name, alone in modules.items()}
        for block in run.blocks(scenarios, max(len(alone.moved) for alone in modules.values())):
            # Each starts when it is ready, so the device prices some while others are laid out.
            list(pricing.map(partial(price, *block), as_completed(pricers)))


def pnl_alone(run: Run, modules: dict[str, Alone], scenarios: Ints) -> dict[str, Floats]:
    """Of modules on one row, in some scenarios, which ascend."""
    pnl = {module: np.empty(len(scenarios)) for module in modules}
    price_alone(run, modules, scenarios, lambda module, part, own: np.copyto(pnl[module][part], own[0]))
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
