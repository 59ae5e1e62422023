"""Sums of payments under a one-factor model, as weights on a few nodes for each day.

On a given day, every payment's move is the same smooth function of its duration. So it is interpolated at
Chebyshev nodes, and an account costs one multiply-add a node, however many payments it has. A floating coupon
that is not yet fixed is the difference of two such payments.

A duration on one day is linear in that on the next, so a polynomial stays one. Each payment therefore enters
once, on the last day that it counts, and the weights are carried back from day to day without further error.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from riskcl.arrays import Floats, Ints
from riskcl.kernels.device.description import Precision
from riskcl.paths.sources.base import YEAR, OneFactor

_TOLERANCE = {"single": 3e-7, "double": 5e-12}  # of a payment's forward value
_REACH = 7.0  # deviations of the short rate, within which that holds
_STEEPEST = 0.8  # duration x deviation. Beyond it, the rounding of the far nodes would swamp near payments
_MOST_NODES, _NARROWEST = 32, 0.1  # the second in years of duration
_ORDERS, LARGEST_SKEW = 3, 3e-4  # terms of the series for exp(skew x variance), and its reach


def longest_time(factor: OneFactor) -> float:
    """Of a payment that may go on the nodes."""
    day = np.arange(0, len(factor.variance), 30)
    times = np.arange(0.0, 301.0)
    tilts = factor.duration(np.maximum(times[:, None] - day / YEAR, 0)) * np.sqrt(factor.variance[day])
    return float(times[tilts.max(axis=1) <= _STEEPEST][-1])


@dataclass(frozen=True)
class Entries:
    """Each moves by exp(skew x variance) x the move of a payment of its `duration`, on its last day."""

    group: Ints
    last: Ints  # among the days
    value: Floats
    duration: Floats
    skew: Floats


def node_weights(
    factor: OneFactor, days: Ints, entries: Entries, groups: int, precision: Precision
) -> tuple[Floats, Floats]:
    """The nodes' durations, day x node, and their weights, day x group x node."""
    from scipy.sparse import csr_array

    gaps = np.diff(days) / YEAR
    shifts, decays = factor.duration(gaps), np.exp(-factor.reversion * gaps)
    low, high = min(entries.duration.min(), 0), np.full(len(days), _NARROWEST)
    np.maximum.at(high, entries.last, entries.duration)
    for at in range(len(gaps) - 1, -1, -1):
        high[at] = max(high[at], shifts[at] + decays[at] * high[at + 1])
    middle, half = (high + low) / 2, (high - low) / 2
    count = _node_count(factor, days, middle, half, _TOLERANCE[precision])
    nodes, to_nodes = middle[:, None] + half[:, None] * chebpts1(count), _to_nodes(count)

    def summed(chosen: Ints | slice, value: Floats) -> Floats:
        last, size = entries.last[chosen], len(value)
        basis = chebvander((entries.duration[chosen] - middle[last]) / half[last], count - 1)
        adding = csr_array(
            (value, last * groups + entries.group[chosen], np.arange(size + 1)), (size, len(days) * groups)
        )
        return (adding.T @ basis).reshape(len(days), groups, count) @ to_nodes

    carried = (shifts[:, None] + decays[:, None] * nodes[1:] - middle[:-1, None]) / half[:-1, None]
    carries, skewed = chebvander(carried, count - 1) @ to_nodes, np.flatnonzero(entries.skew)
    weights = np.zeros((len(days), groups, count))
    for order in range(_ORDERS if len(skewed) else 1):
        chosen = skewed if order else slice(None)
        own = summed(chosen, entries.value[chosen] * entries.skew[chosen] ** order)
        for at in range(len(gaps) - 1, -1, -1):
            own[at] += own[at + 1] @ (carries[at] * decays[at] ** (2 * order))
        weights += own * (factor.variance[days] ** order / math.factorial(order))[:, None, None]
    return nodes, weights


def _to_nodes(count: int) -> Floats:
    """From weights on Chebyshev's polynomials to weights on the values at their nodes."""
    return chebvander(chebpts1(count), count - 1).T * (np.where(np.arange(count), 2, 1) / count)[:, None]


def _node_count(factor: OneFactor, days: Ints, middle: Floats, half: Floats, tolerance: float) -> int:
    """The error of interpolation is at most twice the sum of the coefficients that are left out."""
    duration, variance = middle[:, None] + half[:, None] * chebpts1(_MOST_NODES), factor.variance[days, None]
    rate = factor.mean[days, None] + np.array([-_REACH, _REACH])[:, None, None] * np.sqrt(variance)
    sizes = np.abs(np.exp(-duration * (rate + duration * variance / 2)) @ _to_nodes(_MOST_NODES).T)
    left_out = np.cumsum(sizes[..., ::-1], axis=-1).max(axis=(0, 1))
    return max(int((2 * left_out > tolerance).sum()), 2)
