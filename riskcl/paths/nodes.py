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
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from riskcl.arrays import Floats, Ints, Mask
from riskcl.kernels.device.description import Precision
from riskcl.paths.sources.base import YEAR, OneFactor

_TOLERANCE = {"single": 3e-7, "double": 5e-12}  # of a payment's forward value
_REACH = 7.0  # deviations of the short rate, within which that holds
_STEEPEST = 0.8  # duration x deviation. Beyond it, the rounding of the far nodes would swamp near payments
_MOST_NODES, _NARROWEST = 32, 0.1  # the second in years of duration
_ORDERS, LARGEST_SKEW = 3, 3e-4  # terms of the series for exp(skew x variance), and its reach


@lru_cache(64)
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
    factor: OneFactor, days: Ints, entries: Entries, is_wanted: Mask, precision: Precision
) -> tuple[Floats, Floats]:
    """The nodes' durations, day x node, and their weights for each wanted day and group, in that order."""
    from scipy.sparse import csr_array

    gaps = np.diff(days) / YEAR
    shifts, decays = factor.duration(gaps), np.exp(-factor.reversion * gaps)
    low, high = min(entries.duration.min(), 0), np.full(len(days), _NARROWEST)
    np.maximum.at(high, entries.last, entries.duration)
    for at in range(len(gaps) - 1, -1, -1):
        high[at] = max(high[at], shifts[at] + decays[at] * high[at + 1])
    middle, half = (high + low) / 2, (high - low) / 2
    # The series' last term is seldom worth its cost. What leaving it out loses, the nodes may not.
    tolerance, skew = _TOLERANCE[precision], np.abs(entries.skew).max() * factor.variance.max()
    last_term = skew ** (_ORDERS - 1) / math.factorial(_ORDERS - 1)
    orders = _ORDERS - 1 if last_term < tolerance / 100 else _ORDERS
    count = _node_count(factor, days, middle, half, tolerance - last_term * (orders < _ORDERS))
    nodes, to_nodes = middle[:, None] + half[:, None] * chebpts1(count), _to_nodes(count)

    basis = chebvander((entries.duration - middle[entries.last]) / half[entries.last], count - 1)
    carried = (shifts[:, None] + decays[:, None] * nodes[1:] - middle[:-1, None]) / half[:-1, None]
    carries = to_nodes @ chebvander(carried, count - 1)

    def summed(chosen: Ints | slice, group: Ints, groups: int, order: int) -> Floats:
        """Day x group x polynomial, for one term of the series."""
        value = entries.value[chosen] * entries.skew[chosen] ** order
        places = entries.last[chosen] * groups + group, np.arange(len(value) + 1)
        adding = csr_array((value, *places), (len(value), len(days) * groups))
        sums: Floats = (adding.T @ basis[chosen]).reshape(len(days), groups, count)
        _carry_back(sums, carries * decays[:, None, None] ** (2 * order))
        return sums

    weights, skewed = summed(slice(None), entries.group, is_wanted.shape[1], 0), np.flatnonzero(entries.skew)
    if len(skewed):
        own, group = np.unique(entries.group[skewed], return_inverse=True)
        for order in range(1, orders):
            term = summed(skewed, group, len(own), order)
            term *= factor.variance[days, None, None] ** order / math.factorial(order)
            weights[:, own] += term
    return nodes, weights.reshape(-1, count).compress(is_wanted.ravel(), axis=0) @ to_nodes


def _carry_back(sums: Floats, carries: Floats) -> None:
    """Add to each day's sums those of all later days. `carries` take each day's to the day before.

    Days are taken in pairs, since threads would contend over the many small products of a day at a time.
    """
    if len(sums) > 1:
        even, odd, to_even, to_odd = sums[::2], sums[1::2], carries[::2], carries[1::2]
        even[: len(odd)] += odd @ to_even
        _carry_back(even, to_odd @ to_even[: len(to_odd)])
        odd[: len(to_odd)] += even[1:] @ to_odd


@cache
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
