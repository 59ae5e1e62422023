"""The periods that quotes of FRAs and futures are named by: 3x6, Z25 and Z25-1M."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats
from riskcl.market.dates import add_months, first_of_month

_MONTH_CODES = "FGHJKMNQUVXZ"
_FRA, _FUTURE = re.compile(r"(\d{1,3})X(\d{1,3})"), re.compile(rf"([{_MONTH_CODES}])(\d\d)(-1M)?")


@dataclass(frozen=True)
class ForwardPeriod:
    first: int  # months: a FRA's from the spot date, and a future's from January 1970
    months: int
    is_future: bool

    @classmethod
    def named(cls, text: str) -> ForwardPeriod | None:
        """None if the text is no such name. Two-digit years are 1980 to 2079."""
        if (fra := _FRA.fullmatch(text.upper())) and int(fra[1]) < int(fra[2]):
            return cls(int(fra[1]), int(fra[2]) - int(fra[1]), False)
        if future := _FUTURE.fullmatch(text.upper()):
            year = (int(future[2]) + 20) % 100 + 10
            return cls(12 * year + _MONTH_CODES.index(future[1]), 1 if future[3] else 3, True)
        return None

    def __str__(self) -> str:
        if not self.is_future:
            return f"{self.first}x{self.first + self.months}"
        year, month = divmod(self.first, 12)
        return f"{_MONTH_CODES[month]}{(year + 70) % 100:02}{'-1M' * self.is_averaged}"

    @property
    def is_averaged(self) -> bool:
        return self.is_future and self.months == 1

    def dates(self, spot: np.datetime64) -> tuple[np.datetime64, np.datetime64]:
        """Its start and its end, before any roll."""
        months = np.array([self.first, self.first + self.months])
        dates = first_of_month(months) if self.is_future else add_months(spot, months)
        if self.is_future and not self.is_averaged:
            dates = np.busday_offset(dates, 2, "following", weekmask="Wed")
        return dates[0], dates[1]


def futures_rates(prices: Floats) -> Floats:
    """A table in percent has made 0.9625 of the price 96.25."""
    return np.where(prices > 2, (100 - prices) / 100, 1 - prices)
