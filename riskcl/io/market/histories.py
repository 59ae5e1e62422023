"""Reading the tables of [[market.history]]."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from riskcl.arrays import Dates, Floats, Ints, Mask, starts_of
from riskcl.config.market import FactorSettings, HistoryConfig, MarketConfig, settings_for
from riskcl.config.root import Config
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.io.market.ore import ore_columns
from riskcl.io.tables.reading import read_table
from riskcl.market.factors import KINDS, Factor, inverse_pair, kind_of, name_of, parse_factor
from riskcl.market.history import Check, History
from riskcl.market.plausible.levels import are_sound, check_tenor, checked_quotes, is_curve_origin
from riskcl.market.quoting.conventions import Convention, Quotes, check_settings
from riskcl.market.quoting.periods import futures_rates
from riskcl.tabular.names import find_name
from riskcl.tabular.table import Table


@dataclass(frozen=True)
class _Series:
    """The filled cells of one column, or of one factor's rows."""

    place: str
    text: str
    factor: Factor
    convention: Convention
    dates: Dates
    values: Floats
    check: Check | None  # if any cell is doubtful


@dataclass(frozen=True)
class _Cells:
    """Where a table holds one factor."""

    factor: str
    column: str
    rows: Ints


def read_history(config: Config) -> History:
    """Tables may hold different factors, or the same factors on different dates.

    Levels are not judged here, since only those in a window matter: see `History.judge`.
    """
    if not config.market.history:
        raise InputError("[scenarios] needs dated levels; name their table in [[market.history]]")
    faults, today = Faults(), np.datetime64(config.valuation_date, "D")
    series: list[_Series] = []
    notes: list[str] = []
    all_dates = []
    for source in config.market.history:
        with faults.collecting():
            table = _read(source, faults)
            table.require_filled("date")
            all_dates.append(dates := table.dates("date"))
            cells, defaults = (
                _by_row(table, source, dates, notes)
                if _is_long(table)
                else _by_column(table, source, dates, notes)
            )
            conventions = _conventions(cells, defaults, source, config.market, faults)
            series += _series(table, dates, cells, conventions, today)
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
    checks = {name: [each.check for each in own if each.check] for name, own in by_name.items()}
    spellings = {each.factor: each.text for each in series}
    return History(name, today, dates, quotes, list(dict.fromkeys(notes)), checks, spellings)


def _read(source: HistoryConfig, faults: Faults) -> Table:
    table = read_table(source, faults)
    if "date" not in table:
        raise InputError(
            f"{table.name}: needs a column 'date', and has only {listing(map(table.header, table.columns))}."
            ' If it has another name, map it, as in columns = { date = "Day" }'
        )
    if not len(table):
        raise InputError(f"{table.name}: needs a row for each date")
    return table


def _is_long(table: Table) -> bool:
    """Whether it has a row for each date and factor."""
    return "factor" in table and "value" in table


def _reject_repeats(table: Table, keys: Ints, dates: Dates, advice: str) -> None:
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    table.reject(
        (first[which] != np.arange(len(keys))) & ~np.isnat(dates),
        "date",
        lambda at: f"repeats row {table.frame.index[first[which[at]]]}; {advice}",
    )


def _by_row(
    table: Table, source: HistoryConfig, dates: Dates, notes: list[str]
) -> tuple[list[_Cells], dict[str, Convention]]:
    table.require_filled("factor")
    codes, texts = table.distinct("factor")
    factors, merged = np.unique(texts, return_inverse=True)  # two cells may differ only in their spaces
    codes = merged[codes]
    # Where the config picks series out of a publisher's table, the others are not wanted.
    picks = source.values.get(find_name("factor", source.values) or "", {})
    for theirs in (theirs for theirs, ours in picks.items() if str(ours).strip() not in factors):
        table.faults.add(
            f"{table.name}: values.factor maps {theirs!r}, which no row"
            f" has{suggestion(theirs, factors.tolist())}"
        )
    is_wanted = np.array([_is_factor(text) if picks else text != "" for text in factors])
    if unread := [text for text in factors[~is_wanted].tolist() if text]:
        notes.append(f"{table.name}: no factor stands for {listing(unread)}, so these are not read")
    keys = np.unique(dates, return_inverse=True)[1] * len(factors) + codes
    _reject_repeats(
        table,
        keys,
        np.where(is_wanted[codes], dates, np.datetime64("NaT", "D")),
        "keep one for each date and factor",
    )
    order, starts = np.argsort(codes, kind="stable"), starts_of(np.bincount(codes, minlength=len(factors)))
    wanted = np.flatnonzero(is_wanted & (np.diff(starts) > 0))
    return [_Cells(str(factors[at]), "value", order[starts[at] : starts[at + 1]]) for at in wanted], {}


