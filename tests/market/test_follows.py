"""`follows`, `tenors` and lent shocks reach every source of scenarios, and every way of pricing."""

import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl.config.root import load_config
from riskcl.job.scenarios.export import write_scenarios
from riskcl.market.factors import parse_factor
from riskcl.market.pillars import factor_text
from tests.market_jobs import TODAY, load, pnl_of, quotes_csv, refusal, shocks_of, write_config

BOOK = {
    "portfolio": "id,type,quantity,discount_curve\nasset,cashflows,1,EUR\nowed,cashflows,-1,EUR-VA\n",
    "cashflows": "id,time,amount\nasset,20,1000\nowed,20,1000\n",
    "market": quotes_csv({"rate/EUR": 0.03, "rate/EUR-VA": 0.0314, "rate/USD": 0.04, "rate/DKK": 0.02}),
    "currency": "EUR",
}
FILES = """[portfolio]
file = "portfolio.csv"
cashflows = "cashflows.csv"
[market]
file = "market.csv"
factors."rate/*".compounding = "annual"
"""
FOLLOWS = 'factors."rate/EUR-VA".follows = "rate/EUR"\n'
FROM_FILE = '[scenarios]\nfile = "scenarios.csv"\n'


def change(asset_shock, owed_shock):
    return [1000 / 1.03**20 * np.expm1(-20 * asset_shock), -1000 / 1.0314**20 * np.expm1(-20 * owed_shock)]


def test_a_follower_moves_in_each_stress_that_gives_it_no_shock(tmp_path):
    stresses = """[scenarios]
    source = "stress"
    stresses.down = { "rate/EUR" = "-100bp" }
    stresses.all = { "rate/*" = "100bp" }
    stresses.basis = { "rate/EUR" = "100bp", "rate/EUR-VA" = 0 }
    stresses.tilt = { "rate/EUR/1Y" = 0, "rate/EUR/10Y" = "50bp" }
    stresses.other = { "rate/USD" = "100bp" }
    """
    expected = [change(-0.01, -0.01), change(0.01, 0.01), change(0.01, 0), change(0.005, 0.005), [0, 0]]
    pnl = pnl_of(write_config(tmp_path, FILES + FOLLOWS + stresses, **BOOK))
    np.testing.assert_allclose(pnl, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("factors", "loans", "shocks"),
    [
        (FOLLOWS, "", (0.01, 0.01)),
        ('factors."rate/EUR*".follows = "rate/EUR"\n', "", (0.01, 0.01)),
        (
            'factors."rate/EUR-VA".follows = "rate/DKK"\nfactors."rate/DKK".follows = "rate/USD"\n',
            "",
            (0.01, 0.02),
        ),
        (FOLLOWS, '"rate/*" = "rate/USD"', (0.01, 0.01)),
        (FOLLOWS, '"rate/EUR-VA" = "rate/USD"', (0.01, 0.02)),
        ("", '"rate/EUR-VA" = "rate/GBP"', (0.01, 0.03)),
    ],
)
def test_written_scenarios_replay_through_an_engine(tmp_path, factors, loans, shocks):
    sections = f'{FILES}{factors}{FROM_FILE}ignore = ["rate/GBP"]\nshocks_from = {{ {loans} }}\n'
    config = write_config(
        tmp_path, sections, scenarios="rate/EUR/5Y,rate/USD,rate/GBP\n0.01,0.02,0.03\n", **BOOK
    )
    np.testing.assert_allclose(pnl_of(config), [change(*shocks)], atol=1e-7)
    write_scenarios(load_config(config), tmp_path / "written.csv")
    engine = riskcl.Engine.from_config(config, precision="double")
    np.testing.assert_allclose(
        engine.revalue(pd.read_csv(tmp_path / "written.csv")), [change(*shocks)], atol=1e-7
    )
    own = engine.revalue(pd.DataFrame({"rate/EUR-VA": [0.01]}))
    np.testing.assert_allclose(own, [change(0, 0.01)], atol=1e-7)


@pytest.mark.parametrize("entry", ['"fx/DKKUSD".follows = "fx/EURUSD"', '"fx/USDDKK".follows = "fx/USDEUR"'])
@pytest.mark.parametrize("other", ["", 'stresses.peg = { "fx/USDDKK" = 0 }'])
def test_a_pegged_currency_follows_in_either_direction(tmp_path, entry, other):
    sections = f"""[market]\nfile = "market.csv"\nfactors.{entry}
    [scenarios]\nsource = "stress"\nstresses.up = {{ "fx/EURUSD" = 0.1 }}\n{other}"""
    market, portfolio = (
        quotes_csv({"fx/USDDKK": 7, "fx/EURUSD": 1.1}),
        "id,type,quantity,currency\nc,cash,700,DKK",
    )
    assert pnl_of(write_config(tmp_path, sections, market=market, portfolio=portfolio))[0] == pytest.approx(
        [10]
    )


