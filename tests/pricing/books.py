"""Seeded random books of raw legs, and their P&L by brute force in float64."""

import numpy as np

from riskcl.arrays import owners, starts_of
from riskcl.book.legs import Book, Payments, Projections
from riskcl.market.factors import Factor
from riskcl.market.shocks import ShockLayout
from riskcl.market.signals import Signal

PILLARS = {
    "rate/A": [0.1, 0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50],
    "rate/B": [1, 4, 12, 12.1, 25],
    "spread/C": [2, 8],
}
FACTORS = [*(Factor(name, time) for name, times in PILLARS.items() for time in times), Factor("fx/EURUSD")]
LAYOUT = ShockLayout(FACTORS)
SIGNALS = [
    Signal.of("ratio", []),
    Signal.of("ratio", [("fx/EURUSD", 1)]),
    Signal.of("curve", [("rate/A", 1)]),
    Signal.of("curve", [("rate/B", 1)]),
    Signal.of("curve", [("rate/A", 1), ("spread/C", 1)]),
]


def book_of(*legs):
    count = max(each.instrument.max() for each in legs) + 1
    return Book([f"i{number}" for number in range(count)], SIGNALS, legs)


def random_payments(random, instrument, counts, horizon=60):
    starts = starts_of(counts)
    owner = owners(starts)
    time = random.uniform(0, 1, len(owner)) * random.uniform(1, horizon, len(counts))[owner]
    time = time[np.lexsort((time, owner))]
    value = random.lognormal(8, 2, len(owner)) * np.where(random.random(len(owner)) < 0.2, -1, 1)
    scale, curve = random.integers(0, 2, len(counts)), random.integers(2, 5, len(counts))
    return Payments(instrument, scale, curve, starts, time, value)


def random_swaps(random, count):
    """Quarterly floating legs with uneven periods and payment lags, and indexed ones that grow from today."""
    counts = random.integers(1, 120, count)
    starts = starts_of(counts)
    owner = owners(starts)
    period = np.arange(len(owner)) - starts[owner]
    start = (random.integers(0, 90, count)[owner] + 91 * period + random.integers(0, 3, len(owner))) / 365
    end = start + random.integers(89, 94, len(owner)) / 365
    time = end + random.integers(0, 4, len(owner)) / 365
    is_indexed = np.arange(count) % 4 == 0
    start[is_indexed[owner]] = 0
    value = random.uniform(-1e6, 1e6, count)[owner] * np.exp(-0.03 * time)
    instrument, scale, curve = np.arange(count), np.arange(count) % 2, np.full(count, 2)
    coupons = Payments(instrument, scale, curve, starts, time, value * np.where(is_indexed[owner], 1, 0.01))
    return coupons, Projections(instrument, scale, curve, np.full(count, 3), starts, time, start, end, value)


def shocks_of_every_size(random, count, largest):
    """Smooth and jagged curve shocks, from a basis point up, after a first scenario with none."""
    level, bumps = random.uniform(-1, 1, (count, 1)), random.choice([-1.0, 1.0], (count, len(FACTORS)))
    jaggedness = random.choice([0, 0.1, 0.5, 1], (count, 1))
    shocks = np.geomspace(1e-4, largest, count)[:, None] * ((1 - jaggedness) * level + jaggedness * bumps)
    shocks[:, -1] = random.uniform(-0.5, 0.5, count)
    shocks[0] = 0
    return shocks


def _exponent(signal, time, shock):
    exponent = np.zeros(len(time))
    for number in np.unique(signal):
        for name, _ in SIGNALS[number].terms:
            values = shock[[factor.name == name for factor in FACTORS]]
            exponent[signal == number] += np.interp(time[signal == number], PILLARS[name], values)
    return exponent * time


def brute_force(book, shock):
    """Each instrument's P&L and gross size in one scenario."""
    pnl, base_size, size = np.zeros((3, len(book)))
    moved = None
    for legs in book.legs:
        leg = owners(legs.starts)
        scale = np.where(legs.scale[leg] == 1, 1 + shock[-1], 1)
        now = legs.value * scale * np.exp(-_exponent(legs.curve[leg], legs.time, shock))
        if isinstance(legs, Payments):
            moved, change = now, now - legs.value
            base_size += np.bincount(legs.instrument[leg], np.abs(legs.value), len(book))
        else:  # the projections of `random_swaps`, point for point with its payments
            at_end, at_start = (_exponent(legs.projection[leg], t, shock) for t in (legs.end, legs.start))
            change = now * np.expm1(at_end - at_start)
            moved = moved + change
            base_size = np.maximum(base_size, np.abs(legs.value[legs.starts[:-1]]))
        pnl += np.bincount(legs.instrument[leg], change, len(book))
        size = np.bincount(legs.instrument[leg], np.abs(moved), len(book))
    return pnl, np.maximum(base_size, size)
