"""Long ends at base and in scenarios, against EIOPA's figures and a refit in NumPy."""

import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl.explain import explain
from riskcl.kernels.device.choice import choose_devices
from riskcl.pricing.pricer import Pricer
from tests.market_jobs import job_of, load, pnl_of, quotes_csv, refusal, write_config

YEARS = np.arange(1, 151)
PILLARS = np.array([1, 2, 3, 5, 7, 10, 12, 15, 20, 25, 30, 50])
RATES = 0.02 + 0.012 * (1 - np.exp(-PILLARS / 8))  # continuous
TIMES = np.array([3, 20, 20.3, 21.7, 23.1, 26.4, 30, 37.5, 48.2, 60, 83.3, 111, 150])  # of the payments
WEIGHTS = {20: 0.33, 25: 0.12, 30: 0.52, 50: 0.03}
SMITH_WILSON = 'method = "smith_wilson", last_liquid_point = "20Y", ultimate_forward_rate = "3.3%"'
OF_2027 = 'method = "solvency2_2027", first_smoothing_point = "20Y", ultimate_forward_rate = "3.3%"'
FROM_FILE = '[scenarios]\nfile = "scenarios.csv"\n'
STRESS = '[scenarios]\nsource = "stress"\n'


def weighted(weights):
    return f"{OF_2027}, weights = {{ {', '.join(f'{at}Y = {share}' for at, share in weights.items())} }}"


def market_section(extrapolation, keys=""):
    return f"""[market]
    file = "market.csv"
    [market.factors."rate/EUR"]
    tenors = "years"
    extrapolation = {{ {extrapolation} }}
    {keys}
    """


def curve_csv(years, rates, name="rate/EUR"):
    return quotes_csv({f"{name}/{year}Y": rate for year, rate in zip(years, rates, strict=True)})


def payments_job(folder, sections, market=None, curve="EUR", **tables):
    """One payment of 1 at each of TIMES."""
    ids = [f"p{at}" for at in range(len(TIMES))]
    return write_config(
        folder,
        '[portfolio]\nfile = "portfolio.csv"\ncashflows = "cashflows.csv"\n' + sections,
        currency="EUR",
        portfolio=pd.DataFrame({"id": ids, "type": "cashflows", "quantity": 1, "discount_curve": curve}),
        cashflows=pd.DataFrame({"id": ids, "time": TIMES, "amount": 1}),
        market=market or curve_csv(PILLARS, RATES),
        **tables,
    )


def shocked_rates(config, precision="double"):
    """Scenario x payment."""
    return -np.log(job_of(config).portfolio.book.base_values() + pnl_of(config, precision)) / TIMES


def smith_wilson(rates, alpha=0.1, times=TIMES):
    """As EIOPA's technical documentation has it, with Wilson's functions."""
    liquid, rates, ultimate = PILLARS[PILLARS <= 20], rates[PILLARS <= 20], np.log(1.033)

    def wilson(t, u):
        low, high = np.minimum.outer(t, u), np.maximum.outer(t, u)
        return np.exp(-ultimate * (low + high)) * (alpha * low - np.exp(-alpha * high) * np.sinh(alpha * low))

    zeta = np.linalg.solve(wilson(liquid, liquid), np.exp(-rates * liquid) - np.exp(-ultimate * liquid))
    return -np.log(np.exp(-ultimate * times) + wilson(times, liquid) @ zeta) / times


def method_of_2027(rates, alpha=0.11):
    y, ultimate, beyond = dict(zip(PILLARS, rates * PILLARS, strict=True)), np.log(1.033), TIMES - 20
    forward = WEIGHTS[20] * (y[20] - y[15]) / 5
    forward += sum(share * (y[at] - y[20]) / (at - 20) for at, share in WEIGHTS.items() if at > 20)
    long_end = y[20] + ultimate * beyond + (forward - ultimate) * (1 - np.exp(-alpha * beyond)) / alpha
    return np.where(beyond > 0, long_end, np.interp(TIMES, PILLARS, rates * PILLARS)) / TIMES


def scenario_table(shocks, pillars=PILLARS):
    return pd.DataFrame(shocks, columns=[f"rate/EUR/{year}Y" for year in pillars])


def annual(curve, years=YEARS):
    return np.expm1(curve.at(np.asarray(years, float)))


