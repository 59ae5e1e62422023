"""Solving for the spread or volatility that gives a price, for many trades at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from riskcl.arrays import Floats


def solve(value_at: Callable[[Floats], Floats], target: Floats, low: float, high: float) -> Floats:
    """The x in [low, high] at which each monotone value meets its target; NaN where there is none.

    Chandrupatla's method: inverse quadratic steps where they are safe, and bisection elsewhere.
    """
    newest, other = np.full(len(target), low), np.full(len(target), high)
    at_newest, at_other = value_at(newest) - target, value_at(other) - target
    bracketed = np.sign(at_newest) * np.sign(at_other) <= 0
    step = np.full(len(target), 0.5)
    with np.errstate(all="ignore"):
        for _ in range(200):
            best = np.where(np.abs(at_newest) < np.abs(at_other), newest, other)
            least_step = (2e-16 * np.abs(best) + 1e-16) / np.abs(other - newest)
            active = bracketed & (least_step < 0.5) & (at_newest != 0) & (at_other != 0)
            if not active.any():
                break
            trial = np.where(
                active, newest + np.clip(step, least_step, 1 - least_step) * (other - newest), newest
            )
            at_trial = np.where(active, value_at(trial) - target, at_newest)
            same_side = np.sign(at_trial) == np.sign(at_newest)
            dropped, at_dropped = np.where(same_side, newest, other), np.where(same_side, at_newest, at_other)
            other, at_other = np.where(same_side, other, newest), np.where(same_side, at_other, at_newest)
            newest, at_newest = trial, at_trial
            place = (newest - other) / (dropped - other)
            rise = (at_newest - at_other) / (at_dropped - at_other)
            quadratic = at_newest / (at_other - at_newest) * at_dropped / (at_other - at_dropped) + (
                dropped - newest
            ) / (other - newest) * at_newest / (at_dropped - at_newest) * at_other / (at_dropped - at_other)
            step = np.where((rise**2 < place) & ((1 - rise) ** 2 < 1 - place), quadratic, 0.5)
    return np.where(bracketed, best, np.nan)


def solve_spreads(time: Floats, value: Floats, owner: np.ndarray, target: Floats) -> Floats:
    """The constant spread at which each trade's present values sum to its target; NaN if there is none."""
    spread = np.zeros(len(target))
    with np.errstate(all="ignore"):
        for _ in range(60):
            # Newton's method on the log of the value, which is nearly linear in the spread.
            moved = value * np.exp(-spread[owner] * time)
            total = np.bincount(owner, moved, len(target))
            miss = np.log(total / target)
            if not (np.abs(miss) > 1e-15).any():
                break
            spread += miss * total / np.bincount(owner, moved * time, len(target))
            if not (np.abs(miss) > 1e-9).any():  # convergence is quadratic, so that step was the last
                break
    return np.where((np.abs(miss) <= 1e-9) & np.isfinite(spread), spread, np.nan)
