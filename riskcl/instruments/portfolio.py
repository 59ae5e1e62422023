"""From portfolio tables to a resolved book."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Ints, Texts, anywhere, in_each_block, looked_up, starts_of
from riskcl.book.credit import Credit
from riskcl.book.horizon import Horizon
from riskcl.book.legs import Book
from riskcl.errors import Faults, InputError, closest, listing, suggestion
from riskcl.instruments.contracts import Batch, Contracts, book_of, merged_warnings
from riskcl.instruments.observables import SignalTable
from riskcl.instruments.product import COMMON_COLUMNS, Product, products
from riskcl.instruments.terms.columns import Choice, Column, Number, Text
from riskcl.instruments.terms.fixings import read_fixings
from riskcl.instruments.terms.tidy import tidy_portfolio
from riskcl.instruments.terms.ties import Ties
from riskcl.instruments.trades import MATURED, NOT_AGEING, UNMOVED_SPREAD, Paid, Resolution, Source, Trades
from riskcl.market.market import Market
from riskcl.tabular.names import find_name, squeezed
from riskcl.tabular.odd_rows import likely_totals
from riskcl.tabular.table import Table

_MOST_MIXED_PRICES = 10  # that each get a warning of their own
# Where the nearest spelling would be the wrong term, or there is none.
_OTHER_WORDS = {
    "lookback": "a lookback is fixing_lag, with observation_shift yes or no",
    "cutoff": "a rate cut-off is lockout_days",
}


@dataclass(frozen=True)
class Holdings:
    """A portfolio as it was read. All its tables share one collector of faults."""

    tables: Sequence[Table]
    side_tables: Mapping[str, Table] = field(default_factory=dict)  # by config key, such as "cashflows"
    labels: Sequence[str] = ()
    ignore_columns: Sequence[str] = ()
    credit: Credit | None = None  # with it, `issuer` is a label too
    fixings: Sequence[Table] = ()  # beside any among the side tables


@dataclass(frozen=True)
class Portfolio:
    book: Book  # with a horizon, its legs are those at the horizon
    labels: Mapping[str, Texts]
    warnings: Mapping[str, Ints]  # the instruments that each applies to
    notes: Mapping[str, list[tuple[Ints, Array]]]  # by name: some instruments, and the figure of each
    terms: Mapping[str, list[tuple[Ints, Array]]]  # likewise by column, as parsed, defaults included
    contracts: Contracts
    horizon: Horizon | None
    paid: Sequence[Paid]  # the amounts behind the book's legs
    spot_reads: Sequence[tuple[Ints, Texts, Texts]] = ()  # instruments, with a price's name and currency

    def warning_lines(self, in_scenarios: Mapping[str, Ints]) -> list[str]:
        """The warnings of the base case and of some scenarios, each with its count and its first ids."""
        lines = []
        for what in sorted({*self.warnings, *in_scenarios}):
            found = np.union1d(self.warnings.get(what, []), in_scenarios.get(what, [])).astype(int).tolist()
            is_valued = what in (UNMOVED_SPREAD, NOT_AGEING)
            worth = _worth(self.book.base_values()[found]) if is_valued else ""
            subject = (
                f"1 instrument{worth} is" if len(found) == 1 else f"{len(found):,} instruments{worth} are"
            )
            lines.append(f"{subject} {what}: {listing((self.book.ids[index] for index in found), 5)}")
        return lines


def _worth(values: Array) -> str:
    """Longs and shorts are given apart, since their net value would hide how much is at stake."""
    long, short = values[values > 0].sum(), -values[values < 0].sum()
    return (
        f", worth {long:,.0f} long and {short:,.0f} short,"
        if long and short
        else f", worth {long - short:,.0f},"
    )


def term_columns() -> set[str]:
    """Every column that some product reads."""
    return {*COMMON_COLUMNS, *(column for product in products().values() for column in product.columns)}


def resolve_portfolio(
    holdings: Holdings,
    market: Market,
    currency: str,
    *,
    horizon: Horizon | None = None,
    since: np.datetime64 | None = None,
    with_notes: bool = True,
) -> Portfolio:
    """Faults go to the tables' collector. If there are any, the book holds only what could be resolved.

    `since` is the earliest date on which the portfolio's `contracts` may be valued. Only `explain` and
    the like need it `with_notes`, which take time.
    """
    if not isinstance(currency, str) or not currency.strip():  # no name would mean no discounting
        raise InputError(f"currency is {currency!r}; name the reporting currency, such as 'USD'")
    terms, ignored, credit = term_columns(), holdings.ignore_columns, holdings.credit
    if credit and any("issuer" in table for table in holdings.tables):
        holdings = replace(holdings, labels=list(dict.fromkeys([*holdings.labels, "issuer"])))
    tables = [tidy_portfolio(table, terms, holdings.labels, ignored) for table in holdings.tables]
    # A label that is a term too, in any letter case, takes the term's spelling in the tidy tables.
    labels = [*holdings.labels, *(term for term in terms if find_name(term, holdings.labels))]
    labels += _meant_as_labels(tables, holdings.labels)
    sides = {name: replace(table, ignorable=ignored) for name, table in holdings.side_tables.items()}
    holdings, currency = replace(holdings, side_tables=sides), currency.strip().upper()
    if not all([table.require_columns("id", "type", "quantity") for table in tables]):  # noqa: C419
        tables[0].faults.raise_if_any()
    first_rows = starts_of(np.array([len(table) for table in tables]))
    ids = _unique_ids(tables, first_rows)
    types = [Choice(tuple(sorted(products())), required=True).read(table, "type")[0] for table in tables]
    owners = _side_owners(holdings.side_tables, ids, np.concatenate(types))
    date, fixings_tables = market.valuation_date, [replace(at, ignorable=ignored) for at in holdings.fixings]
    fixings_tables += [sides["fixings"]] if "fixings" in sides else []
    fixings = cache(lambda: read_fixings(fixings_tables, date))  # once, so that each fault is reported once
    rejected, ties = np.zeros(len(ids), bool), Ties.of(credit, tables, np.concatenate(types))

    def resolution_in(market: Market, horizon: Horizon | None = None) -> Resolution:
        until, signals = horizon or Horizon(market.valuation_date), SignalTable(market)
        shared = currency, ids, signals, rejected, fixings, sides, owners
        return Resolution(market, until, *shared, credit=credit, issuer=ties.issuer)

    since = date if since is None else min(since, date)
    dated, today = (
        resolution_in(Market(since)),
        replace(resolution_in(market), notes={} if with_notes else None),
    )
    aged_to = horizon if horizon is not None and horizon.date > date else None
    if aged_to:  # today's legs then give only the base values, which no issuer moves
        today.credit, today.values_only = None, True
    solving = replace(today, notes=None, warnings={}, own_spreads=[], spot_reads=[])
    parsed, batches = defaultdict(list), []
    with np.errstate(all="ignore"):  # a value that is not finite is reported afterwards, by id
        for table, table_types, first_row in zip(tables, types, first_rows, strict=False):
            _check_columns(table, labels)
            _doubt_totals(table, ids[first_row : first_row + len(table)])
            for product, trades in _read_terms(table, table_types, first_row, dated, labels):
                for column, values in {
                    "type": table_types[trades.instrument - first_row],
                    **trades.terms,
                }.items():
                    parsed[column].append((trades.instrument, values))
                if trades.usable.any():
                    batches.append(Batch.scheduled(product, trades.take(trades.usable)).calibrated(solving))
                    batches[-1].add_legs(today)
                    if since < date:
                        batches[-1] = batches[-1].for_earlier_dates(solving)
        _warn_of_mixed_currencies(today, lambda instrument: _row_of(instrument, tables, first_rows))
        ties.warn(today)
        book, last, warnings = _finite_book(today, tables), today, merged_warnings(today, {})
        if aged_to and not tables[0].faults:
            last = resolution_in(market, aged_to)
            for batch in batches:
                batch.add_legs(last)
            book = replace(_finite_book(last, tables), today=book.base_values())

    unsolved, has_rows = np.zeros((2, len(ids) + 1), bool)  # the last is for unknown ids
    for batch in batches:
        if "price" in batch.filled:
            unsolved[batch.instrument] = batch.filled["price"] & np.isin(
                batch.instrument, warnings.get(MATURED, [])
            )
    for owner in owners.values():
        has_rows[owner[:1]] = has_rows[_new_owners(owner)] = True
    solving.warnings.pop(MATURED, None)
    lasting = merged_warnings(solving, merged_warnings(dated, {}))
    if not fixings.cache_info().currsize:  # unused today, so nothing is their fault
        fixings_tables = [replace(table, faults=Faults()) for table in fixings_tables]
    stripped = [replace(batch, source=None) for batch in batches]
    contracts = Contracts(currency, ids, stripped, fixings(), since, has_rows[:-1], lasting, unsolved[:-1])
    if credit:
        contracts = replace(contracts, issuers=np.append(credit.issuers, "")[ties.issuer], credit=credit)
    warnings = merged_warnings(last, merged_warnings(today, lasting))
    named = _labels(tables, holdings.labels, currency)
    notes = today.notes or {}
    return Portfolio(book, named, warnings, notes, parsed, contracts, horizon, last.paid, today.spot_reads)


def _finite_book(resolution: Resolution, tables: Sequence[Table]) -> Book:
    book = book_of(resolution)
    if not tables[0].faults:
        bad = np.split(~np.isfinite(book.base_values()), np.cumsum([len(table) for table in tables[:-1]]))
        for table, rows in zip(tables, bad, strict=True):
            table.reject(rows, "id", "has no finite value in this market; check its terms and its curves")
    return book


def _row_of(instrument: int, tables: Sequence[Table], first_rows: Ints) -> str:
    which = int(np.searchsorted(first_rows, instrument, side="right")) - 1
    return f"{tables[which].name}, row {tables[which].frame.index[instrument - first_rows[which]]}"


def _warn_of_mixed_currencies(resolution: Resolution, row_of: Callable[[int], str]) -> None:
    """A price has no currency of its own, so rows that read it in two cannot all be right."""
    if not resolution.spot_reads:
        return
    instrument, name, currency = map(np.concatenate, zip(*resolution.spot_reads, strict=True))
    reads = pd.DataFrame({"name": name, "currency": currency}, instrument).sort_index()
    firsts = reads.drop_duplicates()
    mixed = firsts[firsts.duplicated("name", keep=False)]
    for number, (spot, rows) in enumerate(mixed.groupby("name")):
        what = "on further prices that are each read in several currencies"
        if number < _MOST_MIXED_PRICES:
            places = (
                f"{own} ({row_of(at)}, id {resolution.ids[at]})"
                for at, own in zip(rows.index, rows["currency"], strict=True)
            )
            what = (
                f"on spot/{spot}, one price that is read in {' and in '.join(places)}; give them its currency"
            )
        resolution.warnings.setdefault(what, []).append(reads.index[reads["name"] == spot].to_numpy())


def _unique_ids(tables: Sequence[Table], first_rows: Ints) -> Texts:
    ids = np.concatenate([table.texts("id") for table in tables])
    if len(ids) == 0:
        tables[0].faults.add(f"{tables[0].name}: there are no instruments; give a row for each")
    repeated = pd.Index(ids, dtype=object).duplicated() & (ids != "")

    def first_use(instrument_id: str) -> str:
        return _row_of(int(np.argmax(ids == instrument_id)), tables, first_rows)

    for table, first in zip(tables, first_rows, strict=False):
        table.require_filled("id")
        table.reject(
            repeated[first : first + len(table)],
            "id",
            lambda at, first=first: f"is already used in {first_use(ids[first + at])}; ids must be unique",  # type: ignore[misc]
        )
    return ids


def _side_owners(side_tables: Mapping[str, Table], ids: Texts, types: Texts) -> dict[str, Ints]:
    position = dict(zip(ids.tolist(), range(len(ids)), strict=True)) if side_tables else {}
    owners, (kind, kinds) = {}, pd.factorize(types)
    for name, table in side_tables.items():
        users = [product.name for product in products().values() if name in product.side_tables]
        if not users or not table.require_columns("id"):
            continue
        codes, texts = table.distinct("id")
        found = np.array([position.get(text, -1) for text in texts], np.int32)
        may_own = np.append(np.isin(kinds, [*users, ""])[kind], True)
        owner = owners[name] = looked_up(found, codes)
        if anywhere(lambda block: owner[block] < 0, len(owner)):  # noqa: B023
            table.reject(owner < 0, "id", "is not in the portfolio; correct it, or remove the row")
        if not may_own[found].all():
            table.reject(~may_own[owner], "id", f"is not of a type that reads {name}: {', '.join(users)}")
    return owners


def _new_owners(owner: Ints) -> Ints:
    """Of the rows whose owner is not that of the row before. Most rows repeat an id."""
    late, early = owner[1:], owner[:-1]
    return np.concatenate([owner[:0], *in_each_block(lambda at: late[at][late[at] != early[at]], len(late))])


def _meant_as_labels(tables: Sequence[Table], labels: Sequence[str]) -> list[str]:
    """The columns that a label which no table has may stand for. That one fault must not become many."""
    columns, meant = [column for table in tables for column in table.columns], []
    for label in labels:
        if not find_name(label, ["currency"]) and not any(label in table for table in tables):
            meant += [near] if (near := closest(label, columns)) else columns
    return meant


def _doubt_totals(table: Table, ids: Texts) -> None:
    """A row of totals has no fault to show it where `constants` or a spreadsheet's fill gave it a type."""
    for at in likely_totals(ids.tolist(), lambda: replace(table, faults=Faults()).numbers("quantity")):
        table.faults.warn(
            f"{table.locate(at, 'id')} looks like a row of totals, but is priced as a holding; remove it,"
            " or if it is a holding, give it another id",
            topic=f"{table.name}: totals",
        )


