"""A file that holds a table, and how to read it."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from riskcl.config.section import InputPath, Section


def _one_cell(value: object) -> object:
    if not isinstance(value, str | int | float | datetime.date):
        raise ValueError("give one text, number or date")
    return value


def as_list(value: object) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


Cell = Annotated[Any, AfterValidator(_one_cell)]
Unit = Literal["decimal", "percent", "bp", "thousands", "millions"]


class TableOptions(Section):
    """The keys that may stand beside a table's `file`. All but `columns` speak of columns by our names."""

    sheet: str | None = None
    header_row: int | None = Field(default=None, gt=0)  # rows count from 1, as in a spreadsheet
    first_row: int | None = Field(default=None, gt=0)
    last_row: int | None = Field(default=None, gt=0)
    encoding: str = "utf-8"
    delimiter: str | None = Field(default=None, min_length=1, max_length=1, pattern=r"[\t !#-~]")
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    first_year: int | None = Field(
        default=None, ge=1800, le=2100
    )  # of the century that two-digit years lie in
    missing: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()  # texts that stand for an empty cell
    columns: dict[str, str] = Field(default_factory=dict)  # ours = "theirs"
    exclude: dict[str, Annotated[tuple[Cell, ...], BeforeValidator(as_list)]] = Field(default_factory=dict)
    values: dict[str, dict[str, Cell]] = Field(default_factory=dict)  # column = { theirs = "ours" }
    constants: dict[str, Cell] = Field(default_factory=dict)
    units: dict[str, Unit] = Field(default_factory=dict)  # by column, or by shell pattern

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(
                'is not an encoding; the usual ones are "utf-8", "cp1252" and "utf-16"'
            ) from None
        return encoding

    @model_validator(mode="after")
    def _rows_in_order(self) -> Self:
        if self.header_row and self.header_row >= min(self.first_row or 2**62, self.last_row or 2**62):
            raise ValueError("first_row and last_row must come after header_row")
        if self.first_row and self.last_row and self.first_row > self.last_row:
            raise ValueError("last_row must not come before first_row")
        return self


class TableFile(TableOptions):
    """As a key's type, a path or `{ file = ..., ... }`. As a base class, `file` and the keys beside."""

    file: InputPath

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, value: object) -> object:
        if not isinstance(value, str | Path | dict | TableFile):
            raise ValueError('give a path in quotes, or a table such as { file = "book.xlsx", sheet = "A" }')
        return {"file": value} if isinstance(value, str | Path) else value


class CovarianceFile(TableFile):
    """A cell is in the product of its two factors' units, which `units` cannot say."""

    factor_units: dict[str, Unit] = Field(default_factory=dict)  # by factor, or by shell pattern


class HistoryFile(TableFile):
    """A table of past levels, where a gap is no fault and a year such as 90 lies in the past."""

    first_year: int | None = Field(default=1950, ge=1800, le=2100)
    missing: Annotated[tuple[str, ...], BeforeValidator(as_list)] = (
        *("N/A", "NA", "#N/A", "#N/A N/A", "ND", "NaN", "null", "-", "."),
    )
