"""Dates as they are written in cells."""

from __future__ import annotations

import datetime
import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskcl.arrays import Dates
from riskcl.tabular.cells import as_text

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
NEEDS_ORDER = r"^\s*\d\d?[-/.] ?\d\d?[-/.] ?\d\d"
_NOT_A_DATE = "is not a date; write it like 2031-06-30"
_EARLIEST = datetime.date(1900, 1, 1)
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_EPOCH_1904 = datetime.date(1904, 1, 1)
_SURELY_THIS_CENTURY = 69  # beyond it, 84 may be a start in 1984 or a maturity in 2084
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:letters]: number for number, name in enumerate(_MONTHS.split(), 1) for letters in (3, 4, 9)
}
_TIME = re.compile(
    r"(?:t|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?(?:\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_IN_DIGITS = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?", re.ASCII)
_PLAIN = r"^(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d{4}|\d\d)$"
_COMPACT = re.compile(r"((?:19|2[01])\d\d)(\d\d)(\d\d)(?:\.0+)?", re.ASCII)
_SERIAL = re.compile(r"([2-9]\d{4})(?:[.,]\d+)?", re.ASCII)  # 1954 to 2173
_DAY, _MONTH, _GAP = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"[-/., ]"
_WITH_MONTH_NAME = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_DAY}{_GAP}*{_MONTH}{_GAP}*(?P<y>\d{{4}}|\d\d)",
        rf"{_MONTH}{_GAP}*{_DAY}{_GAP}+(?P<y>\d{{4}}|\d\d)",
        rf"(?P<y>\d{{4}}){_GAP}*{_MONTH}{_GAP}*{_DAY}",
    )
]


def _bare(text: str) -> str:
    """Without its weekday and time of day."""
    text = unicodedata.normalize("NFKC", text).lower().removeprefix("'")
    return _WEEKDAY.sub("", _TIME.sub("", text)) if len(text) > 10 else text


def _date(year: str, month: str | int, day: str, first_year: int | None) -> datetime.date | None:
    start = first_year or 2000
    full_year = start + (int(year) - start) % 100 if len(year) == 2 else int(year)
    try:
        date = datetime.date(full_year, int(month), int(day))
    except ValueError:
        return None
    return date if date >= _EARLIEST else None


def _years_and_dates(
    digits: re.Match[str], orders: Collection[str], first_year: int | None
) -> dict[str, tuple[str, datetime.date]]:
    first, separator, second, third = digits.groups()
    fields = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}
    if len(orders) > 1 and separator != "-":
        del fields["ymd"]  # 31/06/30 has its year first only where the config says so
    return {
        order: (fields[order][0], date)
        for order in orders
        if order in fields and (date := _date(*fields[order], first_year))
    }


def possible_orders(text: str) -> set[str]:
    """The orders in which a text such as 03/04/2025 is a date."""
    digits = _IN_DIGITS.fullmatch(_bare(text))
    return set(_years_and_dates(digits, ORDERS, None)) if digits else set()


def parse_date(
    cell: object, orders: Collection[str], first_year: int | None, is_1904: bool = False
) -> datetime.date:
    """Raises ValueError with words that can follow the cell. `orders` are those that the file allows."""
    text = _bare(as_text(cell))
    digits = _IN_DIGITS.fullmatch(text)
    if digits and len(digits[1]) < 4:
        year, date = _in_order(digits, orders, first_year)
    elif serial := _SERIAL.fullmatch(text):
        return (_EPOCH_1904 if is_1904 else _EXCEL_EPOCH) + datetime.timedelta(int(serial[1]))
    else:
        year, month, day = _fields(text, digits)
        if (found := _date(year, month, day, first_year)) is None:
            raise ValueError(_NOT_A_DATE)
        date = found
    if len(year) == 2 and first_year is None and int(year) > _SURELY_THIS_CENTURY:
        raise ValueError(
            f"is ambiguous: 19{year} or 20{year}; write the year in full, or set first_year for this file"
            " (first_year = 1950 reads two digits as 1950 to 2049)"
        )
    return date


def _fields(text: str, digits: re.Match[str] | None) -> tuple[str, str | int, str]:
    if digits:
        return digits[1], digits[3], digits[4]
    if compact := _COMPACT.fullmatch(text):
        return compact[1], compact[2], compact[3]
    for pattern in _WITH_MONTH_NAME:
        if (named := pattern.fullmatch(text)) and named["m"] in _MONTH_NUMBERS:
            return named["y"], _MONTH_NUMBERS[named["m"]], named["d"]
    raise ValueError(_NOT_A_DATE)


def _in_order(
    digits: re.Match[str], orders: Collection[str], first_year: int | None
) -> tuple[str, datetime.date]:
    readings = _years_and_dates(digits, orders, first_year)
    dates = {date: order for order, (_, date) in readings.items()}
    if len(dates) == 1:
        return next(iter(readings.values()))
    if dates:
        ways = " or ".join(f"{date} ({ORDERS[order]})" for date, order in dates.items())
        keys = " or ".join(f'"{order}"' for order in dates.values())
        raise ValueError(f"is ambiguous: {ways}; set date_order = {keys} for this file")
    if possible_orders(digits[0]):
        raise ValueError(
            f"does not fit this file's date_order, {' or '.join(ORDERS[order] for order in orders)};"
            " write all its dates one way"
        )
    raise ValueError(_NOT_A_DATE)


def clean_dates(texts: Any) -> Dates | None:
    """A column's dates, if every cell is empty or written like 2031-06-30."""
    try:
        dates = np.asarray(texts.cast(pa.date32()))
    except pa.ArrowException:
        return None
    return None if (dates < np.datetime64(_EARLIEST)).any() else dates


def plain_readings(texts: Any, first_year: int | None) -> dict[str, Dates]:
    """By order, of the cells that are just like 3/04/2025. NaT for the rest, and where it gives no date."""
    found = pc.extract_regex(texts, _PLAIN)
    fields = [pc.struct_field(found, at) for at in range(3)]
    first, second, year = (np.asarray(each.cast(pa.int64()).fill_null(0)) for each in fields)
    is_short, start = np.asarray(pc.binary_length(fields[2]).fill_null(0)) == 2, first_year or 2000
    year = np.where(is_short, start + (year - start) % 100, year)
    readings = {}
    for order, day, month in (("dmy", first, second), ("mdy", second, first)):
        months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        exists = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
        exists &= (year >= _EARLIEST.year) & (year <= datetime.MAXYEAR)
        readings[order] = np.where(exists, dates, np.datetime64("NaT", "D"))
    return readings


def plain_dates(texts: Any, order: str, first_year: int | None) -> Dates:
    """What `parse_date` gives in that one order, for plain cells that raise no doubt. NaT for the rest."""
    dates = plain_readings(texts, first_year).get(order, np.full(len(texts), "NaT", "datetime64[D]"))
    if first_year is None:
        dates[dates >= np.datetime64(f"{2001 + _SURELY_THIS_CENTURY}-01-01")] = "NaT"
    return dates
