import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl.market.factors import parse_factor
from tests.market_jobs import TODAY, load, quotes_csv, refusal, shocks_of, write_config

STRESS = '[market]\nfile = "market.csv"\n[scenarios]\nsource = "stress"\n'
LEVELS = {"rate/USD/1Y": 0.04, "rate/USD/10Y": 0.045, "rate/EUR-6M/1Y": -0.02, "rate/EUR-6M/10Y": 0.001}
MARKET = quotes_csv(LEVELS | {"spot/SPX": 5000, "spot/DAX": 2e4, "fx/EURUSD": 1.2})


def shocks_at(source, name, times):
    """Stress x time."""
    shocks = shocks_of(source).filter(like=f"{name}/")
    pillars = [parse_factor(column, TODAY).time for column in shocks]
    return np.array([np.interp(times, pillars, row) for row in shocks.to_numpy()])


@pytest.mark.parametrize("interpolation", ["linear", "log_linear"])
def test_each_stress_gives_the_pnl_that_it_gives_alone(tmp_path, interpolation):
    stresses = {
        "Twist": {"rate/USD/2Y": -0.01, "rate/USD/10Y": 0.01, "vol/SPX/1Y/4000": 0.5, "vol/SPX/3Y/6000": 0.1},
        "Belly": {
            "rate/USD/1Y": 0,
            "rate/USD/5Y": 0.02,
            "rate/USD/30Y": 0,
            "rate/USD": 0.001,
            "fx/EURUSD": 0.1,
        },
        "Crash": {"spot/SPX": -0.3, "fx/USDEUR": 0.25, "rate/USD/7Y": -0.005, "vol/SPX/2Y/4500.5": 0.3},
    }
    tables = "".join(
        f"[scenarios.stresses.{label}]\n"
        + "".join(f'"{factor}" = {shock}\n' for factor, shock in own.items())
        for label, own in stresses.items()
    )
    portfolio = """id,type,currency,quantity,maturity,coupon,underlying,put_call,strike,expiry,volatility
    bond,bond,USD,1000,2045-03-01,0.05,,,,,
    euros,cash,EUR,1000,,,,,,,
    put,option,USD,1,,,SPX,put,4800,2027-01-15,0.2"""
    sections = f'{STRESS}{tables}[market.factors."rate/USD"]\ninterpolation = "{interpolation}"'
    _, source = load(tmp_path, sections, market=MARKET, portfolio=portfolio)
    engine = riskcl.Engine.from_config(tmp_path / "job.toml", precision="double")
    alone = pd.concat([engine.revalue(pd.DataFrame(own, [label])) for label, own in stresses.items()])
    assert source.is_stress and alone.loc["Crash"].all()
    np.testing.assert_allclose(engine.revalue(shocks_of(source)), alone, atol=1e-6, rtol=0)


def test_a_run_reports_pnl_by_stress_and_shocks_only_what_is_named(tmp_path, threads):
    portfolio = "id,type,currency,quantity,underlying\na,spot,USD,1,SPX\nb,cash,EUR,100,\n"
    sections = STRESS + 'stresses.Crash = { "spot/*" = "-30%" }\nstresses.Rally = { "spot/SPX" = 0.1 }'
    with riskcl.run(
        write_config(tmp_path, sections, market=MARKET, portfolio=portfolio), client=threads
    ) as results:
        expected = {"base_value": 5120, "Crash": -1500, "Rally": 500}
        assert results.summary().loc["total"].to_dict() == pytest.approx(expected)


def test_names_come_before_patterns(tmp_path):
    keys = 'stresses.a = { "spot/*" = -0.3, "spot/DAX" = -0.4, "rate/*/5Y" = "25bp", "fx/USD*" = 0.1 }'
    assert shocks_of(load(tmp_path, STRESS + keys, market=MARKET)[1]).loc["a"].to_dict() == {
        **{"spot/DAX": -0.4, "spot/SPX": -0.3, "fx/USDEUR": 0.1},
        **{"rate/USD/5Y": 0.0025, "rate/EUR-6M/5Y": 0.0025},
    }


def test_a_pattern_reaches_the_volatilities_that_only_trades_give(tmp_path):
    keys = 'stresses.a = { "vol/*" = "400%" }'
    shocks = shocks_of(load(tmp_path, STRESS + keys, market=MARKET + "fx/EURJPY,170\nvol/EURUSD,0.1\n")[1])
    assert {"vol/SPX", "vol/USD-CAP", "vol/USD-SWAPTION", "vol/USDJPY", "vol/JPYUSD"} < set(shocks)
    assert "vol/USDEUR" not in shocks and (shocks == 4).all(axis=None)