def test_smith_wilson_gives_eiopas_euro_curve_of_august_2022(tmp_path, shared):
    published = pd.read_csv(shared / "data/solvency2/smith_wilson_eur_2022_08.csv", comment="#")
    sections = market_section(SMITH_WILSON.replace("3.3%", "3.45%"), 'compounding = "annual"')
    market, _ = load(tmp_path, sections, market=curve_csv(range(1, 21), published.spot_annual[:20]))
    curve = market.levels["rate/EUR"]
    np.testing.assert_allclose(annual(curve, published.years), published.spot_annual, atol=0.5e-4, rtol=0)
    assert curve.long_end.alpha == pytest.approx(0.123101, abs=1e-3)


def test_smith_wilson_gives_eiopas_euro_curve_of_january_2026(tmp_path, shared):
    workbook = shared / "data/eiopa/EIOPA_RFR_20260131_Term_Structures.xlsx"
    published = pd.read_excel(workbook, "RFR_spot_no_VA", header=1, engine="calamine")["Euro"]
    rates = published[8:].to_numpy(float)
    sections = market_section(SMITH_WILSON, 'compounding = "annual"')
    market, _ = load(tmp_path, sections, market=curve_csv(range(1, 21), rates[:20]), today="2026-01-31")
    np.testing.assert_allclose(annual(market.levels["rate/EUR"]), rates, atol=0.5e-4, rtol=0)


def example_of_2027(shared, adjustment, keys):
    inputs = pd.read_csv(shared / "data/solvency2/2027_example_inputs.csv", comment="#", index_col=0)
    extrapolation = weighted(inputs.llfr_weight[inputs.llfr_weight > 0])
    extrapolation += f', credit_risk_adjustment = "10bp", volatility_adjustment = {adjustment}'
    return market_section(extrapolation, keys), curve_csv(inputs.index, inputs.rate)


@pytest.mark.parametrize(("column", "adjustment"), [("basic", 0), ("with_va", 0.0034)])
def test_the_method_of_2027_gives_eiopas_example(tmp_path, shared, column, adjustment):
    published = pd.read_csv(shared / "data/solvency2/2027_example_swap_curves.csv", comment="#")
    sections, quotes = example_of_2027(shared, adjustment, 'quotes = "swap"')
    market, _ = load(tmp_path, sections, market=quotes)
    np.testing.assert_array_equal(annual(market.levels["rate/EUR"]).round(5), published[column])


@pytest.mark.parametrize(("suffix", "adjustment"), [("", 0), ("_va", 0.0034)])
def test_the_stresses_of_2027_give_the_examples_shocked_curves(tmp_path, shared, suffix, adjustment):
    published = pd.read_csv(shared / "data/solvency2/2027_example_shocked_curves.csv", comment="#")
    sections, quotes = example_of_2027(shared, adjustment, 'compounding = "annual"')
    market, source = load(tmp_path, sections + STRESS + "solvency2.calibration = 2027", market=quotes)
    at = [source.columns.index(f"rate/EUR/{year}Y/final") for year in published.maturity]
    base = market.levels["rate/EUR"].at(published.maturity.to_numpy(float))
    shocked = np.expm1(base + source.block(0, 2)[:, at])
    half_a_digit = 0.5e-5 + 1e-15  # the 20-year rate falls to 0.010665, on which rounding can go either way
    np.testing.assert_allclose(shocked.T, published[[f"up{suffix}", f"down{suffix}"]], 0, half_a_digit)


def test_the_down_stress_of_2027_is_floored(tmp_path):
    sections = market_section(OF_2027) + STRESS + "solvency2.calibration = 2027"
    down = np.expm1(shocked_rates(payments_job(tmp_path, sections, quotes_csv({"rate/EUR": -0.012})))[1])
    np.testing.assert_allclose(down[:4], [-0.0125, -0.00893, -0.00893, -0.00893], atol=1e-7)
    assert down[-1] > 0.01


