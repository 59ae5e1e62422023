"""Value at risk and expected shortfall, from one ranking of the scenarios."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from riskcl.arrays import Floats, Ints

# The rule "ore" in a file of format 1: the rank of "exact", with the plain mean of the tail.
FORMAT_1_ORE = "ore, format 1"


def tail_mass(scenarios: int, confidence: float) -> Fraction:
    """n x (1 - c), exactly: in floating point 2,000,000 at 0.995 would need 10,001 scenarios."""
    return scenarios * (1 - Fraction(str(float(confidence))))


def tail_length(scenarios: int, confidence: float, tail_rule: str = "exact") -> int:
    """The VaR's rank, where 1 is the worst. The rules differ only where the tail's mass is whole."""
    mass = tail_mass(scenarios, confidence)
    return math.floor(mass) + 1 if tail_rule == "ore" else math.ceil(mass)


def shortfall_weights(scenarios: int, confidence: float, tail_rule: str) -> Floats:
    """The weight of each of the worst scenarios, worst first. They sum to one."""
    mass, length = tail_mass(scenarios, confidence), tail_length(scenarios, confidence, tail_rule)
    weights = np.ones(length)
    if tail_rule == "exact":
        weights[-1] = float(mass - (length - 1))
    return weights / weights.sum()


def tail_measures(
    pnl: Floats, confidences: Sequence[float], tail_rule: str, count: int | None = None
) -> tuple[Floats, Floats]:
    """VaR and expected shortfall at each confidence. A loss is positive.

    With a `count` of scenarios, `pnl` need hold only their tail.
    """
    count = count or len(pnl)
    longest = max((tail_length(count, confidence, tail_rule) for confidence in confidences), default=1)
    worst = np.sort(np.partition(pnl, longest - 1)[:longest])
    all_weights = [shortfall_weights(count, confidence, tail_rule) for confidence in confidences]
    value_at_risk = [0.0 - worst[len(weights) - 1] for weights in all_weights]
    shortfall = [0.0 - (worst[: len(weights)] * weights).sum() for weights in all_weights]
    return np.array(value_at_risk), np.array(shortfall)


def worst_scenarios(pnl: Floats, count: int) -> Ints:
    """The `count` worst scenarios, worst first. Ties go to the earlier one."""
    count = min(count, len(pnl))
    candidates = np.flatnonzero(pnl <= np.partition(pnl, count - 1)[count - 1])
    return candidates[np.argsort(pnl[candidates], kind="stable")[:count]]


def percent(fraction: float) -> str:
    return f"{100 * fraction:.10g}%"


def measure_names(confidences: Sequence[float]) -> list[str]:
    return [f"{measure} {percent(confidence)}" for confidence in confidences for measure in ("VaR", "ES")]


def measure_row(pnl: Floats, confidences: Sequence[float], tail_rule: str) -> Floats:
    """The measures in the order of `measure_names`."""
    return np.stack(tail_measures(pnl, confidences, tail_rule), axis=1).ravel()
