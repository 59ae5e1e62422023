"""The trades of one product, as its `resolve` sees them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Dates, Floats, Ints, Mask, Texts
from riskcl.book.legs import Legs
from riskcl.errors import suggestion
from riskcl.instruments.observables import Curves, Prices, SignalTable, Volatilities
from riskcl.market.dates import years_between
from riskcl.market.market import Market
from riskcl.tabular.table import Problem, Table

MATURED = "matured or expired, and worth zero"
UNMOVED_SPREAD = "priced at a solved spread that no scenario moves, for want of a spread_curve"


@dataclass
class Resolution:
    """What all the products share while a book is resolved. Arrays are by instrument."""

    market: Market
    currency: str
    ids: Texts
    side_tables: Mapping[str, Table]
    side_owners: Mapping[str, Ints]  # the instrument of each row, for the tables that have ids
    signals: SignalTable
    rejected: Mask
    legs: list[Legs] = field(default_factory=list)
    warnings: dict[str, list[Ints]] = field(default_factory=dict)
    notes: dict[str, list[tuple[Ints, Array]]] = field(default_factory=dict)
    own_spreads: list[Ints] = field(default_factory=list)  # those with a constant spread and no spread curve
    spot_reads: list[tuple[Ints, Texts, Texts]] = field(
        default_factory=list
    )  # each with its name and currency


@dataclass(frozen=True)
class Trades:
    """`trades["coupon"]` is a column's parsed values. Every per-trade array has their order.

    A market look-up that fails rejects the trade and returns a stand-in, so that the other faults are
    still found. The book is never used once a trade is rejected.
    """

    resolution: Resolution
    table: Table
    instrument: Ints  # positions in the book
    terms: Mapping[str, Array]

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

    def years_to(self, dates: Dates) -> Floats:
        return years_between(self.valuation_date, dates)

    def given(self, column: str) -> Mask:
        """Which trades have something in this column."""
        return self.table.filled(column)

    def take(self, chosen: Mask | Ints) -> Trades:
        terms = {name: values[chosen] for name, values in self.terms.items()}
        return replace(self, table=self.table.take(chosen), instrument=self.instrument[chosen], terms=terms)

    def reject(self, bad: Mask, column: str, problem: Problem) -> None:
        """Record a fault in a trade's cell. Only each trade's first is kept: later ones follow from it."""
        self.table.reject(bad & self.usable, column, problem)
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
        self.resolution.notes.setdefault(name, []).append((self.instrument, values))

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
        table, owner = self.resolution.side_tables[name], position[self.resolution.side_owners[name]]
        ours = owner >= 0
        return (table, owner) if ours.all() else (table.take(ours), owner[ours])

    def or_currency(self, column: str) -> Texts:
        """A column of curve names, with the trade's currency where it is empty."""
        return np.where(self[column] == "", self["currency"], self[column])

    def curves(self, kind: str, names: Texts, column: str, *, optional: bool = False) -> Curves:
        """The curve `kind`/name of each trade; zero where the name is empty, or missing and `optional`.

        `column` is the cell to blame for a missing curve.
        """
        if not optional:
            self._require(kind, names, column)
        signals = self.resolution.signals
        signal = _each(names, lambda name: signals.number("curve", [(f"{kind}/{name}", 1)] if name else []))
        return Curves(signals, signal, np.zeros(len(self)))

    def discounting(self) -> Curves:
        """The sum of `discount_curve`, `spread_curve` and `spread`, as far as the product has them."""
        if "discount_curve" not in self.terms:
            return self.curves("rate", self["currency"], "currency")
        self._require("rate", np.where(self["discount_curve"] == "", self["currency"], ""), "currency")
        curves = self.curves("rate", self.or_currency("discount_curve"), "discount_curve")
        if "spread_curve" in self.terms:
            curves += self.curves("spread", self["spread_curve"], "spread_curve")
        if "spread" not in self.terms:
            return curves
        self.hold_at_own_spread(np.nan_to_num(self["spread"]) != 0)
        return curves.with_spread(np.nan_to_num(self["spread"]))

    def hold_at_own_spread(self, chosen: Mask) -> Mask:
        """Record trades with a constant spread, for their CS01. Gives those that no spread curve moves."""
        chosen = chosen & (self.terms.get("spread_curve", "") == "")
        self.resolution.own_spreads.append(self.instrument[chosen])
        return chosen

    def spots(self, column: str = "underlying") -> Prices:
        names = self[column]
        self._require("spot", names, column)
        self.resolution.spot_reads.append((self.instrument, names, self["currency"]))
        signals, levels = self.resolution.signals, self.market.levels
        signal = _each(names, lambda name: signals.number("ratio", [(f"spot/{name}", 1)]))
        level = _each(
            names, lambda name: self.market.scalar(f"spot/{name}") if f"spot/{name}" in levels else 1
        )
        return Prices(signals, signal, level.astype(float))

    def fx(self, column: str = "currency", into: Texts | None = None) -> Prices:
        """The price of the currency in `column`: in the reporting currency, or in that of `into`."""
        target = np.full(len(self), self.resolution.currency, object) if into is None else into
        codes, pairs = pd.factorize(self[column] + "/" + target)
        paths = [self.market.fx_path(*pair.split("/", 1)) for pair in pairs]
        self.reject(
            np.array([path is None for path in paths], bool)[codes],
            column,
            lambda at: (
                f"cannot be converted to {target[at]}; add fx/{self[column][at]}{target[at]} to the market"
            ),
        )
        signals = self.resolution.signals
        signal = np.array([signals.number("ratio", path or []) for path in paths], np.int64)
        level = [np.prod([self.market.scalar(name) ** power for name, power in path or []]) for path in paths]
        return Prices(signals, signal[codes], np.array(level, float)[codes])

    def volatilities(self, names: Texts, column: str, needed: Mask | None = None) -> Volatilities:
        """vol/name for each trade. The market must have it where `needed`, which by default is everywhere."""
        self._require("vol", names if needed is None else np.where(needed, names, ""), column)
        signals = self.resolution.signals
        return Volatilities(signals, _each(names, lambda name: signals.number("level", [(f"vol/{name}", 1)])))

    def _require(self, kind: str, names: Texts, column: str) -> None:
        levels = self.market.levels
        missing = _each(names, lambda name: bool(name) and f"{kind}/{name}" not in levels).astype(bool)

        def problem(at: int) -> str:
            name = f"{kind}/{names[at]}"
            return f"needs {name}, which the market lacks{suggestion(name, levels)}; correct or add it"

        self.reject(missing, column, problem)


def _each(names: Texts, look_up: Callable[[str], float]) -> Array:
    """Look each distinct name up once."""
    codes, distinct = pd.factorize(names)
    return np.array([look_up(name) for name in distinct] or [0])[codes]