@pytest.mark.parametrize(
    ("extrapolation", "refit", "precision"),
    [
        (SMITH_WILSON + ", alpha = 0.1", smith_wilson, "double"),
        (SMITH_WILSON + ", alpha = 0.05", lambda rates: smith_wilson(rates, 0.05), "double"),
        (SMITH_WILSON + ", alpha = 0.1", smith_wilson, "single"),
        (weighted(WEIGHTS), method_of_2027, "double"),
        (weighted(WEIGHTS) + ", alpha = 0.7", lambda rates: method_of_2027(rates, 0.7), "double"),
    ],
)
def test_every_scenario_is_fitted_again(tmp_path, extrapolation, refit, precision):
    generator = np.random.default_rng(1)
    shocks = generator.uniform(-0.03, 0.025, (60, 1)) + generator.normal(0, 0.001, (60, len(PILLARS)))
    shocks[0] = 0
    sections = market_section(extrapolation) + FROM_FILE
    config = payments_job(tmp_path, sections, scenarios=scenario_table(shocks))
    rates = shocked_rates(config, precision)
    np.testing.assert_allclose(rates, [refit(RATES + each) for each in shocks], atol=0.1e-4, rtol=0)
    assert not pnl_of(config, precision)[0].any()
    job = job_of(config)
    layout = job.coverage.layout
    curve = layout.ordinary.curve(
        next(at for at in job.portfolio.book.signals if at.form == "curve" and at.terms)
    )
    on_host = curve.exponents(curve.segments(TIMES), TIMES)
    exponents = layout.ordinary_shocks(shocks)[:, on_host.columns] @ on_host.weights.T
    base = job.portfolio.book.base_values()
    errors = (pnl_of(config, precision) - base * np.expm1(-exponents)) / (
        base * np.maximum(np.exp(-exponents), 1)
    )
    assert np.abs(errors).max() < {"single": 5e-6, "double": 1e-10}[precision]


def test_relative_shocks_are_fitted_at_the_markets_pillars(tmp_path):
    rule = 'factors."rate/EUR" = { shocks = "relative", shift = "1%" }\n'
    sections = market_section(weighted(WEIGHTS)) + FROM_FILE + rule
    rates = shocked_rates(payments_job(tmp_path, sections, scenarios="rate/EUR\n0.3\n-0.4\n"))
    expected = [method_of_2027(RATES + (RATES + 0.01) * shock) for shock in (0.3, -0.4)]
    np.testing.assert_allclose(rates, expected, atol=0.1e-4, rtol=0)


def test_standard_stresses_shock_the_extrapolated_curve_and_others_are_fitted(tmp_path):
    stresses = """basel.calibration = 2016
    solvency2 = {}
    stresses.up = { "rate/EUR" = "200bp" }
    stresses.long = { "rate/EUR/10Y" = 0, "rate/EUR/30Y" = "100bp" }
    """
    config = payments_job(tmp_path, market_section(SMITH_WILSON + ", alpha = 0.1") + STRESS + stresses)
    job, base = job_of(config), smith_wilson(RATES)
    rates = dict(zip(job.scenarios.labels, shocked_rates(config), strict=True))
    fall = np.interp(TIMES, [3, 20, 90], [0.56, 0.29, 0.2])
    expected = {
        "up": smith_wilson(RATES + 0.02),
        "long": base,
        "Basel parallel up": base + 0.02,
        "Solvency II down": np.log1p(np.expm1(base) * (1 - fall)),
    }
    for label, curve in expected.items():
        np.testing.assert_allclose(rates[label], curve, atol=0.1e-4, rtol=0, err_msg=label)
    (warning,) = job.warnings
    assert "beyond the last liquid point of rate/EUR are unused" in warning and "rate/EUR/30Y" in warning


@pytest.mark.parametrize("has_own", [False, True])
def test_a_follower_takes_its_leaders_long_end_unless_it_has_its_own(tmp_path, has_own):
    follower = '[market.factors."rate/VA"]\ntenors = "years"\nfollows = "rate/EUR"\n'
    follower += f"extrapolation = {{ {SMITH_WILSON}, alpha = 0.2 }}\n" * has_own
    stresses = 'stresses.one = { "rate/EUR" = "1%" }\nstresses.all = { "rate/*" = "1%" }\n'
    market = curve_csv(PILLARS, RATES) + curve_csv(PILLARS, RATES + 0.003, "rate/VA").partition("\n")[2]
    sections = market_section(SMITH_WILSON + ", alpha = 0.1") + follower + STRESS + stresses
    rates = shocked_rates(payments_job(tmp_path, sections, market, "VA"))
    borrowed = np.interp(TIMES, PILLARS, RATES + 0.003) + smith_wilson(RATES + 0.01) - smith_wilson(RATES)
    expected = smith_wilson(RATES + 0.013, 0.2) if has_own else borrowed
    np.testing.assert_allclose(rates, [expected] * 2, atol=0.1e-4, rtol=0)


