"""From portfolio tables to a resolved book."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Ints, Texts, starts_of
from riskcl.book.legs import Book, Formulas, Legs
from riskcl.errors import InputError, listing, suggestion
from riskcl.instruments.observables import SignalTable
from riskcl.instruments.product import COMMON_COLUMNS, Product, is_built_in, products
from riskcl.instruments.terms.columns import Choice, Column, Number, Text
from riskcl.instruments.terms.tidy import tidy_portfolio
from riskcl.instruments.trades import UNMOVED_SPREAD, Resolution, Trades
from riskcl.instruments.user_code import resolve_checked
from riskcl.market.market import Market
from riskcl.tabular.names import find_name, squeezed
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


@dataclass(frozen=True)
class Portfolio:
    book: Book
    labels: Mapping[str, Texts]
    warnings: Mapping[str, Ints]  # the instruments that each applies to
    notes: Mapping[str, list[tuple[Ints, Array]]]  # by name: some instruments, and the figure of each
    terms: Mapping[str, list[tuple[Ints, Array]]]  # likewise by column, as parsed, defaults included

    def warning_lines(self, in_scenarios: Mapping[str, Ints]) -> list[str]:
        """The warnings of the base case and of some scenarios, each with its count and its first ids."""
        lines = []
        for what in sorted({*self.warnings, *in_scenarios}):
            found = np.union1d(self.warnings.get(what, []), in_scenarios.get(what, [])).astype(int).tolist()
            worth = f", worth {self.book.base_values()[found].sum():,.0f}," if what == UNMOVED_SPREAD else ""
            subject = (
                f"1 instrument{worth} is" if len(found) == 1 else f"{len(found):,} instruments{worth} are"
            )
            lines.append(f"{subject} {what}: {listing((self.book.ids[index] for index in found), 5)}")
        return lines


def term_columns() -> set[str]:
    """Every column that some product reads."""
    return {*COMMON_COLUMNS, *(column for product in products().values() for column in product.columns)}


def resolve_portfolio(holdings: Holdings, market: Market, currency: str) -> Portfolio:
    """Faults go to the tables' collector. If there are any, the book holds only what could be resolved."""
    if not isinstance(currency, str) or not currency.strip():  # no name would mean no discounting
        raise InputError(f"currency is {currency!r}; name the reporting currency, such as 'USD'")
    terms, ignored = term_columns(), holdings.ignore_columns
    # A label that is a term too, in any letter case, takes the term's spelling in the tidy tables.
    labels = [*holdings.labels, *(term for term in terms if find_name(term, holdings.labels))]
    tables = [tidy_portfolio(table, terms, holdings.labels, ignored) for table in holdings.tables]
    sides = {name: replace(table, ignorable=ignored) for name, table in holdings.side_tables.items()}
    holdings, currency = replace(holdings, side_tables=sides), currency.strip().upper()
    if not all([table.require_columns("id", "type", "quantity") for table in tables]):  # noqa: C419
        tables[0].faults.raise_if_any()
    first_rows = starts_of(np.array([len(table) for table in tables]))
    ids = _unique_ids(tables, first_rows)
    types = [Choice(tuple(sorted(products())), required=True).read(table, "type")[0] for table in tables]
    owners = _side_owners(holdings.side_tables, ids, np.concatenate(types))
    resolution = Resolution(
        market, currency, ids, holdings.side_tables, owners, SignalTable(market), np.zeros(len(ids), bool)
    )
    parsed = defaultdict(list)
    for table, table_types, first_row in zip(tables, types, first_rows, strict=False):
        _check_columns(table, labels)
        filled = {name: table.filled(name) for name in table.columns if name in terms}
        evidence = table.evidence
        for name in sorted(set(table_types) - {""}):
            rows = np.flatnonzero(table_types == name)
            instrument = rows + first_row
            # Most columns are empty for any one type, and a missing column is quickest to read.
            empty = [column for column, cells in filled.items() if not cells[rows].any()]
            own_rows = replace(table, whole=evidence).without(empty).take(rows)
            own = _resolve_product(products()[name], own_rows, instrument, resolution, labels)
            for column, values in {"type": table_types[rows], **own}.items():
                parsed[column].append((instrument, values))
    own_spreads = np.unique(np.concatenate([np.zeros(0, np.int64), *resolution.own_spreads]))
    book = Book(ids.tolist(), resolution.signals.signals, _joined(resolution.legs), own_spreads)
    _warn_of_mixed_currencies(resolution, lambda instrument: _row_of(instrument, tables, first_rows))
    if not tables[0].faults:
        finite = np.isfinite(book.base_values())
        for table, first_row in zip(tables, first_rows, strict=False):
            bad = ~finite[first_row : first_row + len(table)]
            table.reject(bad, "id", "has no finite value in this market; check its terms and its curves")
    warnings = {what: np.unique(np.concatenate(found)) for what, found in resolution.warnings.items()}
    return Portfolio(book, _labels(tables, holdings.labels, currency), warnings, resolution.notes, parsed)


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
    repeated = pd.Index(ids).duplicated() & (ids != "")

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
    position = {instrument_id: index for index, instrument_id in enumerate(ids)}
    owners = {}
    for name, table in side_tables.items():
        users = [product.name for product in products().values() if name in product.side_tables]
        if not users or not table.require_columns("id"):
            continue
        codes, texts = table.distinct("id")
        found = np.array([position.get(text, -1) for text in texts], np.int32)
        may_own = np.append(np.isin(types, [*users, ""]), True)
        table.reject((found < 0)[codes], "id", "is not in the portfolio; correct it, or remove the row")
        table.reject(~may_own[found][codes], "id", f"is not of a type that reads {name}: {', '.join(users)}")
        owners[name] = found[codes]
    return owners


def _check_columns(table: Table, labels: Sequence[str]) -> None:
    terms = term_columns()
    for column in table.columns:
        if column not in terms and column not in labels:
            hints = (f" ({hint})" for word, hint in _OTHER_WORDS.items() if word in squeezed(column))
            hint = next(hints, suggestion(column, terms))
            table.faults.add(
                f"{table.name}, column {column!r}: is not a term{hint}; correct it,"
                " or name it in group_by, labels or ignore_columns"
            )


def _resolve_product(
    product: type[Product], table: Table, instrument: Ints, resolution: Resolution, labels: Sequence[str]
) -> dict[str, Array]:
    """Gives the parsed terms."""
    columns: dict[str, Column] = {
        "quantity": Number(required=True),
        "currency": Text(default=resolution.currency),
        **product.columns,
    }
    unused = term_columns() - {*COMMON_COLUMNS, *columns, *labels}
    for name in table.columns:
        if name in unused:
            problem = f"is not used by the type {product.name}; empty the cell, or make the column a label"
            table.reject(table.filled(name), name, problem)
    terms, usable = {}, np.ones(len(table), bool)
    for name, column in columns.items():
        terms[name], readable = column.read(table, name)
        usable &= readable
    resolution.rejected[instrument[~usable]] = True
    if usable.any():
        with np.errstate(all="ignore"):  # a value that is not finite is reported afterwards, by id
            trades = Trades(resolution, table, instrument, terms).take(usable)
            if is_built_in(product):
                product().resolve(trades)
            else:
                resolve_checked(product, trades)
    return terms


def _joined(all_legs: Sequence[Legs]) -> list[Legs]:
    by_kind = defaultdict(list)
    for legs in all_legs:
        if len(legs):
            by_kind[legs.kind if isinstance(legs, Formulas) else type(legs)].append(legs)
    return [type(parts[0]).join(parts) for parts in by_kind.values()]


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
