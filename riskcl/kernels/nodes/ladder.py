"""The ladder of shock sizes, and the checks that put each scenario on a rung of it.

A scenario's *severity* is the largest of its check rows. It is priced with the nodes of the first rung whose
bound it does not exceed. Past the top, or past a *guard* of the nodes, it uses no shared nodes. Past a guard
of the formulas, those of its *tier* and any before it are priced in double precision where the device has
that. The first tier has the kinds that read curves at long times, and the second the rest. So a scenario's
bits depend on it alone, never on those priced beside it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints, Mask
from riskcl.kernels.device.description import Precision
from riskcl.kernels.nodes.chebyshev import unit_sizes
from riskcl.kernels.passes.rows import Rows
from riskcl.market.shocks import Loadings, ShockCurve

BOUNDS = (0.04, 0.12)  # roughly, the largest rate shock
# The most that interpolation may lose, relative to gross size. The rest of 5e-6 and 1e-10 is for rounding.
TOLERANCES: dict[Precision, float] = {"single": 1.5e-6, "double": 2e-11}
# What a point costs beside a node, relative to single precision: float64 has no exponential units.
POINT_PREMIUMS: dict[Precision, float] = {"single": 1.0, "double": 4.0}
# Exponents beyond these lose too much in float32. A formula's gross size does not grow with its exponents.
PAYMENT_GUARD, FORMULA_GUARD = 8.0, 2.0
MOST_TERMS = 2048  # of one instrument: more would be summed too inexactly in float32
_MOST_SHARED = 128  # sets of legs on shared nodes


@dataclass(frozen=True)
class NodeTerms:
    """Weights of instruments on runs of consecutive rows, all of one length. No others use those rows."""

    instrument: Ints
    first_row: Ints
    weights: Floats  # term x node


def widely_shared(sizes: Ints, least: int) -> Mask:
    """Which sets of legs, by their sizes, may go on shared nodes.

    Their shocks decide every scenario's rung, and their rows are stored, so there are never thousands.
    """
    is_large = sizes >= least
    return is_large if is_large.sum() <= _MOST_SHARED else is_large & (sizes * _MOST_SHARED >= sizes.sum())


def add_checks(checks: Rows, columns: Ints, combinations: Floats) -> None:
    """Make a scenario's severity at least each combination's size, relative to its unit size.

    `combinations` has the axes of `columns`, and between them one for several on the same columns.
    """
    sizes = unit_sizes(combinations)
    at = np.nonzero(sizes > 0)
    checks.add_linear(Loadings(columns[at[0]], combinations[at] / sizes[at][:, None]))


def add_guards(guards: Rows, curve: ShockCurve, horizon: float, limit: float) -> None:
    """Guard each term of the curve's exponent, up to the horizon (years)."""
    reached = curve.knots < horizon
    width = np.diff(curve.knots[reached], append=horizon)[:, None]
    constant, linear, quadratic = np.moveaxis(curve.coefficients[reached], 1, 0)
    linear, quadratic = linear * width, quadratic * width**2
    terms = np.concatenate([constant + linear + quadratic, linear, quadratic])
    guards.add_linear(Loadings(curve.columns, terms[terms.any(axis=1)] / limit))


def rungs(chosen: np.ndarray) -> Iterator[tuple[int, Ints]]:
    """Each rung in use, with its scenarios."""
    for rung in range(chosen.min(), chosen.max() + 1):
        if len(scenarios := np.flatnonzero(chosen == rung)):
            yield rung, scenarios
