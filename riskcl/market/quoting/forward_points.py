"""The curve of one currency that a pair's forward points imply, given a curve of the other."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from riskcl.arrays import Dates, Floats
from riskcl.market.calendars import business_calendar
from riskcl.market.curves import Curve
from riskcl.market.dates import add_months, month_number, on_day, years_between
from riskcl.market.pillars import dates_of
from riskcl.market.quoting.conventions import Convention, Quotes


def implied_curve(
    points: Quotes, spot: Quotes, known: Curve, own_curves: Mapping[str, Curve], today: np.datetime64
) -> Curve:
    """The curve on which each forward is the spot plus its points, pillar x date.

    `spot` is the pair in either direction. The market brings it to today on `own_curves`, those of its
    currencies, and this allows for that. They are by name, without the curve that is sought.
    """
    convention, lag = points.convention, spot.convention.spot_time(today)
    pair, currency = convention.pair or "", convention.points_currency(points.name)
    rate = spot.values[:, 0] if spot.name == f"fx/{pair}" else 1 / spot.values[:, 0]
    times = years_between(today, _value_dates(dates_of(points.times, today), spot.convention, today))
    if not (np.diff(times, prepend=lag) > 0).all():  # two quotes have rolled onto one day
        return Curve(points.times, np.full(points.values.T.shape, np.nan))
    with np.errstate(all="ignore"):
        premium = np.log1p(points.values.T * convention.pip_size / rate)
    exponents = _exponents(known, times) + (premium if currency == pair[3:] else -premium)
    if lag:
        at_spot, other = np.array([lag]), pair[:3] if currency == pair[3:] else pair[3:]
        theirs = _exponents(own_curves[f"rate/{other}"], at_spot)
        if points.name == f"rate/{currency}":  # its rate is flat up to its first pillar
            exponents += (exponents[0] - theirs) * lag / (times[0] - lag) - theirs
        else:
            times, exponents = np.append(lag, times), np.vstack([_exponents(known, at_spot), exponents])
            exponents += _exponents(own_curves[f"rate/{currency}"], at_spot) - theirs
    return convention.curve(times, exponents / times[:, None])


def _exponents(curve: Curve, times: Floats) -> Floats:
    return curve.at(times) * times[:, None]


def _value_dates(tenor_ends: Dates, spot: Convention, today: np.datetime64) -> Dates:
    """Each tenor from the spot date. Months roll modified following, and from month end to month end."""
    start, calendar = spot.spot_date(today), business_calendar(spot.calendar)
    months = month_number(tenor_ends) - month_number(today)
    is_months, by_days, by_months = (
        add_months(today, months) == tenor_ends,
        tenor_ends + (start - today),
        add_months(start, months),
    )
    if spot.calendar or spot.spot_days:
        if month_number(np.busday_offset(start, 1, "preceding", busdaycal=calendar)) != month_number(start):
            by_months = on_day(month_number(by_months), np.array(31))
        by_months = np.busday_offset(by_months, 0, "modifiedfollowing", busdaycal=calendar)
        by_days = np.busday_offset(by_days, 0, "following", busdaycal=calendar)
    return np.where(is_months, by_months, by_days)
