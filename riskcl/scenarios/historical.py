"""A history's moves as scenarios, and as a covariance.

`ewma` is the weight that each row leaves to the estimate before it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Dates, Floats
from riskcl.errors import Faults, InputError, listing
from riskcl.market.history import History
from riskcl.market.market import Market
from riskcl.scenarios.moves import Moves, doubts_of, sample_moves
from riskcl.scenarios.source import ArrayScenarios
from riskcl.scenarios.windows import Sampling, filled_on, sampled_dates


@dataclass(kw_only=True)
class HistoricalMoves(ArrayScenarios):
    starts: Dates
    ends: Dates


def historical_scenarios(moves: Moves, ewma: float | None) -> HistoricalMoves:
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
    return HistoricalMoves(
        name=moves.name,
        columns=moves.columns,
        count=len(shocks),
        labels=labels,
        notes=notes,
        shocks=shocks,
        starts=moves.dates[moves.first],
        ends=moves.dates[moves.last],
    )


def move_between(
    history: History, sampling: Sampling, market: Market, trusted: Sequence[str], faults: Faults
) -> HistoricalMoves:
    """The one move from the sampling's `start` to its `end`. Raises InputError; warnings go to `faults`."""
    ends, quoted = np.array([sampling.start, sampling.end], "datetime64[D]"), history.quoted_dates
    history.require_rows(ends)
    if (gaps := filled_on(history, ends, sampling.gaps).gaps).any():
        at = int(np.argmax(gaps.any(axis=1)))
        lacking = listing(np.array(history.columns)[gaps[at]], 4)
        raise InputError(f"{history.name}: has no value of {lacking} on {ends[at]}")
    rule = "drop" if sampling.gaps == "error" else sampling.gaps  # gaps between the two ends do no harm
    sampling = replace(sampling, window=None, horizon=1, overlapping=True, gaps=rule)
    dates, _ = sampled_dates(history, quoted[(quoted >= ends[0]) & (quoted <= ends[1])], sampling)
    moves = sample_moves(history, replace(sampling, horizon=len(dates) - 1), market, faults)
    for warning in doubts_of(moves, trusted, None):
        faults.warn(warning)
    return historical_scenarios(moves, None)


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
