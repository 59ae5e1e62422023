"""Each curve reprices its quotes: in QuantLib, and as our own products."""

import json

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from tests.market_jobs import load, quotes_csv, write_config
from tests.oracle import ACT_365, ql_date

MARKET = '[market]\nfile = "market.csv"\n'
TENORS = ["3M", "6M", "1Y", "18M", "2Y", "5Y", "10Y", "30Y"]
DATES = ["2025-06-30", "2024-08-29", "2025-01-15"]


def random_quotes(name, seed, level=0.03, tenors=TENORS):
    values = level + np.random.default_rng(seed).normal(0, 0.002, len(tenors)).cumsum()
    return {f"{name}/{tenor}": value for tenor, value in zip(tenors, values.round(6), strict=True)}


def maturity(today, factor):
    return ql_date(today) + ql.Period(factor.split("/")[2])


def their_curve(curve, today):
    """Ours, rebuilt from its pillars alone."""
    dates = [ql_date(today) + round(365 * time) for time in (0, *curve.times, 60)]
    rates = [curve.values[0], *curve.values, curve.values[-1]]
    return ql.YieldTermStructureHandle(ql.ZeroCurve(dates, rates, ACT_365))


def base_values(folder, sections, quotes, trades, today):
    config = write_config(
        folder, sections, today=today, market=quotes_csv(quotes), portfolio=pd.DataFrame(trades)
    )
    return riskcl.Engine.from_config(config).base_values


@pytest.mark.parametrize("today", DATES)
@pytest.mark.parametrize("interpolation", ["linear", "log_linear"])
@pytest.mark.parametrize(("level", "frequency"), [(-0.004, 1), (0.04, 2), (0.2, 4)])
def test_par_bonds_are_worth_par(tmp_path, today, interpolation, level, frequency):
    quotes = random_quotes("rate/USD", 1, level)
    bonds = [
        {"id": factor, "type": "bond", "quantity": 1, "start_date": today, "coupon": coupon}
        | {"maturity": maturity(today, factor).ISO(), "frequency": frequency}
        for factor, coupon in quotes.items()
    ]
    settings = f'quotes = "par_yield"\nfrequency = {frequency}\ninterpolation = "{interpolation}"'
    values = base_values(tmp_path, f'{MARKET}[market.factors."rate/USD"]\n{settings}', quotes, bonds, today)
    np.testing.assert_allclose(values, 1, atol=1e-12, rtol=0)


@pytest.mark.parametrize("today", DATES[1:])
def test_deposits_and_swaps_on_two_curves_reprice_in_quantlib(tmp_path, today):
    quotes = random_quotes("rate/OIS", 2) | random_quotes("rate/EUR", 3, 0.033)
    sections = f"""{MARKET}
    [market.factors."rate/EUR"]
    quotes = "swap"
    discount_curve = "OIS"
    day_count = "30E/360"
    float_frequency = 2
    deposits_to = "6M"
    calendar = "TARGET"
    spot_days = 2
    [market.factors."rate/OIS"]
    quotes = "swap"
    calendar = "TARGET"
    spot_days = 2
    """
    market, _ = load(tmp_path, sections, market=quotes_csv(quotes), today=today)
    ql.Settings.instance().evaluationDate = ql_date(today)
    curves = {name: their_curve(curve, today) for name, curve in market.levels.items()}
    calendar, roll = ql.TARGET(), ql.ModifiedFollowing
    spot = calendar.advance(ql_date(today), 2, ql.Days)
    for factor, quote in quotes.items():
        name, tenor = factor.rsplit("/", 1)
        period = ql.Period(tenor)
        index = ql.IborIndex(
            "any", period, 2, ql.EURCurrency(), calendar, roll, False, ql.Actual360(), curves[name]
        )
        if name == "rate/EUR" and tenor in ("3M", "6M"):
            assert index.fixing(ql_date(today), True) == pytest.approx(quote, abs=1e-11)
            continue
        fixed, floating = (
            ql.Schedule(
                spot, spot + period, ql.Period(step), calendar, roll, roll, ql.DateGeneration.Backward, False
            )
            for step in ("1Y", "6M")
        )
        basis = ql.Thirty360(ql.Thirty360.European) if name == "rate/EUR" else ql.Actual360()
        swap = ql.VanillaSwap(ql.Swap.Payer, 1, fixed, quote, basis, floating, index, 0, ql.Actual360())
        swap.setPricingEngine(ql.DiscountingSwapEngine(curves["rate/OIS"]))
        assert swap.fairRate() == pytest.approx(quote, abs=1e-11), factor


def test_a_curve_with_a_spot_lag_is_quantlibs(tmp_path):
    """On a Thursday the spot date is four days off, which is most of the way to the next weekly quote."""
    quotes = random_quotes("rate/EUR", 7, tenors=["1D", "1W", "2W", "3W", "1M", "3M"])
    settings = 'quotes = "deposit"\ninterpolation = "log_linear"\ncalendar = "TARGET"\nspot_days = 2'
    sections = f'{MARKET}[market.factors."rate/EUR"]\n{settings}'
    market, _ = load(tmp_path, sections, market=quotes_csv(quotes), today="2025-06-05")
    ql.Settings.instance().evaluationDate = today = ql_date("2025-06-05")
    terms = ql.TARGET(), ql.ModifiedFollowing, False, ql.Actual360()
    helpers = [
        ql.DepositRateHelper(quote, ql.Period(factor[9:]), 0 if factor.endswith("1D") else 2, *terms)
        for factor, quote in quotes.items()
    ]
    theirs, times = ql.PiecewiseLogLinearDiscount(today, helpers, ACT_365), np.arange(1, 90) / 365
    ours = np.exp(-market.levels["rate/EUR"].at(times) * times)
    np.testing.assert_allclose(ours, [theirs.discount(time) for time in times], rtol=1e-11)


