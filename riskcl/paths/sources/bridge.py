"""Drawing the state on any day, whichever other days are drawn.

The *anchors* are the grid's dates and the days on which a volatility changes. The state steps exactly from
each to the next. The days between are filled in by halving: the middle day of a span is drawn given both
ends, from normals that belong to that day. So a day's state is the same for every book, and only the spans
that hold a wanted day need be split. Rates are drawn without looking at prices, which most days do not need.
"""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.kernels.paths import Bridge
from riskcl.paths.sources.base import YEAR
from riskcl.paths.sources.models import Models

_NEGLIGIBLE = 1e-7  # of a variance: less would only enlarge the rounding of float32
_DEPTHS = (10, 18)  # of the stack of spans. Two sizes keep down the kernels to build


class Spans:
    """Every span that can be split, each before its left part and that before its right."""

    def __init__(self, models: Models, grid: Ints) -> None:
        changes = [day for model in models.models for day in model.changes if day < grid[-1]]
        self._models, self._anchors = models, np.union1d(grid, changes).astype(np.int64)
        first, last, levels = self._anchors[:-1], self._anchors[1:], []
        place = np.zeros(len(first), np.int64)
        while len(first):
            is_long = last - first > 1
            first, last, place = first[is_long], last[is_long], place[is_long]
            levels.append(np.stack([first, middle := (first + last) // 2, last, place]))
            first, last, place = (
                np.append(first, middle),
                np.append(middle, last),
                np.append(place + 1, place),
            )
        spans = np.hstack(levels)
        self._first, self._middle, self._last, self._place = spans[:, np.lexsort((-spans[2], spans[0]))]
        steps = np.diff(self._anchors)
        lengths = np.stack(
            [np.append(steps, self._middle - self._first), np.append(0 * steps, self._last - self._middle)]
        )
        distinct, which = np.unique(lengths, axis=1, return_inverse=True)
        self._step_figures, self._split_figures = np.split(which.ravel(), [len(steps)])
        self._figures = np.array([self._figures_of(*pair) for pair in distinct.T.tolist()], np.float32)

    def _figures_of(self, left: int, right: int) -> Floats:
        """As bridge.cl lays them out. A step has no right part."""
        models, own = self._models, self._models.step_covariance(left)
        count, both = len(own), 2 * models.rates
        decays = [
            np.array([models.response(each, np.array(days / YEAR)) for each in range(both)])
            for days in (left, right)
        ]
        weights, residual = np.zeros((count, count)), own
        if right:
            carry, rate = np.eye(count), np.arange(models.rates)
            carry[rate, rate], carry[models.rates + rate, rate] = np.split(decays[1], 2)
            whole, shared = models.step_covariance(left + right), own @ carry.T
            weights = shared @ _inverse(whole)
            weights[:both] = 0
            weights[:both, :both] = shared[:both, :both] @ _inverse(whole[:both, :both])
            residual = own - weights @ shared.T - shared @ weights.T + weights @ whole @ weights.T
        return np.concatenate([decays[0], _root(residual, np.diag(own)).ravel(), decays[1], weights.ravel()])

    def bridge(self, day: Ints, variable: Ints) -> Bridge:
        """For these rows, which are in order of their days."""
        models, anchors = self._models, self._anchors

        def holds(days: Ints) -> Ints:
            return np.asarray(np.searchsorted(days, self._last) - np.searchsorted(days, self._first, "right"))

        wanted, has_prices = holds(day) > 0, holds(day[variable >= 2 * models.rates]) > 0
        splits = np.stack([self._middle, self._split_figures, self._place, has_prices], axis=1)[wanted]
        return Bridge(
            models.rates,
            len(models.model_of),
            next(depth for depth in _DEPTHS if depth > self._place.max(initial=0) + 1),
            np.stack([anchors[1:], self._step_figures], axis=1),
            self._figures,
            np.array([models.models[each].volatility(anchors) for each in models.model_of]).T,
            anchors,
            np.append(np.searchsorted(splits[:, 0], anchors), len(splits)),  # each step's days lie together
            splits,
            np.searchsorted(day, np.arange(anchors[-1] + 2)),
            variable,
        )


def _inverse(covariance: Floats) -> Floats:
    scales = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    return np.linalg.pinv(covariance / scales, _NEGLIGIBLE, hermitian=True) / scales


def _root(covariance: Floats, variances: Floats) -> Floats:
    """Cholesky's triangle, in the given order. A variable that the earlier ones determine adds no column."""
    rest, root = covariance.copy(), np.zeros(covariance.shape)
    for at in range(len(rest)):
        if rest[at, at] > _NEGLIGIBLE * variances[at]:
            root[at:, at] = rest[at:, at] / np.sqrt(rest[at, at])
            rest -= np.outer(root[:, at], root[:, at])
    return root
