"""Moving payments onto Chebyshev nodes, with a bound on the error.

The bits of a result must not depend on the host that laid it out. So nothing here calls BLAS or NumPy's
vectorised cosine, whose rounding varies with the CPU.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from riskcl.arrays import Floats, Ints, ranges

MOST_NODES = 32  # on one axis
_TAYLOR_TERMS = 80
_NEGLIGIBLE = 1e-22  # a Taylor coefficient, beside the tightest tolerance
_STEP = 0.25  # in a shock of unit size, a pillar differs from the next by about twice this


@cache
def nodes(count: int) -> Floats:
    return np.array([math.cos(math.pi * (index + 0.5) / count) for index in range(count)])


def all_nodes(counts: Ints) -> Floats:
    """The nodes for each count, one after another."""
    most = int(counts.max(initial=0))
    return np.concatenate([nodes(count) for count in range(most + 1)])[
        ranges(counts * (counts - 1) // 2, counts)
    ]


def polynomials(x: Floats, count: int, scale: Floats | float = 1.0) -> Iterator[Floats]:
    """scale x T_k(x), for k from 0 up to count - 1."""
    previous, current, twice = (
        scale * x,
        scale if isinstance(scale, np.ndarray) else np.full(x.shape, scale),
        2 * x,
    )  # T_(-1) equals T_1
    yield current
    for _ in range(count - 1):
        following = twice * current
        following -= previous
        previous, current = current, following
        yield current


@cache
def _to_nodes(count: int) -> Floats:
    matrix = np.stack(list(polynomials(nodes(count), count))) * (2 / count)
    matrix[0] /= 2
    return matrix


def node_weights(moments: Floats) -> Floats:
    """From sums of value x T_k(x), on the first axis, to the weights of that many nodes."""
    return np.einsum("kp,kn->np", moments, _to_nodes(len(moments)))


def lagrange_weights(x: Floats, count: int) -> Floats:
    """Point x node."""
    return node_weights(np.array(list(polynomials(x, count)))).T


def unit_sizes(weights: Floats) -> Floats:
    """The size of each combination of columns under a moderately uneven shock of size one.

    Any positive measure would keep the error bound true, since each scenario's own combinations are checked
    against it. This one makes real scenarios need few nodes.
    """
    return _STEP * np.abs(weights).sum(axis=-1) + (1 - _STEP) * np.abs(weights.sum(axis=-1))


def exponential_series(linear: Floats, quadratic: Floats) -> Floats:
    """The Taylor coefficients of exp(linear x + quadratic x^2), on a new last axis. Both are positive."""
    terms = [np.ones_like(linear), linear]
    for k in range(2, _TAYLOR_TERMS):
        terms.append((linear * terms[-1] + 2 * quadratic * terms[-2]) / k)
        if k % 8 == 0 and not (terms[-1] + terms[-2] > _NEGLIGIBLE).any():
            break
    return np.stack(terms, axis=-1)


@cache
def _power_errors() -> Floats:
    """[k, n - 1] bounds the error of interpolating x^k at n nodes.

    x^k has the binomial weights on T_|k - 2j|. Interpolation keeps T_m below n, drops T_n, and replaces a
    higher one with a lower one.
    """
    errors = np.zeros((_TAYLOR_TERMS, MOST_NODES))
    counts = np.arange(1, MOST_NODES + 1)
    for k in range(_TAYLOR_TERMS):
        degree = np.abs(k - 2 * np.arange(k + 1))[:, None]
        weight = np.array([math.comb(k, j) / 2**k for j in range(k + 1)])[:, None]
        errors[k] = (weight * (2 * (degree > counts) + (degree == counts))).sum(axis=0)
    return errors


def nodes_needed(majorant: Floats, tolerance: Floats | float) -> Ints:
    """The fewest nodes that meet each tolerance, for any function whose Taylor coefficients the row bounds.

    More than MOST_NODES means that no allowed number does.
    """
    errors = np.einsum("...k,kn->...n", majorant, _power_errors()[: majorant.shape[-1]])
    return 1 + (~(errors <= np.asarray(tolerance)[..., None])).sum(axis=-1)
