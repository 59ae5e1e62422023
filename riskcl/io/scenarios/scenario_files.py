"""Scenario files as sources. Small ones are checked whole on opening, and large ones block by block."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from riskcl.arrays import Array, Texts
from riskcl.config.table_file import TableFile, TableOptions
from riskcl.errors import Faults, InputError, RunError, listing
from riskcl.io.scenarios.stored_scenarios import RawRows, StoredScenarios, open_hdf5
from riskcl.io.spool import Spool
from riskcl.io.tables.reading import (
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    read_table,
    read_table_parts,
    readable,
    table_file,
)
from riskcl.market.factors import kind_of
from riskcl.market.plausible.stresses import basis_points_doubt
from riskcl.market.shock_rules import ShockRules
from riskcl.scenarios.source import ArrayScenarios, ScenarioSource, price_columns
from riskcl.scenarios.tabular import LABEL_COLUMN, factor_columns, table_shocks
from riskcl.tabular.numbers import unit_of
from riskcl.tabular.table import Table

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
LARGE_BYTES = 100_000_000
FORMULA_START = r"'*[=+\-@]"  # in a CSV file, such a label has an apostrophe before it, to stay text


@dataclass(frozen=True)
class Contents:
    """What a job says of a file's columns."""

    is_ignored: Callable[[str], bool]  # such a column is not checked, and reads as zero
    holds_shocks: bool = True
    rules: ShockRules = field(default_factory=ShockRules)


def open_scenario_file(
    source: TableFile | Path, contents: Contents, faults: Faults, spool_folder: Path
) -> ScenarioSource:
    """Close the source when done.

    A large CSV or Parquet file is converted once to a binary file in `spool_folder`.
    """
    options = table_file(source)
    if options.file.suffix.lower() in HDF5_SUFFIXES:
        return _open_hdf5(options, contents, faults)
    if _is_large(options.file):
        return _spooled(options, contents, faults, spool_folder)
    ((table, shocks, labels),) = _blocks([read_table(options, faults)], options, contents)
    return ArrayScenarios(
        name=table.name,
        columns=factor_columns(table),
        count=len(table),
        labels=labels,
        shocks=shocks,
        notes=[] if options.exclude else _skipped_rows(table),
    )


def _skipped_rows(table: Table) -> list[str]:
    """An empty row may be a spacer, or a scenario of NaNs, whose loss would change the count unseen."""
    rows = table.frame.index.to_numpy()
    skipped = np.setdiff1d(np.arange(rows[0], rows[-1]), rows) if len(rows) else rows
    return [f"empty rows of {table.name} are not scenarios: {listing(skipped)}"] if len(skipped) else []


def _open_hdf5(options: TableFile, contents: Contents, faults: Faults) -> ScenarioSource:
    if keys := sorted(options.model_fields_set & set(TableOptions.model_fields)):
        raise InputError(f"{options.file}: an HDF5 file takes no table options; remove {listing(keys)}")
    source = open_hdf5(options.file, contents.is_ignored, contents.rules)
    if 4 * source.count * len(source.columns) < LARGE_BYTES:
        source.check_all(faults)
    return source


def _is_large(path: Path) -> bool:
    with readable(path):
        if path.suffix.lower() in PARQUET_SUFFIXES:
            from riskcl.io.tables.parquet_files import parquet_cells

            return 8 * parquet_cells(path) >= LARGE_BYTES
        return path.suffix.lower() not in WORKBOOK_SUFFIXES and path.stat().st_size >= LARGE_BYTES


def _blocks(
    tables: Iterable[Table], options: TableFile, contents: Contents
) -> Iterator[tuple[Table, Array, Texts | None]]:
    is_csv = options.file.suffix.lower() not in (*PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
    first_columns, sums = None, np.zeros(1)
    for table in tables:
        columns = factor_columns(table)
        if columns != (first_columns := first_columns or columns):
            odd = listing(sorted(set(columns) ^ set(first_columns)))
            raise InputError(f"{table.name}: {odd} has no header, but is not empty; name or remove it")
        ignored = set(filter(contents.is_ignored, columns))
        shocks, labels = table_shocks(table, contents.rules, ignored), None
        if contents.holds_shocks and first_columns is columns:
            _doubt_basis_points(table, shocks, ignored, contents.rules)
        if LABEL_COLUMN in table:
            codes, texts = table.distinct(LABEL_COLUMN)
            if is_csv:
                texts = [t[1:] if t[:1] == "'" and re.match(FORMULA_START, t) else t for t in texts]
            labels, sums = np.array(texts, object)[codes], sums + shocks.sum(axis=0)
            if len(table) and _is_total(labels[-1], shocks[-1], sums) and not options.last_row:
                table.faults.add(
                    f"{table.locate(len(table) - 1, LABEL_COLUMN)} is the sum of the rows above, so a row of"
                    f" totals; remove it, or set last_row = {table.frame.index[-1] - 1} for this file"
                )
        yield table, shocks, labels


def _doubt_basis_points(table: Table, shocks: Array, ignored: Collection[str], rules: ShockRules) -> None:
    """A return may well be in basis points, but any other move in them is meant to be added."""
    for position, column in enumerate(factor_columns(table)):
        is_doubted = rules.of(column).is_relative and kind_of(column.lower()) not in ("spot", "fx")
        if not is_doubted or column in ignored or not shocks[:, position].any():
            continue
        row = int(np.argmax(shocks[:, position] != 0))
        if table.powers.get(column) == -4 or unit_of(table.frame[column].iloc[row]) == "bp":
            doubt = basis_points_doubt(column, shocks[row, position])
            table.faults.warn(f"{table.locate(row, column)} {doubt}", topic=f"{table.name}: basis points")


def _is_total(label: str, shocks: Array, sums: Array) -> bool:
    says_so = re.fullmatch(r"(grand )?(totals?|sum):?", label, re.IGNORECASE)
    return bool(says_so) and np.allclose(2 * shocks, sums, rtol=0.01, atol=1e-4)


def _spooled(options: TableFile, contents: Contents, faults: Faults, folder: Path) -> StoredScenarios:
    """Text cannot be entered in the middle, and one Parquet row group may be the whole file."""
    spool, count, all_labels, dtype = Spool(folder), 0, [], None
    try:
        for table, shocks, labels in _blocks(read_table_parts(options, faults), options, contents):
            columns = factor_columns(table)
            dtype = dtype or _narrowest(table, options)
            spool.file.write(shocks.astype(dtype, copy=False).data)
            count += len(table)
            all_labels += [] if labels is None else [labels]
            if faults:
                break  # the job will be refused, and the rest could take an hour to read
        spool.file.flush()
    except BaseException as error:
        spool.remove()
        if isinstance(error, OSError):
            raise RunError(
                f"{options.file} is too large for memory, and its working copy cannot be written in"
                f" {spool.path.parent}: {error.strerror}. Make room there, or give the scenarios as HDF5"
            ) from None
        raise
    return StoredScenarios(
        name=str(options.file),
        columns=columns,
        count=count,
        labels=np.concatenate(all_labels) if all_labels else None,
        rows=RawRows(spool.path, 0, np.dtype(dtype), len(columns)),
        is_used=np.ones(len(columns), bool),
        is_price=price_columns(columns, contents.rules),
        spool=spool,
    )


def _narrowest(table: Table, options: TableFile) -> type[np.floating]:
    """The type that loses nothing."""
    kinds = table.without([LABEL_COLUMN]).frame.dtypes
    is_single = all(kind == np.float32 for kind in kinds) and not (options.units or options.values)
    return np.float32 if is_single else np.float64
