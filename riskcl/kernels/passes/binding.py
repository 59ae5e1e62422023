"""A book's signals in terms of scenario columns, worked out for thousands of names at once."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from riskcl.arrays import Floats, Ints, Mask, members, ranked, search_lists, starts_of
from riskcl.book.credit import is_of_issuer
from riskcl.book.legs import Book
from riskcl.kernels.passes.rows import NO_COLUMN, Products, Rows
from riskcl.market.curves import evaluate_quadratics
from riskcl.market.shocks import Loadings, ShockCurve, ShockLayout

RECORD = 4  # terms that a kernel reads at once: enough for a base curve plus a spread


@dataclass(frozen=True)
class Family:
    """Signals that differ only in their columns, such as each issuer's spread over its base curve."""

    signals: Ints
    columns: Ints  # signal x place. The first signal's are in the order that the layout gives them
    name: Ints  # of each place: which of the signal's terms it belongs to


@dataclass(frozen=True)
class Curves:
    """The families' curves end to end, so that any number of them are worked on at once."""

    joined: ShockCurve  # its columns are places in a family's columns, and its knots ascend within a family
    starts: Ints  # of each family's segments
    name: Ints  # family x place

    @classmethod
    def of(cls, curves: dict[int, ShockCurve], families: Sequence[Family]) -> Curves:
        counts = [len(curves[number].knots) if number in curves else 0 for number in range(len(families))]
        starts, width = (
            starts_of(np.array(counts)),
            max([1, *(len(each.columns) for each in curves.values())]),
        )
        knots, coefficients = np.zeros(starts[-1]), np.zeros((starts[-1], 3, width))
        name = np.zeros((len(families), width), np.int64)
        for number, curve in curves.items():
            own, places = slice(starts[number], starts[number + 1]), slice(len(curve.columns))
            knots[own], coefficients[own, :, places] = curve.knots, curve.coefficients
            name[number, places] = families[number].name
        return cls(ShockCurve(knots, np.arange(width), coefficients), starts, name)

    def segments(self, family: Ints, time: Floats) -> Ints:
        return last_reached(self.joined.knots, self.starts, family, time)


def last_reached(knots: Floats, starts: Ints, owner: Ints, time: Floats) -> Ints:
    """Among its owner's knots, the last at or before each time, or else the first."""
    return search_lists(knots, (starts + 1).take(owner), starts[1:].take(owner), time, past_equal=True) - 1


class Binding:
    """A book with the layout of its scenario columns, and the leaf group of each instrument."""

    def __init__(self, book: Book, layout: ShockLayout, leaf: Ints) -> None:
        self.book, self.layout, self.leaf = book, layout, leaf
        used = [signals for legs in book.legs for _, signals in legs.signals_used()]
        self._powers: dict[int, list[tuple[int, float]]] = {}
        alike: dict[Hashable, list[tuple[int, list[list[int]]]]] = {}
        pillars_of = cache(layout.pillars)
        for number in np.flatnonzero(np.bincount(np.concatenate([np.zeros(0, np.int64), *used]))).tolist():
            signal = book.signals[number]
            if signal.form == "ratio":
                self._powers[number] = layout.powers(signal)
                continue
            names = [(coefficient, *pillars_of(name)) for name, coefficient in signal.terms]
            key = signal.form, *(name[:2] for name in names)
            alike.setdefault(key, []).append((number, [name[2] for name in names]))
        self.families = [_family(each) for each in alike.values()]
        self.ratios = np.array(list(self._powers), np.int64)
        # The family of each signal that has one, and its position there.
        self._family, self._member = np.full((2, len(book.signals)), -1)
        self._is_curve = np.zeros(len(book.signals), bool)
        self._curves: dict[int, ShockCurve] = {}
        for number, family in enumerate(self.families):
            self._family[family.signals], self._member[family.signals] = (
                number,
                np.arange(len(family.signals)),
            )
            if (signal := book.signals[family.signals[0]]).form == "curve":
                self._curves[number], self._is_curve[family.signals] = layout.curve(signal), True
        self.curves = Curves.of(self._curves, self.families)
        self.curve_columns = np.full((len(book.signals), len(self.curves.joined.columns)), NO_COLUMN)
        self._migrates = np.zeros(len(book.signals), bool)
        for family in (self.families[number] for number in self._curves):
            self.curve_columns[family.signals, : len(family.name)] = family.columns
            terms = book.signals[family.signals[0]].terms  # a migration is alike only to other migrations
            self._migrates[family.signals] = book.credit is not None and any(
                is_of_issuer(name) for name, _ in terms
            )
        read = [NO_COLUMN, *(column for powers in self._powers.values() for column, _ in powers)]
        every = np.concatenate([read, *(each.columns.ravel() for each in self.families)])
        self.columns = np.flatnonzero(np.bincount(every - NO_COLUMN)) + NO_COLUMN
        self._places = np.zeros(self.columns[-1] + 2, np.int32)
        self._places[self.columns] = np.arange(len(self.columns))

    def places(self, columns: Ints) -> Ints:
        """Their positions among the columns that the book reads."""
        return self._places.take(columns)

    def curve(self, signal: int) -> ShockCurve:
        family, member = int(self._family[signal]), self._member[signal]
        return replace(self._curves[family], columns=self.families[family].columns[member])

    def powers(self, signal: int) -> list[tuple[int, float]]:
        return self._powers[signal]

    def family_of(self, signals: Ints) -> Ints:
        return self._family.take(signals)

    def is_curve(self, signals: Ints) -> Mask:
        return self._is_curve.take(signals)

    def migrates(self, signals: Ints) -> Mask:
        """Which curves hold an issuer's migration. On shared nodes, a downgrade would slow the whole book."""
        return self._migrates.take(signals)

    def products(self, signals: Ints) -> Products:
        first, which = ranked(signals)
        return [self._powers[signal] for signal in signals[first].tolist()], which

    def ratio_rows(self, rows: Rows, signals: Ints) -> Ints:
        """Add a row for each distinct ratio signal, and give the row of each of `signals`."""
        distinct, which = self.products(signals)
        return rows.add_ratios(distinct) + which

    def level_rows(self, rows: Rows, signals: Ints, time: Floats, second: Floats) -> tuple[Ints, Floats]:
        """Add the corners that reads of level signals lie between. Gives each read's rows and weights."""
        corner_rows, weights = np.zeros((len(signals), 4), np.int64), np.zeros((len(signals), 2))
        for number, reads in members(self.family_of(signals)):
            family, member = self.families[number], self._member[signals[reads]]
            grid = self.layout.grid(self.book.signals[family.signals[0]], time[reads], second[reads])
            count, by_column = len(grid.loadings.weights), np.argsort(family.columns[0])
            place = by_column[np.searchsorted(family.columns[0], grid.loadings.columns, sorter=by_column)]
            first, which = ranked(pairs := (member[:, None] * count + grid.corners).ravel())
            owner, corner = np.divmod(pairs[first], count)
            loadings = Loadings(family.columns[owner[:, None], place[corner]], grid.loadings.weights[corner])
            corner_rows[reads] = rows.add_linear(loadings) + which.reshape(-1, 4)
            weights[reads] = grid.weights
        return corner_rows, weights


