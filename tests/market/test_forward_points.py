"""Curves from FX forward points value forwards at those points to zero."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from tests.market_jobs import load, quotes_csv, refusal, shocks_of, write_config
from tests.oracle import ql_date

MARKET = '[market]\nfile = "market.csv"\n[market.factors]\n'
FORWARD = {"id": "x", "type": "fx_forward", "quantity": 1e7, "underlying": "USDJPY"}


def points_entry(name, known, pair="USDJPY", more=""):
    keys = f'quotes = "forward_points", pair = "{pair}", discount_curve = "{known}"{more}'
    return f'"rate/{name}" = {{ {keys} }}\n'


def values(folder, sections, quotes, trades, today):
    tables = {"market": quotes_csv(quotes), "portfolio": pd.DataFrame(trades)}
    return riskcl.Engine.from_config(
        write_config(folder, MARKET + sections, today, "JPY", **tables)
    ).base_values


def test_a_forward_at_the_quoted_points_is_worth_zero(tmp_path):
    """The quotes are from rateslib's issue 707."""
    spot = 'calendar = "US+JP", spot_days = 2'
    sections = f"""{points_entry("JPY-FX", "USD")}
    "rate/USD" = {{ quotes = "swap", {spot} }}
    "rate/JPY" = {{ quotes = "swap", day_count = "ACT/365F", {spot} }}
    "fx/USDJPY" = {{ {spot} }}
    """
    quotes = {
        "rate/USD/1Y": "4.10933%",
        "rate/JPY/1Y": "0.69625%",
        "fx/USDJPY": 149,
        "rate/JPY-FX/1Y": -546.30,
    }
    trade = FORWARD | {"strike": 143.537, "maturity": "2026-03-24", "discount_curve": "JPY-FX"}
    assert values(tmp_path, sections, quotes, [trade], "2025-03-19")["x"] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("today", ["2025-03-19", "2025-02-26"])  # the second's spot date ends its month
@pytest.mark.parametrize("name", ["JPY", "JPY-FX", "USD", "USD-FX"])
@pytest.mark.parametrize(("spot_days", "is_inverted"), [(2, False), (2, True), (0, False)])
def test_either_currency_may_be_implied(tmp_path, today, name, spot_days, is_inverted):
    points = {"1W": -11.64, "1M": -53.23, "9M": -423.82, "2Y": -982.64}
    known, column = ("USD", "discount_curve") if "JPY" in name else ("JPY", "foreign_curve")
    pair, level = ("JPYUSD", 1 / 149) if is_inverted else ("USDJPY", 149)
    quotes = {"rate/USD/1M": 0.043, "rate/USD/2Y": 0.039, "rate/JPY/1M": 0.005, "rate/JPY/2Y": 0.009}
    quotes = {factor: value for factor, value in quotes.items() if factor.split("/")[1] != name}
    quotes |= {f"fx/{pair}": level} | {f"rate/{name}/{tenor}": value for tenor, value in points.items()}
    sections = points_entry(name, known) + f'"fx/*" = {{ calendar = "JP", spot_days = {spot_days} }}'
    spot = ql.Japan().advance(ql_date(today), spot_days, ql.Days)
    trades = [
        FORWARD
        | {"id": tenor, "strike": 149 + value / 100, column: name}
        | {"maturity": ql.Japan().advance(spot, ql.Period(tenor), ql.ModifiedFollowing, True).ISO()}
        for tenor, value in (points | {"0D": 0}).items()
    ]
    np.testing.assert_allclose(values(tmp_path, sections, quotes, trades, today), 0, atol=1e-5)


def test_a_history_of_points_moves_the_implied_curve(tmp_path):
    history = "date,fx/EURUSD,rate/USD,rate/EUR/1Y\n2025-06-27,1.1,0.04,200\n2025-06-30,1.2,0.04,300\n"
    sections = f"""[[market.history]]\nfile = "history.csv"\n[market.factors]
    {points_entry("EUR", "USD", "EURUSD")}[scenarios]\nsource = "historical"\nhorizon = 1\n"""
    shocks = shocks_of(load(tmp_path, sections, history=history)[1])
    assert shocks["rate/EUR/1Y"].tolist() == pytest.approx([np.log(1.12 / 1.1) - np.log(1.23 / 1.2)])


@pytest.mark.parametrize(
    ("entry", "quotes", "words"),
    [
        (points_entry("X", "USD", "USDHUF"), {}, "USDHUF needs a pip"),
        (points_entry("X", "USD"), {}, "need fx/USDJPY"),
        (points_entry("X", "SOFR"), {"fx/USDJPY": 149, "rate/SOFR": 0.04}, "say which, as in currency ="),
        (points_entry("X", "USD", more=", pip = 1"), {"fx/USDJPY": 149}, "no curve fits"),
        ("", {"fx/USDJPY/1Y": -546.3}, 'quotes = "forward_points"'),
    ],
)
def test_mistakes_are_named(tmp_path, entry, quotes, words):
    market = quotes_csv({"rate/USD": 0.04, "rate/X/1Y": -546.3} | quotes)
    assert words in refusal(tmp_path, MARKET + entry, market=market)
