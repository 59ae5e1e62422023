"""Reading the tables of [[market.history]]."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Dates, Floats
from riskcl.config.market import FactorSettings, HistoryConfig, MarketConfig, settings_for
from riskcl.config.root import Config
from riskcl.errors import Faults, InputError, listing
from riskcl.io.market.ore import ore_columns
from riskcl.io.tables.reading import read_table
from riskcl.market.conventions import Convention, Quotes, check_settings
from riskcl.market.factors import KINDS, Factor, inverse_pair, kind_of, name_of, parse_factor
from riskcl.market.history import History
from riskcl.market.plausible import check_tenor, checked_quotes, is_curve_origin
from riskcl.tabular.table import Table


@dataclass(frozen=True)
class _Series:
    """The filled cells of one column."""

    place: str
    factor: Factor
    convention: Convention
    dates: Dates
    values: Floats


def read_history(config: Config) -> History:
    """Tables may hold different factors, or the same factors on different dates."""
    if not config.market.history:
        raise InputError("[scenarios] needs dated levels; name their table in [[market.history]]")
    faults, today = Faults(), np.datetime64(config.valuation_date, "D")
    series: list[_Series] = []
    notes: list[str] = []
    all_dates = []
    for source in config.market.history:
        with faults.collecting():
            table = _read(source, faults)
            all_dates.append(dates := _dates(table))
            columns, conventions = _columns(table, source, config.market, notes)
            series += _series(table, dates, columns, conventions, today)
    faults.raise_if_any()
    dates = np.unique(np.concatenate(all_dates))
    by_name = defaultdict(list)
    for each in series:
        by_name[each.factor.name].append(each)
    for name in by_name:
        if kind_of(name) == "fx" and name < inverse_pair(name) and inverse_pair(name) in by_name:
            faults.add(f"{by_name[name][0].place}: is also given as {inverse_pair(name)}; keep one direction")
    quotes = {name: _joined(own, dates, faults) for name, own in by_name.items()}
    faults.raise_if_any()
    name = listing(dict.fromkeys(source.file for source in config.market.history), 3)
    return History(name, today, dates, quotes, list(dict.fromkeys(notes)))


def _read(source: HistoryConfig, faults: Faults) -> Table:
    table = read_table(source, faults)
    if "date" not in table or not len(table):
        raise InputError(
            f"{table.name}: needs a row for each date, and a column 'date'; if that has another name, map it,"
            f' as in columns = {{ date = "Day" }}. Its columns are {listing(table.columns)}'
        )
    return table


def _dates(table: Table) -> Dates:
    table.require_filled("date")
    dates = table.dates("date")
    _, first, which = np.unique(dates, return_index=True, return_inverse=True)
    table.reject(
        (first[which] != np.arange(len(dates))) & ~np.isnat(dates),
        "date",
        lambda at: f"repeats row {table.frame.index[first[which[at]]]}; keep one of them",
    )
    return dates


def _columns(
    table: Table, source: HistoryConfig, market: MarketConfig, notes: list[str]
) -> tuple[dict[str, str], dict[str, Convention]]:
    """The factor of each column that is read, and the convention of each name."""
    defaults: dict[str, Convention] = {}
    if source.ore_simulation is not None:
        ore = ore_columns(table.name, table.columns, source.ore_simulation)
        columns = ore.factors | {key: key for key in source.columns if _is_factor(key)}
        defaults = ore.conventions
        notes += ore.notes
    else:
        # Where the config picks columns out of a publisher's table, the others are not wanted.
        picks = any("/" in column for column in source.columns)
        wanted = [column for column in table.without(["date"]).columns if not picks or _is_factor(column)]
        columns = {column: column for column in [*wanted, *(key for key in source.columns if "/" in key)]}
    conventions = {}
    for name in {name_of(text) for text in columns.values()}:
        settings, own = market.settings(name), settings_for(name, source.factors)
        convention = own.convention if own else defaults.get(name, settings.convention)
        conventions[name] = replace(
            convention,
            interpolation=settings.interpolation or convention.interpolation,
            tenors=settings.tenors or convention.tenors,
        )
    place = f"[[market.history]] {source.file.name}, factors"
    check_settings(
        place,
        source.factors,
        lambda name: (settings_for(name, source.factors) or FactorSettings()).convention,
        conventions,
        table.faults,
    )
    if any(each.follows for each in source.factors.values()):
        table.faults.add(f"{place}: follows belongs in [market.factors]; move it there")
    return columns, conventions


def _is_factor(column: str) -> bool:
    return "/" in column and kind_of(name_of(column)) in KINDS


def _series(
    table: Table,
    dates: Dates,
    columns: Mapping[str, str],
    conventions: Mapping[str, Convention],
    today: np.datetime64,
) -> list[_Series]:
    series = []
    if not columns:
        table.faults.add(f"{table.name}: has no column of levels")
    for column, text in columns.items():
        place = f"{table.name}, column {column!r}"
        try:
            convention = conventions[name_of(text)]
            factor = parse_factor(text, today, convention.quotes_in_years)
            if is_curve_origin(factor, convention):
                continue
            check_tenor(factor, convention)
        except ValueError as error:
            hint = f'; or map it, as in columns = {{ "rate/USD/5Y" = "{column}" }}' if "/" not in text else ""
            table.faults.add(f"{place}: {error}{hint}")
            continue
        rows = np.arange(len(table))
        values = checked_quotes(table, column, rows, table.numbers(column), factor.name, convention)
        is_quoted = ~np.isnan(values)
        series.append(_Series(place, factor, convention, dates[is_quoted], values[is_quoted]))
    return series


def _joined(series: list[_Series], dates: Dates, faults: Faults) -> Quotes:
    first = series[0]
    values: dict[Factor, Floats] = {}
    for each in series:
        axes = [(factor.time is None, factor.second is None) for factor in (first.factor, each.factor)]
        if (
            replace(each.convention, follows=first.convention.follows) != first.convention
            or axes[0] != axes[1]
        ):
            faults.add(
                f"{each.place}: has other settings or axes than {first.place}; one name takes one form"
            )
        column = values.setdefault(each.factor, np.full(len(dates), np.nan))
        rows = np.searchsorted(dates, each.dates)
        differs = np.abs(column[rows] - each.values) > 1e-12 * np.abs(each.values)
        if differs.any():
            days = listing(np.sort(each.dates[differs]), 3)
            faults.add(f"{each.place}: differs from an earlier column of the same factor on {days}")
        column[rows] = each.values
    return Quotes.of(values, first.convention)