class CurveReads:
    """Each curve signal at `time` less the same at `since`, as whole records of terms.

    Reads of one signal on the same quadratics have one `label`, and each label has its `columns`.
    """

    def __init__(self, binding: Binding, signals: Ints, time: Floats, since: Floats) -> None:
        curves, family, self._has_early = binding.curves, binding.family_of(signals), since > 0
        late, early = curves.segments(family, time), np.full(len(time), len(curves.joined.knots))
        early[self._has_early] = curves.segments(family[self._has_early], since[self._has_early])
        first, self._pair = ranked(late, early)
        # Zero is on a quadratic of its own, with no terms.
        ends = [curves.joined.coefficients.take(end[first], axis=0, mode="clip") for end in (late, early)]
        ends[1][~self._has_early[first]] = 0
        place, kept = nonzero_places(np.concatenate(ends, axis=1))
        self._quadratics = [at_places(end, place, kept).transpose(1, 0, 2).copy() for end in ends]
        self._times = (
            time - curves.joined.knots.take(late),
            since - curves.joined.knots.take(early, mode="clip"),
        )
        first, self.label = ranked(signals, self._pair)
        pair = self._pair[first]
        self.columns = np.where(
            kept[pair], binding.curve_columns[signals[first, None], place[pair]], NO_COLUMN
        )

    def weights(self, reads: Ints) -> Floats:
        weights = self._at(0, reads)
        if self._has_early[reads].any():
            weights -= self._at(1, reads)
        return weights

    def _at(self, end: int, reads: Ints) -> Floats:
        quadratics = self._quadratics[end].take(self._pair[reads], axis=1)
        return evaluate_quadratics(quadratics.transpose(1, 0, 2), self._times[end][reads])


def _family(alike: list[tuple[int, list[list[int]]]]) -> Family:
    columns = [[column for own in by_name for column in own] for _, by_name in alike]
    counts = [len(own) for own in alike[0][1]]
    return Family(
        np.array([signal for signal, _ in alike]),
        np.array(columns, np.int64),
        np.repeat(np.arange(len(counts)), counts),
    )


def nonzero_places(weights: Floats) -> tuple[Ints, Mask]:
    """For weights of row x power x place: the places that each row uses, in whole records; and their mask."""
    row, used = np.nonzero(weights.any(axis=1))
    counts = np.bincount(row, minlength=len(weights))
    kept = np.arange(RECORD * -(-counts.max(initial=1) // RECORD)) < counts[:, None]
    place = np.zeros(kept.shape, np.int64)
    place[kept] = used
    return place, kept


def at_places(weights: Floats, place: Ints, kept: Mask) -> Floats:
    return np.where(kept[:, None], np.take_along_axis(weights, place[:, None], axis=2), 0)


def terms_used(columns: Ints) -> int:
    """How many of each row's first terms a kernel must read: at least a record, so that builds are few."""
    return int(np.flatnonzero((columns != NO_COLUMN).any(axis=0)).max(initial=RECORD - 1)) + 1
