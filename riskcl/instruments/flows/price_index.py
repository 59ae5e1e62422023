"""Monthly price indices: published values from `fixings`, and later ones from inflation/NAME.

An index grows from its latest published month. A month whose first day is t years after that month's is
worth the latest value x exp(rate(t) x t). Published values take no shock.

By a horizon, more months have been published, at those values. With constant curves the later months are
*rolled*: they grow on the same curve again, from the latest month at the horizon.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Dates, Floats, Ints, Mask, members
from riskcl.book.legs import LegKind
from riskcl.errors import suggestion
from riskcl.instruments.flows.daily_index import DAILY_LAG, last_published, monthly_values
from riskcl.instruments.flows.to_legs import Growth, add_formulas, add_payments, add_projections
from riskcl.instruments.observables import Curves
from riskcl.instruments.terms.columns import Choice, Column, Number, Text
from riskcl.instruments.terms.fixings import first_dates
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source
from riskcl.market.dates import days_between, first_of_month, month_number, years_between

INDEXATION: Mapping[str, Column] = {
    "index": Text(required=True),
    "base_index": Number(positive=True),
    "lag_months": Number(default=3, one_of=tuple(range(25))),
    "interpolation": Choice(("daily", "monthly"), default="daily", aliases={"linear": "daily"}),
}
INDEX_RATIO = LegKind("index_ratio", kernel_source("products/index_ratio.cl"), cost=60)
_OLDEST_LATEST = 6  # months: an older history is out of date, and would quietly count the past as future


@dataclass(frozen=True)
class IndexValues:
    """The index, or a multiple of it, at some dates. Each mixes two months, which may be published or not."""

    curves: Curves  # by trade
    owner: Array
    published: Floats  # the part that no scenario moves
    projected: Floats  # date x 2: the base values of the other parts
    time: Floats  # date x 2: where each is read on the curve
    lead: Floats  # date x 2: for a rolled part, where the horizon's latest month is read; otherwise zero

    @property
    def unrolled(self) -> Floats:
        """The part of the level that `add_moves` leaves to be paid."""
        return self.published + (self.projected * (self.lead == 0)).sum(axis=1)

    @property
    def level(self) -> Floats:
        return self.published + self.projected.sum(axis=1)

    @property
    def is_known(self) -> Mask:
        return self.projected.sum(axis=1) == 0

    def __getitem__(self, chosen: Array) -> IndexValues:
        parts = self.owner, self.published, self.projected, self.time, self.lead
        return IndexValues(self.curves, *(part[chosen] for part in parts))

    def over(self, base: Floats) -> IndexValues:
        """As a ratio to each trade's base index."""
        base = base[self.owner]
        return replace(self, published=self.published / base, projected=self.projected / base[:, None])

    def rounded(self, decimals: Floats) -> IndexValues:
        """Known values, half up, to each trade's decimals. NaN leaves them as they are."""
        unit = 10.0 ** decimals[self.owner]
        rounded = (
            np.floor(self.published * unit + 0.5 + 1e-7) / unit
        )  # an exact half may be stored just below
        return replace(self, published=np.where(self.is_known & ~np.isnan(unit), rounded, self.published))

    def add_moves(self, trades: Trades, time: Floats, real: Floats, discounting: Curves) -> None:
        """Make payments of `real` x these values move with their curve, and pay their rolled parts."""
        for lead in np.unique(self.lead).tolist():
            point, month = np.nonzero(self.projected * real[:, None] * (self.lead == lead))
            growth = Growth(self.curves, np.zeros(len(point)), self.time[point, month])
            owner, amount, scale = self.owner[point], real[point] * self.projected[point, month], trades.fx()
            if lead:
                scale = scale.grown(self.curves, lead)
                amount = amount * self.curves.discount(np.full(len(trades), lead))[owner]
                add_payments(trades, owner, time[point], amount, discounting, scale)
            add_projections(trades, owner, time[point], amount, discounting, growth, scale)


def reference_index(trades: Trades, owner: Array, dates: Dates) -> IndexValues:
    """The lagged index that applies on each date. Rejects the trades whose fixings are missing."""
    curves, month = trades.curves("inflation", trades["index"], "index"), month_number(dates)
    first = first_of_month(month)
    later = days_between(first, dates) / days_between(first, first_of_month(month + 1))
    later *= (trades["interpolation"] == "daily")[owner]
    weight = np.stack([1 - later, later], axis=1)
    months = (month - trades["lag_months"].astype(np.int64)[owner])[:, None] + np.arange(2)

    value, (time, lead) = np.ones(months.shape), np.zeros((2, *months.shape))
    codes, names = pd.factorize(trades["index"])
    for code, points in members(codes[owner]):
        users = np.bincount(owner[points], minlength=len(trades)) > 0
        value[points], time[points], lead[points] = _published(trades, users, names[code], months[points])
    needed, owners = weight > 0, np.broadcast_to(owner[:, None], months.shape)
    missing = needed & np.isnan(value)
    lacking = first_dates(len(trades), owners[missing], first_of_month(months[missing]))
    trades.reject(
        ~np.isnat(lacking), "index", lambda at: trades.fixings.lacks(trades["index"][at], lacking[at])
    )
    value = weight * np.nan_to_num(value, nan=1.0)
    value *= np.exp(curves.exponent(time.ravel(), owners.ravel())).reshape(time.shape)
    if lead.any():
        value *= np.exp(curves.exponent(lead.ravel(), owners.ravel())).reshape(time.shape)
    ahead = time > 0
    return IndexValues(curves, owner, (value * ~ahead).sum(axis=1), value * ahead, time, lead)


