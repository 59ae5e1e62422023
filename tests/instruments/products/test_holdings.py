import numpy as np
import pandas as pd
import pytest

from riskcl import InputError
from riskcl.market.dates import DAY
from tests.oracle import ACCURACY, TODAY, assert_matches, engine_of, ql_date, random_shocks

LEVELS = {
    **{"rate/USD/1Y": 0.045, "rate/USD/5Y": 0.04, "rate/USD/30Y": 0.048, "rate/EUR": -0.002},
    **{"spread/BBB/2Y": 0.01, "spread/BBB/10Y": 0.02},
    **{"spot/NKY": 40_000.0, "fx/EURUSD": 1.1, "fx/USDJPY": 150.0},
}


def test_cash_and_spot_move_with_their_prices(precision):
    trades = [
        {"id": "dollars", "type": "cash", "quantity": 5},
        {"id": "euros", "type": "cash", "quantity": -7, "currency": "EUR"},
        {"id": "shares", "type": "spot", "quantity": 3, "currency": "JPY", "underlying": "NKY"},
    ]

    def value_all(scenario):
        values = 5, -7 * scenario.fx("EUR"), 3 * scenario.spot("NKY") * scenario.fx("JPY")
        return [(value, abs(value)) for value in values]

    shocks = random_shocks(["spot/NKY", "fx/EURUSD", "fx/USDJPY"], 10, 0)
    shocks.loc[1, "spot/NKY"] = -1
    assert_matches(engine_of(trades, LEVELS, precision), LEVELS, shocks, value_all, ACCURACY[precision])


@pytest.mark.parametrize("written", ["date", "time", "either"])
def test_cashflows_of_any_length_and_order_match_quantlib(precision, written):
    random, counts = np.random.default_rng(0), {"one": 1, "few": 7, "many": 100_000}
    trades = [
        {"id": "one", "type": "cashflows", "quantity": 2, "currency": "EUR"},
        {"id": "few", "type": "cashflows", "quantity": -3, "spread": "25bp"},
        {"id": "many", "type": "cashflows", "quantity": 1, "spread_curve": "BBB"},
    ]
    ids = random.permutation(np.repeat(list(counts), list(counts.values())))
    days = np.where(ids == "one", 900, 30 * random.integers(-3, 1200, len(ids)))
    amount = random.normal(1, 2, len(ids))
    rows = pd.DataFrame({"id": ids, "amount": amount})
    timed = random.random(len(ids)) < {"date": 0, "time": 1, "either": 0.5}[written]
    if written != "time":
        rows["date"] = pd.Series(np.datetime64(TODAY) + days * DAY).mask(timed)
    if written != "date":
        rows["time"] = pd.Series(days / 365).where(timed)

    def value_all(scenario):
        distinct, which = np.unique(np.maximum(days, 0), return_inverse=True)
        for name, curve, scale in (
            ("one", scenario.curve("rate/EUR"), 2 * scenario.fx("EUR")),
            ("few", scenario.curve("rate/USD", spread=0.0025), -3),
            ("many", scenario.curve("rate/USD", "spread/BBB"), 1),
        ):
            discount = np.array([curve.discount(ql_date(TODAY) + int(day)) for day in distinct])[which]
            values = (scale * amount * discount)[(ids == name) & (days > 0)]
            yield values.sum(), np.abs(values).sum()

    factors = ["rate/USD", "rate/USD/3Y", "rate/USD/20Y", "rate/EUR/1Y", "spread/BBB/5Y", "fx/EURUSD"]
    engine = engine_of(trades, LEVELS, precision, cashflows=rows)
    assert_matches(
        engine, LEVELS, random_shocks(factors, 4, 1), lambda s: list(value_all(s)), ACCURACY[precision]
    )


def test_cashflows_up_to_the_valuation_date_are_gone():
    rows = pd.DataFrame({"id": "C", "date": ["2025-06-30", "2020-01-01"], "amount": 100})
    engine = engine_of([{"id": "C", "type": "cashflows", "quantity": 1}], LEVELS, cashflows=rows)
    assert engine.base_values["C"] == 0
    assert engine.revalue(pd.DataFrame({"rate/USD": [0.01]}))["C"].tolist() == [0]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ({"id": ["C", "D"], "time": 1, "amount": 1}, "'D' is not in the portfolio"),
        ({"id": ["C"], "time": [None], "amount": 1}, "id C.*'time'.*is empty"),
        ({"id": ["C"], "time": 1, "amount": [None]}, "id C.*'amount'.*is empty"),
        ({"id": ["C"], "time": 20300630, "amount": 1}, "times are in years"),
        ({"id": ["C"], "time": 1, "date": "2030-01-01", "amount": 1}, "either a date or a time"),
        ({"id": [], "time": [], "amount": []}, "'C' has no rows"),
        ({"id": ["C"], "amount": 1}, "no column 'date'"),
    ],
)
def test_bad_cashflows_are_refused(rows, words):
    with pytest.raises(InputError, match=words):
        engine_of([{"id": "C", "type": "cashflows", "quantity": 1}], LEVELS, cashflows=pd.DataFrame(rows))
