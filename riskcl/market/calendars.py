"""Holiday calendars and roll conventions, on whole arrays of dates."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riskcl import cache as disk
from riskcl.arrays import Array, Dates, Ints, codes_of
from riskcl.errors import suggestion
from riskcl.market.dates import month_number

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
_LAST_DAY = 366 * (_LAST_YEAR + 1 - 1970)  # or a little after
_SERIAL_1970 = 25569  # QuantLib's number for NumPy's day zero
_SPAN = 1 << 14  # days. Tables begin and end at multiples of it, so that a few serve all dates

ROLLS = ("unadjusted", "following", "modified_following", "preceding", "modified_preceding")
UNADJUSTED, FOLLOWING, MODIFIED_FOLLOWING, PRECEDING, MODIFIED_PRECEDING = range(len(ROLLS))


def roll_codes(names: Array) -> Ints:
    """Each name's position in ROLLS."""
    return codes_of(names, ROLLS)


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


def _quantlib_holidays(name: str) -> Ints:
    import QuantLib as ql

    country, _, market = _SOURCES[name].partition(".")
    kind = getattr(ql, country)
    calendar = kind(getattr(kind, market)) if market else kind()
    days = calendar.holidayList(ql.Date(1, 1, _FIRST_YEAR), ql.Date(31, 12, _LAST_YEAR))
    return np.array([day.serialNumber() for day in days], np.int64) - _SERIAL_1970


@cache
def _stored_holidays() -> dict[str, Ints]:
    """QuantLib is slow to import. Empty if the program has it already, since it may have added holidays."""
    from importlib import metadata

    installed = next(iter(metadata.distributions(name="QuantLib")), None)
    if installed is None or "QuantLib" in sys.modules:
        return {}
    key = f"holidays {installed.version} {_FIRST_YEAR} {_LAST_YEAR} {_SOURCES}"
    if (content := disk.load(key)) is None:
        lists = [_quantlib_holidays(name) for name in _SOURCES]
        content = np.concatenate([[len(days) for days in lists], *lists]).astype("<i8").tobytes()
        disk.store(key, content)
    counts, days = np.split(np.frombuffer(content, "<i8"), [len(_SOURCES)])
    return dict(zip(_SOURCES, np.split(days, np.cumsum(counts[:-1])), strict=True))


@cache
def _holidays(name: str) -> Ints:
    """Of a calendar's name, in days since 1970."""
    parts = [part for part in calendar_parts(name) if part != WEEKENDS]
    stored = _stored_holidays() if parts else {}
    lists = (stored[part] if stored else _quantlib_holidays(part) for part in parts)
    return np.concatenate([np.zeros(0, np.int64), *lists])


@cache
def business_calendar(name: str) -> np.busdaycalendar:
    """The calendar of a name; an empty one has only weekends. Raises ValueError as `calendar_parts` does."""
    return np.busdaycalendar(holidays=_holidays(name).astype("datetime64[D]"))


class _Table(NamedTuple):
    """Some calendars' business days over one span, end to end. Looking them up beats NumPy's search."""

    days: Ints  # since 1970
    latest: Ints  # for each calendar and day of the span: the last of `days` that is not after it


@lru_cache(64)
def _table(names: tuple[str, ...], first: int, stop: int) -> _Table:
    if len(names) > 1:
        parts = [_table((name,), first, stop) for name in names]
        before = np.cumsum([0, *(len(part.days) for part in parts)]).tolist()
        latest = [part.latest + count for part, count in zip(parts, before, strict=False)]
        return _Table(np.concatenate([part.days for part in parts]), np.concatenate(latest))
    days, holidays = np.arange(first, stop, dtype=np.int32), _holidays(names[0])
    is_open = (days + 3) % 7 < 5  # day zero is a Thursday
    is_open[holidays[(holidays >= first) & (holidays < stop)] - first] = False
    return _Table(days[is_open], np.cumsum(is_open, dtype=np.int32) - 1)


@dataclass(frozen=True)
class _Near:
    """Some days since 1970, each with the place of its latest business day in a table."""

    day: Ints
    business_days: Ints
    latest: Ints
    weeks: Ints | None  # by which each was moved to fall within the table

    def __getitem__(self, chosen: Ints) -> _Near:
        weeks = None if self.weeks is None else self.weeks[chosen]
        return _Near(self.day[chosen], self.business_days, self.latest[chosen], weeks)

    def after(self, steps: Ints | int) -> Ints:
        days = self.business_days.take(self.latest + steps)
        return days if self.weeks is None else days + 7 * self.weeks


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
        if found := self._found(rolled, rolls, 1):
            chosen, near = found
            moving = np.flatnonzero(near.after(0) != near.day)
            near, rolls = near[moving], rolls[chosen][moving]
            before, after = near.after(0), near.after(1)
            goes_back = rolls >= PRECEDING
            if (is_modified := (rolls == MODIFIED_FOLLOWING) | (rolls == MODIFIED_PRECEDING)).any():
                ends = np.stack([near.day, np.where(goes_back, before, after)]).view("datetime64[D]")
                goes_back ^= is_modified & np.not_equal(*month_number(ends))
            moving = moving if isinstance(chosen, slice) else chosen[moving]
            rolled.view(np.int64)[moving] = np.where(goes_back, before, after)
        return rolled

    def advance(self, dates: Dates | np.datetime64, days: ArrayLike) -> Dates:
        """Dates moved by business days, in either direction. Zero days leave even a holiday where it is."""
        moved, steps = self._copy(dates), np.broadcast_to(days, self.code.shape).astype(np.int64)
        least, most = int(steps.min(initial=0)), int(steps.max(initial=0))
        if found := self._found(moved, steps, max(most, -least)):
            chosen, near = found
            steps = steps[chosen]
            if least < 0:  # from a holiday, the latest business day is one step back already
                steps = steps + ((steps < 0) & (near.after(0) != near.day))
            moved.view(np.int64)[chosen] = near.after(steps)
        return moved

    def _copy(self, dates: Dates | np.datetime64) -> Dates:
        if np.shape(dates) == self.code.shape and dates.dtype == "datetime64[D]":
            return np.array(dates)  # a cast, even to the same unit, is many times slower
        return np.full(self.code.shape, dates, "datetime64[D]")

    def _found(self, dates: Dates, moves: Array, reach: int) -> tuple[Ints | slice, _Near] | None:
        """The dates that `moves` picks, with `reach` business days on either side.

        No holidays are loaded unless some date moves.
        """
        if not (needed := (moves != 0) & ~np.isnat(dates)).any():
            return None
        chosen = slice(None) if needed.all() else np.flatnonzero(needed)
        day = folded = dates.view(np.int64)[chosen]
        margin, weeks = 7 * reach + 60, None
        low, high = -margin - 7, _LAST_DAY + margin + 7
        if day.min() < low or day.max() > high:  # far from any holiday, every week is alike
            weeks = (day - np.clip(day, low, high)) // 7
            folded = day - 7 * weeks
        first, last = (int(end) // _SPAN * _SPAN for end in (folded.min() - margin, folded.max() + margin))
        table, place = _table(self.names, first, last + _SPAN), folded - first
        place += self.code[chosen] * (last + _SPAN - first)
        return chosen, _Near(day, table.days, table.latest.take(place), weeks)
