"""From quotes to levels, for any number of dates at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import Faults, suggestion
from riskcl.market.compounding import from_discount_factors, to_continuous
from riskcl.market.curves import Curve
from riskcl.market.factors import spellings
from riskcl.market.market import Market
from riskcl.market.pillars import dates_of
from riskcl.market.quoting.conventions import BOOTSTRAPPED, CDS_QUOTES, Quotes
from riskcl.market.quoting.forward_points import implied_curve
from riskcl.market.quoting.isda_cds import piece_ends
from riskcl.market.quoting.quoted_trades import Terms, quoted_trade, standard_cds
from riskcl.market.quoting.spot import carry_curves

_DATES_AT_ONCE = 512  # so that a block's terms stay in the cache
_MOST_STEPS = 60
_LARGEST_STEP = 0.5  # in rate x time: a longer Newton step can overshoot on a distressed curve
_TOLERANCE = 1e-13  # of the notional


def to_levels(quotes: Mapping[str, Quotes], market: Market, faults: Faults) -> dict[str, Curve]:
    """Each name's levels, pillar x date, with continuous rates; not finite where no curve fits the quotes.

    A discount curve is taken from `quotes`, date by date, or else from the market.
    """
    levels: dict[str, Curve] = {}
    # Issuers that quote the same CDS are solved together, as if each were one more date.
    alike: dict[object, list[Quotes]] = defaultdict(list)
    for own in quotes.values():
        alike[_family(own)].append(own)

    def needed_curve(name: str, place: str, own: Quotes, waiting: tuple[str, ...]) -> Curve | None:
        if name in waiting:
            faults.add(f"{place}, {name}, depends on {own.name} itself; remove one discount_curve")
        elif name in quotes:
            return resolve(quotes[name], waiting)
        elif isinstance(curve := market.quoted(name), Curve):
            return replace(curve, values=np.tile(curve.values[:, None], len(own.values)))
        else:
            faults.add(f"{place}, {name}, is not in the market{suggestion(name, [*quotes, *market.levels])}")
        return None

    def from_points(own: Quotes, known: Curve | None, waiting: tuple[str, ...]) -> Curve:
        pair, today = f"fx/{own.convention.pair}", market.valuation_date
        spot = next((quotes[name] for name in spellings(pair) if name in quotes), None)
        if spot is None:
            faults.add(f"the forward points of {own.name} need {pair} on the same dates; add it")
        elif known is not None and own.convention.points_currency(own.name):
            names = [name for name, _ in carry_curves(pair) if name != own.name and spot.convention.spot_days]
            found = {
                name: needed_curve(name, f"a curve for the spot_days of {pair}", own, waiting)
                for name in names
            }
            if len(curves := {name: curve for name, curve in found.items() if curve}) == len(names):
                return implied_curve(own, spot, known, curves, today)
        return Curve(own.times, np.zeros(own.values.T.shape))  # a stand-in, as a fault is on record

    def resolve(own: Quotes, waiting: tuple[str, ...]) -> Curve:
        if own.name not in levels:
            convention, waiting, discount = own.convention, (*waiting, own.name), None
            if convention.discount_curve is not None:
                place = f"the discount_curve of {own.name}"
                discount = needed_curve(f"rate/{convention.discount_curve}", place, own, waiting)
            if convention.quotes == "forward_points":
                levels[own.name] = from_points(own, discount, waiting)
            else:
                family = alike[_family(own)]
                solved = _levels_of_each(family, discount, market.valuation_date)
                levels.update(zip((each.name for each in family), solved, strict=True))
        return levels[own.name]

    return {name: resolve(own, ()) for name, own in quotes.items()}


def _family(quotes: Quotes) -> object:
    is_cds = quotes.convention.quotes in CDS_QUOTES
    return (quotes.convention, quotes.times.tobytes(), len(quotes.values)) if is_cds else quotes.name


def _levels_of_each(family: list[Quotes], discount: Curve | None, today: np.datetime64) -> list[Curve]:
    if len(family) == 1:
        return [_levels(family[0], discount, today)]
    together = replace(family[0], values=np.vstack([each.values for each in family]))
    curves = _levels(
        together, discount and replace(discount, values=np.tile(discount.values, len(family))), today
    )
    return [replace(curves, values=values) for values in np.hsplit(curves.values, len(family))]


def _levels(quotes: Quotes, discount: Curve | None, today: np.datetime64) -> Curve:
    convention = quotes.convention
    if convention.quotes in BOOTSTRAPPED:
        discount = discount or Curve(np.zeros(1), np.zeros((1, len(quotes.values))))
        if convention.quotes == "cds" and convention.coupon is not None:
            quotes = _upfronts(quotes, discount, today)
        return _bootstrap(quotes, discount, today)
    if convention.quotes == "discount_factor":
        values = from_discount_factors(quotes.values, quotes.times)
    else:
        values = to_continuous(quotes.values, convention.compounding, quotes.times)
    return convention.curve(quotes.times, values.T)


@dataclass(frozen=True)
class _Equation:
    """A trade's value is the sum of its amounts x exp(-rates @ own - discount rates @ discounting)."""

    fixed: Floats
    per_quote: Floats
    own: Floats  # pillar x term
    discounting: Floats  # discount pillar x term


