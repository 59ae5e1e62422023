import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from tests.market_jobs import TODAY, load, quotes_csv, refusal, write_config
from tests.oracle import ACT_365, engine_of, ql_date

MARKET = '[market]\nfile = "market.csv"\n'
DAYS = {"6M": 183, "2Y": 730, "10Y": 3652}
TIMES = np.array(list(DAYS.values())) / 365


def curve_of(folder, settings, quotes, name="rate/USD"):
    market = quotes_csv({f"{name}/{tenor}": value for tenor, value in zip(DAYS, quotes, strict=True)})
    return load(folder, f'{MARKET}[market.factors."{name}"]\n{settings}', market=market)[0].levels[name]


@pytest.mark.parametrize(
    ("compounding", "theirs"),
    [
        ("continuous", (ql.Continuous, ql.Annual)),
        ("annual", (ql.Compounded, ql.Annual)),
        ("semiannual", (ql.Compounded, ql.Semiannual)),
        ("quarterly", (ql.Compounded, ql.Quarterly)),
        ("monthly", (ql.Compounded, ql.Monthly)),
        ("simple", (ql.Simple, ql.Annual)),
    ],
)
def test_zero_rates_of_any_compounding(tmp_path, compounding, theirs):
    rates = [-0.005, 0.03, 0.07]
    curve = curve_of(tmp_path, f'compounding = "{compounding}"', rates)
    expected = [
        ql.InterestRate(r, ACT_365, *theirs).discountFactor(t) for r, t in zip(rates, TIMES, strict=True)
    ]
    np.testing.assert_allclose(np.exp(-curve.at(TIMES) * TIMES), expected, rtol=1e-14)


def test_log_linear_discount_factors_and_their_shocks(tmp_path):
    factors, shocks = [0.985, 0.93, 0.66], np.array([0.01, -0.004, 0.02])
    columns = [f"rate/USD/{tenor}" for tenor in DAYS]
    maturities = TODAY + np.array([40, 183, 400, 2000], "timedelta64[D]")
    config = write_config(
        tmp_path,
        MARKET + '[market.factors."rate/*"]\nquotes = "discount_factor"\ninterpolation = "log_linear"',
        market=quotes_csv({"rate/USD/0D": 1, **dict(zip(columns, factors, strict=True))}),
        portfolio="id,type,quantity,maturity\n" + "".join(f"{day},bond,1,{day}\n" for day in maturities),
    )
    engine = riskcl.Engine.from_config(config, precision="double")
    dates = [ql_date(TODAY) + days for days in (0, *DAYS.values())]
    curves = [
        ql.DiscountCurve(dates, [1, *own], ACT_365) for own in (factors, factors * np.exp(-shocks * TIMES))
    ]
    base, shocked = (np.array([curve.discount(ql_date(day)) for day in maturities]) for curve in curves)
    np.testing.assert_allclose(engine.base_values, base, rtol=1e-13)
    pnl = engine.revalue(pd.DataFrame([shocks], columns=columns))
    np.testing.assert_allclose(pnl.iloc[0], shocked - base, atol=1e-10)


def test_an_fx_quote_is_the_forward_rate_for_its_spot_date(tmp_path):
    market = quotes_csv({"fx/EURUSD": 1.12, "rate/EUR": -0.004, "rate/USD": 0.05})
    settings = '[market.factors."fx/USDEUR"]\nspot_days = 2\ncalendar = "TARGET"'
    found, _ = load(tmp_path, MARKET + settings, market=market, today="2019-12-30")
    assert found.scalar("fx/EURUSD") * np.exp(0.054 * 3 / 365) == pytest.approx(1.12, rel=1e-14)
    assert "spot_days needs rate/EUR" in refusal(
        tmp_path, MARKET + settings, market=market.replace("/EUR,", "/E,")
    )


