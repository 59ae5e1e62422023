"""The kinds of column that a product can declare."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from riskcl.arrays import Array, Mask
from riskcl.errors import suggestion
from riskcl.market.plausible.terms import doubt_rates
from riskcl.tabular.table import Table
from riskcl.tabular.units import units_advice


@dataclass(frozen=True, kw_only=True)
class Column:
    required: bool = False

    def read(self, table: Table, name: str) -> tuple[Array, Mask]:
        """The column's values with defaults filled in, and which rows are usable. Records the faults."""
        filled = table.filled(name)
        values, readable = self._parse(table, name, filled)
        if self.required:
            table.reject(~filled, name, "is empty, and this type needs it")
        return values, np.where(filled, readable, not self.required)

    def _parse(self, table: Table, name: str, filled: Mask) -> tuple[Array, Mask]:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Number(Column):
    """Empty cells take the default, which is NaN unless given."""

    default: float = np.nan
    minimum: float = -np.inf
    positive: bool = False
    one_of: tuple[float, ...] = ()

    def _parse(self, table: Table, name: str, filled: Mask) -> tuple[Array, Mask]:
        values = table.numbers(name)
        usable = ~np.isnan(values)
        for bad, problem in self._limits(values):
            table.reject(usable & bad, name, problem)
            usable &= ~bad
        return np.where(filled, values, self.default), usable

    def _limits(self, values: Array) -> list[tuple[Mask, str]]:
        limits = [(values < self.minimum, f"must be at least {self.minimum:g}")]
        if self.positive:
            limits.append((values <= 0, "must be positive"))
        if self.one_of:
            allowed = ", ".join(f"{value:g}" for value in self.one_of)
            limits.append((~np.isin(values, self.one_of), f"must be one of {allowed}"))
        return limits


@dataclass(frozen=True, kw_only=True)
class Rate(Number):
    """A coupon, spread or volatility, as a decimal."""

    plausible: float = 1.0  # a bare number beyond this is likely a percentage

    def _parse(self, table: Table, name: str, filled: Mask) -> tuple[Array, Mask]:
        values, usable = super()._parse(table, name, filled)
        if (large := usable & (np.abs(values) > self.plausible)).any():
            large &= table.bare(name)

            def problem(at: int) -> str:
                likely, remedy = self._advice(table, name, at, values[at])
                return f"is likely {likely}, as it would mean {100 * values[at]:g}%; {remedy}"

            table.reject(large, name, problem)
        return values, usable & ~large

    def _advice(self, table: Table, name: str, at: int, value: float) -> tuple[str, str]:
        # Only a lognormal volatility may pass 100%, and it is neither below 1% nor written in basis points.
        return units_advice(table, name, value, [name], *((1, np.inf) if self.plausible > 1 else (0.1, 20)))


@dataclass(frozen=True, kw_only=True)
class Interest(Rate):
    """A coupon, or another rate of interest. One of an unusual size gets a warning."""

    least: ClassVar[float] = 1e-3  # a column that `units` makes smaller was in decimals already

    def _parse(self, table: Table, name: str, filled: Mask) -> tuple[Array, Mask]:
        values, usable = super()._parse(table, name, filled)
        doubt_rates(table, name, np.where(usable, values, np.nan), self.least)
        return values, usable


class Spread(Interest):
    least = 1e-5


@dataclass(frozen=True, kw_only=True)
class Date(Column):
    """Empty cells are NaT."""

    def _parse(self, table: Table, name: str, filled: Mask) -> tuple[Array, Mask]:
        values = table.dates(name)
        return values, ~np.isnat(values)


@dataclass(frozen=True, kw_only=True)
class Text(Column):
    default: str = ""

    def _parse(self, table: Table, name: str, filled: Mask) -> tuple[Array, Mask]:
        texts = table.texts(name)
        texts[~filled] = self.default
        return texts, filled


@dataclass(frozen=True)
class Choice(Column):
    """One of a few words, in any letter case. Values come back spelt as in `options`."""

    options: tuple[str, ...]
    default: str = ""
    aliases: Mapping[str, str] = field(default_factory=dict)

    def _parse(self, table: Table, name: str, filled: Mask) -> tuple[Array, Mask]:
        spellings = {**{option: option for option in self.options}, **self.aliases}
        known = {_squeezed(spelling): option for spelling, option in spellings.items()}
        codes, texts = table.distinct(name)
        distinct = np.array([known.get(_squeezed(text), "") for text in texts], object)
        values, is_known = distinct[codes], (distinct != "")[codes]
        table.reject(
            filled & ~is_known,
            name,
            lambda position: (
                f"is not known{suggestion(texts[codes[position]], self.options)};"
                f" use one of {', '.join(self.options)}"
            ),
        )
        values[~filled] = self.default
        return values, is_known


def _squeezed(text: str) -> str:
    return "".join(text.lower().replace("_", " ").split())
