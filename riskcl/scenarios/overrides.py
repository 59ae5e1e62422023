"""Single volatilities and correlations, put in the place of a covariance's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.errors import InputError, counted, listing
from riskcl.scenarios.monte_carlo import split_covariance


@dataclass(frozen=True)
class Overrides:
    name: str
    factor: Ints  # positions in the covariance
    other: Ints  # negative where the value is a standard deviation, and not a correlation
    values: Floats

    @property
    def note(self) -> str:
        pairs = int(np.count_nonzero(self.other >= 0))
        return (
            f"{self.name} overrides {counted(len(self.values) - pairs, 'volatility')} and"
            f" {counted(pairs, 'correlation')}"
        )

    def applied(self, name: str, columns: Sequence[str], covariance: Floats) -> Floats:
        """A new volatility keeps its factor's correlations. The result may not be positive semi-definite."""
        deviations, correlation = split_covariance(name, columns, covariance)
        np.fill_diagonal(correlation, 1)
        is_pair = self.other >= 0
        deviations[self.factor[~is_pair]] = self.values[~is_pair]
        first, other = self.factor[is_pair], self.other[is_pair]
        correlation[first, other] = correlation[other, first] = self.values[is_pair]
        if still := [columns[at] for at in np.union1d(first, other) if not deviations[at]]:
            raise InputError(
                f"{self.name}: {listing(still)} never moves, so it has no correlation; override its"
                " volatility too"
            )
        return correlation * np.outer(deviations, deviations)

    def departure(self, columns: Sequence[str], covariance: Floats) -> str:
        """The end of a sentence: the overridden correlation from which a repaired covariance is furthest."""
        is_pair = self.other >= 0
        first, other, wanted = self.factor[is_pair], self.other[is_pair], self.values[is_pair]
        if not len(wanted):
            return ""
        found = covariance[first, other] / np.sqrt(covariance[first, first] * covariance[other, other])
        at = int(np.argmax(np.abs(found - wanted)))
        return (
            f". Of the overrides, that of {columns[first[at]]} and {columns[other[at]]} changed most: it is"
            f" drawn as {found[at]:.3f}, not {wanted[at]:g}"
        )
