"""What legs read of the market on a later day, as weights on the paths' states."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np

from riskcl.arrays import Array, Floats, Ints, members, ranked
from riskcl.book.legs import Role
from riskcl.instruments.models.rate_options import fading_expiries
from riskcl.instruments.observables import Curves, SignalTable
from riskcl.market.factors import kind_of
from riskcl.paths.sources.base import YEAR, Linear, Paths

_ROUNDING = 1e-6  # days
Moves = tuple[tuple[Hashable, float, bool], ...]  # each driver, its sign, and whether it counts from today


def day_of(time: Floats) -> Ints:
    """The first day on which a payment at each time has been made."""
    return np.ceil(YEAR * time - _ROUNDING).astype(np.int64)


def day_by(time: Floats, latest: Ints) -> Ints:
    """The last day that is not after each time, nor after `latest`."""
    return np.minimum(YEAR * time + _ROUNDING, latest).astype(np.int64)


def distinct_pairs(signal: Ints, day: Ints) -> tuple[Ints, Ints, Ints]:
    """The signal and the day of each, in that order, and each given pair's place among them."""
    first, which = ranked(signal, ranked(day)[1])  # the days are few, so neither call needs to sort
    return signal[first], day[first], which


class Table:
    """The reads of one launch. A *key* names a state's variable on a day, or if negative, another row."""

    def __init__(self, count: int, variables: int) -> None:
        self.constants, self._variables = np.zeros(count), variables
        self.entries: list[tuple[Ints, Ints, Array]] = []  # read, key and weight

    def add(self, at: Ints, linear: Linear, scale: Floats | float = 1.0) -> None:
        """To distinct reads."""
        self.constants[at] += scale * linear.constant
        for variable, weight in linear.terms:
            weights = scale * weight * (linear.day > 0)
            kept = slice(None) if weights.all() else np.flatnonzero(weights)
            self.entries.append((at[kept], (linear.day * self._variables + variable)[kept], weights[kept]))

    def add_rows(self, at: Ints, rows: Ints) -> None:
        self.entries.append((at, -1 - rows, np.ones(len(at))))

    def append(self, other: Table) -> None:
        self.entries += [(len(self.constants) + at, key, weight) for at, key, weight in other.entries]
        self.constants = np.append(self.constants, other.constants)

    def arrays(self, row_of_key: Ints) -> list[Array]:
        """What reads.cl takes."""
        from scipy.sparse import csr_array

        none = np.zeros(0, np.int64)
        at, key, weight = map(np.concatenate, zip((none, none, np.zeros(0)), *self.entries, strict=True))
        shape = len(self.constants), int(row_of_key.max(initial=0)) + 1
        matrix = csr_array((weight, (at, row_of_key[key])), shape)
        return [matrix.indptr, matrix.indices, matrix.data, self.constants]


