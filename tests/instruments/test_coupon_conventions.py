"""Canadian accrual, equal coupons and ex-dividend periods in calendar days."""

import datetime

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from tests.instruments.rates_oracle import noted
from tests.oracle import engine_of, ql_date

NO_RATES = {"rate/USD": 0.0}
CANADIAN = {"maturity": "2020-01-27", "coupon": "6.75%", "day_count": "ACT/365 Canadian"}
EQUAL = {"maturity": "2030-08-31", "coupon": "6%", "day_count": "30/360", "equal_coupons": "yes"}
AUSTRALIAN = {"maturity": "2029-04-21", "coupon": "3.25%", "calendar": "AU", "ex_dividend_calendar_days": 7}


def bond(today, levels=NO_RATES, fixings=None, **terms):
    row = {"id": "B", "type": "bond", "quantity": 100, **terms}
    return engine_of([row], levels, today=datetime.date.fromisoformat(today), fixings=fixings)


def accrued(today, **terms):
    return noted(bond(today, **terms), "accrued interest per 100")["B"]


def coupons(today, **terms):
    """With no rates, the present values are the amounts."""
    return bond(today, **terms)._portfolio.book.legs[0].value[:-1]


@pytest.mark.parametrize(("today", "published"), [("2016-01-26", 3.356507), ("2015-12-15", 2.607534)])
def test_canadian_accrual_is_bloombergs(today, published):
    """The figures are from QuantLib's issue 79."""
    assert accrued(today, **CANADIAN) == pytest.approx(published, abs=5e-7)
    np.testing.assert_allclose(coupons(today, **CANADIAN), 3.375, rtol=1e-14)


def test_canadian_stubs_count_against_their_regular_periods():
    short, long = (
        coupons("2015-07-01", **CANADIAN, start_date="2015-07-28", first_coupon_date=first)[0]
        for first in ("2016-01-27", "2016-07-27")
    )
    start, end = ql_date("2015-07-27"), ql_date("2016-01-27")
    expected = 6.75 * ql.Actual365Fixed(ql.Actual365Fixed.Canadian).yearFraction(start + 1, end, start, end)
    assert (short, long) == pytest.approx((expected, expected + 3.375), rel=1e-14)


@pytest.mark.parametrize("day_count", ["30/360", "30/360 US", "ACT/365F"])
def test_equal_coupons_leave_the_day_count_to_accrual_and_stubs(day_count):
    """The bond is that of FinancePy's issue 232."""
    terms = EQUAL | {"day_count": day_count}
    np.testing.assert_allclose(coupons("2025-03-15", **terms), 3, rtol=1e-14)
    by_day_count = terms | {"equal_coupons": "no"}
    assert accrued("2025-03-15", **terms) == accrued("2025-03-15", **by_day_count)
    stub, plain_stub = (
        coupons("2025-03-15", **each, start_date="2025-03-10") for each in (terms, by_day_count)
    )
    assert stub[0] == plain_stub[0] < 3


def test_a_coupon_that_waits_for_its_payment_has_accrued_in_full():
    assert accrued("2025-08-31", **EQUAL, payment_lag=3) == pytest.approx(3, rel=1e-14)


SWAP = {"type": "swap", "frequency": 2, "receive_fixed_rate": "6%", "pay_fixed_rate": 0}
SWAPTION = {"type": "swaption", "side": "receiver", "expiry": "2025-08-28", "start_date": "2025-08-31"}
SWAPTION |= {"fixed_frequency": 2, "float_frequency": 4, "float_day_count": "ACT/360", "strike": "6%"}
CALLABLE = {"type": "callable_bond", "coupon": "6%", "puttable_from": "2027-02-28"}


@pytest.mark.parametrize(
    ("terms", "prefix"),
    [
        (SWAP, "receive_"),
        (SWAPTION | {"volatility": 0.01}, "fixed_"),
        (CALLABLE | {"mean_reversion": 0.03, "volatility": 0.01}, ""),
        ({"type": "inflation_bond", "coupon": "6%", "index": "CPI", "base_index": 100}, ""),
    ],
)
def test_every_fixed_leg_takes_both_conventions(terms, prefix):
    """On a coupon date, equal coupons are those of ACT/ACT ICMA."""
    levels = {"rate/USD": 0.05, "inflation/CPI": 0.02}
    months = pd.date_range("2024-06-01", periods=8, freq="MS")
    terms = terms | {
        "maturity": "2030-08-31",
        "fixings": pd.DataFrame({"index": "CPI", "date": months, "value": 110}),
    }
    terms |= {"pay_day_count": "ACT/360"} if terms["type"] == "swap" else {}

    def value(**own):
        own = {prefix + term: value for term, value in own.items()}
        return bond("2025-02-28", levels, **terms, **own).base_values["B"]

    expected = pytest.approx(value(day_count="ACT/ACT ICMA"), rel=1e-13)
    assert value(day_count="30/360", equal_coupons="yes") == expected
    assert value(day_count="ACT/365 Canadian") == expected
    assert value(day_count="30/360") != expected


def test_seven_calendar_days_ex_dividend_over_easter():
    """The coupon date is Easter Monday, and the period has 182 days."""
    assert accrued("2025-04-11", **AUSTRALIAN) == pytest.approx(1.535714, abs=5e-7)
    assert accrued("2025-04-13", **AUSTRALIAN) == pytest.approx(1.625 * 174 / 182)
    assert accrued("2025-04-14", **AUSTRALIAN) == pytest.approx(-1.625 * 7 / 182)
    before, after = (bond(today, **AUSTRALIAN).base_values["B"] for today in ("2025-04-13", "2025-04-14"))
    assert before - after == pytest.approx(1.625)


def test_two_kinds_of_ex_dividend_days_are_refused():
    with pytest.raises(riskcl.InputError, match=r"id B.*counts business days; keep one"):
        bond("2025-04-11", **AUSTRALIAN, ex_dividend_days=5)
