"""The array layouts that every product resolves to.

A leg belongs to one instrument, which may have any number of them. Values are base present values in the
reporting currency, quantity included. Times are years from the valuation date. `curve`, `projection`,
`scale` and `read_signal` index a book's signals; a leg's whole value moves with its `scale`, a ratio
signal that is usually the FX conversion.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Any, ClassVar, Self

import numpy as np

from riskcl.arrays import (
    Array,
    Floats,
    Ints,
    distinct_sorted,
    largest_by,
    owners,
    starts_of,
    sum_lists,
    take_lists,
)
from riskcl.book.credit import Credit, is_of_issuer
from riskcl.market.signals import Signal


@dataclass(frozen=True)
class LegKind:
    """A formula on the device: OpenCL source that defines `vreal leg_value(const Leg leg)`."""

    name: str
    source: str
    cost: float = 100.0  # multiply-adds for one leg in one scenario, to size launches
    cost_per_read: float = 10.0  # and more for each of its reads
    gpu_width: int = 4  # scenarios for each GPU work-item; 1 suits a formula with many live values
    needs_double: bool = False  # run in double precision wherever the device has it
    warning: str = ""  # what the instruments that `warn_if_negative` flags have in common


@dataclass(frozen=True)
class Legs:
    """Arrays with an entry for each leg, and ragged arrays as `RAGGED` lists them."""

    RAGGED: ClassVar[dict[str, tuple[str, ...]]]  # each `starts` array, with the arrays that it divides
    SIGNALS: ClassVar = ("scale", "curve", "projection", "read_signal")

    instrument: Ints
    scale: Ints

    def __len__(self) -> int:
        return len(self.instrument)

    def arrays(self) -> dict[str, Array]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, chosen: Array) -> Self:
        """The legs that an index or a mask selects."""
        if chosen.dtype == bool and chosen.all():
            return self
        arrays = self.arrays()
        taken: dict[str, Any] = {}
        for starts, divided in self.RAGGED.items():
            taken[starts], points = take_lists(arrays[starts], chosen)
            taken |= {name: arrays[name][points] for name in divided}
        taken |= {name: array[chosen] for name, array in arrays.items() if name not in taken}
        return replace(self, **taken)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        joined: dict[str, Any] = {}
        for name in parts[0].arrays():
            pieces = [getattr(part, name) for part in parts]
            if name in cls.RAGGED:
                joined[name] = starts_of(np.concatenate([np.diff(piece) for piece in pieces]))
            else:
                joined[name] = np.concatenate(pieces)
        return replace(parts[0], **joined)

    def base_values(self) -> Floats:
        raise NotImplementedError

    def gross_sizes(self) -> Floats:
        """What each leg's accuracy is measured against."""
        raise NotImplementedError

    def signals_used(self) -> list[tuple[Ints, Ints]]:
        """Pairs of arrays: instruments, and a signal that each responds to."""
        raise NotImplementedError


@dataclass(frozen=True)
class Payments(Legs):
    """Known amounts. In a scenario each is worth value x exp(-curve(time))."""

    RAGGED: ClassVar = {"starts": ("time", "value")}

    curve: Ints
    starts: Ints
    time: Floats  # ascending within a leg
    value: Floats

    def base_values(self) -> Floats:
        return sum_lists(self.value, self.starts)

    def gross_sizes(self) -> Floats:
        return sum_lists(np.abs(self.value), self.starts)

    def signals_used(self) -> list[tuple[Ints, Ints]]:
        return [(self.instrument, self.scale), (self.instrument, self.curve)]


