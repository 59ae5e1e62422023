"""Writing scenario files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from riskcl.arrays import Array
from riskcl.io.scenarios.scenario_files import FORMULA_START
from riskcl.io.spool import Spool, drafting
from riskcl.scenarios.tabular import LABEL_COLUMN


@dataclass(frozen=True)
class ScenarioTable:
    columns: Sequence[str]
    count: int
    labels: Array | None
    blocks: Iterator[Array]
    keys: Mapping[str, Array] = field(default_factory=dict)  # of paths: each row's date and deflator


def write_scenario_file(output: Path, contents: ScenarioTable) -> None:
    """The format is that of its suffix, which is one of `WRITERS`."""
    with drafting(output) as draft:
        WRITERS[output.suffix.lower()](draft, contents)


def _write_hdf5(draft: Spool, contents: ScenarioTable) -> None:
    """HDF5 only lays the file out. The shocks go in by plain writes, which fail cleanly on a full disk."""
    first = next(contents.blocks)
    with h5py.File(draft.path, "w", locking=False) as file:
        file["factor"] = np.array(contents.columns, h5py.string_dtype())
        for name, cells in {LABEL_COLUMN: contents.labels, **contents.keys}.items():
            if cells is not None:
                file[name] = cells if cells.dtype.kind in "fiu" else cells.astype(h5py.string_dtype())
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        layout.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        shock = file.create_dataset("shock", (contents.count, first.shape[1]), first.dtype, dcpl=layout)
        offset = shock.id.get_offset()
    draft.file.seek(offset)
    for block in chain([first], contents.blocks):
        draft.file.write(block.astype(first.dtype, order="C", copy=False).data)


def _write_csv(draft: Spool, contents: ScenarioTable) -> None:
    """In float64: the shortest text of a float32 would be read back as another number."""

    def tables() -> Iterator[pa.Table]:
        for table in _tables(contents, np.float64):
            if contents.labels is not None:
                labels = pc.replace_substring_regex(table[0], f"^({FORMULA_START})", r"'\1")
                table = table.set_column(0, LABEL_COLUMN, labels)
            yield table

    _write_tables(draft.file, pyarrow.csv.CSVWriter, tables())


def _write_parquet(draft: Spool, contents: ScenarioTable) -> None:
    def writer(file: BinaryIO, schema: pa.Schema) -> pq.ParquetWriter:
        return pq.ParquetWriter(file, schema, use_dictionary=False)  # shocks seldom repeat

    _write_tables(draft.file, writer, _tables(contents, None))


def _write_tables(file: BinaryIO, writer_of: Callable[..., Any], tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    with writer_of(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _tables(contents: ScenarioTable, dtype: type[np.floating] | None) -> Iterator[pa.Table]:
    start = 0
    for block in contents.blocks:
        keys = [cells[start : start + len(block)] for cells in contents.keys.values()]
        table = pa.table([*keys, *np.ascontiguousarray(block.T, dtype)], [*contents.keys, *contents.columns])
        if contents.labels is not None:
            labels = pa.array(contents.labels[start : start + len(block)]).cast(pa.string())
            table = table.add_column(0, LABEL_COLUMN, labels)
        start += len(block)
        yield table


WRITERS = {".h5": _write_hdf5, ".hdf5": _write_hdf5, ".csv": _write_csv, ".parquet": _write_parquet}
