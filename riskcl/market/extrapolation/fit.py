"""From a curve's quotes to its extrapolated base."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import Faults
from riskcl.market.curves import Curve
from riskcl.market.dates import parse_period, period_years
from riskcl.market.extrapolation.long_end import (
    END,
    LARGEST_GAP,
    SAME_TENOR,
    ExtrapolatedCurve,
    LongEnd,
    Method,
)
from riskcl.market.factors import Factor
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import Quotes
from riskcl.market.quoting.quoted_trades import FREQUENCIES

_LEAST_ALPHA, _MOST_ALPHA = 0.05, 5.0
_CONVERGED = 1e-4  # EIOPA's rule: the forward rate comes this close to the ultimate one
_ALPHAS_2027 = {"SEK": 0.4, "": 0.11}  # without an approved phasing-in
_TOLERANCE = 5e-7  # of a zero rate between the long end's pillars
_STRESS_ROOM = 0.02  # they also carry a standard stress that moves the forward rate this far


@dataclass(frozen=True)
class Extrapolation:
    """The keys of `extrapolation`. Rates are annually compounded."""

    method: Method
    last_liquid_point: str
    ultimate_forward_rate: float
    alpha: float | None = None
    convergence_period: str | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    credit_risk_adjustment: float = 0.0
    volatility_adjustment: float = 0.0


def extrapolated(
    quotes: Quotes, settings: Extrapolation, market: Market, faults: Faults
) -> ExtrapolatedCurve:
    """The quotes are net of their credit risk adjustment. A ValueError's words can follow "it"."""
    name, quoted = quotes.name, market.levels[quotes.name]
    assert isinstance(quoted, Curve)
    last_liquid = market.factor(f"{name}/{settings.last_liquid_point}").time or 0.0
    quoted = as_method_reads(settings.method, quotes, quoted)
    if quotes.factors[0].time is None:  # a flat curve has every year for a pillar
        tenors = [f"{year}Y" for year in range(1, int(last_liquid) + 1)]
        tenors += [settings.last_liquid_point, *settings.weights]
        times = np.unique([market.factor(f"{name}/{tenor}").time or 0.0 for tenor in tenors])
        quoted = replace(quoted, times=times, values=quoted.at(times))

    def pillar(tenor: str) -> float:
        time = market.factor(f"{name}/{tenor}").time or 0.0
        nearest = float(quoted.times[np.argmin(np.abs(quoted.times - time))])
        if abs(nearest - time) > SAME_TENOR:
            raise ValueError(f"has no quote at {tenor}; add one, or name a tenor that is quoted")
        return nearest

    liquid = quoted.times[(quoted.times > 0) & (quoted.times <= last_liquid + SAME_TENOR)]
    if settings.method == "solvency2_2027":
        long_end, liquid_curve = _by_2027(name, quoted, settings, pillar, market)
    elif not len(liquid):
        raise ValueError(f"has no quote up to its last liquid point, {settings.last_liquid_point}; add some")
    else:
        if liquid[-1] < last_liquid - SAME_TENOR:
            faults.warn(
                f"[market] {name}: has no quote at its last liquid point, {settings.last_liquid_point}, so it"
                f" is extrapolated from {market.factor_text(Factor(name, float(liquid[-1])))}"
            )
        long_end, liquid_curve = _by_smith_wilson(liquid, quoted.at(liquid), settings), quoted
    is_liquid, times = liquid_curve.times <= long_end.start, _long_times(name, long_end, market)
    rates = liquid_curve.values[is_liquid]
    return ExtrapolatedCurve(
        np.concatenate([liquid_curve.times[is_liquid], times]),
        np.concatenate([rates, long_end.rates(times, rates[-1])]),
        quoted.log_linear,
        quoted.flat_forward,
        long_end=long_end,
        quoted=quoted,
        volatility_adjustment=math.log1p(settings.volatility_adjustment),
    )


def as_method_reads(method: Method, quotes: Quotes, dated: Curve) -> Curve:
    """The curve that is extrapolated, from that of the quotes' dated trades."""
    is_in_years = method == "solvency2_2027" and _are_swaps_in_years(quotes)
    return _bootstrapped_in_years(quotes, dated) if is_in_years else dated


def _years(period: str) -> float:
    return period_years(*parse_period(period) or (0, 0))


def _smith_wilson(times: Floats, rates: Floats, ultimate: float, alpha: float) -> LongEnd:
    """Discount factor x exp(u t) is a spline under tension alpha, which has no curvature at time zero.

    Its equations stay well conditioned where pillars are days apart, as those in Wilson's functions do not.
    """
    width = np.diff(times, prepend=0)
    near, far = alpha / np.tanh(alpha * width) - 1 / width, 1 / width - alpha / np.sinh(alpha * width)
    system = np.diag(near + np.append(near[1:], alpha)) + np.diag(far[1:], 1) + np.diag(far[1:], -1)
    # The curvature at the last pillar gives the gap. These are its weights on the slopes, then on the values.
    on_slopes = -np.diff(np.linalg.solve(system, np.eye(len(times))[-1]), prepend=0)
    on_values = -np.diff(on_slopes / width, append=0)
    grown = np.exp((ultimate - rates) * times)
    gap = float(on_values @ (grown - 1) / grown[-1])
    weights = on_values * grown / grown[-1]
    weights[-1] -= gap
    return LongEnd("smith_wilson", ultimate, alpha, gap, times, weights)


