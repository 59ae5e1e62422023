"""[portfolio]"""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator, field_validator

from riskcl.config.file_list import FileList, Files
from riskcl.config.section import InputPath
from riskcl.config.table_file import TableFile, as_list

SIDE_TABLES = ("cashflows", "tables", "schedules", "polynomials", "fits", "calls", "baskets", "fixings")


class TermsFile(TableFile):
    """A row for each security."""

    on: str = "id"  # the holdings' column that names it
    optional: bool = False  # a holding may have no row here


class PortfolioConfig(FileList):
    """Table options here are those of `file`. Each side table has its own."""

    terms: Annotated[tuple[TermsFile, ...], BeforeValidator(as_list)] = ()
    id_from: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()  # columns, for a file with no ids
    cashflows: TableFile | None = None
    tables: TableFile | None = None
    schedules: TableFile | None = None
    polynomials: TableFile | None = None
    fits: TableFile | None = None
    calls: TableFile | None = None
    baskets: TableFile | None = None
    fixings: Files = ()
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
        """Those whose rows belong to instruments, which is all but the fixings."""
        return {name: file for name in SIDE_TABLES if name != "fixings" and (file := getattr(self, name))}

    @property
    def key_columns(self) -> list[str]:
        """The holdings' columns that name a security or make up an id. They are labels too."""
        return [name for name in (*(file.on for file in self.terms), *self.id_from) if name != "id"]

    @property
    def id_columns(self) -> list[str]:
        """Those that give a holding its id, where its file has none."""
        return list(self.id_from) or self.key_columns[:1]
