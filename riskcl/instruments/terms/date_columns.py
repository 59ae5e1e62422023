"""The kinds of column that describe dates: calendars, counts of days, and periods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskcl.arrays import Array, Mask
from riskcl.instruments.terms.columns import Choice, Column, Number
from riskcl.market.calendars import ROLLS, calendar_parts
from riskcl.market.daycount import DAY_COUNTS
from riskcl.tabular.table import Table

_MOST_DAYS = 60


@dataclass(frozen=True, kw_only=True)
class Calendar(Column):
    """A name for `Calendars.of`, such as TARGET or US+UK."""

    def _parse(self, table: Table, name: str, filled: Mask) -> tuple[Array, Mask]:
        codes, texts = table.distinct(name)
        problems = {}
        for code, text in enumerate(texts):
            try:
                calendar_parts(text)
            except ValueError as error:
                problems[code] = str(error)
        unknown = np.isin(codes, list(problems))
        table.reject(unknown, name, lambda position: problems[codes[position]])
        return np.array(texts, object)[codes], ~unknown


@dataclass(frozen=True, kw_only=True)
class BusinessDays(Number):
    """A lag."""

    unit: ClassVar = "business days"

    def _limits(self, values: Array) -> list[tuple[Mask, str]]:
        bad = (values < 0) | (values > _MOST_DAYS) | (values != np.floor(values))
        return [(bad, f"must be a whole number of {self.unit}, from 0 to {_MOST_DAYS}")]


class CalendarDays(BusinessDays):
    unit = "days"


def roll_column(default: str = "") -> Choice:
    aliases = {"none": "unadjusted", "F": "following", "MF": "modified_following", "P": "preceding"}
    return Choice(ROLLS, default=default, aliases=aliases)


def day_count_column(default: str = "") -> Choice:
    """Only spellings with one meaning: ACT/ACT and ACT/365 each have two."""
    aliases = {
        "ACT/ACT ISMA": "ACT/ACT ICMA",
        "Actual/Actual ICMA": "ACT/ACT ICMA",
        "Actual/Actual ISDA": "ACT/ACT ISDA",
        "Actual/360": "ACT/360",
        "A360": "ACT/360",
        "Actual/365 Fixed": "ACT/365F",
        "ACT/365 Fixed": "ACT/365F",
        "A365F": "ACT/365F",
        "Actual/365 Canadian": "ACT/365 Canadian",
        "ACT/365 Canadian Bond": "ACT/365 Canadian",
        "30/360 Bond Basis": "30/360",
        "30U/360": "30/360 US",
    }
    return Choice(DAY_COUNTS, default=default, aliases=aliases)


YES_NO = Choice(("yes", "no"), aliases={"true": "yes", "1": "yes", "false": "no", "0": "no"})