@dataclass(frozen=True)
class Projections(Legs):
    """The change in amounts that grow with a second curve, such as floating coupons or indexed payments.

    In a scenario each adds value x exp(-curve(time)) x (exp(projection(end) - projection(start)) - 1).
    That is zero in the base case: the base amounts themselves are `Payments`.
    """

    RAGGED: ClassVar = {"starts": ("time", "start", "end", "value")}

    curve: Ints
    projection: Ints
    starts: Ints
    time: Floats
    start: Floats
    end: Floats
    value: Floats

    def base_values(self) -> Floats:
        return np.zeros(len(self))

    def gross_sizes(self) -> Floats:
        return largest_by(owners(self.starts), np.abs(self.value), len(self))  # the notional, near enough

    def signals_used(self) -> list[tuple[Ints, Ints]]:
        return [(self.instrument, signal) for signal in (self.scale, self.curve, self.projection)]


@dataclass(frozen=True)
class Formulas(Legs):
    """Legs of one `LegKind`. Each has its own numbers, and its own reads of signals."""

    RAGGED: ClassVar = {
        "number_starts": ("number",),
        "read_starts": ("read_signal", "read_time", "read_strike", "read_level"),
    }

    kind: LegKind
    value: Floats
    size: Floats
    number_starts: Ints
    number: Floats
    read_starts: Ints
    read_signal: Ints
    read_time: Floats
    read_strike: Floats  # the strike or swap tenor of a surface's read; the time since which a curve is read
    # The volatility that an absolute shock is added to. Zero, the default, stands for the market's.
    read_level: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        if not len(self.read_level):
            object.__setattr__(self, "read_level", np.zeros(len(self.read_signal)))

    def base_values(self) -> Floats:
        return self.value

    def gross_sizes(self) -> Floats:
        return self.size

    def signals_used(self) -> list[tuple[Ints, Ints]]:
        readers = np.repeat(self.instrument, np.diff(self.read_starts))
        return [(self.instrument, self.scale), (readers, self.read_signal)]


class Role(IntEnum):
    """How a formula's read is seen from a later date on a path."""

    PLAIN = 0  # discounting back to that date, a price, or a volatility that is the trade's own
    GROWTH = 1  # of a curve, until it is fixed
    LOWEST = 2  # the log of a price at its extreme so far, over today's
    HIGHEST = 3
    QUOTED = 4  # the market's volatility, which keeps its level at each expiry date
    FORWARD = 5  # the market's volatility, which becomes the forward volatility


@dataclass(frozen=True, kw_only=True)
class PathFormulas(Formulas):
    """Formulas with what `Reads` says of each read on a path."""

    RAGGED: ClassVar = {
        **Formulas.RAGGED,
        "read_starts": (*Formulas.RAGGED["read_starts"], "read_role", "read_fixing", "read_spread"),
    }

    read_role: Floats
    read_fixing: Floats
    read_spread: Floats


@dataclass(frozen=True)
class Claims(Legs):
    """What a whole instrument is worth if its issuer defaults, in place of its other legs. It has only one.

    ON_FACE: recovery x face, but no more in size than its value without default.
    ON_VALUE: recovery x that value.
    PROTECTION: (1 - recovery) x face.
    """

    RAGGED: ClassVar = {}
    ON_FACE: ClassVar = 0  # as in claims.cl
    ON_VALUE: ClassVar = 1
    PROTECTION: ClassVar = 2

    recovery: Ints  # the issuer's signal
    rule: Ints
    face: Floats

    def base_values(self) -> Floats:
        return np.zeros(len(self))

    def gross_sizes(self) -> Floats:
        return np.zeros(len(self))

    def signals_used(self) -> list[tuple[Ints, Ints]]:
        return [(self.instrument, self.scale), (self.instrument, self.recovery)]


