"""Reading tables from CSV, Parquet and xlsx files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from riskcl.config.table_file import TableFile, TableOptions
from riskcl.errors import Faults, InputError
from riskcl.io.tables.csv_files import CsvFile, open_csv
from riskcl.io.tables.table_options import shaped_table, without_empty_rows
from riskcl.tabular.table import Table

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_OTHER_SUFFIXES = (".xls", ".xlsb", ".ods", ".h5", ".hdf5", ".gz", ".zip", ".json", ".feather")


def table_file(source: TableFile | Path) -> TableFile:
    return source if isinstance(source, TableFile) else TableFile.model_construct(file=source)


def read_table(source: TableFile | Path, faults: Faults) -> Table:
    """Raises InputError if the file cannot be read as a table at all."""
    options = table_file(source)
    path, suffix = options.file, options.file.suffix.lower()
    if options.sheet is not None and suffix not in WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: sheet is only for xlsx files; remove it")
    with readable(path):
        if suffix in PARQUET_SUFFIXES:
            from riskcl.io.tables.parquet_files import read_parquet

            cells = read_parquet(path)
            return shaped_table(str(path), list(cells.columns), cells, options, faults)
        if suffix in WORKBOOK_SUFFIXES:
            from riskcl.io.tables.spreadsheets import read_sheet

            name, header, cells, is_1904 = read_sheet(path, options)
            return shaped_table(
                name,
                header,
                without_empty_rows(cells),
                options,
                faults,
                expects_points=False,
                is_1904=is_1904,
            )
        if suffix in _OTHER_SUFFIXES:
            raise InputError(f"{path}: a table cannot be a {suffix} file; save it as .csv, .xlsx or .parquet")
        file = open_csv(path, options)
        parts = list(file.parts(faults, is_kept=True))
        return _csv_table(file, pd.concat(parts) if len(parts) > 1 else parts[0], options, faults)


def _csv_table(file: CsvFile, cells: pd.DataFrame, options: TableOptions, faults: Faults) -> Table:
    return shaped_table(
        str(file.path),
        file.header,
        without_empty_rows(cells),
        options,
        faults,
        delimiter=file.delimiter,
        expects_points=file.delimiter == "," or len(file.header) == 1,
    )


def read_table_parts(options: TableFile, faults: Faults) -> Iterator[Table]:
    """A CSV or Parquet file of any length, a few megabytes at a time."""
    path = options.file
    with readable(path):
        if path.suffix.lower() in PARQUET_SUFFIXES:
            from riskcl.io.tables.parquet_files import parquet_parts

            for cells in parquet_parts(path):
                yield shaped_table(str(path), list(cells.columns), cells, options, faults)
            return
        file = open_csv(path, options)
        for cells in file.parts(faults):
            yield (table := _csv_table(file, cells, options, faults))
            if not options.decimal and not table.style.expects_points:
                options = options.model_copy(update={"decimal": table.evidence.common_mark})


def frame_table(frame: pd.DataFrame, name: str, faults: Faults) -> Table:
    """A user's DataFrame. Its rows count from zero, and a named index is a column."""
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    table = shaped_table(name, [str(column) for column in frame.columns], frame, TableOptions(), faults)
    return replace(table, has_options=False)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turns a library's complaint about a file into an InputError."""
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