def test_several_files_and_curves_in_columns(tmp_path):
    sections = """[market]
    file = ["market.csv", { file = "curves.csv", columns = { "rate/EUR" = "Euro" } }]
        """
    curves = "Tenor,Euro,Austria,spread/AA\n0.5,2%,9,\n2,2.5%,9,0.004\n10Y,3%,9,0.006\n"
    market, _ = load(tmp_path, sections, market="factor,value\nspot/SPX,5000\n", curves=curves)
    assert set(market.levels) == {"spot/SPX", "rate/EUR", "spread/AA"}
    np.testing.assert_allclose(market.levels["rate/EUR"].times, TIMES)
    np.testing.assert_allclose(market.levels["rate/EUR"].values, [0.02, 0.025, 0.03])
    np.testing.assert_allclose(market.levels["spread/AA"].times, TIMES[1:])
    message = refusal(tmp_path, sections, market="factor,value\nrate/EUR/24M,0.02\n", curves=curves)
    assert "curves.csv, row 3" in message and "repeats row 2 of" in message


def test_a_likely_percentage_is_caught_unless_its_unit_is_stated():
    cash = [{"id": "a", "type": "cash", "quantity": 1}]
    with pytest.raises(riskcl.InputError, match=r"(?s)'4.25' is likely a percentage.*'20' is likely"):
        engine_of(cash, {"rate/USD/5Y": 4.25, "vol/SPX": 20, "spot/SPX": 5000})
    bond = [{"id": "a", "type": "bond", "quantity": 1, "maturity": "2026-06-30"}]
    assert engine_of(bond, {"rate/USD": "120%"}).base_values["a"] == pytest.approx(np.exp(-1.2))


@pytest.mark.parametrize(
    ("settings", "quotes", "words"),
    [
        ('"rate/UDS" = { compounding = "annual" }', {"rate/USD": 0.04}, "did you mean 'rate/USD'"),
        ('"rate/USD/5Y" = { compounding = "annual" }', {"rate/USD/5Y": 0.04}, "a name has no tenor"),
        ('"spot/SPX" = { compounding = "annual" }', {"spot/SPX": 1}, "takes no settings"),
        ('"rate/USD" = { spot_days = 2 }', {"rate/USD": 0.04}, "needs quotes to bootstrap"),
        (
            '"rate/USD" = { quotes = "swap", compounding = "annual" }',
            {"rate/USD": 0.04},
            "takes no compounding",
        ),
        ('"rate/USD" = { quotes = "swap" }', {"rate/USD": 0.04}, "needs a tenor"),
        ('"rate/USD" = { quotes = "swap", calendar = "TARGT" }', {"rate/USD/1Y": 0.04}, "'TARGET'"),
        (
            '"rate/USD" = { quotes = "swap", discount_curve = "OIS" }',
            {"rate/USD/1Y": 0.04},
            "rate/OIS, is not",
        ),
        ('"rate/*" = { quotes = "swap", discount_curve = "USD" }', {"rate/USD/1Y": 0.04}, "itself"),
        (
            '"rate/USD" = { quotes = "discount_factor" }',
            {"rate/USD/1Y": 97},
            "not a possible discount factor",
        ),
        ('"rate/USD" = { quotes = "discount_factor" }', {"rate/USD/1Y": 0.04}, "stands for a rate of 322%"),
        (
            '"rate/USD" = { quotes = "par_yield" }',
            {"rate/USD/9Y": 0.01, "rate/USD/10Y": 0.9},
            "no curve fits",
        ),
        ('"hazard/A" = { quotes = "cds" }', {"hazard/A/1Y": 0.01}, "needs a discount_curve"),
        ('"hazard/A" = { quotes = "swap" }', {"hazard/A/1Y": 0.01}, "give a rate/ curve"),
        (
            '"hazard/A" = { quotes = "cds", discount_curve = "USD" }',
            {"rate/USD": 0.04, "hazard/A/1Y": 0.09, "hazard/A/2Y": 0.01},
            "survival would rise before hazard/A/2Y",
        ),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, quotes, words):
    assert words in refusal(tmp_path, f"{MARKET}[market.factors]\n{settings}", market=quotes_csv(quotes))


def test_a_files_own_options_add_to_the_sections(tmp_path):
    sections = """
[market]
units = { "rate/*" = "percent" }
file = [{ file = "market.csv", units = { "spread/*" = "bp" } }]
"""
    market, _ = load(tmp_path, sections, market="tenor,rate/JPY,spread/A\n1,0.5,40\n")
    assert (market.scalar("rate/JPY"), market.scalar("spread/A")) == (0.005, 0.004)