@pytest.mark.parametrize(
    ("factors", "words"),
    [
        ('factors."rate/EUR-VA".follows = "rate/EURO"', "did you mean 'rate/EUR'"),
        ('factors."rate/EUR-VA".follows = "rate/EUR/5Y"', "is not a name of the market"),
        ('factors."rate/EUR-VA".follows = "driver/x"', "does not suit"),
        ('factors."rate/EUR".follows = "rate/EUR"', "rate/EUR follows rate/EUR;"),
        (FOLLOWS + 'factors."rate/EUR".follows = "rate/EUR-VA"', "follows rate/EUR-VA follows rate/EUR;"),
    ],
)
def test_a_leader_that_cannot_be_meant(tmp_path, factors, words):
    assert words in refusal(tmp_path, FILES + factors, **BOOK)


def test_a_stored_run_keeps_followers_and_years(tmp_path, threads):
    factors = FOLLOWS + 'factors."rate/EUR".tenors = "years"\n'
    tables = BOOK | {"portfolio": "id,type,quantity\nasset,cashflows,1\n"}
    tables |= {"cashflows": "id,time,amount\nasset,20,1000\n"}
    scenarios = "rate/EUR/10Y,rate/EUR/30Y\n0,0.02\n"
    added = pd.DataFrame({"id": ["owed"], "type": "cashflows", "quantity": -1, "discount_curve": "EUR-VA"})
    flows = pd.DataFrame({"id": ["owed"], "time": 20, "amount": 1000})
    with riskcl.run(
        write_config(tmp_path, FILES + factors + FROM_FILE, scenarios=scenarios, **tables), client=threads
    ) as run:
        moved = run.what_if(added, cashflows=flows).loc["total", "change"]
        assert moved.iloc[1] == pytest.approx(-change(0, 0.01)[1], rel=1e-5)
        assert run.sensitivities().to_numpy().ravel() == pytest.approx([-1 / 1.03**20] * 2, rel=1e-5)


def test_todays_own_discount_factors_lose_nothing_in_years(tmp_path):
    years = np.arange(1, 61)
    rates = 0.02 + 0.012 * (1 - np.exp(-years / 9))
    tables = BOOK | {"market": pd.DataFrame({"tenor": years, "rate/EUR": rates, "rate/EUR-VA": rates})}
    levels = pd.DataFrame([(1 + rates) ** -years], columns=[f"rate/EUR/{year}Y" for year in years])
    sections = f'{FILES}{FOLLOWS}factors."rate/E*".tenors = "TENORS"\n{FROM_FILE}values = "discount_factors"'
    for tenors, is_zero in (("years", True), ("dates", False)):
        pnl = pnl_of(write_config(tmp_path, sections.replace("TENORS", tenors), scenarios=levels, **tables))
        assert (np.abs(pnl) < 1e-9).all() == is_zero


def test_histories_and_standard_stresses_count_in_years(tmp_path):
    history = "date,rate/EUR/6M,rate/EUR/10Y\n2025-06-27,0.99,0.75\n2025-06-30,0.989,0.74\n"
    sections = """[[market.history]]\nfile = "history.csv"
    [market.factors."rate/EUR"]\nquotes = "discount_factor"\ntenors = "years"\n[scenarios]\n"""
    market, source = load(tmp_path, sections + 'source = "historical"', history=history)
    assert market.levels["rate/EUR"].times.tolist() == [0.5, 10]
    expected = {"rate/EUR/6M": np.log(0.99 / 0.989) / 0.5, "rate/EUR/10Y": np.log(0.75 / 0.74) / 10}
    assert shocks_of(source).iloc[0].to_dict() == pytest.approx(expected, rel=1e-12)
    standard = 'source = "stress"\nsolvency2 = {}\nbasel.calibration = 2024'
    shocks = shocks_of(load(tmp_path, sections + standard, history=history)[1])
    rate = 0.74**-0.1 - 1
    assert shocks.loc["Solvency II up", "rate/EUR/10Y"] == pytest.approx(
        np.log((1 + 1.42 * rate) / (1 + rate)), rel=1e-12
    )
    assert shocks.loc["Basel short rates up", "rate/EUR/4Y"] == pytest.approx(0.035 / np.e, rel=1e-12)


@pytest.mark.parametrize("tenor", ["0D", "1W", "1M", "1M2W", "18M", "10Y", "3Y7M29D", "400D", "2031-02-17"])
def test_a_tenor_in_years_is_spelt_as_it_is_read(tenor):
    factor = parse_factor(f"rate/EUR/{tenor}", TODAY, True)
    assert parse_factor(factor_text(factor, TODAY, True), TODAY, True) == factor
