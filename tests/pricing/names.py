"""Seeded random books on many issuers and underlyings, and their P&L by brute force in float64."""

import numpy as np

from riskcl.arrays import owners, starts_of
from riskcl.book.legs import Book, Formulas, LegKind, Payments, Projections
from riskcl.market.factors import Factor
from riskcl.market.shocks import ShockLayout
from riskcl.market.signals import Signal

RATE_PILLARS = [0.25, 1, 2, 5, 10, 20, 30]
SPREAD_PILLARS = [[None], [1, 5, 10], [1, 5, 10], [3, 3.1, 12], [None, 2, 8], []]  # by issuer, in turn
# A discounted share with a volatility's weight: it makes one read of each form.
SHARE = LegKind(
    "share",
    """static vreal leg_value(const Leg leg) {
        return (1 + scalar_shock(leg, 0)) * fast_exp(-curve_shock(leg, 1)) * (1 + level_shock(leg, 2));
    }""",
)


class Names:
    """Each name has a spread over a base curve, a price and a volatility. The columns are shuffled."""

    def __init__(self, random, count):
        self.random, self.count = random, count
        factors = [Factor(f"rate/{base}", time) for base in "AB" for time in RATE_PILLARS]
        self.signals = [Signal.of("ratio", []), Signal.of("curve", [("rate/A", 1)])]
        for name in range(count):
            factors += [Factor(f"spread/{name}", time) for time in SPREAD_PILLARS[name % len(SPREAD_PILLARS)]]
            factors += [Factor(f"spot/{name}"), *(Factor(f"vol/{name}", time) for time in (1, 2 + name % 2))]
            self.signals += [
                Signal.of("curve", [(f"rate/{'AB'[name // 7 % 2]}", 1), (f"spread/{name}", 1)]),
                Signal.of("curve", [(f"spread/{name}", 1)]),
                Signal.of("ratio", [(f"spot/{name}", 1)]),
                Signal.of("level", [(f"vol/{name}", 1)]),
            ]
        self.factors = [factors[at] for at in random.permutation(len(factors))]
        self.layout = ShockLayout(self.factors)

    def columns(self, prefix):
        return np.array([factor.name.startswith(prefix) for factor in self.factors])

    def book(self, *legs):
        return Book([f"i{number}" for number in range(legs[0].instrument.max() + 1)], self.signals, legs)

    def _schedules(self, count, longest):
        random = self.random
        frequency = random.choice([1, 2, 4, 12], count)
        starts = starts_of(np.maximum((random.uniform(0, longest, count) * frequency).astype(int), 1))
        owner = owners(starts)
        time = (np.arange(len(owner)) - starts[owner] + random.uniform(0, 1, count)[owner]) / frequency[owner]
        return starts, owner, time, 1 / frequency[owner]

    def bonds(self, each):
        """About `each` for each name. A fifth of the names' bonds move with its price too."""
        name = self.random.integers(0, self.count, each * self.count)
        starts, owner, time, _ = self._schedules(len(name), 35)
        value = self.random.uniform(-1, 5, len(owner))
        value[starts[1:] - 1] += 100
        scale = np.where(name % 5 == 0, 4 + 4 * name, 0)
        return Payments(np.arange(len(name)), scale, 2 + 4 * name, starts, time, value)

    def projected(self, each, common_dates=False):
        """Floaters that grow with a base curve, and credit legs that grow with the name's own."""
        name = self.random.integers(0, self.count, each * self.count)
        starts, owner, time, period = self._schedules(len(name), 12)
        if common_dates:
            time, period = (np.arange(len(owner)) - starts[owner] + 0.7) / 12, 1 / 12
        instrument, curve = np.arange(len(name)), 2 + 4 * name
        scale = np.where(name % 5 == 0, 4 + 4 * name, 0)
        value = self.random.uniform(-1e6, 1e6, len(name))[owner]
        growth, start = np.where(instrument % 2, 1, 3 + 4 * name), np.maximum(time - period, 0)
        return Projections(instrument, scale, curve, growth, starts, time, start, time, value)

    def shares(self, each):
        name = self.random.integers(0, self.count, each * self.count)
        count, value = len(name), self.random.uniform(1, 9, len(name))
        signals = (4 * name[:, None] + [4, 2, 5]).ravel()
        time, at = np.repeat(self.random.uniform(0, 6, count), 3), np.arange(count + 1)
        return Formulas(at[:-1], 0 * name, SHARE, value, value, at, value, 3 * at, signals, time, 0 * time)

    def shocks(self, count, largest):
        """Smooth and jagged, from a basis point up, after a first scenario with none."""
        random, shape = self.random, (count, len(self.factors))
        jaggedness = random.choice([0, 0.1, 0.5, 1], (count, 1))
        shocks = (1 - jaggedness) * random.uniform(-1, 1, (count, 1)) + jaggedness * random.choice(
            [-1, 1], shape
        )
        shocks *= np.geomspace(1e-4, largest, count)[:, None]
        shocks[0] = 0
        return shocks

    def _read(self, signal, time, shocks):
        """Point x scenario: the sum of the signal's names' shocks."""
        read = np.zeros((len(time), len(shocks)))
        for number in np.unique(signal):
            at, names = signal == number, dict(self.signals[number].terms)
            for name in names:
                own = [
                    (factor.time, column) for column, factor in enumerate(self.factors) if factor.name == name
                ]
                read[at] += sum(shocks[:, column] for pillar, column in own if pillar is None)
                if pillars := sorted(pair for pair in own if pair[0] is not None):
                    times, columns = zip(*pillars, strict=True)
                    weights = np.array([np.interp(time[at], times, unit) for unit in np.eye(len(times))])
                    read[at] += weights.T @ shocks[:, columns].T
        return read

    def brute_force(self, legs, shocks):
        """Leg x scenario: the P&L, and the gross size before or after the shock, whichever is greater."""
        if isinstance(legs, Formulas):
            price, rate, level = np.moveaxis(
                self._read(legs.read_signal, legs.read_time, shocks).reshape(len(legs), 3, -1), 1, 0
            )
            value = legs.value[:, None]
            now = value * (1 + price) * np.exp(-rate * legs.read_time[::3, None]) * (1 + level)
            return now - value, np.maximum(now, value)
        leg, value = owners(legs.starts), legs.value[:, None]

        def exponent(signal, time):
            return self._read(signal[leg], time, shocks) * time[:, None]

        now = (
            value
            * (1 + self._read(legs.scale[leg], legs.time, shocks))
            * np.exp(-exponent(legs.curve, legs.time))
        )
        if isinstance(legs, Payments):
            change = now - value
        else:
            now = change = now * np.expm1(
                exponent(legs.projection, legs.end) - exponent(legs.projection, legs.start)
            )
        pnl, size = (np.add.reduceat(each, legs.starts[:-1]) for each in (change, np.abs(now)))
        return pnl, np.maximum(size, legs.gross_sizes()[:, None])
