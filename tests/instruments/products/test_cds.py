import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from tests.oracle import ACCURACY, ACT_365, TODAY, assert_matches, engine_of, ql_date, random_shocks

LEVELS = {
    **{"rate/USD/1Y": 0.04, "rate/USD/10Y": 0.037, "rate/EUR": -0.004, "fx/EURUSD": 1.17},
    **{"hazard/ACME/1Y": 0.02, "hazard/ACME/5Y": 0.03, "hazard/ACME/10Y": 0.035, "hazard/RISKY": 0.3},
}
CDS = {"id": "X", "type": "cds", "quantity": 1, "issuer": "ACME", "maturity": "2030-06-20", "coupon": 0.01}


def random_trades(count, seed):
    random, today = np.random.default_rng(seed), pd.Timestamp(TODAY)
    return [
        {
            **CDS,
            "id": f"X{number}",
            "quantity": random.uniform(-1e7, 1e7),
            "currency": "EUR" if number % 7 == 0 else "USD",
            "issuer": "RISKY" if number % 5 == 0 else "ACME",
            "start_date": today + pd.Timedelta(days=int(random.integers(-400, 150))),
            "maturity": today.replace(day=20) + pd.DateOffset(months=3 * int(random.integers(2, 60))),
            "coupon": random.choice([0.01, 0.05]),
            "recovery": random.uniform(0, 0.7),
            "frequency": 2 if number % 11 == 0 else 4,
            **({"calendar": "TARGET", "roll": "following"} if number % 2 else {}),
        }
        for number in range(count)
    ]


def value_of(trade, scenario):
    roll = ql.Following if "roll" in trade else ql.Unadjusted
    dates = ql.Schedule(
        *(
            ql_date(trade["start_date"]),
            ql_date(trade["maturity"]),
            ql.Period(12 // trade["frequency"], ql.Months),
        ),
        *(ql.TARGET(), roll, ql.Unadjusted, ql.DateGeneration.Backward, False),
    )
    side = ql.Protection.Buyer if trade["quantity"] > 0 else ql.Protection.Seller
    notional = abs(trade["quantity"]) * scenario.fx(trade["currency"])
    swap = ql.CreditDefaultSwap(
        *(side, notional, trade["coupon"], dates, roll, ql.Actual360(), True, True, dates[0]),
        *(ql.FaceValueClaim(), ql.Actual360(), False),
    )
    hazard = scenario.curve(f"hazard/{trade['issuer']}")
    ahead = {*dates, ql.TARGET().adjust(dates[-1], roll)}
    ahead = [scenario.today, *sorted(date for date in ahead if date > scenario.today)]
    survival = ql.SurvivalProbabilityCurve(ahead, [hazard.discount(date) for date in ahead], ACT_365)
    swap.setPricingEngine(
        ql.MidPointCdsEngine(
            ql.DefaultProbabilityTermStructureHandle(survival),
            trade["recovery"],
            scenario.curve(f"rate/{trade['currency']}"),
        )
    )
    return swap.NPV(), notional


@pytest.mark.parametrize("count", [120, 6], ids=["on shared nodes", "on points"])
def test_matches_quantlib(precision, count):
    trades = random_trades(count, seed=1)
    shocks = random_shocks(LEVELS, 5, seed=2)
    shocks.loc[4, shocks.columns.str.startswith("hazard")] += 0.5
    engine = engine_of(trades, LEVELS, precision)
    assert_matches(
        engine,
        LEVELS,
        shocks,
        lambda scenario: [value_of(trade, scenario) for trade in trades],
        ACCURACY[precision],
    )


def test_without_a_start_date_the_current_period_is_a_full_one():
    values = engine_of([CDS, {**CDS, "id": "dated", "start_date": "2025-06-20"}], LEVELS).base_values
    assert values["X"] == values["dated"]


def test_a_sure_default_pays_the_loss_less_the_accrued_premium(precision):
    engine = engine_of([CDS], {"rate/USD": 0.0, "hazard/ACME": 0.02}, precision)
    value = engine.base_values + engine.revalue(pd.DataFrame({"hazard/ACME": [100.0]}))
    assert value["X"].tolist() == pytest.approx([0.6 - 0.01 * (10 + 41) / 360], abs=ACCURACY[precision])


@pytest.mark.parametrize(("model", "within"), [("midpoint", 1), ("isda", 0.5)])
@pytest.mark.parametrize("roll", ["", "following", "preceding"])
def test_a_weekend_maturity_never_rolls(model, within, roll):
    """9,853 is the protection leg of QuantLib's ISDA engine. Until Monday it would be 16,412."""
    trade = CDS | {"quantity": 1e7, "maturity": "2026-06-20", "calendar": "WEEKENDS", "roll": roll}
    trade |= {"cds_model": model, "coupon": 0}
    levels = {"rate/USD": 0.04, "hazard/ACME": 0.2}
    values = [engine_of([trade], levels, today=f"2026-06-{day}").base_values["X"] for day in (17, 19, 20)]
    assert values == pytest.approx([9853.3, 3286.6, 0], abs=within)


def test_a_matured_swap_is_worth_zero():
    assert engine_of([{**CDS, "maturity": TODAY}], LEVELS).base_values["X"] == 0


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"issuer": "ACNE"}, "needs hazard/ACNE, which the market lacks (did you mean 'hazard/ACME'?)"),
        ({"recovery": 40}, "is more than the notional"),
        ({"coupon": None}, "'coupon': the cell is empty"),
        ({"start_date": "2031-01-01"}, "is not after the start_date"),
    ],
)
def test_bad_terms_name_the_trade(terms, words):
    with pytest.raises(riskcl.InputError, match=r"\(id X\)") as raised:
        engine_of([{**CDS, **terms}], LEVELS)
    assert words in str(raised.value)