def test_the_engine_warns_of_unused_shocks_and_of_a_fit_that_fails(tmp_path):
    config = payments_job(tmp_path, market_section(SMITH_WILSON + ", alpha = 0.1"))
    engine = riskcl.Engine.from_config(config, precision="double")
    pnl = engine.revalue(scenario_table([[0, 0, 0.01]], [15, 20, 50]))
    assert not pnl.to_numpy().any() and ["rate/EUR/50Y" in each for each in pnl.attrs["warnings"]] == [True]
    pnl = engine.revalue(scenario_table([[0, 0.03, 0]], [15, 20, 50]))
    assert (pnl.to_numpy()[0] > -engine.base_values).all()
    assert "moves too far for Smith-Wilson" in pnl.attrs["warnings"][0]


@pytest.mark.parametrize(
    ("today", "calibration", "is_warned"),
    [
        ("2027-01-29", "2016", False),
        ("2027-01-30", "2016", True),
        ("2027-01-29", "2027", True),
        ("2027-01-30", "2027", False),
        ("2027-01-29", "[2016, 2027]", False),
    ],
)
def test_a_calibration_of_another_date_gets_a_warning(tmp_path, today, calibration, is_warned):
    sections = market_section(OF_2027) + STRESS + f"solvency2.calibration = {calibration}"
    job = job_of(payments_job(tmp_path, sections, today=today))
    assert ["changes on 2027-01-30" in each for each in job.warnings] == [True] * is_warned
    assert job.scenarios.count == 2 * len(calibration.split())


