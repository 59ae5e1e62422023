"""[portfolio]"""

from __future__ import annotations

from pydantic import field_validator

from riskcl.config.file_list import FileList
from riskcl.config.section import InputPath
from riskcl.config.table_file import TableFile

SIDE_TABLES = ("cashflows", "tables", "schedules", "polynomials", "fits", "calls", "fixings")


class PortfolioConfig(FileList):
    """Table options here are those of `file`. Each side table has its own."""

    cashflows: TableFile | None = None
    tables: TableFile | None = None
    schedules: TableFile | None = None
    polynomials: TableFile | None = None
    fits: TableFile | None = None
    calls: TableFile | None = None
    fixings: TableFile | None = None
    labels: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()
    plugins: tuple[InputPath, ...] = ()

    @field_validator("file")
    @classmethod
    def _at_least_one(cls, files: tuple[TableFile, ...]) -> tuple[TableFile, ...]:
        if not files:
            raise ValueError("name at least one file")
        return files

    @property
    def side_tables(self) -> dict[str, TableFile]:
        return {name: file for name in SIDE_TABLES if (file := getattr(self, name))}
