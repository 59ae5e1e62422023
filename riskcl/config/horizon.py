"""The config's [horizon] section."""

from __future__ import annotations

import datetime
from typing import Literal

import numpy as np
from pydantic import field_validator

from riskcl.book.horizon import Horizon
from riskcl.config.section import Section
from riskcl.market.dates import tenor_date


class HorizonConfig(Section):
    period: str
    curves: Literal["constant", "forward"] = "constant"

    @field_validator("period", mode="before")
    @classmethod
    def _period_or_date(cls, value: object) -> str:
        is_date = isinstance(value, datetime.date | np.datetime64)
        text = str(np.datetime64(value, "D") if is_date else value).strip().upper()  # type: ignore[call-overload]
        try:
            tenor_date(text, np.datetime64("2000-01-01"))
        except ValueError:
            raise ValueError('write it like "10D", "1Y" or 2031-06-30') from None
        return text

    def on(self, valuation_date: np.datetime64) -> Horizon:
        """A horizon whose date has passed is the valuation date."""
        return Horizon(max(tenor_date(self.period, valuation_date), valuation_date), self.curves == "forward")

    def require_after(self, valuation_date: np.datetime64) -> None:
        if tenor_date(self.period, valuation_date) < valuation_date:
            raise ValueError(
                f"{self.period} is before the valuation date, {valuation_date}; give a later one"
            )