def _first_guess(quotes: Quotes) -> Floats:
    convention, values = quotes.convention, quotes.values
    if convention.quotes == "cds_upfront":
        values = (convention.coupon or 0.0) + values / (quotes.times + 0.25)
    return values / (1 - convention.recovery if convention.quotes in CDS_QUOTES else 1)


def _trades(quotes: Quotes, discount: Curve, today: np.datetime64) -> list[Terms]:
    convention, dates = quotes.convention, dates_of(quotes.times, today)
    if convention.cds_model == "isda":
        cuts = piece_ends(discount.times, _first_guess(quotes).max() + discount.values.max(), today)
        return [standard_cds(convention, date, today, cuts) for date in dates]
    periods = (factor.period for factor in quotes.factors)
    return [quoted_trade(convention, date, today, own) for date, own in zip(dates, periods, strict=True)]


def _upfronts(spreads: Quotes, discount: Curve, today: np.datetime64) -> Quotes:
    """A quoted spread stands for the upfront on the flat hazard curve that has it as its par spread."""
    upfronts = Quotes(
        spreads.factors, spreads.values.copy(), replace(spreads.convention, quotes="cds_upfront")
    )
    for at, terms in enumerate(_trades(upfronts, discount, today)):
        flat = _bootstrap(
            Quotes([spreads.factors[at]], spreads.values[:, [at]], spreads.convention), discount, today
        )
        factors = np.exp(-_exponents(flat, terms.end) - _exponents(discount, terms.paid))
        upfronts.values[:, at] = -(factors @ terms.fixed) / (factors @ terms.per_quote)
    return upfronts


def _bootstrap(quotes: Quotes, discount: Curve, today: np.datetime64) -> Curve:
    """The curves on which every quoted trade is worth zero. Pillars lie at the trades' last payments."""
    convention, trades = quotes.convention, _trades(quotes, discount, today)
    times = np.sort([terms.last_time for terms in trades])  # a spot lag may carry a swap past a future
    if not (np.diff(times, prepend=0) > 0).all():  # two quotes have rolled onto one day
        return Curve(quotes.times, np.full(quotes.values.T.shape, np.nan))
    own = Curve(times, np.eye(len(times)), convention.is_log_linear)
    discounting = replace(discount, values=np.eye(len(discount.times)))
    equations = [
        _Equation(
            terms.fixed,
            terms.per_quote,
            _exponents(own, terms.end) - _exponents(own, terms.start),
            _exponents(discounting, terms.paid),
        )
        for terms in trades
    ]
    rates = _first_guess(quotes)
    with np.errstate(all="ignore"):
        for start in range(0, len(rates), _DATES_AT_ONCE):
            block = slice(start, start + _DATES_AT_ONCE)
            amounts = [
                (each.fixed + each.per_quote * quote[:, None])
                * np.exp(-discount.values.T[block] @ each.discounting)
                for each, quote in zip(equations, quotes.values[block].T, strict=True)
            ]
            rates[block] = _newton(equations, amounts, rates[block], times)
    return convention.curve(times, rates.T)


def _exponents(curve: Curve, times: Floats) -> Floats:
    return curve.at(times).T * times


def _newton(equations: list[_Equation], amounts: list[Floats], rates: Floats, times: Floats) -> Floats:
    """All pillars and dates at once: a few steps of whole arrays, where a search by pillar takes many."""
    values, slopes = np.empty_like(rates), np.empty((*rates.shape, len(times)))
    for _ in range(_MOST_STEPS):
        for row, (equation, amount) in enumerate(zip(equations, amounts, strict=True)):
            terms = amount * np.exp(-rates @ equation.own)
            values[:, row], slopes[:, row] = terms.sum(axis=1), -terms @ equation.own.T
        errors = np.abs(values).max(axis=1)
        is_open = (errors > _TOLERANCE) & (np.abs(np.linalg.slogdet(slopes)[1]) < np.inf)
        if not is_open.any():
            break
        step = np.linalg.solve(slopes[is_open], values[is_open, :, None])[..., 0]
        rates[is_open] -= np.clip(step, -_LARGEST_STEP / times, _LARGEST_STEP / times)
    return np.where((errors <= _TOLERANCE)[:, None], rates, np.nan)
