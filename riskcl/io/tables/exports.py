"""Writing tables as CSV, Parquet or xlsx. Text stays text in each, and no table is held whole."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from riskcl.errors import InputError
from riskcl.io.scenarios.scenario_files import FORMULA_START
from riskcl.io.tables.frames import flattened

SUFFIXES = (".csv", ".parquet", ".xlsx")
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384


@dataclass(frozen=True)
class Rows:
    """A table in parts that have the same columns. Their index is written too."""

    count: int
    parts: Iterable[pd.DataFrame]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Rows:
        return cls(len(frame), [frame])


def write_tables(file: BinaryIO, suffix: str, tables: Mapping[str, Rows]) -> None:
    """A workbook has a sheet for each table. The other formats take one."""
    if suffix == ".xlsx":
        _write_workbook(file, tables)
        return
    (rows,) = tables.values()
    parts: Iterator[pa.Table] = map(_arrow, rows.parts)
    if suffix == ".csv":
        parts = map(_without_formulas, parts)
    first = next(parts)
    writer_type = pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer_type(file, first.schema) as writer:
        for part in itertools.chain([first], parts):
            writer.write_table(part)


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(flattened(frame), preserve_index=False).replace_schema_metadata()


def _without_formulas(table: pa.Table) -> pa.Table:
    """A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe leads."""

    def marked(cells: Any) -> Any:
        if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
            return cells
        return pyarrow.compute.replace_substring_regex(
            cells, rf"^(\s*{FORMULA_START})", r"'\1", max_replacements=1
        )

    return pa.table(list(map(marked, table.columns)), marked(pa.array(table.column_names)).to_pylist())


def _write_workbook(file: BinaryIO, tables: Mapping[str, Rows]) -> None:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    started = {}
    for name, rows in tables.items():
        parts = map(_arrow, rows.parts)
        if rows.count >= _EXCEL_ROWS or (first := next(parts)).num_columns > _EXCEL_COLUMNS:
            raise InputError(
                f"the table {name!r} does not fit an Excel sheet, which holds {_EXCEL_ROWS:,} rows and"
                f" {_EXCEL_COLUMNS:,} columns; export it as .parquet or .csv"
            )
        started[name] = first.column_names, itertools.chain([first], parts)
    workbook = Workbook(write_only=True)
    for name, (header, all_parts) in started.items():
        sheet = workbook.create_sheet(name)
        sheet.freeze_panes = "B2"
        for column in range(len(header)):
            sheet.column_dimensions[get_column_letter(column + 1)].width = 18
        sheet.append([_cell(sheet, text) for text in header])
        for part in all_parts:
            for row in zip(*(cells.to_pylist() for cells in part.columns), strict=True):
                sheet.append([_cell(sheet, value) for value in row])
    workbook.save(file)


def _cell(sheet: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return None if isinstance(value, float) and not math.isfinite(value) else value
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda found: repr(found[0])[1:-1], value))
    cell.data_type = "s"  # openpyxl would take `=1+1` for a formula, and `#N/A` for an error
    return cell
