"""A table of cells that knows its file and rows, so that each fault can be located."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from riskcl.arrays import Array, Dates, Floats, Ints, Mask, Texts, anywhere
from riskcl.errors import Faults, listing, suggestion
from riskcl.tabular.cells import arrow_texts, as_text, as_texts, distinct_cells, filled_cells
from riskcl.tabular.dates import clean_dates, parse_date, plain_dates
from riskcl.tabular.names import find_name, fits, ignoring_problem, squeezed, unknown_problem
from riskcl.tabular.numbers import clean_numbers, has_unit, parse_number, plain_numbers
from riskcl.tabular.style import Evidence, Style

Problem = str | Callable[[int], str]  # fixed words, or words for the cell at a position
_ROWS_EXAMINED = 10
_GAP_MARKS = ("n/a", "na", "n.a.", "#n/a", "null", "none", "nan", "-", "--")


@dataclass(frozen=True)
class Table:
    """Cells as they were read: text, or the numbers and dates of a typed source.

    The frame's index holds each row's number as its user sees it. A column is found in any letter case,
    with or without its word breaks. Reading one as numbers or dates records a fault for each unreadable
    cell, and leaves that cell empty.
    """

    name: str
    frame: pd.DataFrame
    faults: Faults
    style: Style = field(default_factory=Style)
    headers: Mapping[str, str] = field(default_factory=dict)  # the user's own names of renamed columns
    powers: Mapping[str, int] = field(default_factory=dict)  # of ten, for the columns with declared units
    ignorable: Sequence[str] = ()  # patterns of columns that `allow_columns` lets pass
    whole: Evidence | None = None  # of the table that this one is a part of
    row_powers: pd.Series | None = None  # like `powers`, by row, where a column holds factors of many units
    repeats: Mapping[str, str] = field(default_factory=dict)  # by repeated header: the fault in reading it
    has_options: bool = True  # a DataFrame has none, so advice must not name them
    has_totals: bool = False  # whether a row that says "total" is an entry like any other

    def __len__(self) -> int:
        return len(self.frame.index)

    def __contains__(self, column: str) -> bool:
        return self.find(column) is not None

    @property
    def columns(self) -> list[str]:
        return self.frame.columns.tolist()

    @property
    def evidence(self) -> Evidence:
        return self.whole or Evidence(self.frame)

    def find(self, column: str) -> str | None:
        """The column's name as this table spells it."""
        return column if column in self._spellings[0] else self._spellings[1].get(squeezed(column))

    @cached_property
    def _spellings(self) -> tuple[frozenset[str], dict[str, str]]:
        columns = self.columns
        return frozenset(columns), {squeezed(column): column for column in reversed(columns)}

    def header(self, column: str) -> str:
        """The column's name in the user's file."""
        found = self.find(column) or column
        return self.headers.get(found, found)

    def all_headers(self) -> set[str]:
        return set(map(self.header, self.columns))

    def file_of(self, column: str) -> str:
        return self.name

    def take(self, positions: Array) -> Table:
        return replace(self, frame=self.frame.iloc[positions], whole=self.evidence)

    def filled_part(self, rows: Ints, optional: Iterable[str]) -> tuple[Table, dict[str, Mask]]:
        """Some rows, without the `optional` columns that they leave empty; and the others' filled cells."""
        found = {name: self._filled_once(name)[rows] for name in optional}
        filled = {name: cells for name, cells in found.items() if cells.any()}
        kept = [at for at, name in enumerate(self.columns) if name in filled or name not in found]
        part = replace(self, frame=self.frame.take(kept, axis=1).take(rows), whole=self.evidence)
        part._filled.update(filled)
        return part, filled

    def without(self, columns: Sequence[str]) -> Table:
        found = [name for column in columns if (name := self.find(column))]
        return replace(self, frame=self.frame.drop(columns=found)) if found else self

    def spelt_as(self, names: Iterable[str]) -> Table:
        """The same table, with any of these columns named exactly so."""
        new = {found: name for name in names if (found := self.find(name))}
        return replace(
            self,
            frame=self.frame.rename(columns=new),
            headers={new.get(column, column): self.header(column) for column in self.columns},
            powers={new.get(column, column): power for column, power in self.powers.items()},
        )

    def distinct(self, column: str) -> tuple[Array, list[str]]:
        """A column's distinct texts, and each cell's index among them. A missing column is empty."""
        if (cells := self._cells(column)) is None:
            return np.zeros(len(self), np.int64), [""]
        codes, values = distinct_cells(cells)
        return codes, as_texts(values)

    def texts(self, column: str) -> Texts:
        codes, texts = self.distinct(column)
        return np.array(texts, object)[codes]

    def filled(self, column: str) -> Mask:
        if (cells := self._cells(column)) is None:
            return np.zeros(len(self), bool)
        return self._filled[column].copy() if column in self._filled else filled_cells(cells)

    def _filled_once(self, column: str) -> Mask:
        if column not in self._filled:
            self._filled[column] = self.filled(column)
        return self._filled[column]

    @cached_property
    def _filled(self) -> dict[str, Mask]:
        return {}

    def bare(self, column: str) -> Mask:
        """The cells whose unit is stated neither in them nor for their column."""
        if self.find(column) in self.powers:
            return np.zeros(len(self), bool)
        return self.unitless(column) & np.isnan(self._powers_by_row(column))

    def unitless(self, column: str) -> Mask:
        """The filled cells that state no unit of their own."""
        if (cells := self._cells(column)) is None:
            return np.zeros(len(self), bool)
        codes, values = distinct_cells(cells)
        return np.array([bool(as_text(value)) and not has_unit(value) for value in values], bool)[codes]

    def _powers_by_row(self, column: str) -> Floats:
        if self.row_powers is None or self.row_powers.name != self.find(column):
            return np.full(len(self), np.nan)
        return self.row_powers[self.frame.index].to_numpy()

    def with_all_rows(self) -> Table:
        """The table that this one is a part of, to look at. Its faults are not kept."""
        powers = {
            name: power for own, power in self.powers.items() if (name := find_name(own, self.evidence.frame))
        }
        return replace(self, frame=self.evidence.frame, faults=Faults(), powers=powers)

    def numbers(self, column: str) -> Floats:
        """The column's numbers, NaN where empty."""
        if (cells := self._cells(column)) is None:
            return np.full(len(self), np.nan)
        if self.row_powers is not None and self.row_powers.name == cells.name:
            return self._numbers_by_unit(str(cells.name))
        power, texts = self.powers.get(str(cells.name), 0), arrow_texts(cells)
        mark = self.style.decimal
        if cells.dtype.kind in "fiu":
            values = cells.to_numpy(np.float64, na_value=np.nan)
            if not power and not anywhere(lambda block: np.isinf(values[block]), len(values)):
                return values
            texts, mark = pa.array(values).cast(pa.string()), "."
        elif texts is not None and not power and mark != "," and (clean := clean_numbers(texts)) is not None:
            return clean
        mark = mark or self.evidence.decimal_mark(column)
        plain_mark = mark or ("." if self.style.expects_points else None)
        values = np.full(len(self), np.nan) if texts is None else plain_numbers(texts, plain_mark, power)
        return self._completed(
            values,
            column,
            lambda cell: parse_number(cell, mark if "," in str(cell) else plain_mark, power),
        )

    def _numbers_by_unit(self, column: str) -> Floats:
        powers = np.nan_to_num(self._powers_by_row(column), nan=self.powers.get(column, 0))
        values = np.empty(len(self))
        for power in np.unique(powers):
            rows = np.flatnonzero(powers == power)
            values[rows] = replace(self.take(rows), powers={column: int(power)}, row_powers=None).numbers(
                column
            )
        return values

    def dates(self, column: str) -> Dates:
        """The column's dates, NaT where empty."""
        cells = self._cells(column)
        if cells is None:
            return np.full(len(self), "NaT", "datetime64[D]")
        if cells.dtype == pd.ArrowDtype(pa.date32()):
            return np.asarray(pa.array(cells.array))
        if cells.dtype.kind == "M":
            times = pd.DatetimeIndex(cells.array).tz_localize(None)
            return times.to_numpy().astype("datetime64[D]")
        if (texts := arrow_texts(cells)) is not None and (clean := clean_dates(texts)) is not None:
            return clean
        style, evidence = self.style, self.evidence
        if not style.date_order and evidence.is_half_converted(column):
            self.faults.add(
                f"{self.name}, column {self.header(column)!r}: only the dates with a day above 12 are text,"
                " so a spreadsheet may have swapped day and month in the rest; check them, and set date_order"
            )
        orders = [style.date_order] if style.date_order else evidence.date_orders(column)
        dates = np.full(len(self), "NaT", "datetime64[D]")
        if texts is not None and len(orders) == 1:
            dates = plain_dates(texts, orders[0], style.first_year)
        return self._completed(
            dates, column, lambda cell: parse_date(cell, orders, style.first_year, style.is_1904)
        )

    def _completed(self, values: Array, column: str, parse: Callable[[object], object]) -> Array:
        """`values`, with its gaps read from the cells, each distinct one once."""
        rows = np.flatnonzero(np.isnan(values))
        if len(rows) == 0:
            return values
        codes, cells = distinct_cells(self.frame[self.find(column)].iloc[rows])
        parsed: list[object] = [None] * len(cells)
        problems = {}
        for code, cell in enumerate(cells):
            try:
                parsed[code] = parse(cell) if as_text(cell) else None
            except ValueError as error:
                problems[code] = str(error)
        if problems:
            bad = rows[np.isin(codes, list(problems))]
            self.reject(bad, column, lambda position: problems[codes[np.searchsorted(rows, position)]])
        values[rows] = np.array(parsed, values.dtype)[codes]
        return values

    def require_columns(self, *columns: str) -> bool:
        """Record a fault for each missing column, and say whether all are there."""
        missing = [column for column in columns if column not in self]
        for column in missing:
            self.faults.add(
                f"{self.name}: no column {column!r};"
                f" its columns are {listing(map(self.header, self.columns), 20)}."
                f' Rename one, map it with columns = {{ {column} = "..." }}, or set header_row'
            )
        return not missing

    def allow_columns(self, *columns: str) -> None:
        """Record a fault for each other column: it may be a misspelling of one of these."""
        found = {self.find(column) for column in columns}
        lacking = [column for column in columns if column not in self]
        for header in (self.header(column) for column in self.columns if column not in found):
            if any(fits(header, pattern) for pattern in self.ignorable):
                problem = ignoring_problem(header, self.ignorable, lacking)
            else:
                problem = unknown_problem(header, columns)
            if problem:
                self.faults.add(f"{self.name}, column {header!r}: {problem}")

    def require_filled(self, column: str) -> None:
        if (cells := self._cells(column)) is not None and cells.dtype == np.float64:
            values = cells.to_numpy()
            if not anywhere(lambda block: np.isnan(values[block]), len(values)):
                return
        self.reject(~self.filled(column), column, "is empty; fill it in")

    def reject(self, bad: Mask | Ints, column: str, problem: Problem) -> None:
        """Record a fault for each of the cells that `bad` selects."""

        def message(position: int) -> str:
            words = problem if isinstance(problem, str) else problem(position)
            if (text := self._cell(position, column)).lower() in _GAP_MARKS and self.has_options:
                words += f'. If it stands for an empty cell, set missing = ["{text}"] for this file'
            return f"{self.locate(position, column)} {words}"

        if not (bad.any() if bad.dtype == bool else len(bad)):
            return
        positions = np.flatnonzero(bad) if bad.dtype == bool else bad
        positions = self._without_odd_rows(positions.astype(np.int64))
        is_absent = len(positions) and find_name(column, self.evidence.frame) is None and column not in self
        if is_absent and isinstance(problem, str) and problem.startswith(("is empty;", "is empty, and")):
            self.faults.add(self._lacking(column, positions))
        else:
            self.faults.add_many((message(int(position)) for position in positions), len(positions))

    def reject_odd_rows(self, suspects: Mask) -> None:
        """Record a fault for each of these rows that holds totals or units."""
        if suspects.any():
            self._without_odd_rows(np.flatnonzero(suspects))

    def _without_odd_rows(self, positions: Ints) -> Ints:
        """A row of totals or of units is one fault, however many of its cells are."""
        if self.has_totals:
            return positions
        whole, odd = self.evidence.frame, []
        for position in {*positions[:_ROWS_EXAMINED].tolist(), int(positions[-1])}:
            row = self.frame.index[position]
            if problem := self.evidence.odd_row(row, self.has_options) if whole.index.is_unique else None:
                self.faults.add_once(f"{self.name}, row {row}: {problem}")
                odd.append(position)
        return positions[~np.isin(positions, odd)]

    def _lacking(self, column: str, positions: Ints) -> str:
        first = self.locate(int(positions[0]), column).removeprefix(f"{self.name}, ").partition(", column")[0]
        others = f" and {len(positions) - 1:,} more need" if len(positions) > 1 else " needs"
        mapping = f', or map one with columns = {{ {column} = "..." }}' if self.has_options else ""
        hint = suggestion(column, self.evidence.frame.columns)
        return f"{self.name}: no column {column!r}{hint}, which {first}{others}; add it{mapping}"

    def locate(self, position: int, column: str) -> str:
        """The file, row, id, column and value of a cell."""
        owner = self._cell(position, "id") if squeezed(column) != "id" else ""
        named = f" (id {owner})" if owner else ""
        value = self._cell(position, column)
        place = f"{self.name}, row {self.frame.index[position]}{named}, column {self.header(column)!r}:"
        return f"{place} {value[:200]!r}" if value else f"{place} the cell"

    def _cells(self, column: str) -> pd.Series | None:
        found = self.find(column)
        if self.repeats and found and (fault := self.repeats.get(self.header(found))):
            self.faults.add_once(fault)
        if found is not None and found not in self._series:
            self._series[found] = self.frame[found]
        return self._series.get(found)

    @cached_property
    def _series(self) -> dict[str | None, pd.Series]:
        """The columns read so far, which pandas would make anew each time."""
        return {}

    def _cell(self, position: int, column: str) -> str:
        cells = self._cells(column)
        return "" if cells is None or pd.isna(value := cells.iloc[position]) is True else as_text(value)
