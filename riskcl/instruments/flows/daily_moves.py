"""How a scenario moves an overnight rate that is not one growth of its projection curve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Mask, owners, starts_of, take_lists
from riskcl.book.legs import LegKind
from riskcl.instruments.flows.to_legs import Growth, Items, add_formulas, add_projections
from riskcl.instruments.observables import Curves
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source

# A day's growth is a small difference of two exponents, and thousands of them add, so float32 will not do.
OVERNIGHT_COUPONS = LegKind(
    "overnight_coupons",
    kernel_source("products/daily_moves.cl", "products/overnight_coupons.cl"),
    cost=10,
    cost_per_read=16,
    needs_double=True,
)
# Runs that are read from the start of the curve have no such differences.
ROLLED_COUPONS = LegKind(
    "rolled_coupons", kernel_source("products/rolled_coupons.cl"), cost=10, cost_per_read=10
)
_FIRST_DAYS = 16  # longer than any break between two business days
_UNEVEN_SHARES = 0.1  # far more than a day's interest, and less than a day more or fewer of it
_MOST_UNEVEN = 5  # runs in a period: as many as a lockout has, where a lookback has some in each week


class Daily(IntEnum):
    """Why a trade's rates are worked out day by day."""

    NEVER = 0
    ROLLED = 1  # only because days are fixed on the way to a horizon
    BY_TERMS = 2


@dataclass(frozen=True)
class DailyMoves:
    """Each period's runs of observed days. A run's change is its share x the relative change in its growth.

    A period's change is the sum of its runs' changes or, compounded, the product of (1 + each), less one.
    """

    counts: Ints  # of runs; this and the next are by period
    compounds: Mask
    share: Floats  # this and the rest are by run
    start: Floats  # years
    end: Floats
    repeats: Floats  # the power to which its growth is raised

    @classmethod
    def none(cls, periods: int) -> DailyMoves:
        return cls(np.zeros(periods, np.int64), np.zeros(periods, bool), *np.zeros((4, 0)))

    @classmethod
    def join(cls, parts: Sequence[DailyMoves]) -> DailyMoves:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, periods: Array) -> DailyMoves:
        runs = take_lists(starts_of(self.counts), periods)[1]
        by_run = (each[runs] for each in (self.share, self.start, self.end, self.repeats))
        return DailyMoves(self.counts[periods], self.compounds[periods], *by_run)

    def merged(self) -> DailyMoves:
        """With one run for those of a period that read the same first days, where that changes nothing."""
        period, days = owners(starts_of(self.counts)), np.rint(365 * self.end).astype(np.int64)
        is_alike = (self.start == 0) & (days < _FIRST_DAYS) & (~self.compounds[period] | (self.share == 1))
        totals = np.bincount((period * _FIRST_DAYS + days)[is_alike], self.share[is_alike])
        whose, length = np.divmod(found := np.flatnonzero(totals), _FIRST_DAYS)
        # Compounded, the days raise their growth to a power. Averaged, their shares add.
        share, repeats = (
            np.where(self.compounds[whose], *pair) for pair in ((1, totals[found]), (totals[found], 1))
        )
        merged: tuple[Any, ...] = whose, share, np.zeros(len(found)), length / 365, repeats
        others = (each[~is_alike] for each in (period, self.share, self.start, self.end, self.repeats))
        period, *by_run = (np.concatenate(pair) for pair in zip(merged, others, strict=True))
        order, counts = np.argsort(period, kind="stable"), np.bincount(period, minlength=len(self.counts))
        return DailyMoves(counts, self.compounds, *(each[order] for each in by_run))

    def among(self, ours: Mask) -> DailyMoves:
        """As the chosen ones of more periods. The others have no runs."""
        wider = DailyMoves.none(len(ours))
        wider.counts[ours], wider.compounds[ours] = self.counts, self.compounds
        return replace(self, counts=wider.counts, compounds=wider.compounds)

    def spans(self) -> tuple[Floats, Floats]:
        """When each period's first run starts and its last ends; zero if it has none."""
        starts, has_runs = starts_of(self.counts), self.counts > 0
        start, end = np.zeros((2, len(self.counts)))
        start[has_runs], end[has_runs] = self.start[starts[:-1][has_runs]], self.end[starts[1:][has_runs] - 1]
        return start, end

    def items(self, owner: Ints, projection: Curves) -> list[Items]:
        """What daily_moves.cl reads. `owner` is the trade of each period."""
        whose = np.repeat(owner, self.counts)
        reads = Growth(projection, self.start, self.end).reads(whose)
        return [Items(owner, [self.counts, self.compounds]), Items(whose, [self.share, self.repeats], reads)]

    def _rolled_items(self, owner: Ints, projection: Curves) -> list[Items]:
        """What rolled_coupons.cl reads of the runs."""
        whose = np.repeat(owner, self.counts)
        return [Items(whose, [self.repeats], [replace(projection.reads(self.end, whose), second=self.start)])]

    def add_legs(
        self, trades: Trades, owner: Ints, time: Floats, amount: Floats, curves: Curves, projection: Curves
    ) -> None:
        """Add amount x each period's change, paid at `time`.

        A sum of runs is made of projections, which can share nodes. Where the shares are even, the rounding
        of each run's end cancels that of the next one's start. The other periods need a formula.
        """
        period = owners(starts_of(self.counts))
        uneven = np.bincount(period, np.abs(self.share - 1) > _UNEVEN_SHARES, len(owner)) > _MOST_UNEVEN
        needs_formula = (self.compounds & (np.bincount(period, self.repeats, len(owner)) > 1)) | uneven
        plain = ~needs_formula[period] & (amount != 0)[period]
        period, growth = period[plain], Growth(projection, self.start[plain], self.end[plain])
        add_projections(
            trades, owner[period], time[period], amount[period] * self.share[plain], curves, growth
        )

        period = owners(starts_of(self.counts))
        is_rolled = np.bincount(period, self.repeats > 1, len(owner)) > 0
        is_rolled &= (
            np.bincount(period, (365 * self.start > _FIRST_DAYS) | (self.share != 1), len(owner)) == 0
        )
        for kind, own in ((OVERNIGHT_COUPONS, ~is_rolled), (ROLLED_COUPONS, is_rolled)):
            if not len(periods := np.flatnonzero(own & needs_formula & (amount != 0))):
                continue
            chosen, whose, counts = np.unique(owner[periods], return_inverse=True, return_counts=True)
            exponent, reads = trades.ahead(curves[chosen], time[periods], whose)
            value = amount[periods] * np.exp(-exponent)
            runs, lay_out = (
                self.take(periods),
                DailyMoves._rolled_items if kind is ROLLED_COUPONS else DailyMoves.items,
            )
            coupons = Items(whose, [value, runs.counts] if kind is ROLLED_COUPONS else [value], [reads])
            add_formulas(
                trades.take(chosen),
                kind,
                value=np.zeros(len(chosen)),
                size=np.maximum.reduceat(np.abs(value), starts_of(counts)[:-1]),
                numbers=[counts],
                items=[coupons, *lay_out(runs, whose, projection[chosen])],
            )