def _by_column(
    table: Table, source: HistoryConfig, dates: Dates, notes: list[str]
) -> tuple[list[_Cells], dict[str, Convention]]:
    """The columns that are read, and any conventions that their file gives."""
    if (
        2 * len(np.unique(dates)) <= len(dates)
        and not any(map(_is_factor, table.columns))
        and not source.ore_simulation
    ):
        raise InputError(
            f"{table.name}: seems to have a row for each date and factor; name those columns, as in columns ="
            f' {{ factor = "Series", value = "Level" }}. Its columns are'
            f" {listing(map(table.header, table.columns))}"
        )
    _reject_repeats(table, dates.view(np.int64), dates, "keep one of them")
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
    rows = np.arange(len(table))
    return [_Cells(factor, column, rows) for column, factor in columns.items()], defaults


def _conventions(
    cells: list[_Cells],
    defaults: Mapping[str, Convention],
    source: HistoryConfig,
    market: MarketConfig,
    faults: Faults,
) -> dict[str, Convention]:
    conventions = {}
    for name in {name_of(each.factor) for each in cells}:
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
        faults,
    )
    for key in ("follows", "extrapolation"):
        if any(getattr(each, key) for each in source.factors.values()):
            faults.add(f"{place}: {key} belongs in [market.factors]; move it there")
    return conventions


def _is_factor(column: str) -> bool:
    return "/" in column and kind_of(name_of(column)) in KINDS


def _series(
    table: Table,
    dates: Dates,
    all_cells: list[_Cells],
    conventions: Mapping[str, Convention],
    today: np.datetime64,
) -> list[_Series]:
    series, is_long = [], _is_long(table)
    if not all_cells:
        table.faults.add(f"{table.name}: has no column of levels")
    unjudged = replace(table, faults=Faults(), repeats={})

    @cache
    def read(column: str) -> tuple[Floats, Mask]:
        """Its numbers, and which of its cells are unreadable. If most are, no window can be trusted."""
        values = unjudged.numbers(column)
        is_filled = (
            table.filled(column) if table.repeats or np.isnan(values).any() else np.zeros(len(table), bool)
        )
        if 2 * (is_unread := is_filled & np.isnan(values)).sum() > is_filled.sum():
            table.numbers(column)
        return values, is_unread

    for cells in all_cells:
        text, column = cells.factor, cells.column
        place = f"{table.name}, factor {text!r}" if is_long else f"{table.name}, column {column!r}"
        try:
            convention = conventions[name_of(text)]
            factor = parse_factor(text, today, convention.quotes_in_years)
            if is_curve_origin(factor, convention):
                continue
            check_tenor(factor, convention, today)
        except ValueError as error:
            mapping = (
                f'values.factor = {{ "{text}" = "rate/USD/5Y" }}'
                if is_long
                else f'columns = {{ "rate/USD/5Y" = "{column}" }}'
            )
            table.faults.add(f"{place}: {error}" + ("" if "/" in text else f"; or map it, as in {mapping}"))
            continue
        values, is_unread = read(column)[0][cells.rows], read(column)[1][cells.rows]
        is_sound = not is_unread.any() and are_sound(values, factor.name, convention)
        if factor.is_future:
            is_sound, values = False, futures_rates(values)
        check = None if is_sound else partial(_check, table, dates, cells, factor, convention)
        is_quoted = ~np.isnan(values)
        series.append(
            _Series(place, text, factor, convention, dates[cells.rows][is_quoted], values[is_quoted], check)
        )
    return series


def _check(
    table: Table,
    dates: Dates,
    cells: _Cells,
    factor: Factor,
    convention: Convention,
    first: np.datetime64,
    last: np.datetime64,
    faults: Faults,
) -> None:
    own = dates[cells.rows]
    inside = replace(table, faults=faults).take(cells.rows[(own >= first) & (own <= last)])
    checked_quotes(
        inside, cells.column, np.arange(len(inside)), inside.numbers(cells.column), factor, convention
    )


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
