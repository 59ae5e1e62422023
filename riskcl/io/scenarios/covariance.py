"""Reading covariances, or volatilities and correlations."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Floats
from riskcl.config.table_file import TableFile
from riskcl.errors import Faults, listing
from riskcl.io.tables.reading import read_table
from riskcl.market.factors import CURVE_KINDS, kind_of
from riskcl.market.plausible import LIKELY_PERCENT

_LARGEST_DEVIATION = {**dict.fromkeys(CURVE_KINDS, 0.25), "spot": 3.0, "fx": 3.0, "vol": 3.0}


def _key(factor: str) -> str:
    """A factor's kind and tenor may be in either letter case."""
    kind, *parts = (part.strip() for part in factor.split("/"))
    return "/".join([kind.lower(), *parts[:1], *(part.upper() for part in parts[1:])])


def read_matrix(source: TableFile) -> tuple[list[str], Floats]:
    """The factors, and the matrix with its rows in the order of its columns."""
    faults = Faults()
    table = read_table(source, faults)
    # A DataFrame's index is saved under no header.
    labels = "column A" if "factor" not in table and "column A" in table else "factor"
    table.require_columns(labels)
    faults.raise_if_any()
    columns = table.without([labels]).columns
    rows, keys = [_key(text) for text in table.texts(labels)], [_key(column) for column in columns]
    if sorted(rows) != sorted(keys) or not rows:
        odd = sorted(set(rows) ^ set(keys)) or [name for name in rows if rows.count(name) > 1]
        faults.add(f"{table.name}: must have one row and one column for each factor; check {listing(odd)}")
    matrix = np.array([table.numbers(column) for column in columns]).T
    for position in np.flatnonzero(np.isnan(matrix).any(axis=0)):
        table.require_filled(columns[position])
    faults.raise_if_any()
    row_of = {name: row for row, name in enumerate(rows)}
    return columns, matrix[[row_of[key] for key in keys]]


def read_correlated(volatilities: TableFile, correlations: TableFile) -> tuple[list[str], Floats]:
    """The factors, and their covariance."""
    faults = Faults()
    with faults.collecting():
        deviations = _read_volatilities(volatilities, faults)
    with faults.collecting():
        columns, matrix = read_matrix(correlations)
    faults.raise_if_any()
    if odd := sorted(set(map(_key, columns)) ^ set(deviations)):
        faults.add(f"{volatilities.file} and {correlations.file}: only one of them has {listing(odd)}")
    is_bad = np.where(np.eye(len(columns), dtype=bool), np.abs(matrix - 1), np.abs(matrix) - 1) > 1e-6
    faults.add_many(
        (
            f"{correlations.file}, row {columns[row]!r}, column {columns[column]!r}: "
            f"{matrix[row, column]:g} is not possible; a correlation is from -1 to 1, and 1 on the diagonal"
            for row, column in np.argwhere(is_bad)
        ),
        int(is_bad.sum()),
    )
    faults.raise_if_any()
    scale = np.array([deviations[_key(column)] for column in columns])
    return columns, matrix * np.outer(scale, scale)


def _read_volatilities(source: TableFile, faults: Faults) -> dict[str, float]:
    table = read_table(source, faults)
    if not table.require_columns("factor", "value"):
        return {}
    table.require_filled("value")
    factors, values = [_key(text) for text in table.texts("factor")], table.numbers("value")
    _, first, which = np.unique(factors, return_index=True, return_inverse=True)
    table.reject(first[which] != np.arange(len(table)), "factor", "is repeated; keep one row")
    table.reject(values < 0, "value", "is a standard deviation, and must not be negative")
    largest = np.array([_LARGEST_DEVIATION.get(kind_of(factor), np.inf) for factor in factors])
    table.reject((values > largest) & table.bare("value"), "value", LIKELY_PERCENT)
    return dict(zip(factors, values, strict=True))
