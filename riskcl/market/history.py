"""Quotes by date."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from riskcl.arrays import Dates, Floats, Mask
from riskcl.errors import Faults, InputError, listing
from riskcl.market.dates import days_between
from riskcl.market.factors import CURVE_KINDS, Factor, is_relative, kind_of, parse_factor
from riskcl.market.market import Market
from riskcl.market.pillars import factor_text
from riskcl.market.quoting.bootstrap import to_levels
from riskcl.market.quoting.conventions import BOOTSTRAPPED, Quotes
from riskcl.market.quoting.spot import today_over_spot

Check = Callable[[np.datetime64, np.datetime64, Faults], None]


@dataclass(frozen=True)
class History:
    """Each name's quotes have a row for each date, with NaN for a gap."""

    name: str  # for messages
    valuation_date: np.datetime64
    dates: Dates  # ascending
    quotes: Mapping[str, Quotes]
    notes: Sequence[str] = ()
    # By name: for each column with a doubtful cell, a check of its cells from one date to another.
    checks: Mapping[str, Sequence[Check]] = field(default_factory=dict)
    spellings: Mapping[Factor, str] = field(default_factory=dict)  # as the user wrote each factor

    def as_of(self, date: np.datetime64) -> History:
        """With its tenors counted from another valuation date. Raises InputError."""
        quotes, spellings = {}, dict[Factor, str]()
        for name, own in self.quotes.items():
            values = {}
            for text, column in zip((self.spellings[at] for at in own.factors), own.values.T, strict=True):
                try:
                    factor = parse_factor(text, date, own.convention.quotes_in_years)
                except ValueError as error:
                    raise InputError(f"{self.name}: {text} {error}") from None
                if factor in values:
                    raise InputError(
                        f"{self.name}: {text} is the same tenor as {spellings[factor]} on {date}"
                    )
                values[factor], spellings[factor] = column, text
            quotes[name] = Quotes.of(values, own.convention)
        return replace(self, valuation_date=date, quotes=quotes, spellings=spellings)

    def require_rows(self, dates: Dates) -> None:
        quoted = self.quoted_dates
        for date in dates[~np.isin(dates, quoted)]:
            after = np.searchsorted(quoted, date)
            nearest = " and ".join(map(str, quoted[max(after - 1, 0) : after + 1]))
            raise InputError(f"{self.name}: has no values on {date}; the nearest are on {nearest}")

    def judge(self, first: np.datetime64, last: np.datetime64, faults: Faults) -> None:
        """Raises InputError for bad cells between these dates, both included. Warnings go to `faults`."""
        found = Faults()
        for name in self.quotes:
            for check in self.checks.get(name, ()):
                check(first, last, found)
        found.raise_if_any()
        for warning in found.warnings:
            faults.warn(warning)

    @cached_property
    def columns(self) -> list[str]:
        return [
            factor_text(factor, self.valuation_date, own.convention.quotes_in_years)
            for own in self.quotes.values()
            for factor in own.factors
        ]

    @cached_property
    def gaps(self) -> Mask:
        """Date x column."""
        return np.isnan(np.hstack([own.values for own in self.quotes.values()]))

    @cached_property
    def quoted_dates(self) -> Dates:
        """Those that have any value."""
        return self.dates[~self.gaps.all(axis=1)]

    @property
    def is_whole(self) -> Mask:
        """The dates that have no gap."""
        return np.count_nonzero(self.gaps, axis=1) == 0

    def of_names(self, is_wanted: Callable[[str], bool]) -> History:
        return replace(self, quotes={name: own for name, own in self.quotes.items() if is_wanted(name)})

    def quoted_on(self, dates: Dates) -> History:
        """Without the factors that lack a value on any of these dates."""
        quotes = {}
        for name, there in self.on(dates).quotes.items():
            if len(kept := np.flatnonzero(~np.isnan(there.values).any(axis=0))):
                own = self.quotes[name]
                quotes[name] = replace(
                    own, factors=[own.factors[at] for at in kept.tolist()], values=own.values[:, kept]
                )
        return replace(self, quotes=quotes)

    def on(self, dates: Dates) -> History:
        """A date that the history lacks is a row of gaps."""
        row = np.minimum(np.searchsorted(self.dates, dates), len(self.dates) - 1)
        is_there = (self.dates[row] == dates)[:, None]
        return self._mapped(lambda own: np.where(is_there, own.values[row], np.nan), dates)

    def carried_forward(self, dates: Dates, most_days: int) -> History:
        """On each date, each factor's latest quote, unless that is more than `most_days` old."""
        row = np.searchsorted(self.dates, dates, side="right") - 1

        def carry(own: Quotes) -> Floats:
            known = np.where(np.isnan(own.values), -1, np.arange(len(self.dates))[:, None])
            latest = np.where(row[:, None] >= 0, np.maximum.accumulate(known)[row], -1)
            is_fresh = (latest >= 0) & (days_between(self.dates[latest], dates[:, None]) <= most_days)
            return np.where(is_fresh, np.take_along_axis(own.values, latest, axis=0), np.nan)

        return self._mapped(carry, dates)

    def filled_across_tenors(self) -> History:
        """A curve's gap takes the line between that date's nearest quoted tenors, if it has two."""
        return self._mapped(_across_tenors, self.dates)

    def _mapped(self, new_values: Callable[[Quotes], Floats], dates: Dates) -> History:
        quotes = {name: replace(own, values=new_values(own)) for name, own in self.quotes.items()}
        return replace(self, dates=dates, quotes=quotes)

    def levels(self, market: Market) -> Floats:
        """Date x column, of a history without gaps. Each date's tenors span the valuation date's periods.

        A discount curve that has no history of its own is the market's on every date.
        """
        faults = Faults()
        curves, levels = to_levels(self.quotes, market, faults), []
        for name, curve in curves.items():
            own = self.quotes[name]
            values = (curve.at(own.times) if own.convention.quotes in BOOTSTRAPPED else curve.values).T
            levels.append(values)
            if kind_of(name) == "fx" and (spot_time := own.convention.spot_time(self.valuation_date)):
                levels[-1] = values * today_over_spot(name, spot_time, curves).reshape(-1, 1)
            rule, remedy = market.shock_rules.of(name), "correct or empty those quotes"
            is_low = rule.is_relative & (values + rule.shift <= 0)
            if (is_bad := ~np.isfinite(values) | is_low).any():
                problem = "is zero, so it has no relative move" if is_relative(name) else "fits no curve"
                if is_low.any() and not is_relative(name):
                    problem = "is not above minus its shift, so it has no relative move"
                    remedy = f"give it a shift above {1e4 * -np.nanmin(values):,.4g}bp in [scenarios.factors]"
                dates = listing(self.dates[is_bad.any(axis=1)], 4)
                faults.add(f"{self.name}: {name} {problem} on {dates}; {remedy}")
        faults.raise_if_any()
        return np.hstack(levels)


def _across_tenors(own: Quotes) -> Floats:
    if kind_of(own.name) not in (*CURVE_KINDS, "vol") or own.factors[0].second is not None:
        return own.values
    in_logs, times, count = own.convention.quotes == "discount_factor", own.times, len(own.factors)
    values = np.log(np.where(own.values > 0, own.values, np.nan)) if in_logs else own.values
    is_gap, position = np.isnan(values), np.arange(count)
    # Where no tenor is quoted on one side, that side's end is itself a gap, and so is the result.
    lower = np.maximum.accumulate(np.where(is_gap, 0, position), axis=1)
    upper = np.minimum.accumulate(np.where(is_gap, count - 1, position)[:, ::-1], axis=1)[:, ::-1]
    weight = (times - times[lower]) / np.where(upper > lower, times[upper] - times[lower], np.inf)
    line = np.take_along_axis(values, lower, 1) * (1 - weight) + np.take_along_axis(values, upper, 1) * weight
    return np.where(is_gap, np.exp(line) if in_logs else line, own.values)
