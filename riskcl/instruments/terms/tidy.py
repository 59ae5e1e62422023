"""A portfolio table under our own spellings, without the columns that are to be ignored."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import pandas as pd

from riskcl.instruments.product import COMMON_COLUMNS, products
from riskcl.tabular.names import find_name, fits, ignoring_problem
from riskcl.tabular.table import Table

# Role, Benchmark Index, Settlement Date, Accrual Date, Lockout Date and the like are no slips for these.
_LIKE_OTHER_WORDS = {"roll", "index", "settlement_days", "accrual_dates", "lockout_days", "averaging"}


def tidy_portfolio(
    table: Table, terms: Collection[str], labels: Sequence[str], ignore_columns: Sequence[str]
) -> Table:
    """A pattern never hides a term of the table's types, nor what looks like one that they would miss."""
    table = table.spelt_as([*labels, *terms])
    table = _respelt(table, "type", lambda text: find_name(text, products()) or text)
    for column in table.columns:
        if column in terms and column.endswith("currency"):
            table = _respelt(table, column, _currency)
    used = {
        term for name in table.distinct("type")[1] if name in products() for term in products()[name].columns
    }
    used |= {*COMMON_COLUMNS}
    lacking = [term for term in used - _LIKE_OTHER_WORDS if term not in table]
    # An entry that is exactly one column's header does not also name a term of similar spelling.
    headers = table.all_headers()
    ignored = []
    for column in (each for each in table.columns if not find_name(each, labels)):
        header = table.header(column)
        if column in used:
            entries = [each for each in ignore_columns if each == header or each not in headers]
            ignored += [column] if find_name(header, entries) else []
        elif any(fits(column, pattern) for pattern in ignore_columns):
            ignored.append(column)
            if problem := ignoring_problem(column, ignore_columns, lacking):
                table.faults.add(f"{table.file_of(column)}, column {header!r}: {problem}")
    return table.without(ignored)


def _currency(text: str) -> str:
    return text.upper() if text[1:] == text[1:].lower() else text  # GBp is pence, and must not pass for GBP


def _respelt(table: Table, column: str, spelling: Callable[[str], str]) -> Table:
    codes, texts = table.distinct(column)
    new = [spelling(text) for text in texts]
    if new == texts:
        return table
    return replace(table, frame=table.frame.assign(**{column: pd.array(new, "string").take(codes)}))
