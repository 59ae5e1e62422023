"""Scenario files that hold paths: a row for each path on each date."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import dataclass

import h5py
import numpy as np
import pandas as pd

from riskcl.arrays import Array, Dates, Floats, Ints
from riskcl.config.table_file import TableFile
from riskcl.errors import Faults, InputError
from riskcl.io.scenarios.scenario_files import HDF5_SUFFIXES, Contents, open_scenario_file
from riskcl.io.tables.reading import WORKBOOK_SUFFIXES, frame_table, read_table, read_table_parts
from riskcl.market.dates import parse_period, tenor_date
from riskcl.scenarios.source import ArrayScenarios, ScenarioSource
from riskcl.scenarios.tabular import LABEL_COLUMN, factor_columns, table_shocks
from riskcl.tabular.table import Table

DATE, DEFLATOR = "date", "deflator"
_PATH_COLUMNS = (LABEL_COLUMN, "path")  # either names each row's path
_LARGEST_DEFLATOR = 1e6


@dataclass(frozen=True)
class PathRows:
    """Which of a file's rows is which."""

    labels: Array
    dates: Dates
    row: Ints  # date x path
    deflators: Floats | None  # by row


def has_dates(file: TableFile) -> bool:
    """Whether it names each row's path and date. A file that cannot be read has none."""
    suffix, header = file.file.suffix.lower(), None
    with suppress(InputError, OSError, StopIteration):
        if suffix in HDF5_SUFFIXES:
            with h5py.File(file.file, locking=False) as opened:
                header = set(opened)
        elif suffix in WORKBOOK_SUFFIXES:
            header = read_table(file, Faults())  # type: ignore[assignment]
        else:
            with closing(read_table_parts(file, Faults())) as parts:  # type: ignore[type-var]
                header = next(parts)  # type: ignore[assignment]
    return header is not None and DATE in header and any(name in header for name in _PATH_COLUMNS)


def open_path_file(
    file: TableFile, contents: Contents, today: np.datetime64, faults: Faults
) -> tuple[ScenarioSource, PathRows]:
    """The source has the file's rows as its scenarios."""
    if file.file.suffix.lower() in HDF5_SUFFIXES:
        source = open_scenario_file(file, contents, faults, file.file.parent)
        table = _hdf5_keys(file, source.count, faults)
    else:
        table = read_table(file, faults)
        factors = table.without([DATE, DEFLATOR, *_PATH_COLUMNS])
        columns = factor_columns(factors)
        shocks = table_shocks(factors, contents.rules, set(filter(contents.is_ignored, columns)))
        source = ArrayScenarios(name=table.name, columns=columns, count=len(table), shocks=shocks)
    path = next((name for name in _PATH_COLUMNS if name in table), LABEL_COLUMN)
    if not table.require_columns(path, DATE) or not len(table):
        faults.add(f"{table.name}: paths need a row for each {path} on each {DATE}")
        faults.raise_if_any()
    source.labels = table.texts(path)
    return source, _rows(table, path, today)


def _hdf5_keys(file: TableFile, count: int, faults: Faults) -> Table:
    columns = {}
    with h5py.File(file.file, locking=False) as opened:
        for name in {DATE, DEFLATOR, *_PATH_COLUMNS}.intersection(opened):
            dataset = opened[name]
            if getattr(dataset, "shape", None) != (count,):
                raise InputError(
                    f"{file.file}: {name} must have one entry for each of the {count:,} rows of shock"
                )
            columns[name] = dataset.asstr()[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()]
    return frame_table(pd.DataFrame(columns), str(file.file), faults)


def _dates(table: Table, today: np.datetime64) -> Dates:
    codes, texts = table.distinct(DATE)
    if all(parse_period(text) for text in texts if text):
        return np.array([tenor_date(text or "0D", today) for text in texts])[codes]
    return table.dates(DATE)


def _rows(table: Table, path_column: str, today: np.datetime64) -> PathRows:
    for column in (path_column, DATE, *[DEFLATOR] * (DEFLATOR in table)):
        table.require_filled(column)
    (path, labels), dates = pd.factorize(table.texts(path_column)), _dates(table, today)
    deflators = table.numbers(DEFLATOR) if DEFLATOR in table else None
    if deflators is not None:
        is_bad = (
            (deflators <= 0)
            | (deflators > _LARGEST_DEFLATOR)
            | ((dates == today) & (np.abs(deflators - 1) > 1e-6))
        )
        table.reject(
            is_bad,
            DEFLATOR,
            "is not one over the bank account, which is positive, and 1 on the valuation date",
        )
    table.reject(dates < today, DATE, f"is before the valuation date, {today}; remove the row")
    order = np.argsort(path, kind="stable")
    earlier, later = order[:-1], order[1:]
    table.reject(
        later[(path[earlier] == path[later]) & (dates[later] <= dates[earlier])],
        DATE,
        lambda at: (
            f"is out of order: it is not after the date before it on path {labels[path[at]]}; correct one"
        ),
    )
    table.faults.raise_if_any()
    grid, which = np.unique(dates, return_inverse=True)
    row = np.full((len(grid), len(labels)), -1)
    row[which, path] = np.arange(len(table))
    gaps = np.argwhere(row < 0)
    table.faults.add_many(
        (
            f"{table.name}: path {labels[own]} has no row for {grid[at]}; give every path the same dates"
            for at, own in gaps
        ),
        len(gaps),
    )
    if grid[-1] == today:
        table.faults.add(f"{table.name}: has no date after the valuation date, {today}; add some")
    table.faults.raise_if_any()
    return PathRows(np.asarray(labels, object), grid, row, deflators)
