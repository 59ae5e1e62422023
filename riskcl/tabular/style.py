"""How one file spells its numbers and dates: as its config says, or as its own cells show."""

from __future__ import annotations

import datetime
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskcl.tabular.cells import arrow_texts, as_text, distinct_cells, matches
from riskcl.tabular.dates import NEEDS_ORDER, ORDERS, plain_readings, possible_orders
from riskcl.tabular.names import find_name, squeezed
from riskcl.tabular.numbers import MARKS, TWO_WAYS, read_number
from riskcl.tabular.odd_rows import odd_row_problem

_VOTERS = 25  # cells of a column that settle its decimal mark; any other that disagrees is then a fault
_NAMES = ("id", "scenario")  # columns whose 1.2 is not a number


@dataclass(frozen=True)
class Style:
    """What is known of a file's spelling. None leaves the choice to the cells themselves."""

    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    first_year: int | None = None  # of the hundred that two-digit years lie in
    expects_points: bool = True  # false where semicolons, tabs or a spreadsheet leave 1.250 in doubt
    is_1904: bool = False  # a workbook whose day numbers count from 1904


class Evidence:
    """What a whole table shows of its spelling. A column's own cells count first, then the others'."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self._marks: dict[str, Counter[str]] = {}
        self._orders: dict[str, list[set[str]]] = {}
        self._odd_rows: dict[int, str | None] = {}

    def odd_row(self, row: int, has_options: bool) -> str | None:
        """Why a row is no entry at all, in words that can follow its number."""
        if row not in self._odd_rows and row in self.frame.index:
            self._odd_rows[row] = odd_row_problem(self.frame, row, has_options)
        return self._odd_rows.get(row)

    def decimal_mark(self, column: str) -> str | None:
        votes = self._mark_votes(self._own(column))
        return max(MARKS, key=votes.__getitem__) if votes["."] or votes[","] else self.common_mark

    @cached_property
    def common_mark(self) -> str | None:
        """The decimal mark, if all the columns of numbers that show one agree."""
        votes = [self._mark_votes(column) for column in self.frame if squeezed(column) not in _NAMES]
        marks = {mark for each in votes if 2 * each[""] < each.total() for mark in MARKS if each[mark]}
        return marks.pop() if len(marks) == 1 else None

    def date_orders(self, column: str) -> list[str]:
        """The orders that remain possible. Where a column's cells disagree, it is that of most."""
        cells = self._possible_orders(self._own(column))
        votes = Counter(order for orders in cells for order in orders)
        best = [order for order in ORDERS if votes[order] == max(votes.values(), default=0)]
        if len(best) == 1 or not cells:
            return best
        if votes[best[0]] < len(cells):
            return best[:1]
        others = [orders for other in self.frame for orders in self._possible_orders(other)]
        return [order for order in best if all(order in orders for orders in others)] or best

    def is_half_converted(self, column: str) -> bool:
        """Whether a spreadsheet took the dates that suit its own order, and left the rest as text."""
        column = self._own(column)
        cells, texts = self.frame[column], self._possible_orders(column)
        if cells.dtype != object or not texts or any({"dmy", "mdy"} <= orders for orders in texts):
            return False
        dates = [cell for cell in cells if isinstance(cell, datetime.date) and not pd.isna(cell)]
        return all(date.day <= 12 for date in dates) and any(date.day != date.month for date in dates)

    def _own(self, column: str) -> str:
        return find_name(column, self.frame.columns) or column

    def _texts(self, column: str) -> pa.Array:
        cells = self.frame[column]
        if (texts := arrow_texts(cells)) is not None:
            return texts
        values = [] if cells.dtype.kind in "fiuM" else distinct_cells(cells)[1]
        return pa.array([value for value in values if isinstance(value, str)], pa.string())

    def _mark_votes(self, column: str) -> Counter[str]:
        if column not in self._marks:
            texts = self._texts(column)
            for part in (texts[: 4 * _VOTERS], texts):  # the top of a long column is nearly always enough
                voters = part.filter(matches(part, "[.,]") & ~matches(part, TWO_WAYS))[:_VOTERS]
                if len(voters) == _VOTERS:
                    break
            self._marks[column] = Counter(
                "".join(mark for mark in MARKS if read_number(as_text(text), mark) is not None)
                for text in voters.to_pylist()
            )
        return self._marks[column]

    def _possible_orders(self, column: str) -> list[set[str]]:
        if column not in self._orders:
            texts = self._texts(column)
            dates = pc.unique(texts.filter(matches(texts, NEEDS_ORDER)))
            fits = {order: (~np.isnat(own)).tolist() for order, own in plain_readings(dates, None).items()}
            each = (
                {order for order in fits if fits[order][at]} or possible_orders(as_text(text))
                for at, text in enumerate(dates.to_pylist())
            )
            self._orders[column] = list(filter(None, each))
        return self._orders[column]
