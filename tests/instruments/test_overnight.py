"""Lookbacks, lockouts and simple averages, in every product that takes an overnight rate."""

import datetime
from itertools import product

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from tests.instruments.rates_oracle import (
    CALENDARS,
    FACTORS,
    FIXINGS,
    LEVELS,
    FloatingCoupons,
    QuantLibBond,
    coupons_of,
    noted,
    pick,
    random_date,
    random_holding,
)
from tests.oracle import ACCURACY, TODAY, Scenario, assert_matches, engine_of, ql_date, random_shocks

CONVENTIONS = [
    {"fixing_lag": lag, "observation_shift": shift, "lockout_days": lockout, "averaging": averaging}
    for (lag, shift), lockout, averaging in product(
        [(0, "yes"), (2, "no"), (5, "no"), (2, "yes")], [0, 3], ["compound", "simple"]
    )
]
IN_QUANTLIB = [
    each
    for each in CONVENTIONS
    if each["averaging"] == "compound" or each["fixing_lag"] + each["lockout_days"] == 0
]
SHOCKS = 2 * random_shocks(FACTORS, 3, seed=5)


def random_leg(random, convention, start=None):
    start = ql_date(start or random_date(random, -200, 30))
    calendar = pick(random, ["TARGET", "UK", "JP", "US-SOFR"])
    return {
        **convention,
        **{"index": "NIGHT", "index_tenor": "ON", "calendar": calendar, "accrual_dates": "adjusted"},
        **{"roll": "modified_following", "frequency": pick(random, [1, 2, 4, 12])},
        "day_count": pick(random, ["ACT/360", "ACT/365F"]),
        "start_date": (start - 15).ISO(),
        "maturity": (start + ql.Period(pick(random, [1, 2, 4]), ql.Years)).ISO(),
    }


def rate_of(coupon, leg):
    """Where QuantLib has no simple average, it still gives the days and their fixings."""
    if leg["averaging"] == "compound":
        return coupon.rate()
    return np.average(coupon.indexFixings(), weights=coupon.dt())


def annuities_of(coupons, curve):
    return np.array([coupon.accrualPeriod() * curve.discount(coupon.date()) for coupon in coupons])


def unpaid(leg, floating):
    return [each for each in coupons_of(leg, [], "margin", floating) if each.date() > ql_date(TODAY)]


def test_random_notes_match_quantlib(precision):
    random = np.random.default_rng(1)
    rows = [
        random_holding(random, number, "floating_rate_note")
        | random_leg(random, convention)
        | {"margin": 0.004, "payment_lag": pick(random, [0, 2]), "settlement_days": 1}
        | pick(random, [{}, {"price": 99.5}])
        for number, convention in enumerate(3 * IN_QUANTLIB)
    ]
    notes, engine = [QuantLibBond(row) for row in rows], engine_of(rows, LEVELS, precision, fixings=FIXINGS)
    accrued = noted(engine, "accrued interest per 100")
    np.testing.assert_allclose(accrued, [each.accrued for each in notes], atol=1e-10)
    assert_matches(engine, LEVELS, SHOCKS, lambda s: [each.value(s) for each in notes], ACCURACY[precision])


def test_each_leg_of_a_swap_has_its_own_convention(precision):
    random, rows, legs = np.random.default_rng(2), [], []
    Scenario(LEVELS, {})
    for number, pair in enumerate(zip(CONVENTIONS, CONVENTIONS[::-1], strict=True)):
        shared = random_leg(random, {}) | {"id": f"S{number}"}
        row = {**shared, "type": "swap", "quantity": 1}
        for side, convention in zip(("pay_", "receive_"), pair, strict=True):
            own = convention | {term: shared[term] for term in ("index", "index_tenor")}
            row |= {side + term: value for term, value in own.items()}
            floating = FloatingCoupons(shared | convention)
            legs.append((floating, unpaid(shared, floating)))
        rows.append({term: value for term, value in row.items() if not term.startswith("index")})

    def value_all(scenario):
        for floating, _ in legs:
            floating.curve.linkTo(scenario.curve("rate/NIGHT").currentLink())
        curve = scenario.curve("rate/USD")
        values = np.array(
            [annuities_of(flows, curve) @ [rate_of(flow, own.row) for flow in flows] for own, flows in legs]
        )
        return [(value, 1) for value in values[1::2] - values[::2]]

    engine = engine_of(rows, LEVELS, precision, fixings=FIXINGS)
    assert_matches(engine, LEVELS, SHOCKS, value_all, ACCURACY[precision])


def test_single_precision_holds_over_thirty_years_of_days():
    dates = {
        "start_date": "2025-07-15",
        "maturity": "2055-07-15",
        "type": "floating_rate_note",
        "quantity": 1,
    }
    random = np.random.default_rng(3)
    rows = [random_leg(random, each) | dates | {"id": number} for number, each in enumerate(CONVENTIONS)]
    shocks = 2 * random_shocks(FACTORS, 20, seed=6)
    single, double = (engine_of(rows, LEVELS, precision) for precision in ("single", "double"))
    exact = double.revalue(shocks)
    size = double.base_values + exact.clip(lower=0)
    assert ((single.revalue(shocks) - exact).abs() / size).max().max() < ACCURACY["single"]