def _check_columns(table: Table, labels: Sequence[str]) -> None:
    terms = term_columns()
    for column in table.columns:
        if column not in terms and column not in labels:
            hints = (f" ({hint})" for word, hint in _OTHER_WORDS.items() if word in squeezed(column))
            hint = next(hints, suggestion(column, terms))
            table.faults.add(
                f"{table.file_of(column)}, column {column!r}: is not a term{hint}; correct it,"
                " or name it in group_by, labels or ignore_columns"
            )


def _read_terms(
    table: Table, types: Texts, first_row: int, resolution: Resolution, labels: Sequence[str]
) -> Iterator[tuple[type[Product], Trades]]:
    """A table's trades, type by type. Those with a cell that cannot be read are rejected."""
    known = term_columns()
    terms_given = [name for name in table.columns if name in known]
    codes, names = pd.factorize(types)
    for name in sorted(set(names) - {""}):
        product, rows = products()[name], np.flatnonzero(codes == names.tolist().index(name))
        # Most columns are empty for any one type, and a missing column is quickest to read.
        own, filled = table.filled_part(rows, terms_given)
        columns: dict[str, Column] = {
            "quantity": Number(required=True),
            "currency": Text(default=resolution.currency),
            **product.columns,
        }
        for column, cells in filled.items():
            if column not in (*COMMON_COLUMNS, *columns, *labels):
                problem = f"is not used by the type {name}; empty the cell, or make the column a label"
                own.reject(cells, column, problem)
        terms, instrument = {}, rows + first_row
        for column, kind in columns.items():
            terms[column], readable = kind.read(own, column)
            resolution.rejected[instrument[~readable]] = True
        filled = {column: cells for column, cells in filled.items() if column in columns}
        yield product, Trades(resolution, instrument, terms, filled, Source(own, np.arange(len(rows))))


def _labels(tables: Sequence[Table], names: Sequence[str], currency: str) -> dict[str, Texts]:
    labels = {}
    for name in names:
        is_currency = find_name(name, ["currency"])
        if not is_currency and not any(name in table for table in tables):
            tables[0].faults.add(
                f"{tables[0].name}: no column {name!r} to group or label by"
                f"{suggestion(name, tables[0].columns)}"
            )
        texts = np.concatenate([table.texts(name) for table in tables])
        labels[name] = np.where(texts == "", currency, texts) if is_currency else texts
    return labels
