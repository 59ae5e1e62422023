"""The range of a proxy's fit, as a leg that is worth nothing and flags any scenario outside it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Floats, Ints, Mask, members, owners, ranges, starts_of_owners
from riskcl.book.legs import Book, Formulas, LegKind
from riskcl.kernels.source import kernel_source
from riskcl.market.factors import Factor
from riskcl.market.market import Market
from riskcl.market.signals import Signal

FIT_RANGE = LegKind(
    "fit_range",
    kernel_source("products/fit_range.cl"),
    cost=20,
    gpu_width=2,
    needs_double=True,
    warning="read outside the range of the fit",
)
OPEN_END = 1e30  # a shock that is never reached


@dataclass(frozen=True)
class Outside:
    """Counts of scenarios outside the range of a fit: in all, and then in each tail."""

    ids: list[str]  # of the proxies that state a range
    counts: Ints  # (each of them, and then any of them) x (all, and then each tail)
    factors: list[str]  # of each: the one that is most often outside, or else empty


class RangeCounter:
    """A book whose values, summed over scenarios, count those outside each range.

    A *bound* is one factor's range. The book has an instrument for each proxy, one for all the bounds
    together, and one for each distinct bound.
    """

    def __init__(self, book: Book, legs: Formulas) -> None:
        legs = legs.take(np.argsort(legs.instrument))
        self._ids, self._reader = [book.ids[at] for at in legs.instrument.tolist()], owners(legs.read_starts)
        ends = legs.number[ranges(legs.number_starts[:-1] + 2, 2 * np.diff(legs.read_starts))].reshape(-1, 2)
        rows = np.column_stack([legs.read_signal, legs.read_time, legs.read_strike, ends])
        self._bounds, which = np.unique(rows, axis=0, return_inverse=True)
        self._bound, each = which.ravel(), np.arange(len(self._bounds))
        owner = np.concatenate([self._reader, 0 * each + len(legs), len(legs) + 1 + each])
        signal, time, second, low, high = self._bounds[np.concatenate([self._bound, each, each])].T
        count = len(legs) + 1 + len(each)
        starts = starts_of_owners(owner, count)
        counting = replace(
            legs,
            instrument=np.arange(count),
            scale=np.full(count, len(book.signals)),
            value=(np.bincount(owner, is_outside_today(low, high)) > 0).astype(float),
            size=np.ones(count),
            number_starts=2 * (starts + np.arange(count + 1)),
            number=np.insert(np.column_stack([low, high]).ravel(), np.repeat(2 * starts[:-1], 2), 1.0),
            read_starts=starts,
            read_signal=signal.astype(np.int64),
            read_time=time,
            read_strike=second,
            read_level=np.zeros(len(owner)),
        )
        ids = [*self._ids, *(f"range {at}" for at in range(len(each) + 1))]
        self.book = Book(ids, [*book.signals, Signal.of("ratio", [])], [counting])

    @classmethod
    def of(cls, book: Book) -> RangeCounter | None:
        """None if no proxy states a range."""
        own = (legs for legs in book.legs if isinstance(legs, Formulas) and legs.kind == FIT_RANGE)
        return next((cls(book, legs) for legs in own), None)

    def outside(self, values: Floats, market: Market) -> Outside:
        """From its book's values, summed over each set of scenarios: set x instrument."""
        by_proxy, by_bound = np.split(np.rint(values).astype(np.int64).T, [len(self._ids) + 1])
        factors = []
        for _, reads in members(self._reader):
            worst = max(self._bound[reads], key=lambda bound: by_bound[bound, 0])
            factors.append(self._factor(worst, market) if by_bound[worst, 0] else "")
        return Outside(self._ids, by_proxy, factors)

    def _factor(self, bound: int, market: Market) -> str:
        """An FX rate is named by the market's pairs."""
        signal, time, second = self._bounds[bound, :3].tolist()
        names = (name for name, _ in self.book.signals[int(signal)].terms)
        return " and ".join(market.factor_text(Factor(name, time or None, second or None)) for name in names)


def is_outside_today(low: Floats, high: Floats) -> Mask:
    return (low > 0) | (high < 0)