@pytest.mark.parametrize("kind", ["cap", "swaption"])
def test_options_are_on_quantlibs_forwards(kind):
    """The first trade has no daily convention, and the caps have begun."""
    random, strike, volatility, today = np.random.default_rng(4), 0.005, 0.008, ql_date(TODAY)
    Scenario(LEVELS, {})
    start = None if kind == "cap" else "2026-03-31"
    legs = [random_leg(random, each, start) | {"id": number} for number, each in enumerate(CONVENTIONS)]
    rows = [leg | {"type": kind, "quantity": 1, "strike": strike, "volatility": volatility} for leg in legs]
    for row in rows if kind == "swaption" else ():
        row |= {"expiry": "2026-03-02", "side": "payer"}
        for term in ("frequency", "day_count"):
            row |= dict.fromkeys([f"fixed_{term}", f"float_{term}"], row.pop(term))
    floating = [FloatingCoupons(leg) for leg in legs]
    coupons = [unpaid(leg, own) for leg, own in zip(legs, floating, strict=True)]

    def call(forward, years):
        return ql.bachelierBlackFormula(ql.Option.Call, strike, forward, volatility * np.sqrt(years))

    def caplet(coupon, leg):
        calendar = CALENDARS[leg["calendar"]]
        first, last = coupon.fixingDates()[0], calendar.advance(coupon.fixingDates()[-1], 1, ql.Days)
        begins, ends = max(first - today, 0), max(last - today, 0)
        return call(rate_of(coupon, leg), (begins + (ends - begins) ** 3 / (3 * (last - first) ** 2)) / 365)

    def value_all(scenario):
        curve, values = scenario.curve("rate/USD"), []
        for leg, own, flows in zip(legs, floating, coupons, strict=True):
            own.curve.linkTo(scenario.curve("rate/NIGHT").currentLink())
            annuities = annuities_of(flows, curve)
            if kind == "cap":
                values.append(annuities @ [caplet(flow, leg) for flow in flows])
            else:
                forward = annuities @ [rate_of(flow, leg) for flow in flows] / annuities.sum()
                values.append(annuities.sum() * call(forward, (ql_date("2026-03-02") - today) / 365))
        return [(value, 1) for value in values]

    assert_matches(engine_of(rows, LEVELS, fixings=FIXINGS), LEVELS, SHOCKS, value_all, ACCURACY["double"])


def test_the_arrcs_lookback_without_an_observation_shift():
    """The ARRC's worked example, as quoted in QuantLib's pull request 1985."""
    days = pd.bdate_range("2019-06-24", "2019-07-05").drop("2019-07-04")
    rates = np.array([2.39, 2.41, 2.43, 2.42, 2.50, 2.42, 2.51, 2.56, 2.59]) / 100
    note = {"id": "x", "type": "floating_rate_note", "quantity": 1e8, "frequency": 12, "calendar": "US-SOFR"}
    note |= {"start_date": "2019-07-01", "maturity": "2019-07-15", "index": "SOFR", "index_tenor": "ON"}
    note |= {"projection_curve": "USD", "fixing_lag": 5, "observation_shift": "no"}
    fixings = pd.DataFrame({"index": "SOFR", "date": days, "value": rates})
    engine = engine_of([note], {"rate/USD": 0.0}, today=datetime.date(2019, 7, 12), fixings=fixings)
    assert noted(engine, "current coupon rate")["x"] == pytest.approx(0.024781644454, abs=5e-13)
    assert engine.base_values["x"] - 1e8 == pytest.approx(96_373.06, abs=0.005)


NOTE = {"id": "F1", "type": "floating_rate_note", "quantity": 1, "frequency": 4, "maturity": "2025-07-02"}
NOTE |= {"index": "NIGHT", "index_tenor": "ON"}


def test_a_locked_coupon_needs_no_later_fixing_and_takes_no_shock():
    engine = engine_of([NOTE | {"lockout_days": 4}], LEVELS, fixings=FIXINGS[FIXINGS.date <= "2025-06-25"])
    assert engine.revalue(pd.DataFrame({"rate/NIGHT": [0.05]})).iloc[0, 0] == 0


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"averaging": "simple"}, "needs the fixing of NIGHT on 2025-06-03"),
        ({"lockout_days": 2, "index_tenor": "3M"}, "'lockout_days'.*is for an overnight rate"),
        ({"averaging": "geometric"}, "use one of compound, simple"),
    ],
)
def test_bad_terms_are_named(terms, words):
    with pytest.raises(riskcl.InputError, match=f"id F1.*{words}"):
        engine_of([NOTE | terms], LEVELS, fixings=FIXINGS[FIXINGS.date != "2025-06-03"])


def test_a_lookback_column_is_led_to_its_term_and_not_to_a_lockout():
    with pytest.raises(riskcl.InputError, match="a lookback is fixing_lag"):
        engine_of([NOTE | {"Lookback Days": 5}], LEVELS, fixings=FIXINGS)
