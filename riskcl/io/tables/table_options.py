"""From a file's own rows, columns and words to ours."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskcl.arrays import Mask
from riskcl.config.table_file import TableOptions
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.io.tables.headers import column_letter
from riskcl.tabular.cells import BLANKS, arrow_texts, as_text, distinct_cells, filled_cells, filled_rows
from riskcl.tabular.names import find_name, fits, squeezed
from riskcl.tabular.style import Evidence, Style
from riskcl.tabular.table import Table

_POWERS = {"decimal": 0, "percent": -2, "bp": -4, "thousands": 3, "millions": 6}


def shaped_table(
    name: str,
    header: Sequence[str],
    cells: pd.DataFrame,
    options: TableOptions,
    faults: Faults,
    *,
    delimiter: str | None = None,
    expects_points: bool = True,
    is_1904: bool = False,
) -> Table:
    """Raises InputError if the options name columns that are not there, or whose header is repeated."""
    header = [" ".join(as_text(each).split()) for each in header]
    header = _without_lettered(header, options) if options.columns else header
    repeats, later = _repeats(name, header)
    names = [each or f"column {column_letter(position)}" for position, each in enumerate(header)]
    frame = cells.set_axis(pd.Index(names, dtype=object), axis=1)
    if later:
        frame = frame.iloc[:, np.delete(np.arange(len(names)), later)]
    if options.first_row or options.last_row:
        frame = frame.loc[options.first_row : options.last_row]
    style = Style(options.decimal, options.date_order, options.first_year, expects_points, is_1904)
    table = _mapped(Table(name, frame, faults, style, repeats=repeats), options)
    unnamed = [each for each, given in zip(names, header, strict=True) if not given and each in table.frame]
    if delimiter:
        last = max((position for position, given in enumerate(header) if given), default=len(header))
        for column in (each for each in names[last + 1 :] if each in unnamed):
            problem = f"lies beyond the header; name its column, or quote any cell that holds a {delimiter!r}"
            table.reject(table.filled(column), column, problem)
    table = table.without([each for each in unnamed if _says_nothing(table.frame[each], each == names[0])])
    table = _translated(table, options)
    if not len(table):
        faults.suspect(f"{name}: the table is empty: it has a header, and no rows to read")
    is_long = "factor" in table and "value" in table
    by_factor = {
        key: unit for key, unit in options.units.items() if is_long and "/" in key and key not in table
    }
    by_column = {key: unit for key, unit in options.units.items() if key not in by_factor}
    return replace(
        table,
        whole=Evidence(table.frame),
        powers=column_powers(table, by_column),
        row_powers=_row_powers(table, by_factor) if by_factor else None,
    )


def without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    filled = filled_rows(cells)
    return cells if filled.all() else cells[filled]


def _without_lettered(header: list[str], options: TableOptions) -> list[str]:
    """A column that the config names by its letter goes by that, whatever its header."""
    lettered = {squeezed(theirs) for theirs in options.columns.values()} - set(map(squeezed, header))
    return [
        "" if f"column{column_letter(at).lower()}" in lettered else each for at, each in enumerate(header)
    ]


def _repeats(name: str, header: Sequence[str]) -> tuple[dict[str, str], list[int]]:
    """The fault in reading each repeated header by name, and the positions of its later columns."""
    places = defaultdict(list)
    for position, each in enumerate(header):
        places[each if "/" in each else each.casefold()].append(position)  # spot/a and spot/A may differ
    repeated = [found for key, found in places.items() if key and len(found) > 1]
    faults = {
        header[first]: f"{name}: the header {header[first]!r} is repeated, in columns"
        f" {listing(map(column_letter, [first, *later]))}; keep one, rename the others, or choose one by its"
        f' letter, as in columns = {{ ... = "column {column_letter(first)}" }}'
        for first, *later in repeated
    }
    return faults, [position for found in repeated for position in found[1:]]


def _says_nothing(cells: pd.Series, is_first: bool) -> bool:
    """Whether a column with no header is empty, or only counts the rows."""
    if not filled_cells(cells).any():
        return True
    numbers = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float) if is_first else None
    return numbers is not None and bool((numbers % 1 == 0).all() and (np.diff(numbers) > 0).all())


def _require(table: Table, wanted: Iterable[tuple[str, str]]) -> None:
    """`wanted` holds a key of the config, and a column that it names."""
    faults = Faults()
    for key, column in wanted:
        if column not in table:
            hint = suggestion(column, table.columns) or f"; it has {listing(table.columns, 20)}"
            faults.add(f"{table.name}: {key} names the column {column!r}, which is not there{hint}")
        elif fault := table.repeats.get(table.header(column)):
            faults.add_once(fault)
    faults.raise_if_any()


def _mapped(table: Table, options: TableOptions) -> Table:
    if not options.columns:
        return table
    _require(table, (("columns", theirs) for theirs in options.columns.values()))
    sources = {ours: table.header(theirs) for ours, theirs in options.columns.items()}
    # The file's own `price` gives way where the config takes the price from another column.
    replaced = {*sources.values(), *(table.find(ours) for ours in sources)}
    sources |= {column: column for column in table.columns if column not in replaced}
    order = {column: position for position, column in enumerate(table.columns)}
    names = sorted(sources, key=lambda ours: order[sources[ours]])
    frame = table.frame[[sources[ours] for ours in names]].set_axis(pd.Index(names, dtype=object), axis=1)
    return replace(table, frame=frame, headers=sources)


def _translated(table: Table, options: TableOptions) -> Table:
    _require(table, ((key, column) for key in ("exclude", "values") for column in getattr(options, key)))
    for column, unwanted in options.exclude.items():
        table = table.take(~_is_among(table, column, unwanted))
    changed: dict[Any, Any] = {}
    gaps = dict.fromkeys(options.missing)
    for column in table.columns if gaps or options.values else ():
        own = find_name(column, options.values)
        words = {**gaps, **(options.values[own] if own else {})}
        if (cells := _reworded(table.frame[column], words)) is not None:
            changed[column] = cells
    for column, constant in options.constants.items():
        if column in table:
            raise InputError(
                f"{table.name}: has a column {table.header(column)!r}, and constants sets it too;"
                f' remove the constant. To fill the empty cells, set values.{column} = {{ "" = ... }}'
            )
        changed[column] = pd.Categorical.from_codes(np.zeros(len(table), np.int8), [constant])
    if not changed:
        return table
    columns = {**{column: table.frame[column] for column in table.columns}, **changed}
    return replace(table, frame=pd.DataFrame(columns, table.frame.index, copy=False))


def _is_among(table: Table, column: str, values: Sequence[object]) -> Mask:
    codes, texts = table.distinct(column)
    words = {as_text(value).casefold() for value in values}
    found = np.array([text.casefold() in words for text in texts])[codes]
    if numbers := [value for value in values if isinstance(value, int | float)]:
        found |= np.isin(replace(table, faults=Faults()).numbers(column), numbers)
    return found


def _reworded(cells: pd.Series, words: Mapping[str, object]) -> Any | None:
    """The cells with each of `words` replaced, in any letter case. None if there is none."""
    if not words or (cells.dtype.kind in "fiuM" and set(words.values()) == {None}):
        return None
    folded = {as_text(word).casefold(): new for word, new in words.items()}
    if set(words.values()) == {None} and (stored := arrow_texts(cells)) is not None:
        is_gap = pc.is_in(pc.utf8_lower(pc.utf8_trim(stored, BLANKS)), pa.array(list(folded), stored.type))
        return cells.mask(np.asarray(is_gap)) if pc.any(is_gap).as_py() else None
    codes, values = distinct_cells(cells)
    texts = [as_text(value) for value in values]
    new = [
        words[text] if text in words else folded.get(text.casefold(), value)
        for text, value in zip(texts, values, strict=True)
    ]
    if new == values:
        return None
    is_text = all(value is None or isinstance(value, str) for value in new)
    return pd.Series(pd.array(new, "string[pyarrow]" if is_text else object).take(codes), cells.index)


def column_powers(table: Table, units: Mapping[str, str], key: str = "units") -> dict[str, int]:
    """A column's own entry in `units` comes before a pattern, and a later pattern before an earlier."""
    powers: dict[str, int] = {}
    for pattern in sorted(units, key=table.__contains__):
        columns = [each for each in table.columns if fits(each, pattern) or fits(table.header(each), pattern)]
        if not columns:
            _require(table, [(key, pattern)])
        powers |= dict.fromkeys(columns, _POWERS[units[pattern]])
    return powers


def _row_powers(table: Table, units: Mapping[str, str]) -> pd.Series:
    """In a table of `factor` and `value`, units may go by factor, as if each had a column."""
    codes, factors = table.distinct("factor")
    powers = np.full(len(factors), np.nan)
    for pattern in sorted(units, key=factors.__contains__):
        matches = np.array([fits(factor, pattern) for factor in factors])
        if not matches.any():
            raise InputError(
                f"{table.name}: units names {pattern!r}, which matches none of its factors:"
                f" {listing(filter(None, factors))}; correct or remove it"
            )
        powers[matches] = _POWERS[units[pattern]]
    return pd.Series(powers[codes], table.frame.index, name=table.find("value"))