def test_basel_shapes(tmp_path):
    times = np.linspace(0, 60, 2000)
    decay = np.exp(-times / 4)
    for keys, name, (parallel, short, long) in [
        ("calibration = 2016", "rate/USD", (200, 300, 150)),
        ("calibration = 2024", "rate/EUR-6M", (225, 350, 200)),
        (
            'calibration = 2024\nsizes."rate/U*" = { parallel = 0.04, short = "5%", long = 0.03 }',
            "rate/USD",
            (400, 500, 300),
        ),
    ]:
        _, source = load(tmp_path, f"{STRESS}[scenarios.basel]\n{keys}", market=MARKET)
        up, far = short * decay, long * (1 - decay)
        expected = [
            parallel + 0 * up,
            -parallel + 0 * up,
            0.9 * far - 0.65 * up,
            0.8 * up - 0.6 * far,
            up,
            -up,
        ]
        np.testing.assert_allclose(1e4 * shocks_at(source, name, times), expected, atol=0.1, rtol=0)


def test_basels_worked_example(tmp_path):
    """BCBS d368, Annex 2: shocks of 100 bp, at 3.5 years."""
    _, source = load(tmp_path, STRESS + "basel.calibration = 2016", market=quotes_csv({"rate/JPY": 0.01}))
    found = dict(zip(source.labels, (1e4 * shocks_at(source, "rate/JPY", [3.5])[:, 0]).round(1), strict=True))
    assert [found[f"Basel {name}"] for name in ("short rates up", "steepener", "flattener")] == [
        41.7,
        25.4,
        -1.6,
    ]


def test_basel_floor(tmp_path):
    keys = (
        '[scenarios.basel]\ncalibration = 2016\ncurves = "rate/EUR*"\nfloor = "-150bp"\nfloor_slope = "3bp"'
    )
    _, source = load(tmp_path, STRESS + keys, market=MARKET)
    times = np.array([1, 3652 / 365])
    up, down = shocks_at(source, "rate/EUR-6M", times)[:2]
    np.testing.assert_allclose(
        [up, down], [[0.02, 0.02], [0, -0.015 + 0.0003 * times[1] - 0.001]], atol=1e-15
    )
    assert not any("USD" in column for column in source.columns)


def test_solvency_rises_a_point_at_least_and_leaves_negative_rates(tmp_path):
    keys = '[scenarios.solvency2]\n[market.factors."rate/*"]\ncompounding = "annual"'
    market, source = load(tmp_path, STRESS + keys, market=MARKET)
    times = np.array([1, 3652 / 365])
    for name, expected in {
        "rate/USD": [[0.04 * 1.7, 0.045 * 1.42], [0.04 * 0.25, 0.045 * 0.69]],
        "rate/EUR-6M": [[-0.006, 0.011], [-0.02, 0.00069]],
    }.items():
        np.testing.assert_allclose(
            np.expm1(market.levels[name].at(times) + shocks_at(source, name, times)), expected
        )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "add [scenarios.stresses"),
        ('stresses.a = { "spot/SPY" = -0.3 }', "did you mean 'spot/SPX'"),
        ('stresses.a = { "hazard/*" = 0.01 }', "matches no name"),
        ('stresses.a = { "spot/SPX" = "-130%" }', "would make a price negative"),
        (
            'stresses.a = { "spot/*" = 20, "vol/*" = -25, "rate/USD" = "0.5" }',
            "= 20, vol/* = -25, rate/USD = 0.5",
        ),
        ('stresses.a = { "rate/USD" = 100 }', "likely in percent or basis points"),
        ('stresses.a = { "rate/USD" = "much" }', "is not a number"),
        ('stresses.a = { "fx/EURUSD" = 0.1, "fx/USDEUR" = 0.1 }', "given twice"),
        ('stresses.a = { "rate/USD/1Y" = 0.1, "rate/USD/12M" = 0.1 }', "given twice"),
        ("[scenarios.basel]", "calibration: is missing"),
        ("basel.calibration = 2024", "rate/OIS is not named after a currency"),
        ('solvency2.curves = ["rate/GBP"]', "matches no name"),
        ('solvency2.basic_curves = { "rate/USD" = "rate/US" }', "is not a rate/ curve"),
    ],
)
def test_bad_stresses_are_refused(tmp_path, keys, words):
    assert words in refusal(tmp_path, STRESS + keys, market=MARKET + "rate/OIS,0.03\n")
