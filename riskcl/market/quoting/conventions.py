"""How a name is quoted."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal, TypeVar

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import Faults, listing, suggestion
from riskcl.market.calendars import business_calendar
from riskcl.market.compounding import Compounding
from riskcl.market.curves import Curve
from riskcl.market.dates import years_between
from riskcl.market.factors import CURVE_KINDS, Factor, kind_of, spellings

Entry = TypeVar("Entry")
QuoteKind = Literal[
    "zero_rate", "discount_factor", "deposit", "par_yield", "swap", "cds", "cds_upfront", "forward_points"
]
CDS_QUOTES = ("cds", "cds_upfront")
BOOTSTRAPPED = ("deposit", "par_yield", "swap", *CDS_QUOTES, "forward_points")
# The usual pip of a pair of two of these, by its second currency.
PIPS = {
    **dict.fromkeys(("USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD", "SEK", "NOK", "DKK"), 1e-4),
    "JPY": 0.01,
}


@dataclass(frozen=True)
class Convention:
    """The keys of [market.factors."name"]. None is the default of that kind of quote."""

    quotes: QuoteKind = "zero_rate"
    compounding: Compounding = "continuous"
    interpolation: Literal["linear", "log_linear"] = "linear"
    frequency: int | None = None
    day_count: str | None = None
    float_frequency: int = 4
    deposits_to: str | None = None  # quotes up to this tenor are deposits
    deposit_day_count: str = "ACT/360"
    futures: Literal["term", "overnight"] | None = None  # the rate that they settle on
    futures_volatility: float = 0.0  # normal, for their convexity
    discount_curve: str | None = None
    recovery: float = 0.4
    calendar: str = ""
    spot_days: int = 0
    equal_coupons: bool = False
    cds_model: Literal["midpoint", "isda"] = "midpoint"
    coupon: float | None = None  # of the standard CDS behind an upfront or a quoted spread
    pair: str | None = None  # of forward points
    currency: str | None = None  # the pair's currency that they give a curve of
    pip: float | None = None
    tenors: Literal["dates", "years"] = "dates"
    follows: str | None = None
    flat_forward: bool = False  # no key: ORE's files and the ISDA model ask for it

    @property
    def quotes_in_years(self) -> bool:
        """Quoted trades run to dates, whatever a tenor means in scenarios."""
        return self.tenors == "years" and self.quotes not in BOOTSTRAPPED

    def curve(self, times: Floats, values: Floats) -> Curve:
        return Curve(times, values, self.is_log_linear, self.flat_forward)

    @property
    def is_log_linear(self) -> bool:
        return self.interpolation == "log_linear"

    @property
    def pip_size(self) -> float:
        return self.pip or PIPS[(self.pair or "")[3:]]

    def points_currency(self, name: str) -> str | None:
        """The currency of a curve from forward points. Its name or its discount curve's usually tells."""
        pair, own, known = self.pair or "", name.partition("/")[2][:3], (self.discount_curve or "")[:3]
        others = {pair[:3]: pair[3:], pair[3:]: pair[:3]}
        return self.currency or others.get(known) or (own if own in others else None)

    def spot_date(self, valuation_date: np.datetime64) -> np.datetime64:
        if not self.spot_days:
            return valuation_date
        calendar = business_calendar(self.calendar)
        return np.busday_offset(valuation_date, self.spot_days, "preceding", busdaycal=calendar)

    def spot_time(self, valuation_date: np.datetime64) -> float:
        return float(years_between(valuation_date, self.spot_date(valuation_date)))

    def unsuited(self, name: str) -> str | None:
        """Why a name cannot be quoted this way, in words that can follow it."""
        kind = kind_of(name)
        quoting = self if kind in CURVE_KINDS else replace(self, tenors="dates", follows=None)
        if kind == "fx":
            suits = quoting == Convention(spot_days=self.spot_days, calendar=self.calendar)
            return None if suits else "is an FX rate, which takes only spot_days, calendar and follows"
        if kind not in CURVE_KINDS:
            return (
                None
                if quoting == Convention()
                else "is neither a curve nor an FX rate, and takes no settings for quotes"
            )
        if self.quotes not in BOOTSTRAPPED:
            is_dated = self.spot_days or self.calendar
            return "is a curve, where spot_days or calendar needs quotes to bootstrap" if is_dated else None
        if self.pair and kind == "rate" and not self.points_currency(name):
            return f'may be of either side of {self.pair}; say which, as in currency = "{self.pair[3:]}"'
        wanted = "hazard" if self.quotes in CDS_QUOTES else "rate"
        return None if kind == wanted else f"cannot have {self.quotes} quotes, which give a {wanted}/ curve"


Conventions = Callable[[str], Convention]  # by name


@dataclass(frozen=True)
class Quotes:
    """One name's quotes on one or more dates."""

    factors: Sequence[Factor]  # by time, then by strike
    values: Floats  # date x factor
    convention: Convention

    @classmethod
    def of(cls, values: Mapping[Factor, Floats], convention: Convention) -> Quotes:
        factors = sorted(values, key=lambda factor: (factor.time or 0.0, factor.second or 0.0))
        return cls(factors, np.column_stack([values[factor] for factor in factors]), convention)

    @property
    def name(self) -> str:
        return self.factors[0].name

    @property
    def times(self) -> Floats:
        return np.array([factor.time or 0.0 for factor in self.factors])


def key_for(name: str, entries: Mapping[str, object]) -> str | None:
    """The key that is this name, or else the first pattern that matches it."""
    return next(iter(keys_for(name, entries)), None)


def keys_for(name: str, entries: Mapping[str, object]) -> list[str]:
    """The keys that are this name, and then the patterns that match it."""
    if not entries:
        return []
    names = spellings(name)
    exact = [each for each in names if each in entries]
    if len(exact) > 1:
        exact.sort(key=list(entries).index)
    return exact + [key for key in _patterns(tuple(entries)) if any(fnmatchcase(each, key) for each in names)]


@lru_cache(16)
def _patterns(keys: tuple[str, ...]) -> list[str]:
    """The other keys may be thousands of names, which need no matching."""
    return [key for key in keys if set(key) & set("*?[")]


def entry_for(name: str, entries: Mapping[str, Entry], default: Entry) -> Entry:
    key = key_for(name, entries) if entries else None
    return default if key is None else entries[key]


def check_keys(place: str, keys: Iterable[str], names: Collection[str], faults: Faults) -> None:
    """A key that matches no name is a typo, which would silently leave the default in force."""
    for key in keys:
        if key not in names and not any(key_for(name, {key: None}) for name in names):
            faults.add(
                f"{place}, {key!r}: matches no name{suggestion(key, names)}; a name has no tenor, and they"
                f" are {listing(sorted(names))}"
            )


def check_settings(
    place: str,
    entries: Mapping[str, object],
    convention_of: Conventions,
    names: Collection[str],
    faults: Faults,
) -> None:
    check_keys(place, entries, names, faults)
    for name in sorted(names) if entries else ():
        if problem := convention_of(name).unsuited(name):
            faults.add(f"{place}, {key_for(name, entries)!r}: {name} {problem}")
