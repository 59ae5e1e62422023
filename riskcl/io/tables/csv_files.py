"""Delimited text, read a part at a time into Arrow strings."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from riskcl.config.table_file import TableOptions
from riskcl.errors import Faults, InputError, counted
from riskcl.io.tables.headers import SEARCHED_ROWS, find_header, header_problem, known_names
from riskcl.tabular.cells import BLANKS, as_text, matches
from riskcl.tabular.odd_rows import TOTAL

PART_CHARACTERS = 8 << 20
_DELIMITERS = "\t;|,"  # a tie goes to the one that is least likely inside a cell
_SAMPLED_CHARACTERS = 100_000  # below the header's line, so that a very wide file is not parsed four times
_LINES_IN_A_CELL = 1000
_ENCODING_ADVICE = 'save it as UTF-8, or set encoding for this file, such as "cp1252" or "utf-16"'


@dataclass(frozen=True)
class CsvFile:
    path: Path
    options: TableOptions
    delimiter: str
    header: list[str]  # with an empty name for each cell that the rows have beyond it
    header_row: int
    header_lines: int  # up to the header's end; a quoted cell may take several

    def parts(self, faults: Faults, is_kept: bool = False) -> Iterator[pd.DataFrame]:
        """At least one frame, indexed by row number. Ragged rows are faults, and are left out.

        Each part takes time for each column, so a wide file that `is_kept` whole comes in larger parts.
        """
        row = self.header_row + 1
        size = PART_CHARACTERS * (min(1 + len(self.header) // 100, 16) if is_kept else 1)
        with _opened(self.path, self.options) as file:
            for _ in range(self.header_lines):
                file.readline()
            text = _whole_rows(file, size)
            while True:
                frame, count = self._parse(text, row, faults)
                yield frame
                row += count
                if row > (self.options.last_row or row) or not (text := _whole_rows(file, size)):
                    return

    def _parse(self, text: str, first_row: int, faults: Faults) -> tuple[pd.DataFrame, int]:
        _refuse_nul(text, self.path)
        names, ragged = [str(position) for position in range(len(self.header))], []

        def set_aside(row: Any) -> str:
            ragged.append(row)
            return "skip"

        has_quotes = '"' in text
        if has_quotes:  # Arrow would keep the quotes of a cell that starts with a space
            text = re.sub(rf'{re.escape(self.delimiter)} +"(?!")', lambda _: f'{self.delimiter}"', text)
        text = text if text.endswith("\n") else text + "\n"
        data = text.encode()
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        count = len(cells) + len(ragged)
        rows = pd.RangeIndex(first_row, first_row + count)
        if ragged:
            rows = rows.delete([row.number - 1 for row in ragged])
            self._reject_ragged(ragged, first_row, faults)
        if has_quotes:
            self._check_quotes(text, cells, rows, faults)
        columns = {name: pd.arrays.ArrowExtensionArray(cells[name]) for name in names}
        return pd.DataFrame(columns, rows, copy=False), count

    def _is_read(self, row: int) -> bool:
        return (self.options.first_row or row) <= row <= (self.options.last_row or row)

    def _reject_ragged(self, ragged: list[Any], first_row: int, faults: Faults) -> None:
        def message(row: Any) -> str:
            number = first_row + row.number - 1
            if TOTAL.fullmatch(row.text.strip(f' "{self.delimiter}').split(self.delimiter)[0].strip(' "')):
                remedy = f"remove it, or set last_row = {number - 1} for this file"
                return f"{self.path}, row {number}: is a row of totals; {remedy}"
            advice = (
                f"put quotes around any cell that holds a {self.delimiter!r}"
                if row.actual_columns > row.expected_columns
                else "complete it if it was cut short, or set last_row if it is a footer"
            )
            return (
                f"{self.path}, row {number}: has {counted(row.actual_columns, 'cell')}, where the"
                f" table has {row.expected_columns}: {row.text[:60]!r}; {advice}"
            )

        empty = f'{BLANKS}{self.delimiter}"\x1a'
        bad = [row for row in ragged if row.text.strip(empty) and self._is_read(first_row + row.number - 1)]
        faults.add_many(map(message, bad), len(bad))

    def _check_quotes(self, text: str, cells: pa.Table, rows: pd.Index, faults: Faults) -> None:
        """A quote that is never closed swallows the rows below it, and Arrow does not mind."""
        bad: list[int] = []
        delimiter, closed = re.escape(self.delimiter), set()
        if text.count("\n") > len(cells):
            whole_row = rf"(?s)^(.*{delimiter}){{{min(len(self.header) - 1, 50)}}}"
            for position, column in enumerate(cells.columns):
                split, offset = np.flatnonzero(matches(column, r"\n")), 0
                parts = column.take(split)
                for row, cell, is_long in zip(
                    rows[split], parts.to_pylist(), matches(parts, whole_row), strict=True
                ):
                    found = text.find('"' + cell.replace('"', '""') + '"', offset)
                    if is_long and (found < 0 or self._holds_rows(cell, position)):
                        bad.append(row)
                    elif found >= 0:
                        offset = found
                        closed.add(row)
        last_line = text.rstrip("\n").rpartition("\n")[2]
        is_open = last_line.count('"') % 2 and re.search(rf'(^|{delimiter})"[^"]+$', last_line)
        if len(rows) and is_open and rows[-1] not in closed:
            bad.append(rows[-1])
        for row in filter(self._is_read, sorted(set(bad))):
            faults.add(f"{self.path}, row {row}: a quote is opened and not closed; close or remove it")

    def _holds_rows(self, cell: str, position: int) -> bool:
        """Whether a cell is the rest of its row and the start of a later one, between two stray quotes."""
        first, *whole, last = (line.count(self.delimiter) for line in cell.split("\n"))
        width = len(self.header) - 1
        fits = (first, last) == (width - position, position) and set(whole) <= {0, width}
        return fits and bool(re.search(rf"{re.escape(self.delimiter)}-?\d", cell))  # figures, and not prose


def open_csv(path: Path, options: TableOptions) -> CsvFile:
    """Finds the delimiter and the header."""
    with _opened(path, options) as file:
        lines = list(islice(file, options.header_row or 1))
        while len(lines) < SEARCHED_ROWS + (options.header_row or 0) and (line := file.readline()):
            lines.append(line)
            if len(lines) > 15 and sum(map(len, lines)) > _SAMPLED_CHARACTERS:
                break
    sample = "".join(lines)
    _refuse_nul(sample, path)
    delimiters = options.delimiter or [each for each in _DELIMITERS if each in sample or each == "\t"]
    readings = [_reading(lines, each, options) for each in delimiters]
    delimiter, rows, ends, header = max(readings, key=lambda each: _merit(each, options))
    if problem := header_problem(rows, header, options):
        raise InputError(f"{path}: {problem}")
    assert header is not None
    names = rows[header]
    widths = [len(row) for row in rows[header + 1 :] if any(row)]
    # Some programs end every row with a delimiter but not the header, or the other way round.
    if widths and len(set(widths)) == 1 and not any(names[widths[0] :]):
        names = [*names, *[""] * widths[0]][: widths[0]]
    return CsvFile(path, options, delimiter, names, header + 1, ends[header])


class _Reading(NamedTuple):
    """The top of a file, split at one delimiter."""

    delimiter: str
    rows: list[list[str]]
    ends: list[int]  # the line on which each row ends
    header: int | None


def _reading(lines: list[str], delimiter: str, options: TableOptions) -> _Reading:
    reader, rows, ends = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [], []
    try:
        for row in reader:
            rows.append([as_text(cell) for cell in row])
            ends.append(reader.line_num)
    except csv.Error:  # a cell of absurd length: this is not the delimiter, or a quote is open
        pass
    return _Reading(delimiter, rows, ends, find_header(rows, options))


def _merit(reading: _Reading, options: TableOptions) -> tuple[int, int]:
    rows, header = reading.rows, reading.header
    if header is None:
        return -1, 0
    names = rows[header]
    fitting = sum(len(row) == len(names) for row in rows[header:]) if len(names) > 1 else 0
    return min(known_names(names, options), 2), fitting


@contextmanager
def _opened(path: Path, options: TableOptions) -> Iterator[TextIO]:
    is_utf8 = codecs.lookup(options.encoding).name == "utf-8"
    try:
        with path.open(encoding="utf-8-sig" if is_utf8 else options.encoding) as file:
            yield file
    except UnicodeError:
        raise InputError(f"{path}: is not {options.encoding} text; {_ENCODING_ADVICE}") from None


def _refuse_nul(text: str, path: Path) -> None:
    if "\0" in text:
        raise InputError(
            f"{path}: holds NUL characters, so it is damaged or in another encoding; {_ENCODING_ADVICE}"
        )


def _whole_rows(file: TextIO, size: int) -> str:
    pieces = [file.read(size), file.readline()]
    quotes = sum(piece.count('"') for piece in pieces if '"' in piece)
    while quotes % 2 and pieces[-1] and len(pieces) < _LINES_IN_A_CELL:
        pieces.append(file.readline())
        quotes += pieces[-1].count('"')
    return "".join(pieces)
