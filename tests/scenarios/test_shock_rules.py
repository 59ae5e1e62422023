"""Relative shocks to curves and absolute ones to prices, against the ordinary shocks that they stand for."""

import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl.config.root import load_config
from riskcl.explain import explain
from riskcl.job.scenarios.export import write_scenarios
from tests.market_jobs import job_of, load, pnl_of, quotes_csv, refusal, shocks_of, write_config
from tests.scenarios.test_loadings import square

LEVELS = {
    **{"rate/USD/1Y": 0.02, "rate/USD/10Y": 0.04, "rate/EUR": 0.01, "fx/EURUSD": 1.25},
    **{"spread/A/2Y": 0.004, "spread/A/7Y": 0.012, "spread/B": 0.03, "spot/SPX": 5000, "vol/SPX": 0.2},
}
PORTFOLIO = """\
id,type,quantity,currency,maturity,coupon,spread_curve,underlying,put_call,strike,expiry
a,bond,1e6,,2040-06-30,0.04,A,,,,
b,bond,1e6,EUR,2031-06-30,0.04,B,,,,
share,spot,100,,,,,SPX,,,
put,option,100,,,,,SPX,put,4800,2026-06-30
"""
TABLES = {"market": quotes_csv(LEVELS), "portfolio": PORTFOLIO}
MARKET = '[output]\nconfidence = [0.9]\n[market]\nfile = "market.csv"\n'
LENT = 'shocks_from = { "spread/B" = "spread/A", "rate/EUR" = "rate/USD" }\n'
FILE = MARKET + '[scenarios]\nfile = "scenarios.csv"\n'
STRESS = MARKET + '[scenarios]\nsource = "stress"\n'
RULES = """[scenarios.factors]
"spread/*" = { shocks = "relative", shift = "50bp" }
"spot/*".shocks = "absolute"
"fx/EURUSD".shocks = "absolute"
"vol/*".shocks = "absolute"
"""
SIZES = {
    "rate/USD": 0.01,
    "spread/A": 0.2,
    "spread/A/4Y": 0.1,
    "fx/USDEUR": 0.05,
    "spot/SPX": 500,
    "vol/SPX": 0.03,
}
SHOCKS = pd.DataFrame(np.random.default_rng(1).normal(0, [*SIZES.values()], (40, 6)), columns=[*SIZES])


def pnl(folder, sections, precision="double", **tables):
    return pnl_of(write_config(folder, sections, **TABLES | tables), precision)


def level_of(market, factor):
    point = market.factor(factor)
    return market.levels[point.name].at(np.array([point.time]))[0]


def test_a_file_prices_as_its_ordinary_shocks(tmp_path, precision):
    market, _ = load(tmp_path, FILE + RULES, **TABLES, scenarios=SHOCKS)
    flat, tenor = SHOCKS["spread/A"], SHOCKS["spread/A/4Y"]
    ordinary = {
        **dict.fromkeys(["rate/USD", "rate/EUR"], SHOCKS["rate/USD"]),
        "spread/A": tenor * (level_of(market, "spread/A/4Y") + 0.005),
        **{"spread/A/2Y": flat * 0.009, "spread/A/7Y": flat * 0.017, "spread/B": (flat + tenor) * 0.035},
        **{
            name: SHOCKS[name] / at
            for name, at in {"fx/USDEUR": 0.8, "spot/SPX": 5000, "vol/SPX": 0.2}.items()
        },
    }
    expected = pnl(tmp_path, FILE, scenarios=pd.DataFrame(ordinary))
    found = pnl(tmp_path, FILE + LENT + RULES, precision, scenarios=SHOCKS)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e6 * (5e-6 if precision == "single" else 1e-10))
    assert job_of(tmp_path / "job.toml").warnings == []


def test_an_absolute_shock_adds_to_an_options_own_volatility(tmp_path):
    option = {
        "type": "option",
        "underlying": "SPX",
        "put_call": "put",
        "strike": 5200,
        "expiry": "2026-06-30",
    }
    cap = {
        "type": "cap",
        "quantity": 1e4,
        "maturity": "2028-06-30",
        "start_date": "2026-06-30",
        "strike": 0.03,
    }
    trades = [option | {"volatility": own} for own in (0.1, 0.5, 0)] + [
        cap | {"volatility": own} for own in (0.008, 0)
    ]
    book = pd.DataFrame(trades).fillna({"quantity": 1}).rename_axis("id").reset_index()
    stress = 'stresses.up = { "vol/SPX" = 0.05, "vol/USD-CAP" = "20bp" }\nfactors."vol/*".shocks = "absolute"'
    (found,) = pnl(tmp_path, STRESS + stress, portfolio=book)
    before = (job := job_of(tmp_path / "job.toml")).portfolio.book.base_values()
    book["volatility"] += [0.05, 0.05, 0.05, 0.002, 0.002]
    after = job_of(
        write_config(tmp_path, MARKET, **TABLES | {"portfolio": book})
    ).portfolio.book.base_values()
    np.testing.assert_allclose(found, after - before, rtol=1e-8)
    assert (found > 0).all() and job.warnings == []


def test_each_stress_keeps_its_own_pillars(tmp_path):
    relative = """
stresses.a = { "spread/A/2Y" = 1, "spread/A/7Y" = "400%", "fx/EURUSD" = 0.25, "spot/*" = -500 }
stresses.b = { "spread/A/4Y" = 0, "fx/USDEUR" = 0.2, "rate/USD" = 0.5 }
basel.calibration = 2024
"""
    ordinary = """
stresses.a = { "spread/A/2Y" = 0.009, "spread/A/7Y" = "6.8%", "fx/EURUSD" = 0.2, "spot/*" = -0.1 }
stresses.b = { "fx/USDEUR" = 0.25, "rate/USD/1Y" = 0.01, "rate/USD/10Y" = 0.02 }
basel.calibration = 2024
"""
    found = pnl(tmp_path, STRESS + relative + RULES + '"rate/*".shocks = "relative"')
    assert job_of(tmp_path / "job.toml").warnings == []
    np.testing.assert_allclose(found, pnl(tmp_path, STRESS + ordinary), rtol=0, atol=1e-4)


