"""A table with further columns from the rows of other tables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Dates, Floats, Ints, Mask
from riskcl.errors import Faults
from riskcl.tabular.names import find_name
from riskcl.tabular.table import Table


class Part(NamedTuple):
    table: Table
    positions: Ints  # in it, of each row of the joined table; -1 where it has none


@dataclass(frozen=True, kw_only=True)
class Joined(Table):
    """Its frame holds texts. A cell is read, and located, by its own table, whose units and style apply."""

    parts: Sequence[Part]  # the first has the rows, and a cell comes from the first part that fills it
    left_out: Collection[str] = ()  # the headers of columns that were dropped from the parts

    @classmethod
    def of(cls, table: Table, others: Sequence[Part]) -> Joined:
        parts = [Part(table, np.arange(len(table))), *others]
        texts: dict[str, Array] = {}
        headers, powers, repeats = dict[str, str](), dict[str, int](), dict[str, str]()
        for own, positions in parts:
            repeats |= own.repeats
            for column in own.columns:
                name, cells = find_name(column, texts), np.append(_muted(own).texts(column), "")[positions]
                texts[name or column] = np.where(texts[name] == "", cells, texts[name]) if name else cells
                headers.setdefault(name or column, own.header(column))
                if column in own.powers:
                    powers[name or column] = own.powers[column]
        frame = pd.DataFrame(texts, table.frame.index, dtype="string")
        return cls(
            table.name, frame, table.faults, table.style, headers, powers, repeats=repeats, parts=parts
        )

    def _sources(self, column: str, rows: Ints | slice = slice(None)) -> tuple[Ints, Ints]:
        """The part that each row's cell is in, and its position there. An empty cell is in the last."""
        whole = self.parts[0].table.frame.index.get_indexer(self.frame.index[rows])
        part, position, is_filled = np.zeros(len(whole), np.int64), whole, np.zeros(len(whole), bool)
        for number, (table, positions) in enumerate(self.parts):
            if column in table:
                is_here = ~is_filled & (positions[whole] >= 0)
                part, position = (
                    np.where(is_here, number, part),
                    np.where(is_here, positions[whole], position),
                )
                is_filled[is_here] = _muted(table).take(position[is_here]).filled(column)
        return part, position

    def _read(self, column: str, read: Callable[[Table, str], Array]) -> Array:
        """Each cell once, so that a row which serves many has one fault."""
        values = read(self.without([column]), column)  # all empty
        if column not in self:
            return values
        part, position = self._sources(column)
        for number in np.unique(part).tolist():
            rows, which = np.unique(position[part == number], return_inverse=True)
            table = replace(self.parts[number].table, faults=self.faults).take(rows)
            values[part == number] = read(table, column)[which]
        return values

    def numbers(self, column: str) -> Floats:
        return self._read(column, Table.numbers)

    def dates(self, column: str) -> Dates:
        return self._read(column, Table.dates)

    def bare(self, column: str) -> Mask:
        return self._read(column, Table.bare)

    def locate(self, position: int, column: str) -> str:
        [part], [at] = self._sources(column, np.array([position]))
        return self.parts[part].table.locate(int(at), column)

    def all_headers(self) -> set[str]:
        return {*super().all_headers(), *self.left_out}

    def file_of(self, column: str) -> str:
        return next((table.name for table, _ in self.parts if column in table), self.name)


def are_alike(first: Table, second: Table, column: str) -> Mask:
    """Row by row, whether two tables' cells mean the same, however each spells them."""
    tables = _muted(first), _muted(second)
    texts = [np.array([text.casefold() for text in table.texts(column)], object) for table in tables]
    numbers, dates = [table.numbers(column) for table in tables], [table.dates(column) for table in tables]
    are_read = ~np.isnan(numbers).any(axis=0) | ~np.isnat(dates).any(axis=0)
    is_same = np.isclose(numbers[0], numbers[1], rtol=1e-12, atol=0) | (dates[0] == dates[1])
    return np.where(are_read, is_same, texts[0] == texts[1])


def _muted(table: Table) -> Table:
    return replace(table, faults=Faults())
