"""Fixed-coupon bonds that the issuer may call or the holder may put, under one-factor Hull-White."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from riskcl.arrays import (
    Array,
    Dates,
    Floats,
    Ints,
    owners,
    ranges,
    search_lists,
    starts_of_owners,
    sum_lists,
    take_lists,
)
from riskcl.book.legs import LegKind
from riskcl.instruments.flows.bond_figures import BondFigures
from riskcl.instruments.flows.bond_flows import (
    QUOTE_COLUMNS,
    BondFlows,
    reject_price_with_spread,
    with_coupons,
)
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.schedule import FIXED_COUPON_COLUMNS, Schedule, live_schedule, schedule_columns
from riskcl.instruments.flows.to_legs import Items, add_formulas, add_payments
from riskcl.instruments.models.calls_on_the_way import add_aged_rights
from riskcl.instruments.models.hull_white import CALL, PAYMENT, Flows, Lattice, tilts
from riskcl.instruments.models.solve import solve
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.observables import Curves
from riskcl.instruments.product import DISCOUNTING, DatedProduct, register_product
from riskcl.instruments.stages import dates_before, seen_on
from riskcl.instruments.terms.columns import Date, Interest, Rate
from riskcl.instruments.terms.exercises import AT_PAR_FROM, exercises
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source
from riskcl.market.dates import dates_after

_BATCH = 500  # bonds whose grids the host holds at once
_SPREADS = (-0.25, 5.0)  # lower, and a called bond's value is lost in the rounding of its straight value
_HIGHEST_REVERSION = 1.0
_SHIFT = 1e-3  # for durations: a smaller one would show the lattice's cells in the convexity


@dataclass(frozen=True)
class _Grid:
    nodes: int
    steepest: float  # the largest tilt that it prices within 0.02 per 100
    cost: float
    cost_per_read: float

    def kind(self, is_aged: bool) -> LegKind:
        files = kernel_source("products/hull_white.cl", f"products/{'aged_' * is_aged}callable.cl")
        name = f"{'aged_' * is_aged}hull_white_{self.nodes}"
        return LegKind(
            name, f"#define NODES {self.nodes}\n{files}", self.cost, self.cost_per_read, gpu_width=1
        )


_GRIDS = (_Grid(65, 0.55, 35_000, 650), _Grid(129, 2.0, 500_000, 3_000))


@register_product
class CallableBond(DatedProduct):
    name = "callable_bond"
    bears_credit = True
    columns: ClassVar = {
        **DISCOUNTING,
        **schedule_columns(),
        **FIXED_COUPON_COLUMNS,
        **QUOTE_COLUMNS,
        "coupon": Interest(default=0.0, minimum=0),
        **dict.fromkeys(AT_PAR_FROM, Date()),
        "mean_reversion": Rate(required=True, minimum=0),
        "volatility": Rate(required=True, minimum=0, plausible=0.1),
    }
    side_tables = ("calls", "schedules")

    def schedule(self, trades: Trades) -> tuple[Trades, tuple[Schedule, Rows]]:
        trades.reject(
            trades["mean_reversion"] > _HIGHEST_REVERSION,
            "mean_reversion",
            "is above 1 a year; write it like 0.03 or 3%",
        )
        reject_price_with_spread(trades)
        trades, schedule = live_schedule(trades)
        return trades, (with_coupons(trades, schedule), exercises(trades, schedule))

    def calibrate(self, trades: Trades, schedule: Schedule, rights: Rows) -> dict[str, Floats]:
        return _Callables(trades, schedule, schedule["rate"], rights).calibrate()

    def analytics(
        self, trades: Trades, rule: YieldRule, schedule: Schedule, rights: Rows
    ) -> dict[str, Array]:
        bonds = _Callables(trades, schedule, schedule["rate"], rights)
        found = BondFigures(bonds, rule)
        figures = found.figures(bonds.rights_at_settlement(found.curves, found.settles), _SHIFT)
        worst = bonds.worst_yields(found, figures["yield"], figures["dirty_price"] / 100)
        return figures | {"yield_to_worst": worst, "spread_duration": figures["effective_duration"]}

    def add_legs(self, trades: Trades, schedule: Schedule, rights: Rows) -> None:
        bonds = _Callables(trades, schedule, schedule["rate"], rights)
        curves, options = bonds.add_straight(), np.zeros(len(trades))
        for chosen, flows, grid in bonds.batches():
            add = add_aged_rights if trades.elapsed else _add_options
            options[chosen] = add(
                trades.take(chosen), curves[chosen], flows, grid.nodes, grid.kind(trades.elapsed > 0)
            )
        bonds.add_claims()
        face = bonds.face()
        trades.note("calls and puts per 100", 100 * options / np.where(face > 0, face, 1))

    def add_path_legs(self, trades: Trades, dates: Dates, schedule: Schedule, rights: Rows) -> None:
        """It goes on where it is worth less than a call pays, and more than a put pays."""
        bonds = _Callables(trades, schedule, schedule["rate"], rights)
        curves, today = bonds.add_straight(), trades.valuation_date
        for chosen, flows, grid in bonds.batches():
            own, is_right = trades.take(chosen), flows.role != PAYMENT
            due = dates_after(today, flows.time[is_right])
            last = np.full(len(own), today)
            np.maximum.at(last, flows.owner[is_right], due)
            bond, date = dates_before(last, dates)
            held = seen_on(own.take(bond), date)
            _add_later_rights(
                held, curves[chosen[bond]], flows.of(bond, len(own)), date, held["quantity"], grid
            )

            reached = np.flatnonzero(is_right)[due <= dates[-1]]
            bond, date, sign = flows.owner[reached], due[due <= dates[-1]], flows.role[reached].astype(float)
            deciding, theirs = seen_on(own.take(bond), date, decides=True), curves[chosen[bond]]
            every, time = flows.of(bond, len(own)), flows.time[reached]
            at_risk = (every.role == PAYMENT) & (every.decided >= time[every.owner])
            view = every.owner[at_risk]
            add_payments(deciding, view, every.time[at_risk], sign[view] * every.amount[at_risk], theirs)
            add_payments(deciding, np.arange(len(bond)), time, -sign * flows.amount[reached], theirs)
            _add_later_rights(deciding, theirs, every, date, sign, grid)


@dataclass(frozen=True)
class _Callables(BondFlows):
    """A bond's payments, and the rights that may cut them short."""

    rights: Rows

    def add_straight(self) -> Curves:
        """Add the payments as if there were no rights, and give the curves that discount them."""
        trades, curves, owner, amount = self.trades, self.discounting(), self.schedule.owner, self.amounts()
        paid = amount != 0
        time = trades.years_to(self.schedule.payment[paid])
        add_payments(trades, owner[paid], time, (amount * trades["quantity"][owner])[paid], curves)
        return curves

    def batches(self) -> Iterator[tuple[Ints, Flows, _Grid]]:
        """Of the bonds that still have a right."""
        trades = self.trades
        for number, grid in enumerate(_GRIDS):
            bonds = np.flatnonzero((self._grid == number) & trades.usable)
            for first in range(0, len(bonds), _BATCH):
                chosen = bonds[first : first + _BATCH]
                yield chosen, self._flows.of(chosen, len(trades)), grid

    @cached_property
    def _flows(self) -> Flows:
        """The rights, and the payments that follow each bond's first."""
        trades, schedule, paid = self.trades, self.schedule, self.amounts()
        rights = self.rights
        forgone, amount = self._exercises(rights, trades.valuation_date)
        starts, owner = starts_of_owners(rights.owner, len(trades)), schedule.owner
        # Each period's first right that leaves it paid.
        later = search_lists(
            forgone.astype(float), starts[owner], starts[owner + 1], np.arange(0.5, len(owner), dtype=float)
        )
        at_risk = (later > starts[owner]) & (paid != 0)
        time = trades.years_to(rights["date"])
        columns = (
            (owner[at_risk], rights.owner),
            (np.full(at_risk.sum(), PAYMENT), rights["role"]),
            (trades.years_to(schedule.payment[at_risk]), time),
            (time[later[at_risk] - 1], time),
            (paid[at_risk], amount),
        )
        joined: list[Array] = [np.concatenate(pair) for pair in columns]
        # The order of the walk: back in time, and at each date the payments before the rights.
        order = np.lexsort((-joined[3], joined[0]))
        return Flows(*(column[order] for column in joined))

    @cached_property
    def _grid(self) -> Ints:
        """Each bond's place in _GRIDS, or -1 if it has no right left."""
        trades, flows = self.trades, self._flows
        steepest = np.full(len(trades), -1.0)
        np.maximum.at(steepest, flows.owner, tilts(flows, trades["mean_reversion"], trades["volatility"]))
        trades.reject(
            steepest > _GRIDS[-1].steepest,
            "volatility",
            lambda at: (
                f"is above {trades['volatility'][at] * _GRIDS[-1].steepest / steepest[at]:.3g}, the most that"
                " can be priced for this bond; give the short rate's normal volatility, like 0.01 or 100bp"
            ),
        )
        return np.where(steepest < 0, -1, np.searchsorted([grid.steepest for grid in _GRIDS], steepest))

    def _spreads(self, curves: Curves, dirty: Floats) -> Floats:
        """At which what the buyer gets, with the rights, is worth `dirty` on the settlement date."""
        trades, schedule = self.trades, self.schedule
        spreads = super()._spreads(curves, dirty)
        time, settles = trades.years_to(schedule.payment), trades.years_to(self.settlement)
        bought = self.bought(self.settlement) * curves.discount(time, schedule.owner)
        target = np.log(dirty) - curves.exponent(settles)

        def solved(chosen: Ints, flows: Flows, lattice: Lattice) -> Floats:
            starts, periods = take_lists(schedule.starts, chosen)
            owner, present = owners(starts), flows.amount * curves[chosen].discount(flows.time, flows.owner)

            def log_value(spread: Floats) -> Floats:
                straight = sum_lists(bought[periods] * np.exp(-spread[owner] * time[periods]), starts)
                options = lattice.option_values(present * np.exp(-spread[flows.owner] * flows.time))
                return np.log(straight + options) + spread * settles[chosen]

            return solve(log_value, target[chosen], *_SPREADS)

        for chosen, flows, lattice in self._lattices():
            spreads[chosen] = solved(chosen, flows, lattice)
        return spreads

    def _lattices(self) -> Iterator[tuple[Ints, Flows, Lattice]]:
        for chosen, flows, grid in self.batches():
            model = self.trades["mean_reversion"][chosen], self.trades["volatility"][chosen]
            yield chosen, flows, Lattice.plan(grid.nodes, flows, *model)

    def rights_at_settlement(self, curves: Curves, settles: Floats) -> Callable[[float], Floats]:
        """What they add to the price, with the curves shifted by zero or by `_SHIFT` either way."""
        values = {shift: np.zeros(len(self.trades)) for shift in (-_SHIFT, 0.0, _SHIFT)}
        for chosen, flows, lattice in self._lattices():
            for shift, own in values.items():
                shifted = curves.with_spread(curves.spread + shift)[chosen]
                present = flows.amount * shifted.discount(flows.time, flows.owner)
                own[chosen] = lattice.option_values(present) / shifted.discount(settles[chosen])
        return values.__getitem__

    def worst_yields(self, found: BondFigures, to_maturity: Floats, dirty: Floats) -> Floats:
        """The lowest of the yields to maturity and to each call after settlement."""
        schedule, rights = self.schedule, self.rights
        calls = rights.only((rights["role"] == CALL) & (rights["date"] > self.settlement[rights.owner]))
        bond, (forgone, amount) = calls.owner, self._exercises(calls, self.settlement[calls.owner])
        counts = forgone - schedule.starts[bond] + 1
        periods, last = ranges(schedule.starts[bond], counts), np.cumsum(counts) - 1
        years, amounts = found.years[periods], found.amounts[periods]
        between = found.years_within(forgone, calls["accrued"])
        years[last], amounts[last] = np.where(np.isnan(between), found.years[forgone - 1], between), amount
        call = np.repeat(np.arange(len(bond)), counts)
        flows, worst = (
            found.yields_of(self.trades["frequency"][bond], call, years, amounts),
            to_maturity.copy(),
        )
        np.fmin.at(worst, bond, flows.solved((dirty * self.face_at_settlement())[bond]))
        return worst

    def _exercises(self, rights: Rows, held_on: Dates | np.datetime64) -> tuple[Ints, Floats]:
        """The first period that each right forgoes, and what it pays."""
        forgone = self.schedule.starts[rights.owner + 1] - rights["forgoes"]
        gone_ex = self.schedule.fraction[forgone] * (self.ex_date[forgone] <= held_on)
        interest = self.rate[forgone] * np.nan_to_num(rights["accrued"] - gone_ex)
        return forgone, self.outstanding[forgone] * (rights["price"] + interest)


