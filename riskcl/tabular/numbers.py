"""Numbers as they are written in cells."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskcl.arrays import Floats
from riskcl.tabular.cells import BLANKS, as_text, matches

MARKS = {".": "point", ",": "comma"}
TWO_WAYS = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"  # 1,250 and 1.250
_NOT_A_NUMBER = "is not a number; write it like 0.0425, 4.25% or 25bp"
_POWERS = {"%": -2, "bp": -4, "bps": -4}
_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")
_PARTS = re.compile(
    r"(?P<sign>[+-]?) ?(?:[$€£¥] ?)?(?P<second_sign>-?)(?P<digits>[\d.,][\d.,' ]*?)"
    r"(?:e(?P<exponent>[+-]?\d{1,4}))? ?(?P<last_sign>-?) ?(?:(?P<unit>%|bps?)|[$€£¥])?",
    re.IGNORECASE | re.ASCII,
)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{other}' ])(?:\d{{3}}\2)*\d{{3}}|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,))"
        rf"(?:[{mark}](\d*))?"
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Percentage:
    """A spreadsheet's number that is shown with a percent sign, and so states its own unit."""

    value: float

    def __str__(self) -> str:
        return f"{self.value * 100:.12g}%"


def read_number(text: str, mark: str, power: int = 0) -> float | None:
    """The text's value with that decimal mark, times 10**power unless it has a unit of its own."""
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS) if not text.isascii() else text
    in_brackets = text.startswith("(") and text.endswith(")")
    parts = _PARTS.fullmatch(text[1:-1].strip() if in_brackets else text.removeprefix("'"))
    digits = parts and _DIGITS[mark].fullmatch(parts["digits"])
    if not parts or not digits or not (digits[1] or digits[3]) or mark in digits[1]:
        return None
    sign = "-" * in_brackets + parts["sign"] + parts["second_sign"] + parts["last_sign"]
    if len(sign) > 1:
        return None
    # Moving the exponent, where dividing would round again, gives 4.25% the very bits of 0.0425.
    exponent = int(parts["exponent"] or 0) + (_POWERS[parts["unit"].lower()] if parts["unit"] else power)
    whole = "".join(filter(str.isdigit, digits[1]))
    return float(f"{sign}{whole}.{digits[3] or ''}e{exponent}")


def parse_number(cell: object, mark: str | None, power: int) -> float:
    """Raises ValueError with words that can follow the cell. A mark of None is one that nothing settles."""
    if isinstance(cell, Percentage):
        return cell.value
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        value = float(Decimal(str(cell)).scaleb(power))
    else:
        value = _parse_text(as_text(cell), mark, power)
    if not math.isfinite(value):
        raise ValueError("is not a finite number")
    return value


def _parse_text(text: str, mark: str | None, power: int) -> float:
    if mark and (value := read_number(text, mark, power)) is not None:
        return value
    values = {value for each in MARKS if (value := read_number(text, each, power)) is not None}
    if not values:
        raise ValueError(_NOT_A_NUMBER)
    if mark:
        raise ValueError(
            f"does not fit this file's decimal {MARKS[mark]}; write all its numbers one way,"
            ' and if need be set decimal = "." or "," for the file'
        )
    if len(values) > 1:
        low, high = sorted(values, key=abs)
        raise ValueError(
            f"is ambiguous: {low:g} with a decimal mark, or {high:g} with a thousands separator;"
            ' set decimal = "." or "," for this file'
        )
    return values.pop()


def unit_of(cell: object) -> str:
    """The unit that a cell states: "bp", "%" or none."""
    return "" if not has_unit(cell) else "bp" if "bp" in as_text(cell).lower() else "%"


def has_unit(cell: object) -> bool:
    return as_text(cell).rstrip(") ").lower().endswith((*_POWERS, "\uff05"))


def clean_numbers(texts: Any) -> Floats | None:
    """A column's values, if every cell is empty or a number that can be read in one way only."""
    try:
        values = np.asarray(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    size = np.abs(values)
    if np.count_nonzero(size < np.inf) + texts.null_count < len(values):
        return None
    shows_a_point = ((size < 1) & (size > 0)).any()
    if shows_a_point or not pc.any(pc.match_substring(texts, ".")).as_py():  # far quicker than a pattern
        return values
    return None if matches(texts.filter(size < 1000), TWO_WAYS).any() else values


def plain_numbers(texts: Any, mark: str | None, power: int) -> Floats:
    """The values of the cells with no separator, unit or other ornament; NaN for the rest."""
    texts = pc.utf8_trim(texts, BLANKS).cast(pa.string())
    fraction, exponent = rf"([{mark}]\d+)?" if mark else "", "" if power else r"([eE][+-]?\d\d?)?"
    is_plain = matches(texts, rf"^-?\d{{1,30}}{fraction}{exponent}$")
    texts = pc.replace_substring(texts.filter(is_plain), ",", ".")
    if power:
        texts = pc.binary_join_element_wise(texts, f"e{power}", "")
    values = np.full(len(is_plain), np.nan)
    values[is_plain] = np.asarray(texts.cast(pa.float64()))
    return values