def test_deposits(tmp_path):
    sections = f'{MARKET}[market.factors."rate/GBP"]\nquotes = "deposit"\nday_count = "act/365f"'
    market, _ = load(tmp_path, sections, market=quotes_csv({"rate/GBP/1D": 0.04, "rate/GBP/1Y": 0.05}))
    np.testing.assert_allclose(market.levels["rate/GBP"].values, [365 * np.log1p(0.04 / 365), np.log(1.05)])


@pytest.mark.parametrize("today", DATES)
def test_our_swaps_are_worth_zero_at_their_quotes(tmp_path, today):
    quotes = random_quotes("rate/USD", 4) | random_quotes("rate/USD-3M", 5, 0.032)
    sections = f"""{MARKET}[market.factors]
    "rate/USD-3M" = {{ quotes = "swap", discount_curve = "USD", frequency = 2, day_count = "30/360" }}
    "rate/*" = {{ quotes = "swap", frequency = 2, day_count = "30/360" }}
    """
    swaps = [
        {
            "id": factor,
            "type": "swap",
            "quantity": 1,
            "start_date": today,
            "maturity": maturity(today, factor).ISO(),
        }
        | {"pay_fixed_rate": rate, "pay_frequency": 2, "pay_day_count": "30/360", "fixing_lag": 0}
        | {"receive_index": factor.split("/")[1], "receive_frequency": 4, "receive_day_count": "ACT/360"}
        for factor, rate in quotes.items()
    ]
    np.testing.assert_allclose(base_values(tmp_path, sections, quotes, swaps, today), 0, atol=1e-12)


@pytest.mark.parametrize("today", DATES)
@pytest.mark.parametrize(("spread", "recovery"), [(0.012, 0.4), (0.35, 0.25)])
def test_our_credit_default_swaps_are_worth_zero_at_their_spreads(tmp_path, today, spread, recovery):
    tenors = ["2M", "6M", "1Y", "3Y", "5Y", "10Y"]
    spreads = {f"hazard/ACME/{tenor}": spread + 0.001 * step for step, tenor in enumerate(tenors)}
    sections = (
        f'{MARKET}[market.factors."hazard/*"]\nquotes = "cds"\ndiscount_curve = "USD"\nrecovery = {recovery}'
    )
    swaps = [
        {"id": factor, "type": "cds", "quantity": 1, "issuer": "ACME", "start_date": today, "coupon": coupon}
        | {"maturity": maturity(today, factor).ISO(), "recovery": recovery}
        for factor, coupon in spreads.items()
    ]
    values = base_values(tmp_path, sections, spreads | random_quotes("rate/USD", 6), swaps, today)
    np.testing.assert_allclose(values, 0, atol=1e-12)


def test_issuers_that_are_solved_together_get_the_curves_that_they_get_alone(tmp_path):
    sections = f"""{MARKET}[market.factors]
    "hazard/?0" = {{ quotes = "cds", discount_curve = "USD", recovery = 0.25 }}
    "hazard/*" = {{ quotes = "cds", discount_curve = "USD" }}
    """
    rates = random_quotes("rate/USD", 6)
    issuers = {
        name: {
            f"hazard/{name}/{years}Y": 0.01 * (number + 1) + years / 1000 for years in (1, 3, 5 + number // 4)
        }
        for number, name in enumerate(["A0", "A1", "B0", "B1", "C1"])
    }
    everyone = {factor: spread for quotes in issuers.values() for factor, spread in quotes.items()}
    together, _ = load(tmp_path, sections, market=quotes_csv(rates | everyone))
    for name, quotes in issuers.items():
        recovery = 0.25 if name.endswith("0") else 0.4
        own = f'{MARKET}[market.factors."hazard/*"]\nquotes = "cds"\ndiscount_curve = "USD"\n'
        own += f"recovery = {recovery}"
        alone, _ = load(tmp_path, own, market=quotes_csv(rates | quotes))
        found, expected = (market.levels[f"hazard/{name}"] for market in (together, alone))
        np.testing.assert_allclose([found.times, found.values], [expected.times, expected.values], rtol=1e-12)


def test_a_quoted_credit_default_swap_keeps_its_weekend_maturity(tmp_path):
    keys = 'quotes = "cds"\ndiscount_curve = "USD"\ncalendar = "TARGET"'
    swap = {"id": "X", "type": "cds", "quantity": 1, "issuer": "A", "coupon": 0.05, "calendar": "TARGET"}
    swap |= {"start_date": "2025-06-20", "maturity": "2026-06-20"}
    quotes, sections = {"rate/USD": 0.04, "hazard/A/1Y": 0.05}, f'{MARKET}[market.factors."hazard/A"]\n{keys}'
    assert base_values(tmp_path, sections, quotes, [swap], "2025-06-20")["X"] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "terms", [{"day_count": "ACT/365 Canadian"}, {"day_count": "30/360", "equal_coupons": True}]
)
def test_par_bonds_take_a_bonds_coupon_conventions(tmp_path, terms):
    quotes, today = random_quotes("rate/USD", 8), "2024-08-29"
    bonds = [
        {"id": factor, "type": "bond", "quantity": 1, "start_date": today, "coupon": coupon}
        | {"maturity": maturity(today, factor).ISO(), **terms}
        for factor, coupon in quotes.items()
    ]
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in terms.items())
    sections = f'{MARKET}[market.factors."rate/USD"]\nquotes = "par_yield"\n{keys}'
    np.testing.assert_allclose(base_values(tmp_path, sections, quotes, bonds, today), 1, atol=1e-12, rtol=0)
