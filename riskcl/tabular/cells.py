"""Cells as text, and whole columns of them as Arrow arrays."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskcl.arrays import Array, Mask

BLANKS = " \t\r\n\v\f\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"


def as_text(value: object) -> str:
    if isinstance(value, str):
        text = value.strip(BLANKS)
        if text.startswith('="') and text.endswith('"') and text.count('"') == 2 and len(text) > 3:
            text = text[2:-1]  # how exports keep a spreadsheet from dropping leading zeros
        return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")
    if isinstance(value, bytes):  # as h5py and some database drivers give text
        return as_text(value.decode(errors="backslashreplace"))
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))  # a typed source stores the id or label 7 as 7.0
    return str(value).removesuffix(" 00:00:00")


def as_texts(values: list[Any]) -> list[str]:
    """`as_text` of each. Thousands of plain ids are checked at once."""
    if set(map(type, values)) == {str} and (joined := "".join(values)).isascii() and "=" not in joined:
        return [value.strip(BLANKS) for value in values]
    return [as_text(value) for value in values]


def distinct_cells(cells: pd.Series) -> tuple[Array, list[Any]]:
    """Each cell's index among the distinct values. The last is the empty text, which -1 finds too."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.array.codes, [*cells.array.categories.tolist(), ""]
    if (texts := arrow_texts(cells)) is not None:
        whole = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
        words = whole.dictionary_encode()
        indices = words.indices.fill_null(-1) if words.null_count else words.indices
        return np.asarray(indices).astype(np.intp), [*words.dictionary.to_pylist(), ""]
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, pa.ArrowException):  # cells that hold lists
        codes, values = pd.factorize(cells.map(str))
    return codes, [*values.tolist(), ""]


def arrow_texts(cells: pd.Series) -> Any | None:
    """The column as an Arrow array, if it is stored as text alone."""
    is_arrow = isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.type is str
    return pa.array(cells.array) if is_arrow or isinstance(cells.dtype, pd.StringDtype) else None


def matches(texts: Any, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))


def filled_cells(cells: pd.Series) -> Mask:
    if cells.dtype.kind in "fiuM":
        return ~np.asarray(cells.array.isna())
    if (texts := arrow_texts(cells)) is not None:
        return np.asarray(pc.binary_length(pc.utf8_trim(texts, BLANKS)).fill_null(0)) > 0
    codes, values = distinct_cells(cells)
    return np.array([bool(as_text(value)) for value in values])[codes]


def filled_rows(frame: pd.DataFrame) -> Mask:
    """Which rows have something in them. Only the rows still in doubt are read in each column."""
    filled = filled_cells(frame.iloc[:, 0]) if frame.shape[1] else np.zeros(len(frame), bool)
    for position in range(1, frame.shape[1]):
        if filled.all():
            break
        filled[~filled] = filled_cells(frame.iloc[:, position][~filled])
    return filled