def _by_smith_wilson(times: Floats, rates: Floats, settings: Extrapolation) -> LongEnd:
    ultimate, last_liquid = math.log1p(settings.ultimate_forward_rate), _years(settings.last_liquid_point)
    period = _years(settings.convergence_period) if settings.convergence_period else max(40, 60 - last_liquid)

    def converges(alpha: float) -> bool:
        gap = _smith_wilson(times, rates, ultimate, alpha).gap
        left = math.exp(-alpha * (last_liquid + period - times[-1]))
        return gap < LARGEST_GAP and alpha * abs(gap) * left <= _CONVERGED * (1 - gap * (1 - left))

    fitted = _smith_wilson(times, rates, ultimate, settings.alpha or _least_alpha(converges))
    if not fitted.gap < LARGEST_GAP:
        raise ValueError(
            "ends on so high a forward rate that Smith-Wilson's discount factors would reach zero; check its"
            " last liquid quotes, or raise alpha"
        )
    return fitted


def _least_alpha(converges: Callable[[float], bool]) -> float:
    """To six decimals, in ever finer steps, as EIOPA searches."""
    alpha = _LEAST_ALPHA
    if converges(alpha):
        return alpha
    for step in (0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6):
        while not converges(alpha + step):
            if (alpha := alpha + step) > _MOST_ALPHA:
                raise ValueError("reaches its ultimate forward rate under no alpha; check its quotes")
    return round(alpha + 1e-6, 6)


def _by_2027(
    name: str, quoted: Curve, settings: Extrapolation, pillar: Callable[[str], float], market: Market
) -> tuple[LongEnd, Curve]:
    """Also gives the curve up to the first smoothing point, with any volatility adjustment."""
    start = pillar(settings.last_liquid_point)
    shares = {pillar(tenor): share for tenor, share in settings.weights.items()} or {start: 1.0}
    own_share, before = shares.pop(start, 0.0), quoted.times[quoted.times < start].max(initial=0)
    # The last liquid forward rate is a mean of those between the start and each of these.
    others, weights = np.array([[before, own_share], *shares.items()]).T
    weights = weights / (others - start)
    times, weights = np.append(others, start), np.append(weights, -weights.sum())
    alpha = settings.alpha or _ALPHAS_2027.get(name.partition("/")[2][:3], _ALPHAS_2027[""])
    ultimate, added = math.log1p(settings.ultimate_forward_rate), math.log1p(settings.volatility_adjustment)
    gap = float(weights @ (quoted.at(times) * times) + own_share * added - ultimate) / alpha
    if added:  # EIOPA adds it to the basic rates as published: yearly, and to five decimals
        years = market.month_times(name, list(range(12, 12 * round(start), 12)))
        at = np.union1d(
            quoted.times, [year for year in years if np.abs(quoted.times - year).min() > SAME_TENOR]
        )
        quoted = replace(quoted, times=at, values=np.log1p(np.expm1(quoted.at(at)).round(5)) + added)
    return LongEnd("solvency2_2027", ultimate, alpha, gap, times, weights / alpha), quoted


def _are_swaps_in_years(quotes: Quotes) -> bool:
    own = quotes.convention
    return own.tenors == "years" and own.quotes in ("swap", "par_yield") and not own.discount_curve


def _bootstrapped_in_years(quotes: Quotes, dated: Curve) -> Curve:
    """The regulation's swaps know no calendar: each coupon is a whole share of a year."""
    times, rates = np.rint(quotes.times * 12) / 12, dated.values.copy()
    if not (np.diff(times, prepend=0) > 0).all():
        raise ValueError('has swaps of no whole number of months; remove them, or remove tenors = "years"')
    frequency = quotes.convention.frequency or FREQUENCIES.get(quotes.convention.quotes, 1)
    for at, (end, quote) in enumerate(zip(times, quotes.values[0], strict=True)):
        paid = np.arange(end, 1e-9, -1 / frequency)[::-1]
        amounts = quote * np.diff(paid, prepend=0) + (paid == end)
        loadings = replace(dated, times=times[: at + 1], values=np.eye(at + 1)).at(paid) * paid[:, None]
        for _ in range(5):  # Newton's steps, from within a few basis points
            values = amounts * np.exp(-loadings @ rates[: at + 1])
            rates[at] += (values.sum() - 1) / (values @ loadings[:, at])
    return replace(dated, times=times, values=rates)


def _long_times(name: str, long_end: LongEnd, market: Market) -> Floats:
    """Every year to 150, and months between them where the curve bends."""
    years = np.arange(int(long_end.start), 150)
    room = np.array([-1, 0, 1]) * _STRESS_ROOM / long_end.alpha
    gaps = np.minimum(long_end.gap + room, max(long_end.gap, 0.8) if long_end.is_smith_wilson else np.inf)
    at = np.maximum(years, long_end.start)[:, None] + np.array([0, 0.5, 1])
    bends = np.array([long_end.bend(at, gap) for gap in gaps])
    # Under either interpolation, the error between two pillars goes as the square of their distance.
    sags = np.abs([np.diff(bends / at, 2), np.diff(bends, 2) / at[:, :1]]).max(axis=(0, 1, 3)) / 2
    steps = [next((n for n in (12, 6, 4, 3, 2) if sag * (n / 12) ** 2 <= _TOLERANCE), 1) for sag in sags]
    months = [
        12 * int(year) + month
        for year, step in zip(years, steps, strict=True)
        for month in range(0, 12, step)
    ]
    times = market.month_times(name, [*months, *range(12 * 150, int(12 * END) + 1, 60)])
    return times[times > long_end.start + SAME_TENOR]