@pytest.mark.parametrize(
    ("extrapolation", "scenarios", "words"),
    [
        (SMITH_WILSON.replace('"3.3%"', "3.3"), "", "ultimate_forward_rate is likely in percent"),
        (SMITH_WILSON + ", credit_risk_adjustment = 10", "", 'give the unit, as in "10bp"'),
        (SMITH_WILSON.replace('"20Y"', "20"), "", 'write it like "6M" or "10Y"'),
        (SMITH_WILSON + ", weights = { 20Y = 1 }", "", "takes no weights"),
        (weighted({20: 0.5, 30: 0.4}), "", "weights sum to 0.9"),
        (weighted({20: 0.5, 40: 0.5}), "", "has no quote at 40Y"),
        (weighted({15: 0.5, 20: 0.5}), "", "from 20Y on"),
        (SMITH_WILSON.replace("3.3%", "0") + ", alpha = 0.01", "", "discount factors would reach zero"),
        (SMITH_WILSON, STRESS + "solvency2.calibration = 2027", "rate/EUR has Smith-Wilson"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, extrapolation, scenarios, words):
    sections = market_section(extrapolation) + scenarios
    assert words in refusal(tmp_path, sections, market=curve_csv(PILLARS, RATES))


def test_a_follower_takes_a_standard_stress_with_no_new_fit(tmp_path):
    follower = '[market.factors."rate/VA"]\ntenors = "years"\nfollows = "rate/EUR"\n'
    market = curve_csv(PILLARS, RATES) + curve_csv(PILLARS, RATES, "rate/VA").partition("\n")[2]
    stresses = 'basel = { calibration = 2016, curves = ["rate/EUR"] }\n'
    config = payments_job(tmp_path, market_section(SMITH_WILSON) + follower + STRESS + stresses, market, "VA")
    np.testing.assert_allclose(shocked_rates(config)[0], np.interp(TIMES, PILLARS, RATES) + 0.02, atol=1e-12)


def values_of(rates):
    return np.exp(-smith_wilson(rates) * TIMES)


def test_a_finished_run_keeps_its_long_end(tmp_path, threads):
    shocks = np.random.default_rng(2).normal(0, 0.002, (20, 9)) + 0.01
    sections = market_section(SMITH_WILSON + ", alpha = 0.1") + FROM_FILE
    sections += '[compute]\nprecision = "double"\n[output]\nconfidence = [0.9]\n'
    config = payments_job(tmp_path, sections, scenarios=scenario_table(shocks, PILLARS[:9]))
    expected = np.array([values_of(RATES + np.pad(each, (0, 3))) for each in shocks]) - values_of(RATES)
    allowed = 0.1e-4 * TIMES * values_of(RATES)
    bumps = 1e-4 * np.eye(len(PILLARS))[:9]
    with riskcl.run(config, client=threads) as results:
        assert (np.abs(results.drill_down().to_numpy() - expected) < allowed).all()
        assert not results.verify().problems
        dv01 = [(values_of(RATES + bump) - values_of(RATES - bump)).sum() / 2 for bump in bumps]
        np.testing.assert_allclose(results.sensitivities()["total"], dv01, rtol=1e-3, atol=1e-7)
    told = explain(config, "p12", "3")
    assert told["pnl"] == pytest.approx(expected[3, 12], abs=allowed[12])
    assert told["payments"]["pnl"].sum() == pytest.approx(told["pnl"], rel=1e-9)
    assert len(told["factors"]) == 9 + 13  # the liquid pillars, and each decade from 30 to 150 years


@pytest.mark.parametrize("curves", ["constant", "forward"])
def test_a_horizon_reads_the_curve_that_was_fitted_again(tmp_path, curves):
    config = payments_job(tmp_path, market_section(SMITH_WILSON + ", alpha = 0.1"))
    horizon = {"period": "1Y", "curves": curves}
    engine = riskcl.Engine.from_config(config, precision="double", horizon=horizon)
    values = engine.base_values + engine.revalue(pd.DataFrame({"rate/EUR": [0.01]})).iloc[0]
    if curves == "forward":
        exponents = smith_wilson(RATES + 0.01) * TIMES - (RATES[0] + 0.01)
    else:
        exponents = smith_wilson(RATES + 0.01, times=TIMES - 1) * (TIMES - 1)
    is_compared = (TIMES > 21) | (TIMES == 3)  # between liquid pillars the curve has its own interpolation
    np.testing.assert_allclose(
        (-np.log(values) / TIMES)[is_compared], (exponents / TIMES)[is_compared], 0, 1e-5
    )


def test_a_backtest_fits_each_date_of_the_history(tmp_path, threads):
    dates = pd.bdate_range(end="2025-06-30", periods=13).strftime("%Y-%m-%d")
    rates = RATES + np.random.default_rng(3).normal(0, 0.001, (13, len(PILLARS)))
    sections = market_section(SMITH_WILSON + ", alpha = 0.1").replace(
        'file = "market.csv"', 'history = [{ file = "history.csv" }]'
    )
    sections += '[scenarios]\nsource = "historical"\nwindow = 10\n[output]\nconfidence = [0.9]\n'
    sections += '[compute]\nprecision = "double"\n'
    config = payments_job(tmp_path, sections, history=scenario_table(rates).assign(date=dates))
    found = riskcl.backtest(config, start=dates[10], end=dates[11], client=threads)
    for row, pnl in zip((10, 11), found["pnl"], strict=True):
        times = TIMES + (np.datetime64(dates[-1]) - np.datetime64(dates[row])).astype(int) / 365
        before, after = (np.exp(-smith_wilson(rates[at], times=times) * times).sum() for at in (row, row + 1))
        assert pnl == pytest.approx(after - before, abs=3e-4)


@pytest.mark.parametrize("extrapolation", [SMITH_WILSON, OF_2027])
def test_usual_shocks_keep_long_swaps_on_the_first_rung(tmp_path, extrapolation):
    swaps = pd.DataFrame({"id": range(60), "type": "swap", "quantity": 1e6, "pay_fixed_rate": 0.03})
    swaps = swaps.assign(
        receive_index="EUR",
        pay_day_count="ACT/360",
        receive_day_count="ACT/360",
        pay_frequency=1,
        receive_frequency=4,
        start_date="2025-07-15",
        maturity=[f"{2045 + at // 2}-07-15" for at in range(60)],
    )
    generator = np.random.default_rng(4)
    shocks = generator.uniform(-0.015, 0.015, (64, 1)) + generator.normal(0, 0.0003, (64, len(PILLARS)))
    tables = {"portfolio": swaps, "market": curve_csv(PILLARS, RATES), "scenarios": scenario_table(shocks)}
    job = job_of(write_config(tmp_path, market_section(extrapolation) + FROM_FILE, currency="EUR", **tables))
    pricer = Pricer(choose_devices("auto", "single")[0], job.portfolio.book, job.coverage.layout)
    pricer.price(shocks)
    assert list(pricer._launcher._programs.built) == [0]
