"""Finding the header among a file's first rows."""

from __future__ import annotations

import re
from collections.abc import Sequence

from riskcl.config.table_file import TableOptions
from riskcl.market.factors import KINDS, kind_of
from riskcl.tabular.names import squeezed

SEARCHED_ROWS = 60
_USUAL_NAMES = ("id", "type", "quantity", "factor", "value", "date", "time", "amount", "shock", "scenario")
_VALUE = re.compile(r"[-+(]?[.,]?\d[-+\d .,/:%)eE]*")  # a number or a date

Row = Sequence[str]  # stripped cells


def column_letter(position: int) -> str:
    return (column_letter(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _is_factor(cell: str) -> bool:
    return "/" in cell and kind_of(cell.lower()).strip() in KINDS


def _has_values(row: Row) -> bool:
    return any(_VALUE.fullmatch(cell) for cell in row)


def _width(row: Row) -> int:
    return len(row) - row.count("")


def known_names(row: Row, options: TableOptions) -> int:
    """How many of the cells are names that some table of ours has, if the row can be a header at all."""
    if _has_values(row):
        return 0
    names = {*_USUAL_NAMES, *map(squeezed, options.columns.values())}
    return sum(_is_factor(cell) or squeezed(cell) in names for cell in row)


def find_header(rows: Sequence[Row], options: TableOptions) -> int | None:
    """The header's position, below any title. None if there is no row to be it."""
    if options.header_row:
        return options.header_row - 1 if any(any(row) for row in rows[options.header_row - 1 :][:1]) else None
    rows = rows[: options.first_row - 1] if options.first_row else rows
    widths = [_width(row) for row in rows]
    if not any(widths):
        return None
    widest = max(widths)
    is_wide = [width >= max(widest - 1, min(widest, 2)) for width in widths]
    for position, row in enumerate(rows):
        if known_names(row, options) >= 2:
            return position
    for position, row in enumerate(rows):
        # One known name needs a fairly full row, or the title "Scenario" would do.
        if 2 * widths[position] >= widest and known_names(row, options):
            return position
    in_words = [wide and not _has_values(row) for wide, row in zip(is_wide, rows, strict=True)]
    return (in_words if any(in_words) else is_wide).index(True)


def header_problem(rows: Sequence[Row], header: int | None, options: TableOptions) -> str | None:
    """Why the rows below `header` may not be the whole table."""
    if header is None:
        if options.header_row:
            return f"header_row is {options.header_row}, but that row is empty; correct it"
        return "is empty; it needs a header, and a row for each entry"
    for position, row in enumerate(() if options.header_row else rows[:header]):
        is_full = _width(row) >= max(3, _width(rows[header]) / 4) or any(map(_is_factor, row))
        if len(row) == len(rows[header]) and is_full and _has_values(row):
            return (
                f"row {position + 1} looks like data, but lies above the header in row {header + 1};"
                f" move it, or set header_row = {header + 1} to leave it out"
            )
    return None
