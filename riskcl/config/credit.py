"""The config's [credit] section."""

from __future__ import annotations

from pydantic import Field

from riskcl.config.section import Section
from riskcl.config.table_file import TableFile


class CreditConfig(Section):
    issuers: TableFile
    transitions: TableFile
    seed: int | None = Field(default=None, ge=0, lt=2**64)