def _add_options(trades: Trades, curves: Curves, flows: Flows, nodes: int, kind: LegKind) -> Floats:
    """Add what the rights are worth beside the straight bond, and give that for a quantity of one."""
    lattice = Lattice.plan(nodes, flows, trades["mean_reversion"], trades["volatility"])
    present = flows.amount * curves.discount(flows.time, flows.owner)
    options = lattice.option_values(present)
    _add_lattices(trades, curves, flows, lattice, kind, trades["quantity"], options)
    return options


def _add_later_rights(
    trades: Trades, curves: Curves, flows: Flows, seen: Dates, units: Floats, grid: _Grid
) -> None:
    """On paths: those that are left after each trade's own date."""
    elapsed = trades.years_to(seen)[flows.owner]
    if not (is_later := flows.decided > elapsed).any():
        return
    bonds, owner = np.unique(flows.owner[is_later], return_inverse=True)
    later = replace(Flows(*(each[is_later] for each in vars(flows).values())), owner=owner)
    own, elapsed = trades.take(bonds), elapsed[is_later]
    ahead = replace(later, time=later.time - elapsed, decided=later.decided - elapsed)
    lattice = Lattice.plan(grid.nodes, ahead, own["mean_reversion"], own["volatility"])
    _add_lattices(own, curves[bonds], later, lattice, grid.kind(False), units[bonds], np.zeros(len(own)))


def _add_lattices(
    trades: Trades,
    curves: Curves,
    flows: Flows,
    lattice: Lattice,
    kind: LegKind,
    units: Floats,
    options: Floats,
) -> None:
    present = flows.amount * curves.discount(flows.time, flows.owner)
    add_formulas(
        trades,
        kind,
        value=units * options,
        size=units * np.maximum(np.abs(options), 1),
        numbers=[units, np.bincount(lattice.bond), lattice.deviation],
        items=[
            Items(lattice.bond, lattice.stage_numbers()),
            Items(
                flows.owner,
                [flows.role, present, lattice.lowest, lattice.ratio],
                [curves.reads(flows.time, flows.owner)],
            ),
        ],
    )
