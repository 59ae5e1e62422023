"""Parquet files, with no Python object for each cell."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from riskcl.arrays import Ints, in_threads, members, starts_of

_PART_CELLS = 1 << 20


def read_parquet(path: Path) -> pd.DataFrame:
    """Indexed by row number, from 1. Text comes as categories: a long table repeats few ids."""
    metadata, schema = pq.read_metadata(path), pq.read_schema(path)
    texts = [field.name for field in schema if _is_text(field.type)]
    starts = starts_of(
        np.array([metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)], int)
    )
    # Floats go straight to their place, so that Arrow holds only a few row groups of them at a time.
    floats = {at: np.empty(starts[-1]) for at, field in enumerate(schema) if field.type == pa.float64()}

    def read(groups: Ints) -> pa.Table:
        with pq.ParquetFile(path, metadata=metadata, read_dictionary=texts, pre_buffer=False) as file:
            cells = file.read_row_groups(groups.tolist(), use_threads=len(lots) < 4)
        for at, values in floats.items():
            values[starts[groups[0]] : starts[groups[-1] + 1]] = cells.column(at).to_numpy()
        return cells.select([at for at in range(len(schema)) if at not in floats])

    if not starts[-1]:
        return _frame(schema.empty_table(), 1)
    lots = [groups for _, groups in members(starts[:-1] // _PART_CELLS)]
    columns = pa.concat_tables(in_threads(read, lots)).columns
    for at, values in floats.items():
        columns.insert(at, pa.array(values))
    return _frame(pa.Table.from_arrays(columns, schema.names), 1)


def parquet_cells(path: Path) -> int:
    metadata = pq.read_metadata(path)
    return int(metadata.num_rows * metadata.num_columns)


def parquet_parts(path: Path) -> Iterator[pd.DataFrame]:
    """Memory stays bounded even where one row group holds the whole file."""
    with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        row = 1
        for batch in file.iter_batches(max(_PART_CELLS // file.metadata.num_columns, 1024)):
            yield _frame(pa.Table.from_batches([batch]), row)
            row += len(batch)


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _frame(cells: pa.Table, first_row: int) -> pd.DataFrame:
    names, columns = [], []
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if name.startswith("__index_level_") and pa.types.is_integer(column.type):
            continue  # the row numbers of the DataFrame that was saved
        if pa.types.is_decimal(column.type):  # Arrow's direct cast does not round correctly
            column = column.cast(pa.string()).cast(pa.float64())
        elif pa.types.is_binary(column.type):
            column = column.cast(pa.string())
        names.append("" if name.startswith("__index_level_") else name)
        columns.append(_cells(column))
    rows = pd.RangeIndex(first_row, first_row + len(cells))
    return pd.DataFrame(dict(enumerate(columns)), rows, copy=False).set_axis(names, axis=1)


def _cells(column: pa.ChunkedArray) -> Any:
    if pa.types.is_dictionary(column.type) and _is_text(column.type.value_type) and len(column):
        return _categories(column)
    stays = _is_text(column.type) or column.type == pa.date32() or pa.types.is_integer(column.type)
    return pd.arrays.ArrowExtensionArray(column) if stays else column.to_pandas().array


def _categories(column: pa.ChunkedArray) -> pd.Categorical:
    """Each row group has its own dictionary. This joins them several times faster than `to_pandas`."""
    words = pa.concat_arrays([chunk.dictionary for chunk in column.chunks]).dictionary_encode()
    kind = np.int16 if len(words.dictionary) < np.iinfo(np.int16).max else np.int32
    codes, joined = np.empty(len(column), kind), np.asarray(words.indices.fill_null(-1)).astype(kind)
    chunks = column.chunks
    row, word = (starts_of(each) for each in np.array([(len(at), len(at.dictionary)) for at in chunks]).T)

    def recode(at: int) -> None:
        own, chunk = np.append(joined[word[at] : word[at + 1]], kind(-1)), chunks[at]
        indices = chunk.indices.fill_null(-1) if chunk.null_count else chunk.indices
        codes[row[at] : row[at + 1]] = own.take(np.asarray(indices))

    in_threads(recode, range(len(chunks)), len(column) > _PART_CELLS)
    return pd.Categorical.from_codes(codes, pd.Index(words.dictionary.to_pylist(), object), validate=False)