def test_levels_mean_the_same_under_any_rule(tmp_path):
    levels = "rate/USD,spread/A,fx/EURUSD,spot/SPX,vol/SPX\n0.03,0.02,1.1,4000,0.3\n"
    keys = FILE + 'values = "levels"\nunshocked = ["*"]\n'
    expected = pnl(tmp_path, keys, scenarios=levels)
    np.testing.assert_allclose(pnl(tmp_path, keys + RULES, scenarios=levels), expected, rtol=1e-9)


def test_a_history_moves_by_its_rules(tmp_path):
    keys = MARKET + '[[market.history]]\nfile = "history.csv"\n[scenarios]\nsource = "historical"\n' + RULES
    history = "date,spread/B,spot/SPX,fx/EURUSD,vol/SPX\n"
    history += "2025-06-27,{},4000,1.2,0.3\n2025-06-30,0.01,4100,1.1,0.25\n"
    _, source = load(tmp_path, keys, **TABLES, history=history.format(0.005))
    expected = {"spread/B": 0.5, "spot/SPX": 100, "fx/EURUSD": -0.1, "vol/SPX": -0.05}
    assert shocks_of(source).iloc[0].to_dict() == pytest.approx(expected)
    refused = refusal(tmp_path, keys, **TABLES, history=history.format(-0.006))
    assert "no relative move on 2025-06-27; give it a shift above 60bp" in refused


@pytest.mark.parametrize(
    ("sections", "change", "words"),
    [
        (FILE + LENT, {"spread/A": 100}, "If these are in percent"),
        (FILE + LENT, {"vol/SPX": 100}, "points. If these are in percent"),
        (FILE + LENT, {"spot/SPX": 7.5}, "take spot/SPX below zero"),
        (STRESS + 'stresses.a."spot/*" = "-30%"\n', {}, "is priced as -0.3 on the price"),
        (STRESS + 'stresses.a."spread/A" = "50bp"\n', {}, "multiplies the level by 1.005"),
        (STRESS + 'stresses.a."spread/B" = 0.1\n', None, "zero or negative on spread/B"),
    ],
)
def test_shocks_are_judged_by_what_they_mean(tmp_path, sections, change, words):
    shocks = SHOCKS.assign(**{name: SHOCKS[name] * factor for name, factor in (change or {}).items()})
    market = {"market": quotes_csv(LEVELS | {"spread/B": -0.006})} if change is None else {}
    config = write_config(tmp_path, sections + RULES, **TABLES | market, scenarios=shocks)
    (warning,) = job_of(config).warnings
    assert words in warning


def test_a_price_stops_at_zero(tmp_path):
    crash = SHOCKS.assign(**{"spot/SPX": -6000})
    assert pnl(tmp_path, FILE + LENT + RULES, scenarios=crash)[0, 2] == pytest.approx(-500_000)
    assert "it is at 5000" in refusal(tmp_path, STRESS + 'stresses.a."spot/SPX" = -6000\n' + RULES, **TABLES)


def test_a_run_is_stored_replayed_and_analysed(tmp_path, threads):
    drawn = (
        'source = "monte_carlo"\ncount = 500\nseed = 1\ndraws = "by_name"\ncovariance = "covariance.csv"\n'
    )
    margins = '"spread/A" = { mean = 0.1, distribution = "student_t", degrees_of_freedom = 5 }\n'
    covariance = square(np.diag(np.array([*SIZES.values()]) ** 2), [*SIZES])
    keys = MARKET + "[scenarios]\n" + drawn + LENT + RULES + margins
    config = write_config(tmp_path, keys, **TABLES, covariance=covariance)
    write_scenarios(load_config(config), tmp_path / "scenarios.csv")
    shocks = pd.read_csv(tmp_path / "scenarios.csv")
    with riskcl.run(config, client=threads) as results:
        total, each = np.array(results.total_pnl), results.drill_down([3]).to_numpy().ravel()
        assert results.facts["format_version"] == 2 and not results.verify().problems
        assert (
            results.sensitivities().loc["spot/SPX", "total"]
            < 5000
            < results.factor_effects(3)["effect"].abs().sum()
        )
        added = pd.read_csv(tmp_path / "portfolio.csv").assign(id=list("wxyz"))
        doubled = results.what_if(add=added).loc["total"]
        np.testing.assert_allclose(doubled["after"], 2 * doubled["before"], rtol=1e-5)
        results.report(tmp_path / "report.html", risk_classes=True)
    np.testing.assert_allclose(riskcl.Engine.from_config(config).revalue(shocks).sum(axis=1), total, atol=5)
    assert explain(config, "b", "3")["legs"]["pnl"].sum() == pytest.approx(each[1], abs=5)
    replayed = pnl(tmp_path, FILE + LENT + RULES, "single")
    assert np.array_equal(replayed[3], each)


@pytest.mark.parametrize(("shift", "count"), [("0.5", 1), ('"100%"', 0), ("0.005", 0)])
def test_a_large_shift_with_no_unit_gets_a_warning(tmp_path, shift, count):
    sections = FILE + LENT + RULES.replace('"50bp"', shift)
    job = job_of(write_config(tmp_path, sections, **TABLES, scenarios=SHOCKS))
    assert sum('write "0.5%" or "50%"' in each for each in job.warnings) == count
