"""Tests of a VaR and a shortfall against the P&L that followed. Each takes moves that do not overlap."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from riskcl.arrays import Dates, Floats, Mask

# Basel Committee, 1996, Table 2, and MAR32.9, Table 1: by the count of exceptions in 250 days at 99%.
_PLUS_FACTORS = (0, 0, 0, 0, 0, 0.4, 0.5, 0.65, 0.75, 0.85, 1)
_MULTIPLIERS = (1.5, 1.5, 1.5, 1.5, 1.5, 1.7, 1.76, 1.83, 1.88, 1.92, 2)
_AMBER, _RED = 0.95, 0.9999  # the probabilities at which the zones begin
_STEP = 0.002  # of the grid of losses, in shortfalls


class TrafficLight(NamedTuple):
    zone: str
    probability: float  # of so many exceptions or fewer, if the VaR is right
    plus_factor: float  # this and the next are NaN, except for 250 days at 99%
    multiplier: float


class Test(NamedTuple):
    statistic: float
    p_value: float


def is_exception(pnl: Floats, value_at_risk: Floats) -> Mask:
    """A loss above the VaR. A P&L that is not known is none."""
    return -pnl > value_at_risk


def separate_moves(starts: Dates, ends: Dates, is_known: Mask) -> Mask:
    """The first known move, and each next that starts once the last has ended. NaT is an end yet to come."""
    chosen, last = np.zeros(len(starts), bool), -1
    for row in np.flatnonzero(is_known).tolist():
        if last < 0 or starts[row] >= ends[last]:
            chosen[row], last = True, row
    return chosen


def zone_of(probability: float) -> str:
    return "red" if probability >= _RED else "amber" if probability >= _AMBER else "green"


def traffic_light(exceptions: int, days: int, confidence: float) -> TrafficLight:
    probability = float(special.bdtr(exceptions, days, 1 - confidence))
    zone = zone_of(probability) if exceptions else "green"  # in a few days, even none is over 95% likely
    if (days, confidence) != (250, 0.99):
        return TrafficLight(zone, probability, math.nan, math.nan)
    row = min(exceptions, len(_MULTIPLIERS) - 1)
    return TrafficLight(zone, probability, float(_PLUS_FACTORS[row]), float(_MULTIPLIERS[row]))


def _log_likelihood(misses: int, hits: int, chance: float | None = None) -> float:
    """By default at the likeliest chance of a hit."""
    chance = hits / max(misses + hits, 1) if chance is None else chance
    return float(special.xlogy(misses, 1 - chance) + special.xlogy(hits, chance))


def _ratio_test(log_ratio: float, degrees: int) -> Test:
    statistic = max(2 * log_ratio, 0.0)
    return Test(statistic, float(special.chdtrc(degrees, statistic)))


def kupiec(exceptions: Mask, confidence: float) -> Test:
    """Whether exceptions come at the rate that the confidence gives: the proportion of failures."""
    counts = int((~exceptions).sum()), int(exceptions.sum())
    return _ratio_test(_log_likelihood(*counts) - _log_likelihood(*counts, 1 - confidence), 1)


def independence(exceptions: Mask) -> Test:
    """Christoffersen's test of whether an exception makes the next day's likelier, or less so."""
    n00, n01, n10, n11 = np.bincount(2 * exceptions[:-1] + exceptions[1:], minlength=4).tolist()
    apart = _log_likelihood(n00, n01) + _log_likelihood(n10, n11)
    return _ratio_test(apart - _log_likelihood(n00 + n10, n01 + n11), 1)


def conditional_coverage(exceptions: Mask, confidence: float) -> Test:
    """Christoffersen's test of the rate and of independence together."""
    return _ratio_test((kupiec(exceptions, confidence).statistic + independence(exceptions).statistic) / 2, 2)


def acerbi_szekely(pnl: Floats, value_at_risk: Floats, shortfall: Floats, confidence: float) -> Test:
    """Their Z2, which averages zero if the shortfall is right, and is negative if it is too low.

    It is NaN if an exception comes where the shortfall was no loss.
    """
    hit = is_exception(pnl, value_at_risk)
    if (shortfall[hit] <= 0).any():
        return Test(math.nan, math.nan)
    z2 = 1 + float((pnl[hit] / shortfall[hit]).sum()) / (len(pnl) * (1 - confidence))
    return Test(z2, z2_p_value(z2, len(pnl), confidence))


def z2_p_value(z2: float, days: int, confidence: float) -> float:
    """The chance of so low a Z2, if P&L is normal and the model is right. Fat tails change it little."""
    if confidence <= 0.5:  # its exceptions may be gains
        return math.nan
    at_least = _summed_losses(days, confidence)
    return float(at_least[min(max(round((1 - z2) * days * (1 - confidence) / _STEP), 0), len(at_least) - 1)])


@lru_cache(maxsize=16)
def _summed_losses(days: int, confidence: float) -> Floats:
    """The chance that the exceptions' losses, each over its shortfall, sum to at least each step."""
    tail, quantile = 1 - confidence, special.ndtri(confidence)
    shortfall = math.exp(-(quantile**2) / 2) / math.sqrt(2 * math.pi) / tail
    size = 2 ** math.ceil(math.log2((days * tail + 12 * math.sqrt(days * tail) + 20) / _STEP))
    edges = np.maximum((np.arange(size + 1) - 0.5) * _STEP * shortfall, quantile)
    one_day = -np.diff(special.ndtr(-edges))
    one_day[0] += confidence
    chances = np.fft.irfft(np.fft.rfft(one_day) ** days, size)
    return np.clip(np.cumsum(chances[::-1])[::-1], 0, 1)
