"""A book's signals in terms of scenario columns, worked out for thousands of names at once."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from riskcl.arrays import Floats, Ints, Mask, members
from riskcl.book.credit import is_of_issuer
from riskcl.book.legs import Book
from riskcl.kernels.passes.rows import NO_COLUMN, Rows
from riskcl.market.curves import evaluate_quadratics
from riskcl.market.shocks import Loadings, ShockCurve, ShockLayout

RECORD = 4  # terms that a kernel reads at once: enough for a base curve plus a spread


@dataclass(frozen=True)
class Family:
    """Signals that differ only in their columns, such as each issuer's spread over its base curve."""

    signals: Ints
    columns: Ints  # signal x place. The first signal's are in the order that the layout gives them
    name: Ints  # of each place: which of the signal's terms it belongs to


class Binding:
    """A book with the layout of its scenario columns, and the leaf group of each instrument."""

    def __init__(self, book: Book, layout: ShockLayout, leaf: Ints) -> None:
        self.book, self.layout, self.leaf = book, layout, leaf
        self._curves: dict[int, ShockCurve] = {}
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
        # The family of each signal that has one, and its position there, in the order of the signals.
        listed = [
            (signal, number, member)
            for number, each in enumerate(alike.values())
            for member, (signal, _) in enumerate(each)
        ]
        self._signals, self._family, self._member = np.array(sorted(listed), np.int64).reshape(-1, 3).T
        read = [NO_COLUMN, *(column for powers in self._powers.values() for column, _ in powers)]
        self.columns = np.unique(np.concatenate([read, *(each.columns.ravel() for each in self.families)]))

    def curve(self, signal: int) -> ShockCurve:
        if signal not in self._curves:
            self._curves[signal] = self.layout.curve(self.book.signals[signal])
        return self._curves[signal]

    def powers(self, signal: int) -> list[tuple[int, float]]:
        return self._powers[signal]

    def locate(self, signals: Ints) -> tuple[Ints, Ints]:
        """The family of each curve or level signal, and its position in that family."""
        at = np.searchsorted(self._signals, signals)
        return self._family[at], self._member[at]

    def is_curve(self, signals: Ints) -> Mask:
        forms = [self.book.signals[each.signals[0]].form == "curve" for each in self.families]
        return np.isin(signals, self._signals[np.array(forms, bool)[self._family]])

    def migrates(self, signals: Ints) -> Mask:
        """Which curves hold an issuer's migration. On shared nodes, a downgrade would slow the whole book."""
        if self.book.credit is None:
            return np.zeros(len(signals), bool)
        distinct, which = np.unique(signals, return_inverse=True)
        terms = (self.book.signals[number].terms for number in distinct.tolist())
        return np.array([any(is_of_issuer(name) for name, _ in own) for own in terms], bool)[which]

    def ratio_rows(self, rows: Rows, signals: Ints) -> Ints:
        """Add a row for each distinct ratio signal, and give the row of each of `signals`."""
        distinct, which = np.unique(signals, return_inverse=True)
        return rows.add_ratios([self._powers[signal] for signal in distinct.tolist()]) + which

    def level_rows(self, rows: Rows, signals: Ints, time: Floats, second: Floats) -> tuple[Ints, Floats]:
        """Add the corners that reads of level signals lie between. Gives each read's rows and weights."""
        corner_rows, weights = np.zeros((len(signals), 4), np.int64), np.zeros((len(signals), 2))
        family_of, member = self.locate(signals)
        for number, reads in members(family_of):
            family = self.families[number]
            grid = self.layout.grid(self.book.signals[family.signals[0]], time[reads], second[reads])
            count, by_column = len(grid.loadings.weights), np.argsort(family.columns[0])
            place = by_column[np.searchsorted(family.columns[0], grid.loadings.columns, sorter=by_column)]
            distinct, which = np.unique(member[reads, None] * count + grid.corners, return_inverse=True)
            owner, corner = np.divmod(distinct, count)
            loadings = Loadings(family.columns[owner[:, None], place[corner]], grid.loadings.weights[corner])
            corner_rows[reads] = rows.add_linear(loadings) + which.reshape(-1, 4)
            weights[reads] = grid.weights
        return corner_rows, weights

    def curve_terms(self, signals: Ints, time: Floats, since: Floats) -> tuple[Loadings, Ints]:
        """Each curve signal at `time` less the same at `since`, as whole records of terms.

        Also gives a label that is equal for the reads of one signal on the same quadratics.
        """
        family_of, member = self.locate(signals)
        parts, label, labels = [], np.zeros(len(signals), np.int64), 0
        for number, reads in members(family_of):
            family = self.families[number]
            curve, late, early = self.curve(family.signals[0]), time[reads], since[reads]
            knots = len(curve.knots)
            # Zero is on a quadratic of its own, with no terms.
            pairs = curve.segments(late) * (knots + 1) + np.where(early > 0, curve.segments(early), knots)
            distinct, which = np.unique(pairs, return_inverse=True)
            coefficients = np.concatenate([curve.coefficients, np.zeros_like(curve.coefficients[:1])])
            ends = np.divmod(distinct, knots + 1)
            place, kept = nonzero_places(np.concatenate([coefficients[end] for end in ends], axis=1))
            at_late, at_early = (
                evaluate_quadratics(at_places(coefficients[end], place)[which], at - knot[which])
                for end, at in zip(ends, (late, early), strict=True)
                for knot in [np.append(curve.knots, 0)[end]]
            )
            columns = np.where(kept[which], family.columns[member[reads, None], place[which]], NO_COLUMN)
            parts.append((reads, Loadings(columns, at_late - at_early)))
            label[reads] = labels + member[reads] * len(distinct) + which
            labels += len(family.signals) * len(distinct)
        return in_records(parts, len(signals)), label


def _family(alike: list[tuple[int, list[list[int]]]]) -> Family:
    columns = [[column for own in by_name for column in own] for _, by_name in alike]
    counts = [len(own) for own in alike[0][1]]
    return Family(
        np.array([signal for signal, _ in alike]),
        np.array(columns, np.int64),
        np.repeat(np.arange(len(counts)), counts),
    )


def nonzero_places(weights: Floats) -> tuple[Ints, Mask]:
    """For weights of row x power x place: the places that each row uses, padded, and a mask of them."""
    is_used = weights.any(axis=1)
    place = np.argsort(~is_used, axis=1, kind="stable")[:, : is_used.sum(axis=1).max()]
    return place, np.take_along_axis(is_used, place, axis=1)


def at_places(weights: Floats, place: Ints) -> Floats:
    return np.take_along_axis(weights, place[:, None], axis=2)


def terms_used(columns: Ints) -> int:
    """How many of each row's first terms a kernel must read: at least a record, so that builds are few."""
    return int(np.flatnonzero((columns != NO_COLUMN).any(axis=0)).max(initial=RECORD - 1)) + 1


def in_records(parts: Sequence[tuple[Ints, Loadings]], count: int) -> Loadings:
    """Put parts' rows at their positions, padded to a whole number of records. Weights may have more axes."""
    terms = RECORD * max([1, *(-(-part.columns.shape[1] // RECORD) for _, part in parts)])
    columns = np.full((count, terms), NO_COLUMN)
    weights = np.zeros((count, terms, *(parts[0][1].weights.shape[2:] if parts else ())))
    for positions, part in parts:
        own = part.columns.shape[1]
        columns[positions, :own], weights[positions, :own] = part.columns, part.weights
    return Loadings(columns, weights)
