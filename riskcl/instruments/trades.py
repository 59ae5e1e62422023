"""The trades of one product, as its steps see them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Dates, Floats, Ints, Mask, Texts, anywhere, in_blocks, looked_up
from riskcl.book.credit import Credit
from riskcl.book.horizon import Horizon
from riskcl.book.legs import Legs
from riskcl.errors import suggestion
from riskcl.instruments.observables import Curves, Prices, Reads, SignalTable, Volatilities
from riskcl.instruments.terms.fixings import Fixings
from riskcl.market.dates import years_between
from riskcl.market.factors import kind_of
from riskcl.market.market import Market
from riskcl.market.quoting.spot import carry_curves
from riskcl.tabular.table import Problem, Table

if TYPE_CHECKING:
    from riskcl.instruments.stages import Stage

MATURED = "matured or expired, and worth zero"
UNMOVED_SPREAD = "priced at a solved spread that no scenario moves, for want of a spread_curve"
NOT_AGEING = "not aged to the horizon, but only shocked"


@dataclass(frozen=True)
class Paid:
    """The amounts behind some payments or projections, by point, and what discounts them, by trade."""

    instrument: Ints
    owner: Array  # ascending
    time: Floats  # of payment, in years
    amount: Floats
    span: tuple[float, Floats]  # each is discounted from the second time back to the first, on today's curve
    curves: Curves
    scale: Prices
    growth: tuple[Curves, Floats, Floats] | None = None  # a projection's curves, start and end
    fixing: Floats | float = np.inf  # as `Growth.fixing`


@dataclass
class Resolution:
    """What all the products share while a book is valued on one date. Arrays are by instrument."""

    market: Market
    horizon: Horizon
    currency: str
    ids: Texts
    signals: SignalTable
    rejected: Mask
    fixings: Callable[[], Fixings]  # read when first wanted
    side_tables: Mapping[str, Table] = field(default_factory=dict)
    side_owners: Mapping[str, Ints] = field(default_factory=dict)  # the instrument of each row
    origin: np.datetime64 | None = None  # from which a payment's `time` counts, if not the valuation date
    notes: dict[str, list[tuple[Ints, Array]]] | None = None  # None where nobody will read them
    credit: Credit | None = None
    issuer: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of `credit`, or else -1
    legs: list[Legs] = field(default_factory=list)
    paid: list[Paid] = field(default_factory=list)
    warnings: dict[str, list[Ints]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # of trades that have no table to blame
    own_spreads: list[Ints] = field(default_factory=list)  # those with a constant spread and no spread curve
    spot_reads: list[tuple[Ints, Texts, Texts]] = field(default_factory=list)  # with name and currency
    stages: list[Stage] | None = None  # only on paths
    values_only: bool = False  # the legs give base values and are never priced, so they may lack the rest


@dataclass(frozen=True)
class Source:
    """The cells that some trades were read from."""

    table: Table
    row: Ints  # each trade's position in it, ascending unless the trades were reordered


@dataclass(frozen=True)
class Trades:
    """`trades["coupon"]` is a column's parsed values. Every per-trade array has their order.

    A market look-up that fails rejects the trade and returns a stand-in, so that the other faults are
    still found. The book is never used once a trade is rejected.
    """

    resolution: Resolution
    instrument: Ints  # positions in the book
    terms: Mapping[str, Array]
    filled: Mapping[str, Mask]  # by column, for those that have any cell filled
    source: Source | None

    def __len__(self) -> int:
        return len(self.instrument)

    def __getitem__(self, column: str) -> Array:
        return self.terms[column]

    @property
    def market(self) -> Market:
        return self.resolution.market

    @property
    def valuation_date(self) -> np.datetime64:
        return self.market.valuation_date

    @property
    def since(self) -> np.datetime64:
        """While flows are scheduled: the date after which they are wanted."""
        return self.market.valuation_date

    @property
    def table(self) -> Table:
        assert self.source is not None, "the portfolio's tables are no longer at hand"
        return self.source.table.take(self.source.row)

    @property
    def fixings(self) -> Fixings:
        horizon = self.horizon
        return self.resolution.fixings().through(horizon.date if horizon.is_past else self.valuation_date)

    @property
    def horizon(self) -> Horizon:
        return self.resolution.horizon

    @property
    def is_on_paths(self) -> bool:
        return self.resolution.stages is not None

    def without_horizon(self) -> Trades:
        return replace(self, resolution=replace(self.resolution, horizon=Horizon(self.valuation_date)))

    @property
    def elapsed(self) -> float:
        """Years to the horizon. It is `carried` if forwards come true, and otherwise `rolled`."""
        return float(years_between(self.valuation_date, self.horizon.date))

    @property
    def carried(self) -> float:
        return self.elapsed if self.horizon.is_forward else 0.0

    @property
    def rolled(self) -> float:
        return 0.0 if self.horizon.is_forward else self.elapsed

    def ahead(
        self, curves: Curves, time: Floats, owner: Array | None = None, on: Floats | None = None
    ) -> tuple[Floats, Reads]:
        """The curves' exponents up to each time, as seen at the horizon or at the times `on`, with reads.

        A time that has passed by then gives zero.
        """
        seen = self.elapsed if on is None else on
        time = np.maximum(time, seen)
        if not self.carried:
            return curves.exponent(time - seen, owner), curves.reads(time - seen, owner)
        since = np.broadcast_to(seen, time.shape)
        reads = replace(curves.reads(time, owner), second=since)
        return curves.exponent(time, owner) - curves.exponent(since, owner), reads

    def at_horizon(self, prices: Prices) -> Prices:
        """Where forwards come true, a price grows at its currency's rate, less its own yield."""
        if prices.is_aged or not self.carried:
            return prices
        signals, (codes, currencies) = prices.table, pd.factorize(self["currency"])
        keys, which = np.unique(prices.signal * len(currencies) + codes, return_inverse=True)
        carries = [
            signals.number("curve", _carry(signals.signals[signal].terms, currencies[code]))
            for signal, code in zip(*np.divmod(keys, len(currencies)), strict=True)
        ]
        rates = (
            [name for name, _ in signals.signals[each].terms if kind_of(name) == "rate"] for each in carries
        )
        lacking = [next((name for name in names if name not in self.market.levels), "") for names in rates]
        self.reject(
            np.array([bool(name) for name in lacking], bool)[which],
            "currency",
            lambda at: (
                f'needs {lacking[which[at]]} for its forward price; add it, or use curves = "constant"'
            ),
        )
        curves = Curves(signals, np.array(carries, np.int64)[which], np.zeros(len(self)))
        return prices.grown(curves, self.carried)

    def years_to(self, dates: Dates) -> Floats:
        if np.ndim(dates) != 1:
            return years_between(self.valuation_date, dates)
        return in_blocks(lambda block: years_between(self.valuation_date, dates[block]), len(dates))

    def given(self, column: str) -> Mask:
        """Which trades have something in this column."""
        if column in self.filled:
            return self.filled[column].copy()
        if column in self.terms or self.source is None:
            return np.zeros(len(self), bool)
        return self.source.table.filled(column)[self.source.row]

    def take(self, chosen: Mask | Ints) -> Trades:
        if chosen.dtype == bool and chosen.all():
            return self
        terms, filled = (
            {name: each[chosen] for name, each in own.items()} for own in (self.terms, self.filled)
        )
        source = self.source and Source(self.source.table, self.source.row[chosen])
        return Trades(self.resolution, self.instrument[chosen], terms, filled, source)

    def reject(self, bad: Mask, column: str, problem: Problem) -> None:
        """Record a fault in a trade's cell. Only each trade's first is kept: later ones follow from it."""
        if not bad.any():
            return
        if (is_new := bad & self.usable).any() and self.source is not None:
            self.table.reject(is_new, column, problem)
        elif is_new.any():
            self.resolution.problems.extend(
                f"id {self.resolution.ids[self.instrument[at]]}, column {column!r}:"
                f" {problem if isinstance(problem, str) else problem(at)}"
                for at in np.flatnonzero(is_new).tolist()
            )
        self.resolution.rejected[self.instrument[bad]] = True

    @property
    def usable(self) -> Mask:
        """Which trades have not been rejected."""
        return ~self.resolution.rejected[self.instrument]

    def warn(self, chosen: Mask, what: str) -> None:
        """`what` completes the sentence '3 instruments are ...'."""
        if chosen.any():
            self.resolution.warnings.setdefault(what, []).append(self.instrument[chosen])

    def note(self, name: str, values: Array) -> None:
        """Keep a figure for each trade, such as its accrued interest, for `riskcl explain` to show."""
        if self.resolution.notes is not None:
            self.resolution.notes.setdefault(name, []).append((self.instrument, values))

    @property
    def keeps_notes(self) -> bool:
        return self.resolution.notes is not None

    def alive(self, is_alive: Mask) -> Trades:
        """The usable trades that have not matured. The matured ones are counted in a warning."""
        self.warn(~is_alive & self.usable, MATURED)
        return self.take(is_alive & self.usable)

    def side_rows(self, name: str) -> tuple[Table, Ints] | None:
        """The rows of a side table that belong to these trades, and the trade of each."""
        if name not in self.resolution.side_owners:
            return None
        position = np.full(len(self.resolution.ids) + 1, -1, np.int32)  # the last is for unknown ids
        position[self.instrument] = np.arange(len(self))
        table, owner = self.resolution.side_tables[name], self.resolution.side_owners[name]
        if np.array_equal(position[:-1], np.arange(len(position) - 1)):  # these are the whole book
            own = owner
        else:
            own = looked_up(position, owner)
        if not anywhere(lambda block: own[block] < 0, len(own)):
            return table, own
        return table.take(own >= 0), own[own >= 0]

    def or_currency(self, column: str) -> Texts:
        """A column of curve names, with the trade's currency where it is empty."""
        return np.where(self[column] == "", self["currency"], self[column])

    def curves(self, kind: str, names: Texts, column: str, *, optional: bool = False) -> Curves:
        """The curve `kind`/name of each trade; zero where the name is empty, or missing and `optional`.

        `column` is the cell to blame for a missing curve.
        """
        found = _Names.of(names)
        if not optional:
            self._require(kind, found, column)
        return self._curves(kind, found)

    def _curves(self, kind: str, names: _Names) -> Curves:
        signals = self.resolution.signals
        signal = names.each(lambda name: signals.number("curve", [(f"{kind}/{name}", 1)] if name else []))
        return Curves(signals, signal, np.zeros(len(self)))

    def discounting(self) -> Curves:
        """The sum of `discount_curve`, `spread_curve` and `spread`, as far as the product has them."""
        if "discount_curve" not in self.terms:
            return self.curves("rate", self["currency"], "currency")
        is_own, names = self["discount_curve"] == "", _Names.of(self.or_currency("discount_curve"))
        self._require("rate", names, "currency", is_own)
        self._require("rate", names, "discount_curve")
        curves = self._curves("rate", names)
        if "spread_curve" in self.terms:
            curves += self.curves("spread", self["spread_curve"], "spread_curve")
        if "spread" not in self.terms:
            return curves
        is_solved = self.filled.get("price", False) & ~np.isnan(self["spread"])
        self.resolution.own_spreads.append(
            self.instrument[((np.nan_to_num(self["spread"]) != 0) | is_solved) & self.lacks_spread_curve]
        )
        return curves.with_spread(np.nan_to_num(self["spread"]))

    @property
    def lacks_spread_curve(self) -> Mask:
        return np.broadcast_to(self.terms.get("spread_curve", "") == "", len(self))

    def spots(self, column: str = "underlying") -> Prices:
        names = _Names.of(self[column])
        self._require("spot", names, column)
        self.resolution.spot_reads.append((self.instrument, self[column], self["currency"]))
        signals, levels = self.resolution.signals, self.market.levels
        signal = names.each(lambda name: signals.number("ratio", [(f"spot/{name}", 1)]))
        level = names.each(lambda name: self.market.scalar(f"spot/{name}") if f"spot/{name}" in levels else 1)
        return Prices(signals, signal, level.astype(float))

    def fx(self, column: str = "currency", into: Texts | None = None) -> Prices:
        """The price of the currency in `column`: in the reporting currency, or in that of `into`."""
        codes, sources = pd.factorize(self[column])
        if into is None:
            pairs = [(source, self.resolution.currency) for source in sources]
        else:
            other, targets = pd.factorize(into)
            codes, keys = pd.factorize(codes * len(targets) + other)
            pairs = [(sources[at // len(targets)], targets[at % len(targets)]) for at in keys]
        paths = [self.market.fx_path(*pair) for pair in pairs]
        self.reject(
            np.array([path is None for path in paths], bool)[codes],
            column,
            lambda at: "cannot be converted to {1}; add fx/{0}{1} to the market".format(*pairs[codes[at]]),
        )
        signals = self.resolution.signals
        signal = np.array([signals.number("ratio", path or []) for path in paths], np.int64)
        level = [np.prod([self.market.scalar(name) ** power for name, power in path or []]) for path in paths]
        return Prices(signals, signal[codes], np.array(level, float)[codes])

    def volatilities(self, names: Texts, column: str, needed: Mask | None = None) -> Volatilities:
        """vol/name for each trade. The market must have it where `needed`, which by default is everywhere."""
        signals, found = self.resolution.signals, _Names.of(names)
        self._require("vol", found, column, needed)
        return Volatilities(signals, found.each(lambda name: signals.number("level", [(f"vol/{name}", 1)])))

    def _require(self, kind: str, names: _Names, column: str, needed: Mask | None = None) -> None:
        levels = self.market.levels
        missing = names.each(lambda name: bool(name) and f"{kind}/{name}" not in levels).astype(bool)

        def problem(at: int) -> str:
            name = f"{kind}/{names.distinct[names.codes[at]]}"
            return f"needs {name}, which the market lacks{suggestion(name, levels)}; correct or add it"

        self.reject(missing if needed is None else missing & needed, column, problem)


def _carry(prices: Iterable[tuple[str, float]], currency: str) -> Iterator[tuple[str, float]]:
    """The curves on which a product of prices grows. `currency` is that of its spot prices."""
    for name, power in prices:
        if kind_of(name) == "fx":
            yield from ((curve, -sign * power) for curve, sign in carry_curves(name))
        elif kind_of(name) == "spot":
            yield from ((f"rate/{currency}", power), (name.replace("spot/", "dividend/", 1), -power))


class _Names(NamedTuple):
    """A column of names, each of which is looked up once."""

    codes: Ints
    distinct: Texts

    @classmethod
    def of(cls, names: Texts) -> _Names:
        return cls(*pd.factorize(names))

    def each(self, look_up: Callable[[str], float]) -> Array:
        return np.array([look_up(name) for name in self.distinct] or [0])[self.codes]
