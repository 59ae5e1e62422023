"""Rows of totals and of units, which are no entries of their tables."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from riskcl.arrays import Floats
from riskcl.tabular.cells import as_text, filled_cells
from riskcl.tabular.numbers import read_number

TOTAL = re.compile(r"(?:\w+ ){0,2}(?:(?:sub-?)?totals?|sum)(?: [a-z(][a-z() ]*)?:?", re.IGNORECASE)
_ONLY_TOTAL = re.compile(r"(?:grand |sub-? ?)?totals?:?", re.IGNORECASE)
_SCALES = {
    "percent": r"%(?: p\.?a\.?)?|pct|per ?cent",
    "bp": r"bps?|basis points",
    "thousands": r"(?:\w{3} |[$€£¥] ?)?(?:thousands?|'?000s?|k)",
    "millions": r"(?:\w{3} |[$€£¥] ?)?(?:millions?|mn?|mm)",
}
_OTHER_UNITS = (
    r"(?-i:[A-Z]{3})|[$€£¥]|years?|days?|decimal|text|date|number|units?|[dmy]+[-/.][dmy]+[-/.][dmy]+"
)


def odd_row_problem(frame: pd.DataFrame, row: int, has_options: bool) -> str | None:
    """What a row is, in words that can follow its number, if it is not an entry of the table."""
    cells = {name: "" if pd.isna(cell) is True else as_text(cell) for name, cell in frame.loc[row].items()}
    if row == frame.index[0] and (units := _units(cells)) is not None:
        scales = ", ".join(f'"{name}" = "{unit}"' for name, unit in units.items())
        remedy = f"set first_row = {row + 1}" + (f" and units = {{ {scales} }}" if units else "")
        return f"is a row of units; {f'{remedy} for this file' if has_options else 'remove it'}"
    is_last = row == frame.index[-1]
    if _says_total(cells) or (is_last and _is_unlabelled_sum(frame, cells)):
        remedy = f", or set last_row = {row - 1} for this file" if is_last and has_options else ""
        return f"is a row of totals; remove it{remedy}"
    return None


def likely_totals(names: Sequence[str], amounts: Callable[[], Floats]) -> list[int]:
    """The rows that are named just "Total", or that have such a word and add up the rows above."""
    named = [
        at
        for at, name in enumerate(map(str.lower, names))
        if ("total" in name or "sum" in name) and TOTAL.fullmatch(name)
    ]
    if not named:
        return []
    figures, found = np.nan_to_num(amounts()), [-1]
    for at in named:
        own, every = figures[found[-1] + 1 : at], np.delete(figures[:at], found[1:])
        is_sum = any(
            len(rows) > 1 and np.isclose(rows.sum(), figures[at], rtol=1e-4) for rows in (own, every)
        )
        if (is_sum and figures[at]) or _ONLY_TOTAL.fullmatch(names[at]):
            found.append(at)
    return found[1:]


def _is_unit(text: str, pattern: str) -> bool:
    return bool(re.fullmatch(rf"[(\[]?(?:in )?(?:{pattern})[)\]]?", text, re.IGNORECASE))


def _units(cells: Mapping[str, str]) -> dict[str, str] | None:
    """The scale of each column that has one. None if these are not units."""
    filled = [text for text in cells.values() if text.strip("-")]
    is_unit = [_is_unit(text, "|".join([*_SCALES.values(), _OTHER_UNITS])) for text in filled]
    has_figures = any(re.search("[1-9]", text) for text in filled)
    is_unlabelled = not next(iter(cells.values()))
    if not filled:  # a dash is the unit of a pure number
        return {} if is_unlabelled and any(cells.values()) else None
    if has_figures or 2 * sum(is_unit) < len(filled):
        return None
    units = {name: unit for name, text in cells.items() for unit in _SCALES if _is_unit(text, _SCALES[unit])}
    # A cash row with a bad quantity has a ticker and a currency, which look like units.
    return units if units or all(is_unit) or is_unlabelled else None


def _says_total(cells: Mapping[str, str]) -> bool:
    """A share may be called Total too, but its row has a type."""
    words = [text for text in cells.values() if text and read_number(text, ".") is None]
    kind = next((text for name, text in cells.items() if name.casefold() == "type"), "")
    return any(map(TOTAL.fullmatch, words[:2])) and (not kind or bool(TOTAL.fullmatch(kind)))


def _is_unlabelled_sum(frame: pd.DataFrame, cells: Mapping[str, str]) -> bool:
    figures = {name: read_number(text, ".") for name, text in cells.items() if text}
    if len(frame) < 3 or None in figures.values() or next(iter(cells.values())):
        return False
    for name, figure in list(figures.items())[:5]:
        above = frame[name].iloc[:-1]
        values = [read_number(as_text(cell), ".") or 0 for cell in above[filled_cells(above)]]
        if figure and len(values) > 1 and np.isclose(sum(values), figure, rtol=1e-4):
            return True
    return False
