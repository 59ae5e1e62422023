"""A history's moves as scenarios, and as a covariance.

`ewma` is the weight that each row leaves to the estimate before it.
"""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import InputError
from riskcl.scenarios.moves import Moves
from riskcl.scenarios.source import ArrayScenarios


def historical_scenarios(moves: Moves, ewma: float | None) -> ArrayScenarios:
    """Each scenario is labelled with the date on which its move ends."""
    shocks, notes = moves.changes, moves.notes
    if ewma is not None:
        volatility = _volatilities(moves, ewma)
        then = volatility[moves.first]
        scale = np.divide(volatility[-1], then, out=np.ones_like(then), where=then > 0)
        shocks = shocks * scale
        notes = [*notes, f"EWMA ({ewma:g}) scaled the moves by {scale.min():.2f} to {scale.max():.2f}"]
    shocks[:, moves.is_relative] = np.expm1(shocks[:, moves.is_relative])
    labels = moves.dates[moves.last].astype(str).astype(object)
    return ArrayScenarios(
        name=moves.name, columns=moves.columns, count=len(shocks), labels=labels, notes=notes, shocks=shocks
    )


def _volatilities(moves: Moves, decay: float) -> Floats:
    """Each column's one-row volatility as known on each date. It starts from that of the whole window."""
    squares = np.diff(moves.levels, axis=0) ** 2
    is_known = ~np.isnan(squares[:, 0]) & ~moves.is_skipped[1:]
    variances = np.empty_like(moves.levels)
    variances[0] = squares[is_known].sum(axis=0) / max(is_known.sum(), 1)
    for row, square in enumerate(squares):
        before = variances[row]
        variances[row + 1] = decay * before + (1 - decay) * square if is_known[row] else before
    return np.sqrt(variances)


def estimated_covariance(moves: Moves, ewma: float | None) -> Floats:
    """The sample covariance; with `ewma`, the mean product of the moves, weighted by their age in rows."""
    changes = moves.changes
    if len(changes) < 2:
        raise InputError(f"{moves.name}: one move gives no covariance; widen the window")
    if ewma is None:
        changes, weights = changes - changes.mean(axis=0), np.full(len(changes), 1 / (len(changes) - 1))
    else:
        weights = ewma ** (moves.last[-1] - moves.last)
        weights /= weights.sum()
    # Not a matrix product: BLAS rounds by its build and its threads, and so would the scenarios.
    return np.einsum("sf,sg->fg", changes * weights[:, None], changes)