class Reader:
    """Each method adds to some reads of a table. Its other arguments have an entry for each of those."""

    def __init__(self, paths: Paths, signals: SignalTable) -> None:
        self.paths, self.signals, self.no_curve = paths, signals, signals.number("curve")
        # A payment in today's money keeps the inflation since today, so that is not discounted back.
        nominal = [
            signals.number("curve", (term for term in signal.terms if kind_of(term[0]) != "inflation"))
            if signal.form == "curve"
            else number
            for number, signal in enumerate(signals.signals.copy())
        ]
        self._nominal, found = np.array(nominal), dict[Moves, int]()
        moves = (self._moves(signal.terms if signal.form == "curve" else ()) for signal in signals.signals)
        self.way = np.array([found.setdefault(each, len(found)) for each in moves])  # by signal, of `ways`
        self.ways = list(found)  # in which curves move

    def _moves(self, terms: tuple[tuple[str, float], ...]) -> Moves:
        signs: dict[tuple[Hashable, bool], float] = {}
        for name, sign in terms:
            if (driver := self.paths.driver(name)) is not None:
                key = driver, kind_of(name) == "inflation"
                signs[key] = signs.get(key, 0) + sign
        return tuple((driver, sign, accrues) for (driver, accrues), sign in signs.items() if sign)

    def _drivers(self, signal: Ints) -> Iterator[tuple[Ints, Hashable, float, bool]]:
        for way, own in members(self.way[signal].astype(np.min_scalar_type(len(self.ways)))):
            yield from ((own, driver, sign, accrues) for driver, sign, accrues in self.ways[way])

    def today(self, signal: Ints, time: Floats) -> Floats:
        """Rate x time on today's curves."""
        first, place = ranked(signal)
        return Curves(self.signals, signal[first], np.zeros(len(first))).exponent(time, place)

    def elapsed(self, signal: Ints, spread: Floats, day: Ints) -> Floats:
        """The part of today's discounting that lies before each day."""
        signals, days, which = distinct_pairs(signal, day)
        return self.today(self._nominal[signals], days / YEAR).take(which) + spread * day / YEAR

    def discounting(
        self, table: Table, at: Ints, signal: Ints, day: Ints, time: Floats, scale: int = 1
    ) -> None:
        """The departure of rate x time, from each day to each time."""
        paths, time = self.paths, np.maximum(time, day / YEAR)
        for own, driver, sign, accrues in self._drivers(signal):
            seen, sign = paths.seen(day[own]), scale * sign
            table.add(at[own], paths.ahead(driver, seen, time[own]), sign)
            if accrues:
                table.add(at[own], paths.accrued(driver, seen), sign)
            elif (is_late := seen < day[own]).any():
                late = own[is_late]
                table.add(at[late], paths.ahead(driver, seen[is_late], day[late] / YEAR), -sign)

    def growth(
        self,
        table: Table,
        at: Ints,
        signal: Ints,
        day: Ints,
        start: Floats,
        end: Floats,
        fixing: Floats,
        scale: Floats | None = None,
    ) -> None:
        """The departure of the log of a growth, as it is known on each day."""
        paths, known = self.paths, day_by(fixing, day)
        for own, driver, power, _ in self._drivers(signal):
            sign = power * (np.ones(len(own)) if scale is None else scale[own])
            ends = [(paths.seen(day_by(time[own], known[own])), time[own]) for time in (start, end)]
            has_accrued = ends[0][0] != ends[1][0]
            for side, (seen, time) in zip((-sign, sign), ends, strict=True):
                table.add(at[own], paths.ahead(driver, seen, np.maximum(time, seen / YEAR)), side)
                if has_accrued.any():
                    table.add(
                        at[own[has_accrued]], paths.accrued(driver, seen[has_accrued]), side[has_accrued]
                    )

    def log_price(self, table: Table, at: Ints, signal: Ints, day: Ints) -> None:
        for number, own in members(signal):
            for name, power in self.signals.signals[number].terms:
                table.add(at[own], self.paths.log_price(name, self.paths.seen(day[own])), power)

    def volatility(self, table: Table, at: Ints, signal: Ints, day: Ints, read: dict[str, Floats]) -> None:
        """The relative change in each option's deviation, from what is left today to what is left then."""
        now, expiry, level = day / YEAR, read["time"], read["level"]
        begins, left = np.minimum(read["fixing"], expiry), np.maximum(expiry - now, 0)
        with np.errstate(all="ignore"):
            then, today = (
                fading_expiries(begins - t, np.maximum(expiry - t, 0), begins < expiry)[1] for t in (now, 0)
            )
            factor = np.sqrt(np.where(today > 0, then / today, 0))
        for number, own in members(signal):
            ((name, _),), is_quoted = self.signals.signals[number].terms, read["role"][own] != Role.PLAIN
            surface, second = self.paths.market.levels.get(name), read["strike"][own]
            per_level = 1 / np.where(level[own] > 0, level[own], np.inf)
            if self.paths.moves(name):
                base = (
                    np.where(is_quoted, surface.at(left[own], second), level[own]) if surface else level[own]
                )
                factor[own] *= base * per_level
                shock = self.paths.volatility_shock(name, self.paths.seen(day[own]), left[own], second, base)
                table.add(at[own], shock, factor[own])
            elif surface and (is_forward := (read["role"][own] == Role.FORWARD) & (left[own] > 0)).any():
                early = (surface.at(now[own], second) * per_level)[is_forward]
                own = own[is_forward]
                factor[own] = np.sqrt(np.maximum(1 - early**2 * now[own] / expiry[own], 0))
        table.constants[at] += factor - 1