@dataclass(frozen=True)
class Book:
    """A resolved portfolio: all that a device needs to revalue it."""

    ids: Sequence[str]
    signals: Sequence[Signal]
    legs: Sequence[Legs]  # at most one of each layout, but one Formulas of each kind
    # The instruments that are discounted at a constant spread, given or solved, and on no spread curve.
    own_spreads: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # With a horizon, the legs are those at the horizon, cash included, and these are the base values.
    today: Floats | None = None
    credit: Credit | None = None  # the issuers that its signals name

    def __len__(self) -> int:
        return len(self.ids)

    def base_values(self) -> Floats:
        return self.leg_values() if self.today is None else self.today

    def leg_values(self) -> Floats:
        return self._by_instrument([legs.base_values() for legs in self.legs])

    def time_pnl(self) -> Floats:
        """The P&L of no shock. Every scenario's P&L includes it."""
        return np.zeros(len(self)) if self.today is None else self.leg_values() - self.today

    def gross_sizes(self) -> Floats:
        sizes = self._by_instrument([legs.gross_sizes() for legs in self.legs])
        return sizes if self.today is None else np.maximum(sizes, np.abs(self.today))

    def _by_instrument(self, values: list[Floats]) -> Floats:
        totals = np.zeros(len(self))
        for legs, leg_values in zip(self.legs, values, strict=True):
            totals += np.bincount(legs.instrument, leg_values, len(self))
        return totals

    def dependents(self) -> dict[str, Ints]:
        """The instruments that respond to each factor name. CREDIT stands for all the issuers."""
        pairs = [signal * len(self) + user for legs in self.legs for user, signal in legs.signals_used()]
        signal, user = np.divmod(
            distinct_sorted(np.concatenate([np.zeros(0, np.int64), *pairs])), max(len(self), 1)
        )
        starts = np.searchsorted(signal, np.arange(len(self.signals) + 1))
        by_term: dict[str, list[int]] = {}
        for index in np.flatnonzero(np.diff(starts)).tolist():
            for term, _ in self.signals[index].terms:
                by_term.setdefault(term, []).append(index)
        found: dict[str, list[int]] = {}
        for term, indices in by_term.items():
            for name in self.credit.factors_behind(term) if self.credit else [term]:
                found.setdefault(name, []).extend(indices)
        return {
            name: distinct_sorted(user[take_lists(starts, np.array(own))[1]])
            if len(own) > 1
            else user[starts[own[0]] : starts[own[0] + 1]]
            for name, own in found.items()
        }

    def held_issuers(self) -> set[str]:
        """Those whose migration or default moves some holding."""
        if self.credit is None:
            return set()
        used = np.unique(np.concatenate([[], *(own for legs in self.legs for _, own in legs.signals_used())]))
        terms = (name for number in used.astype(int).tolist() for name, _ in self.signals[number].terms)
        return {name.partition("/")[2] for name in terms if is_of_issuer(name)}

    def rating_curves(self) -> set[str]:
        """Those that nothing but migration reads."""
        if self.credit is None:
            return set()
        return set(self.credit.curves).difference(name for signal in self.signals for name, _ in signal.terms)

    def without_credit(self) -> Book:
        """The book as if it had no issuers. Holdings of many issuers then share their curves again."""
        if self.credit is None:
            return self
        numbers: dict[Signal, int] = {}
        plain = (
            Signal.of(each.form, [term for term in each.terms if not is_of_issuer(term[0])], each.time)
            for each in self.signals
        )
        number = np.array([numbers.setdefault(signal, len(numbers)) for signal in plain], np.int64)

        def renumbered(legs: Legs) -> Legs:
            own: dict[str, Any] = {
                name: number[old] for name, old in legs.arrays().items() if name in legs.SIGNALS
            }
            return replace(legs, **own)

        kept = [renumbered(legs) for legs in self.legs if not isinstance(legs, Claims)]
        return replace(self, signals=list(numbers), legs=kept, credit=None)

    def take(self, chosen: Ints) -> Book:
        """A book of the chosen instruments, in that order."""
        position = np.full(len(self), -1)
        position[chosen] = np.arange(len(chosen))
        kept = [legs.take(position[legs.instrument] >= 0) for legs in self.legs]
        renumbered = [replace(legs, instrument=position[legs.instrument]) for legs in kept if len(legs)]
        own_spreads = np.flatnonzero(np.isin(chosen, self.own_spreads))
        ids, today = [self.ids[index] for index in chosen], None if self.today is None else self.today[chosen]
        return replace(self, ids=ids, legs=renumbered, own_spreads=own_spreads, today=today)
