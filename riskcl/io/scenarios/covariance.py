"""Reading a covariance in either form, its overrides, and the loadings of further factors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.config.table_file import CovarianceFile, TableFile
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.io.tables.reading import read_table
from riskcl.io.tables.table_options import column_powers
from riskcl.market.factors import Factor, spelt_alike
from riskcl.market.market import Market
from riskcl.market.plausible.draws import check_deviations
from riskcl.scenarios.monte_carlo import LoadingsTable, split_covariance
from riskcl.scenarios.overrides import Overrides
from riskcl.tabular.table import Table

_LARGEST_LOADING = 1e12  # keeps the draws within float32
SCALED_ONCE = (
    "`units` scales each cell of a covariance once; if those are the factors' units, write `factor_units` in"
    " its place"
)


def _key(factor: str) -> str:
    """A factor's kind and tenor may be in either letter case."""
    kind, *parts = (part.strip() for part in factor.split("/"))
    return "/".join([kind.lower(), *parts[:1], *(part.upper() for part in parts[1:])])


def _label_column(table: Table) -> str:
    """A DataFrame's index is saved under no header."""
    return "column A" if "factor" not in table and "column A" in table else "factor"


def _refuse_odd_rows(table: Table, labels: str) -> None:
    table.reject_odd_rows(np.array(["/" not in text for text in table.texts(labels)], bool))
    table.faults.raise_if_any()


def read_matrix(source: TableFile) -> tuple[list[str], Floats]:
    """The factors, and the matrix with its rows in the order of its columns."""
    faults = Faults()
    table = read_table(source, faults)
    labels = _label_column(table)
    table.require_columns(labels)
    _refuse_odd_rows(table, labels)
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
    matrix = matrix[[row_of[key] for key in keys]]
    if isinstance(source, CovarianceFile) and source.factor_units:
        powers = column_powers(table.without([labels]), source.factor_units, "factor_units")
        scale = 10.0 ** np.array([powers.get(column, 0) for column in columns])
        matrix *= np.outer(scale, scale)
    return columns, matrix


def read_covariance(source: CovarianceFile) -> tuple[list[str], Floats]:
    columns, matrix = read_matrix(source)
    if source.units:
        try:
            split_covariance(str(source.file), columns, matrix)
        except InputError as error:
            raise InputError(f"{error}. {SCALED_ONCE}") from None
    return columns, matrix


def read_correlated(
    volatilities: TableFile, correlations: TableFile, market: Market
) -> tuple[list[str], Floats]:
    """The factors, and their covariance."""
    faults = Faults()
    with faults.collecting():
        deviations = _read_volatilities(volatilities, market, faults)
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


def _read_volatilities(source: TableFile, market: Market, faults: Faults) -> dict[str, float]:
    table = read_table(source, faults)
    if not table.require_columns("factor", "value"):
        return {}
    table.require_filled("value")
    factors, values = [_key(text) for text in table.texts("factor")], table.numbers("value")
    _, first, which = np.unique(factors, return_index=True, return_inverse=True)
    table.reject(first[which] != np.arange(len(table)), "factor", "is repeated; keep one row")
    check_deviations(table, "value", factors, values, market)
    return dict(zip(factors, values, strict=True))


def read_overrides(
    source: TableFile, covariance_name: str, factors: Sequence[str], market: Market
) -> Overrides:
    """A row with an `other_factor` gives a correlation, and any other row a standard deviation."""
    faults = Faults()
    table = read_table(source, faults)
    table.require_columns("factor", "value")
    table.allow_columns("factor", "other_factor", "value")
    faults.raise_if_any()
    table.require_filled("factor")
    table.require_filled("value")
    position_of = {spelt_alike(factor): position for position, factor in enumerate(factors)}

    def positions(column: str) -> Ints:
        texts = table.texts(column)
        found = np.array([position_of.get(spelt_alike(text), -1) for text in texts], int)
        table.reject(
            (found < 0) & table.filled(column),
            column,
            lambda at: f"is not a factor of {covariance_name}{suggestion(texts[at], factors)}; correct it",
        )
        return found

    first, other, values = positions("factor"), positions("other_factor"), table.numbers("value")
    faults.raise_if_any()
    is_pair = other >= 0
    table.reject(first == other, "other_factor", "is the factor itself; leave it empty to give a volatility")
    table.reject(is_pair & (np.abs(values) > 1), "value", "is not possible; a correlation is from -1 to 1")
    check_deviations(table, "value", table.texts("factor").tolist(), np.where(is_pair, 0, values), market)
    pairs = np.maximum(first, other) * (len(factors) + 1) + np.minimum(first, other)
    _, earliest, which = np.unique(pairs, return_index=True, return_inverse=True)
    table.reject(earliest[which] != np.arange(len(table)), "factor", "is overridden twice; keep one row")
    faults.raise_if_any()
    return Overrides(table.name, first, other, values)


def read_loadings(
    source: TableFile, covariance_name: str, common: Sequence[str], market: Market, doubts: Faults
) -> LoadingsTable:
    """A common factor with no column has no loadings. The rows' names are checked with the other factors'."""
    faults = Faults()
    table = read_table(source, faults)
    labels = _label_column(table)
    if table.require_columns(labels, "specific") and not len(table):
        faults.add(f"{table.name}: has no rows; give one for each further factor, or remove loadings")
    _refuse_odd_rows(table, labels)
    table.require_filled(labels)
    factors = table.texts(labels).tolist()
    columns = _common_columns(table.without([labels, "specific"]), covariance_name, common, market)
    read = ["specific", *columns.values()]
    values = np.array([table.numbers(column) for column in read]).T
    blank, values = np.flatnonzero(np.isnan(values).all(axis=1)), np.nan_to_num(values)
    is_huge = np.abs(values) > _LARGEST_LOADING
    for position in np.flatnonzero(is_huge.any(axis=0)):
        table.reject(is_huge[:, position], read[position], "is too large to draw; check its units")
    check_deviations(table, "specific", factors, values[:, 0], market)
    faults.raise_if_any()
    rows = table.frame.index.to_numpy()
    if len(blank):
        doubts.warn(
            f"{table.name}, row {listing(rows[blank], 4)}: is blank, so"
            f" {listing((factors[at] for at in blank), 4)}"
            " never moves; fill it in, or if that is meant, write 0 under `specific`"
        )
    return LoadingsTable(table.name, rows, factors, np.array(list(columns), int), values[:, 1:], values[:, 0])


def _common_columns(
    table: Table, covariance_name: str, common: Sequence[str], market: Market
) -> dict[int, str]:
    """The table's column for each common factor that has one, in the covariance's order."""

    def point(factor: str) -> Factor:
        try:
            return market.factor(factor)
        except ValueError:  # the job may ignore it
            return Factor(_key(factor))

    position_of = {point(factor): position for position, factor in enumerate(common)}
    columns: dict[int, str] = {}
    unknown = []
    for column in table.columns:
        if (position := position_of.get(point(column))) is None:
            unknown.append(column)
        elif (first := columns.setdefault(position, column)) != column:
            table.faults.add(
                f"{table.name}, column {table.header(column)!r}: is the same factor as"
                f" {table.header(first)!r}; keep one of them"
            )
    messages = (
        f"{table.name}, column {table.header(column)!r}: is not a factor of {covariance_name}"
        f"{suggestion(column, common)}; correct it, or remove the column"
        for column in unknown
    )
    table.faults.add_many(messages, len(unknown))
    return dict(sorted(columns.items()))
