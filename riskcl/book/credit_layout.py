"""The columns that a launch works out from each issuer's new rating, for legs to read like any others."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, fields

import numpy as np

from riskcl.arrays import Floats, Ints, distinct_sorted
from riskcl.book.credit import DEFAULT, MIGRATION, Credit, is_of_issuer, spread_name
from riskcl.market.curves import Curve
from riskcl.market.factors import kind_of
from riskcl.market.shocks import Compounded, Loadings, ShockCurve, ShockLayout
from riskcl.market.signals import Signal

_NEGLIGIBLE = 1e-13  # a weight that is only rounding


@dataclass(frozen=True)
class RatingSpreads:
    """Every rating's shocked spread curve, as coefficients of one set of shapes.

    The shapes are a zero rate at each of the curves' knots. Only where some curve is not linear in those is
    there also a bend between two knots, or a forward rate after the last.
    """

    shapes: ShockCurve  # its columns count from zero
    base: Floats  # rating x shape
    shocks: Loadings  # on scenario columns, with a row for each rating and shape

    @classmethod
    def of(cls, credit: Credit, layout: ShockLayout) -> RatingSpreads:
        names = [spread_name(rating) for rating in credit.ratings[:-1]]
        moves = {name: layout.curve(Signal("curve", ((name, 1),))) for name in credit.curves}
        pillars = [*(level.times for level in credit.curves.values()), *(own.knots for own in moves.values())]
        knots = distinct_sorted(np.concatenate([[0.0], *pillars]))
        ends = knots[1:] if len(knots) > 1 else np.ones(1)
        widths, rates = np.diff(ends, prepend=0), Curve(ends, np.eye(len(ends)))
        time = np.concatenate([ends, ends - widths / 2, ends[-1:] + 1])

        # Exponents at those times: each rating's base, and then the weight of each column in its shock.
        columns = distinct_sorted(
            np.concatenate([np.zeros(0, np.int64), *(own.columns for own in moves.values())])
        )
        exponents = np.zeros((len(time), len(names), 1 + len(columns)))
        for rating, name in enumerate(names):
            if move := moves.get(name):
                exponents[:, rating, 0] = credit.curves[name].at(time) * time
                weights = move.exponents(move.segments(time), time).weights
                exponents[:, rating, 1 + np.searchsorted(columns, move.columns)] = weights
        levels, later = exponents[: len(ends)] / ends[:, None, None], time[len(ends) :]
        excess = exponents[len(ends) :] - np.einsum("tk,krc->trc", rates.at(later) * later[:, None], levels)
        weights = np.concatenate([levels, excess / np.append(widths / 4, 1)[:, None, None]])
        weights[np.abs(weights) < _NEGLIGIBLE * np.append(ends, later)[:, None, None]] = 0

        # A bend is u (1 - u / width) in the time u since its knot, and the last forward rate is just u.
        further = np.zeros((len(knots), 3, len(ends) + 1))
        each = np.arange(len(knots) - 1)
        further[each, 1, each], further[each, 2, each], further[-1, 1, -1] = 1, -1 / widths[each], 1
        is_used = weights.any(axis=(1, 2))
        shapes = np.concatenate([rates.quadratics(knots), further], axis=2)[..., is_used]
        weights = weights[is_used].transpose(1, 0, 2)
        return cls(
            ShockCurve(knots, np.arange(is_used.sum()), shapes),
            weights[..., 0],
            Loadings(columns, weights[..., 1:].reshape(weights[..., 0].size, len(columns))),
        )


@dataclass(frozen=True, kw_only=True)
class CreditLayout(ShockLayout):
    """An ordinary layout, and after its columns a run for each issuer: migration's, default and recovery."""

    credit: Credit
    spreads: RatingSpreads

    @classmethod
    def over(cls, ordinary: ShockLayout, credit: Credit) -> CreditLayout:
        own = {each.name: getattr(ordinary, each.name) for each in fields(ShockLayout)}
        return cls(**own, credit=credit, spreads=RatingSpreads.of(credit, ordinary))

    @property
    def shape_count(self) -> int:
        return len(self.spreads.shapes.columns)

    def _first_column(self, issuer: int) -> int:
        return len(self.factors) + issuer * (self.shape_count + 2)

    def issuers_and_places(self, columns: Ints) -> tuple[Ints, Ints]:
        """Of columns after the ordinary ones: whose each is, and its place in that issuer's run."""
        return np.divmod(columns - len(self.factors), self.shape_count + 2)

    def with_outcome(self, shocks: Floats, issuer: int, rating: int, recovery: float) -> Floats:
        """One scenario's ordinary shocks, followed by the columns of one issuer's new rating."""
        credit, spreads, first = self.credit, self.spreads, self._first_column(issuer)
        columns = np.pad(shocks, (0, self._first_column(issuer + 1) - len(shocks)))
        if rating == credit.default:
            columns[-2:] = -1, recovery
        else:
            moves = spreads.shocks.weights @ shocks[spreads.shocks.columns]
            shocked = spreads.base + moves.reshape(spreads.base.shape)
            columns[first:] = *(shocked[rating] - shocked[credit.rating[issuer]]), 0, -1
        return columns

    def pillars(self, name: str) -> tuple[Hashable, list[int]]:
        if kind_of(name) != MIGRATION:
            return super().pillars(name)
        first = self._first_column(self.credit.named_in(name))
        return MIGRATION, list(range(first, first + self.shape_count))

    def powers(self, signal: Signal) -> list[tuple[int, float]]:
        powers = super().powers(signal)
        for name, power in signal.terms:
            if kind_of(name) == MIGRATION:
                powers += [(column, Compounded(power * by)) for column, by in self._growth(name, signal.time)]
            elif is_of_issuer(name):
                last = self._first_column(self.credit.named_in(name) + 1) - 1
                powers.append((last - (kind_of(name) == DEFAULT), power))
        return powers

    def curve(self, signal: Signal) -> ShockCurve:
        if not any(kind_of(name) == MIGRATION for name, _ in signal.terms):
            return super().curve(signal)
        shapes, parts = self.spreads.shapes, []
        for name, weight in signal.terms:
            if kind_of(name) == MIGRATION:
                columns = np.array(self.pillars(name)[1], np.int64)
                parts.append(ShockCurve(shapes.knots, columns, weight * shapes.coefficients))
            else:
                parts.append(super().curve(Signal("curve", ((name, weight),))))
        knots = distinct_sorted(np.concatenate([part.knots for part in parts]))
        coefficients = np.concatenate([_from_knots(part, knots) for part in parts], axis=2)
        return ShockCurve(knots, np.concatenate([part.columns for part in parts]), coefficients)


def _from_knots(curve: ShockCurve, knots: Floats) -> Floats:
    """The coefficients of the same curve, after knots that include its own."""
    segment = curve.segments(knots)
    slopes = curve.slopes(segment, knots, np.ones(len(knots)))
    return np.stack([curve.exponents(segment, knots).weights, *slopes], axis=1)