def _monthly(trades: Trades, users: Mask, index: str) -> tuple[Ints, Floats]:
    """The months that have been published, and their values."""
    fixings = trades.fixings
    dates, values = fixings.history(index)
    if fixings.is_daily_level(index):
        problem = (
            f"is not the {DAILY_LAG} of the daily index in {fixings.source}; give one value a month there"
        )
        trades.reject(users & (trades["lag_months"] != DAILY_LAG), "lag_months", problem)
        (months, values), last = monthly_values(dates, values), last_published(fixings.last)
    else:  # a month's index cannot be known before it ends
        months, last = month_number(dates), int(month_number(fixings.last)) - 1
    return months[months <= last], values[months <= last]


def _published(trades: Trades, users: Mask, index: str, months: Ints) -> tuple[Floats, Floats, Floats]:
    """Each month's value (NaN if missing), or else the latest value; then its `time` and its `lead`."""
    fixings = trades.fixings
    today = month_number(fixings.last)
    try:
        known, values = _monthly(trades, users, index)
    except ValueError as error:
        problem = f"has daily values in {fixings.source}, but they are no reference index: {error}"
        trades.reject(users, "index", f"{problem}; correct it, or give one value a month")
        return np.ones(months.shape), np.zeros(months.shape), np.zeros(months.shape)
    if len(known) == 0:
        if fixings.source:
            hint = "" if index in fixings.histories else suggestion(index, fixings.histories)
            problem = f"has no value in {fixings.source}{hint} for a month that has ended; add its history"
        else:
            problem = "needs its published values; give a fixings table (index, date, value)"
        trades.reject(users, "index", problem)
        return np.ones(months.shape), np.zeros(months.shape), np.zeros(months.shape)
    latest = known[-1]
    is_stale = latest < today - _OLDEST_LATEST and months.max() > latest
    for faulty, problem in (
        (known[1:][np.diff(known) == 0], "has several values in {} for {}; give one a month, as published"),
        (known[values <= 0], "is not positive in {} for {}; give the index level"),
        (known[-1:] if is_stale else known[:0], "ends in {} with {}; add the months published since"),
    ):
        if len(faulty):
            trades.reject(users, "index", problem.format(fixings.source, faulty.astype("datetime64[M]")[0]))
    wanted = np.minimum(months, latest)
    place = np.searchsorted(known, wanted)
    by_horizon = latest + (month_number(trades.horizon.date) - today if trades.rolled else 0)
    first, last = first_of_month(wanted), first_of_month(months)
    base = np.where(months > by_horizon, first_of_month(by_horizon), first)
    value = np.where(known[place] == wanted, values[place], np.nan)
    return value, years_between(base, last), years_between(first, base)


def starting_index(trades: Trades) -> IndexValues:
    """Each trade's `base_index`, or else the reference index of its `start_date`."""
    given, each = ~np.isnan(trades["base_index"]), np.arange(len(trades))
    looked_up = each[~given & ~np.isnat(trades["start_date"])]
    found = reference_index(trades, looked_up, trades["start_date"][looked_up])
    published, (projected, time, lead) = trades["base_index"].copy(), np.zeros((3, len(trades), 2))
    published[looked_up], projected[looked_up], time[looked_up] = found.published, found.projected, found.time
    lead[looked_up] = found.lead
    return IndexValues(found.curves, each, published, projected, time, lead)


def add_ratios(
    trades: Trades,
    chosen: Mask,
    time: Floats,
    ratio: tuple[IndexValues, IndexValues],
    discounting: Curves,
    *,
    shortfall: bool,
) -> None:
    """The chosen trades pay quantity x one index value over another, or what that ratio falls short of one.

    The arguments have one entry for each trade.
    """
    (top, bottom), time, discounting = (values[chosen] for values in ratio), time[chosen], discounting[chosen]
    exponent, discount_reads = trades.ahead(discounting, time)
    units, level = trades["quantity"][chosen] * np.exp(-exponent), top.level / bottom.level
    times = [*top.time.T, *bottom.time.T, *([*top.lead.T, *bottom.lead.T] if trades.rolled else [])]
    add_formulas(
        trades.take(chosen),
        INDEX_RATIO,
        value=units * (np.maximum(1 - level, 0) if shortfall else level),
        size=units * np.maximum(level, 1),
        numbers=[units, shortfall, top.published, *top.projected.T, bottom.published, *bottom.projected.T],
        reads=[discount_reads, *(top.curves.growth_reads(at, top.owner) for at in times)],
    )
