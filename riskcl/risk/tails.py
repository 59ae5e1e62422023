"""Which scenarios make a VaR or a shortfall, and how sure a sampled VaR is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.risk.measures import shortfall_weights, tail_length, tail_measures, worst_scenarios

STORED_LEVEL = 0.95  # of the bounds that a run stores


def tail_weights(
    pnl: Floats, confidences: Sequence[float], tail_rule: str, window: int = 0
) -> tuple[Ints, Floats]:
    """Scenarios in ascending order, and a row of weights on them for each of `measure_names`.

    A row's weighted sum of the P&L is that measure, so that of a part of the book is its contribution.
    """
    lengths = [tail_length(len(pnl), confidence, tail_rule) for confidence in confidences]
    ranked = worst_scenarios(pnl, max(lengths) + window)
    weights = np.zeros((len(confidences), 2, len(ranked)))
    for (value_at_risk, shortfall), confidence, length in zip(weights, confidences, lengths, strict=True):
        value_at_risk[:] = quantile_weights(pnl[ranked], length - 1, window)
        shortfall[:length] = shortfall_weights(len(pnl), confidence, tail_rule)
    order = np.argsort(ranked)
    return ranked[order], -weights.reshape(-1, len(ranked))[:, order]


def quantile_weights(ranked: Floats, at: int, window: int) -> Floats:
    """The mix of the means on either side that equals ranked[at], so that nothing needs rescaling."""
    worse, better = slice(max(at - window, 0), at + 1), slice(at, at + window + 1)
    below, above = (ranked[at] - ranked[worse]).mean(), (ranked[better] - ranked[at]).mean()
    share = above / (below + above) if below + above > 0 else 0.5
    weights = np.zeros(len(ranked))
    weights[worse] += share / len(ranked[worse])
    weights[better] += (1 - share) / len(ranked[better])
    return weights


def interval_ranks(scenarios: int, confidence: float, level: float) -> tuple[int, int]:
    """Two ranks, the worst being 1, that enclose the true quantile with a probability of at least `level`.

    The number of draws beyond the quantile is binomial, whatever the P&L's distribution. A rank of 0 or of
    scenarios + 1 means that the sample is too small to bound that side.
    """
    chance = 1 - confidence
    mean, reach = scenarios * chance, 12 * math.sqrt(scenarios * chance * confidence) + 40
    counts = np.arange(max(int(mean - reach), 0), min(int(mean + reach), scenarios) + 1)
    ratios = (scenarios - counts[:-1]) / counts[1:] * chance / confidence
    logs = np.concatenate([[0], np.cumsum(np.log(ratios))])
    cumulative = np.cumsum(np.exp(logs - logs.max()))
    low, high = counts[np.searchsorted(cumulative / cumulative[-1], [(1 - level) / 2, (1 + level) / 2])]
    return int(low), int(high) + 1


def value_at_risk_bounds(pnl: Floats, confidences: Sequence[float], level: float) -> Floats:
    """The least and the greatest VaR at each confidence. A side without a bound is infinite."""
    ranks = np.array([interval_ranks(len(pnl), confidence, level)[::-1] for confidence in confidences])
    longest = min(int(ranks.max()), len(pnl))
    worst = np.sort(np.partition(pnl, longest - 1)[:longest])
    return 0.0 - np.concatenate([[-np.inf], worst, [np.inf]])[ranks]


class Measures(NamedTuple):
    """Each has the confidences on its last axis. The names are those of the results file."""

    value_at_risk: Floats
    expected_shortfall: Floats
    value_at_risk_low: Floats
    value_at_risk_high: Floats


@dataclass(frozen=True)
class Ranking:
    """The ranks that `Measures` are read at."""

    scenarios: int
    confidences: Sequence[float]
    tail_rule: str
    level: float = STORED_LEVEL

    @cached_property
    def ranks(self) -> Ints:
        """For each confidence: the VaR's, its low bound's and its high bound's."""
        count = self.scenarios
        return np.array(
            [
                (
                    tail_length(count, confidence, self.tail_rule),
                    *interval_ranks(count, confidence, self.level)[::-1],
                )
                for confidence in self.confidences
            ]
        )

    def measures(self, at_ranks: Floats, worse_sums: Floats) -> Measures:
        """From the P&L at each of `ranks`, and the sum of all that is ranked before each VaR."""
        weights = [
            shortfall_weights(self.scenarios, each, self.tail_rule)[[0, -1]] for each in self.confidences
        ]
        each_worse, own = np.array(weights).T
        losses = np.select([self.ranks < 1, self.ranks > self.scenarios], [np.inf, -np.inf], 0.0 - at_ranks)
        value_at_risk, low, high = np.moveaxis(losses, -1, 0)
        return Measures(value_at_risk, own * value_at_risk - each_worse * worse_sums, low, high)

    def of(self, pnl: Floats) -> Measures:
        """Of P&L that is held whole."""
        bounds = value_at_risk_bounds(pnl, self.confidences, self.level)
        return Measures(*tail_measures(pnl, self.confidences, self.tail_rule), *bounds.T)
