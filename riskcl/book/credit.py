"""Issuers, the ratings that they move between, and the names by which legs respond to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Mask, Texts
from riskcl.errors import InputError
from riskcl.market.curves import Curve
from riskcl.market.factors import CREDIT, kind_of
from riskcl.market.market import Market

# Kinds of name in signals, each followed by an issuer. No scenario has columns for them.
MIGRATION = "migration"  # a curve: the new rating's spread less the old one's
DEFAULT = "default"  # a relative shock: -1 in default, and otherwise zero
RECOVERY = "recovery"  # the recovery in default, and otherwise -1
ISSUER_KINDS = (MIGRATION, DEFAULT, RECOVERY)


def is_of_issuer(name: str) -> bool:
    return kind_of(name) in ISSUER_KINDS


def spread_name(rating: str) -> str:
    """A name has no slash of its own, so the rating CCC/C has the curve spread/CCC."""
    return f"spread/{rating.partition('/')[0].strip()}"


@dataclass(frozen=True, eq=False)
class Copula:
    """How one job's scenarios decide ratings. The arrays are float32, so no host rounds them its own way.

    An issuer's *credit variable* is its loadings x the variables of `columns`, plus `specific` x a normal of
    its own. Each threshold above it takes it one step down from the best rating.
    """

    seed: int
    degrees_of_freedom: float | None  # of a Student's t copula
    columns: Ints  # of the scenarios
    loadings: Array  # issuer x column
    specific: Array
    thresholds: Array  # today's rating x each rating but the best


@dataclass(frozen=True, eq=False)
class Credit:
    """Ratings are positions in `ratings`, and the arrays after `issuers` have an entry for each issuer."""

    ratings: Sequence[str]  # from best to worst, and default last
    transitions: Floats  # today's rating x the next; each row sums to one
    factors: Sequence[str]  # of `loadings`, as the user wrote them
    issuers: Texts
    rating: Ints
    recovery: Floats
    recovery_deviation: Floats
    loadings: Floats
    curves: Mapping[str, Curve] = field(default_factory=dict)  # the ratings' spreads that the market has
    copula: Copula | None = None  # without it nobody moves

    @property
    def default(self) -> int:
        return len(self.ratings) - 1

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {issuer: number for number, issuer in enumerate(self.issuers.tolist())}

    def numbers_of(self, issuers: Texts) -> Ints:
        """-1 for a name that is no issuer's."""
        return np.array([self.numbers.get(issuer, -1) for issuer in issuers.tolist()], np.int64)

    def named_in(self, name: str) -> int:
        """The issuer of a name such as migration/ACME."""
        return self.numbers[name.partition("/")[2]]

    @cached_property
    def needed_curves(self) -> list[list[str]]:
        """By rating: the spreads that its migrations read. None, if it can only stay or default."""
        reached = (np.union1d(np.flatnonzero(row[:-1]), own) for own, row in enumerate(self.transitions))
        return [[spread_name(self.ratings[at]) for at in own] if len(own) > 1 else [] for own in reached]

    def factors_behind(self, name: str) -> list[str]:
        """The factors that move a name in a signal."""
        if kind_of(name) == MIGRATION:
            return [CREDIT, *self.needed_curves[self.rating[self.named_in(name)]]]
        return [CREDIT if is_of_issuer(name) else name]

    @property
    def can_migrate(self) -> Mask:
        return np.array([bool(names) for names in self.needed_curves])[self.rating]

    @property
    def can_default(self) -> Mask:
        return self.transitions[self.rating, -1] > 0

    def in_market(self, market: Market) -> Credit:
        levels = {name: market.levels.get(name) for names in self.needed_curves for name in names}
        return replace(self, curves={name: own for name, own in levels.items() if isinstance(own, Curve)})

    def with_issuers_of(self, other: Credit) -> Credit:
        """With those of the other's issuers that it lacks."""
        added = self.numbers_of(other.issuers) < 0
        ratings = [other.ratings[at] for at in other.rating[added]]
        if lacking := set(ratings) - set(self.ratings):
            raise InputError(f"only one of the transition matrices has the rating {min(lacking)}")
        used = [at for at, own in enumerate(other.loadings[added].T) if own.any()]
        factors = list(dict.fromkeys([*self.factors, *(other.factors[at] for at in used)]))
        loadings = np.pad(self.loadings, ((0, len(ratings)), (0, len(factors) - len(self.factors))))
        for at in used:
            loadings[len(self.issuers) :, factors.index(other.factors[at])] = other.loadings[added, at]
        return Credit(
            self.ratings,
            self.transitions,
            factors,
            np.append(self.issuers, other.issuers[added]),
            np.append(self.rating, np.array([*map(self.ratings.index, ratings)], np.int64)),
            np.append(self.recovery, other.recovery[added]),
            np.append(self.recovery_deviation, other.recovery_deviation[added]),
            loadings,
        )
