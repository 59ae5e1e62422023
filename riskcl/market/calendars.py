"""Holiday calendars and roll conventions, on whole arrays of dates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from riskcl.arrays import Array, Dates, Ints, Mask
from riskcl.errors import suggestion
from riskcl.market.dates import DAY

WEEKENDS = "WEEKENDS"
# QuantLib's class, and its market where it has several.
_SOURCES = {
    "TARGET": "TARGET",
    "US": "UnitedStates.Settlement",
    "US-GOVERNMENT": "UnitedStates.GovernmentBond",
    "US-SOFR": "UnitedStates.SOFR",
    "US-FED": "UnitedStates.FederalReserve",
    "US-NYSE": "UnitedStates.NYSE",
    "UK": "UnitedKingdom.Settlement",
    "JP": "Japan",
    "CH": "Switzerland",
    "AU": "Australia",
    "BR": "Brazil",
    "CA": "Canada",
    "CN": "China",
    "CZ": "CzechRepublic",
    "DE": "Germany.Settlement",
    "DK": "Denmark",
    "FR": "France",
    "HK": "HongKong",
    "HU": "Hungary",
    "IN": "India",
    "IT": "Italy",
    "KR": "SouthKorea.Settlement",
    "MX": "Mexico",
    "NO": "Norway",
    "NZ": "NewZealand",
    "PL": "Poland",
    "SE": "Sweden",
    "SG": "Singapore",
    "ZA": "SouthAfrica",
}
CALENDARS = (WEEKENDS, *_SOURCES)
_FIRST_YEAR, _LAST_YEAR = 1970, 2150  # outside these years only weekends are holidays
_SERIAL_ZERO = np.datetime64("1899-12-30")

_NUMPY_ROLLS = {
    "following": "following",
    "modified_following": "modifiedfollowing",
    "preceding": "preceding",
    "modified_preceding": "modifiedpreceding",
}
ROLLS = ("unadjusted", *_NUMPY_ROLLS)
UNADJUSTED, FOLLOWING, MODIFIED_FOLLOWING, PRECEDING, MODIFIED_PRECEDING = range(len(ROLLS))


def roll_codes(names: Array) -> Ints:
    """Each name's position in ROLLS."""
    import pandas as pd  # here, since workers need none

    return pd.Index(ROLLS).get_indexer(names)


def calendar_parts(name: str) -> list[str]:
    """The calendars that a name such as `us+uk` joins. Raises ValueError, worded to follow the name."""
    parts = [part.strip().upper().replace("_", "-") for part in (name or WEEKENDS).split("+")]
    for part in parts:
        if part not in CALENDARS:
            raise ValueError(
                f"is not a calendar{suggestion(part, CALENDARS)}; use one of {', '.join(CALENDARS)},"
                " or join several with +"
            )
    return parts


@cache
def _holidays(name: str) -> Dates:
    if name == WEEKENDS:
        return np.zeros(0, "datetime64[D]")
    import QuantLib as ql

    country, _, market = _SOURCES[name].partition(".")
    kind = getattr(ql, country)
    calendar = kind(getattr(kind, market)) if market else kind()
    days = calendar.holidayList(ql.Date(1, 1, _FIRST_YEAR), ql.Date(31, 12, _LAST_YEAR))
    return _SERIAL_ZERO + np.array([day.serialNumber() for day in days], np.int64) * DAY


@cache
def business_calendar(name: str) -> np.busdaycalendar:
    """The calendar of a name; an empty one has only weekends. Raises ValueError as `calendar_parts` does."""
    return np.busdaycalendar(holidays=np.concatenate([_holidays(part) for part in calendar_parts(name)]))


@dataclass(frozen=True)
class Calendars:
    """A calendar for each date that the methods are given. `calendars[owner]` repeats them for periods."""

    names: tuple[str, ...]
    code: Ints

    @classmethod
    def of(cls, names: Array) -> Calendars:
        import pandas as pd

        code, distinct = pd.factorize(names)
        return cls(tuple(distinct), code.astype(np.int32))

    def __getitem__(self, chosen: Array) -> Calendars:
        return Calendars(self.names, self.code[chosen])

    def roll(self, dates: Dates | np.datetime64, roll: ArrayLike) -> Dates:
        """Dates moved onto business days. `roll` holds codes such as FOLLOWING."""
        rolled, rolls = self._copy(dates), np.broadcast_to(roll, self.code.shape)
        for calendar, chosen in self._each(rolls != UNADJUSTED):
            holidays = chosen[~np.is_busday(rolled[chosen], busdaycal=calendar)]
            for code in np.unique(rolls[holidays]):
                moving = holidays[rolls[holidays] == code]
                rolled[moving] = np.busday_offset(  # type: ignore[call-overload]
                    rolled[moving], 0, _NUMPY_ROLLS[ROLLS[code]], busdaycal=calendar
                )
        return rolled

    def advance(self, dates: Dates | np.datetime64, days: ArrayLike) -> Dates:
        """Dates moved by business days, in either direction. Zero days leave even a holiday where it is."""
        moved, steps = self._copy(dates), np.broadcast_to(days, self.code.shape).astype(np.int64)
        for calendar, chosen in self._each(steps > 0):
            moved[chosen] = np.busday_offset(moved[chosen], steps[chosen], "preceding", busdaycal=calendar)
        for calendar, chosen in self._each(steps < 0):
            moved[chosen] = np.busday_offset(moved[chosen], steps[chosen], "following", busdaycal=calendar)
        return moved

    def _copy(self, dates: Dates | np.datetime64) -> Dates:
        return np.array(np.broadcast_to(dates, self.code.shape), "datetime64[D]")

    def _each(self, needed: Mask) -> Iterator[tuple[np.busdaycalendar, Ints]]:
        """Holidays are loaded only for the calendars that move some date."""
        positions = np.flatnonzero(needed)
        codes = self.code[positions]
        for code in np.flatnonzero(np.bincount(codes)):
            yield business_calendar(self.names[code]), positions[codes == code]
