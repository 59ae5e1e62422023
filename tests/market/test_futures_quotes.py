"""Curves from futures and FRAs, against QuantLib's."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from tests.market_jobs import load, quotes_csv, refusal, shocks_of, write_config
from tests.oracle import ACT_365, TODAY, ql_date

MARKET = '[market]\nfile = "market.csv"\n[market.factors."rate/USD"]\ninterpolation = "log_linear"\n'
SWAPS = 'quotes = "swap"\ncalendar = "TARGET"\nspot_days = 2\ndeposits_to = "1M"\n'
STARTS = {"U25": "2025-09-17", "Z25": "2025-12-17", "H26": "2026-03-18", "M26": "2026-06-17"}
PRICES = {"U25": 96.05, "Z25": 96.32, "H26": 96.55}


def built(folder, settings, quotes):
    table = quotes_csv({f"rate/USD/{name}": value for name, value in quotes.items()})
    ql.Settings.instance().evaluationDate = ql_date(TODAY)
    return load(folder, MARKET + settings, market=table)[0].levels["rate/USD"]


def assert_same(curve, helpers):
    theirs = ql.PiecewiseLogLinearDiscount(ql_date(TODAY), helpers, ACT_365)
    assert curve.times == pytest.approx(theirs.times()[1:], abs=1e-12)
    assert np.exp(-curve.values * curve.times) == pytest.approx(theirs.data()[1:], abs=1e-11)


@pytest.mark.parametrize("volatility", [0, 0.012])
def test_deposits_fras_term_futures_and_swaps_give_quantlibs_curve(tmp_path, volatility):
    quotes = {"1M": 0.043, "1x4": 0.0421, **PRICES, "12X15": "3.4%", "2Y": 0.036}
    curve = built(tmp_path, f'{SWAPS}futures = "term"\nfutures_volatility = {volatility}\n', quotes)
    calendar, roll, basis = ql.TARGET(), ql.ModifiedFollowing, ql.Actual360()
    index = ql.IborIndex("term", ql.Period("3M"), 2, ql.EURCurrency(), calendar, roll, False, basis)
    helpers = [
        ql.DepositRateHelper(0.043, ql.Period("1M"), 2, calendar, roll, False, basis),
        ql.FraRateHelper(0.0421, 1, index),
        ql.FraRateHelper(0.034, 12, index),
        ql.SwapRateHelper(0.036, ql.Period("2Y"), calendar, ql.Annual, roll, basis, index),
    ]
    for name, price in PRICES.items():
        start = ql_date(STARTS[name])
        times = [ACT_365.yearFraction(ql_date(TODAY), date) for date in (start, index.maturityDate(start))]
        # Its bias is for rates that accrue as the curve's time does.
        bias = ql.HullWhite.convexityBias(100 - (100 - price) * 365 / 360, *times, volatility, 1e-7)
        helpers.append(ql.FuturesRateHelper(price, start, index, bias * 360 / 365))
    assert_same(curve, helpers)


def test_overnight_futures_give_quantlibs_curve(tmp_path):
    settings = 'quotes = "deposit"\ncalendar = "US-SOFR"\nfutures = "overnight"\n'
    curve = built(tmp_path, settings, {"N25-1M": 95.68, "U25-1M": "95.8%", **PRICES})
    helpers = [ql.SofrFutureRateHelper(95.68, 7, 2025, ql.Monthly)]
    helpers += [ql.SofrFutureRateHelper(95.8, 9, 2025, ql.Monthly)]
    for name, price in PRICES.items():
        start = ql_date(STARTS[name])
        helpers.append(ql.SofrFutureRateHelper(price, start.month(), start.year(), ql.Quarterly))
    assert_same(curve, helpers)


@pytest.mark.parametrize(("name", "days"), [("M26", 91), ("M26-1M", 30)])
def test_an_overnight_futures_convexity_is_that_of_ho_and_lees_short_rate(tmp_path, name, days):
    settings = 'quotes = "deposit"\nfutures = "overnight"\nfutures_volatility = "150bp"\n'
    curve = built(tmp_path, settings, {name: 96})
    start = (ql_date(STARTS[name] if days == 91 else "2026-06-01") - ql_date(TODAY)) / 365
    time = start + (np.arange(2000) + 0.5) / 2000 * days / 365
    mean = (curve.values[0] + 0.015**2 * time**2 / 2).mean() * days / 365
    variance = 0.015**2 * np.minimum.outer(time, time).mean() * (days / 365) ** 2
    interest = np.expm1(mean + variance / 2) if days == 91 else mean
    # A month's days earn simple interest, which adds 0.04 squared over 720 a day, and more at weekends.
    assert interest * 360 / days == pytest.approx(0.04, abs=1e-10 if days == 91 else 5e-6)


def test_a_future_and_a_fra_move_with_their_own_quotes_alone(tmp_path):
    quotes = {f"rate/USD/{name}": value for name, value in {"1M": 0.043, **PRICES, "12x15": 0.034}.items()}
    future = {"id": "future", "type": "rate_future", "quantity": 10, "multiplier": 2500, "index_tenor": "3M"}
    future |= {"start_date": STARTS["Z25"], "strike": PRICES["Z25"]}
    fra = {"id": "fra", "type": "fra", "quantity": 1e6, "start_date": "2026-07-02", "maturity": "2026-10-02"}
    trades = pd.DataFrame([future, fra | {"fixed_rate": 0.034}]).assign(calendar="TARGET")
    sections = f'{MARKET}{SWAPS}futures = "term"\n'
    engine = riskcl.Engine.from_config(
        write_config(tmp_path, sections, market=quotes_csv(quotes), portfolio=trades), precision="double"
    )
    assert engine.base_values.tolist() == pytest.approx([0, 0], abs=1e-6)
    found = engine.sensitivities("instrument", quotes=True).stack()
    expected = {("rate/USD/Z25", "future"): -250, ("rate/USD/12x15", "fra"): 100 * 92 / 360 * 0.955}
    assert found[found.abs() > 1e-4].to_dict() == pytest.approx(expected, rel=3e-3)


def test_a_history_of_prices_moves_the_curve_as_its_rates_do(tmp_path):
    history = pd.DataFrame({"date": ["2025-06-27", "2025-06-30"], "rate/USD/Z25": [96.4, 96.3]})
    sections = """[[market.history]]
    file = "history.csv"
    [market.factors."rate/USD"]
    quotes = "deposit"
    futures = "overnight"
    [scenarios]
    source = "historical"
    """
    market, scenarios = load(tmp_path, sections, history=history)
    before, after = np.log1p(np.array([0.036, 0.037]) * 91 / 360) * 365 / 91
    assert market.levels["rate/USD"].values == pytest.approx([after], abs=1e-12)
    assert shocks_of(scenarios)["rate/USD/Z25"].tolist() == pytest.approx([after - before], abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "quotes", "words"),
    [
        ("", {"3x6": 0.04}, 'give its curve quotes = "swap" or "deposit"'),
        (SWAPS, {"Z25": 96}, 'give its curve futures = "term" or "overnight"'),
        (SWAPS + 'futures = "term"', {"Z25": 0.04}, "is not the price of a future"),
        (SWAPS + 'futures = "term"', {"M25": 96}, "period began on 2025-06-18"),
        (SWAPS + 'futures = "term"', {"Z25-1M": 96}, "monthly average of an overnight rate"),
        (SWAPS, {"Z5": 96}, "a future like Z25"),
        (SWAPS, {"6M": 0.04, "3x6": 0.04}, "repeats row 2"),
    ],
)
def test_quotes_that_cannot_be_read_are_refused(tmp_path, settings, quotes, words):
    table = quotes_csv({f"rate/USD/{name}": value for name, value in quotes.items()})
    assert words in refusal(tmp_path, MARKET + settings, market=table)
