"""From public files, as their publishers saved them, and a config alone."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl.config.root import load_config
from riskcl.job.loading import load_job
from tests.market_jobs import load, shocks_of, write_config

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()
CONFIG, *OTHER_SCENARIOS = re.findall(r"```toml\n(.*?)```", TUTORIAL, re.DOTALL)
SCENARIOS = CONFIG[CONFIG.index("[scenarios]") : CONFIG.index("[output]")]


def tutorial(folder, shared, config=CONFIG):
    for file in (shared / "data" / "treasury").iterdir():
        (folder / file.name).symlink_to(file)
    (folder / "job.toml").write_text(config)
    return folder / "job.toml"


def total_pnl(config):
    job = load_job(load_config(config))
    assert job.warnings == []
    return riskcl.Engine.from_config(config).revalue(shocks_of(job.scenarios)).sum(axis=1), job.scenarios


def test_the_tutorial_gives_the_reference_var_and_its_own_table(tmp_path, shared):
    expected = pd.read_csv(shared / "cases/treasury/expected/measures.csv")
    with riskcl.run(tutorial(tmp_path, shared)) as results:
        np.testing.assert_allclose(results.value_at_risk, expected["value_at_risk"], rtol=0.005)
        assert list(results.scenario) == list(
            pd.read_csv(shared / "cases/treasury/scenarios.csv")["scenario"]
        )
        assert ["matured" in warning for warning in results.facts["warnings"]] == [True]
        for group, figures in (results.summary() / 1e9).iterrows():
            assert f"| {group} | {' | '.join(f'{figure:.1f}' for figure in figures)} |" in TUTORIAL


@pytest.mark.parametrize(
    ("scenarios", "count"), list(zip(OTHER_SCENARIOS, (500, 100_000, 7, 500), strict=True))
)
def test_the_tutorials_other_scenarios(tmp_path, shared, scenarios, count):
    job = load_job(load_config(tutorial(tmp_path, shared, CONFIG.replace(SCENARIOS, scenarios))))
    assert job.scenarios.count == count and job.warnings == []


def test_the_tutorials_backtest_gives_its_table_and_the_figures_of_separate_runs(tmp_path, shared, threads):
    text = CONFIG.replace(SCENARIOS, OTHER_SCENARIOS[-1])
    config = tutorial(tmp_path, shared, text)
    start, end = re.search(r"riskcl backtest job.toml --start (\S+) --end (\S+)", TUTORIAL).groups()
    found = riskcl.backtest(config, start=start, end=end, client=threads)
    assert found["date"].nunique() == 250 and found.missing.empty
    for level, row in found.statistics.loc["total"].iterrows():
        tests = f"{row.kupiec_p:.2f} | {row.christoffersen_p:.2f} | {row.acerbi_szekely:.2f}"
        assert (
            f"| {100 * level:g}% | {row.exceptions} | {row.expected:.2f} | {row.zone} | {tests} |" in TUTORIAL
        )

    # The same holdings, with the solved spreads in place of their prices.
    [bonds] = load_job(load_config(config), since=np.datetime64(start)).portfolio.contracts.batches
    holdings = pd.read_excel(tmp_path / "soma-holdings.xlsx", engine="calamine")
    holdings = holdings[pd.to_numeric(holdings["parValue"]) != 0].assign(solved=bonds.terms["spread"])
    holdings = holdings[["cusip", "parValue", "maturity_date", "int_rate", "security_type", "solved"]]
    holdings.to_csv(tmp_path / "solved.csv", index=False)
    text = text.replace("soma-holdings.xlsx", "solved.csv").replace(
        'price = "eod_price"', 'spread = "solved"'
    )
    # Only the years that the windows reach, since each date reads the history three times.
    history = (tmp_path / "yield-curve-rates-1990-2024.csv").read_text().splitlines(keepends=True)
    (tmp_path / "recent.csv").write_text("".join(history[:1000]))
    text = text.replace("yield-curve-rates-1990-2024.csv", "recent.csv")
    dates = found["date"].astype(str).unique().tolist()
    for at in np.random.default_rng(12).choice(len(dates) - 1, 10, replace=False):
        own, dated = found[found["date"] == dates[at]], text.replace("2024-09-05", dates[at])
        config.write_text(dated)
        with riskcl.run(config, client=threads) as results:
            figures = results.summary().loc[own["group"].unique()].to_numpy()
        limit = 1e-9 * figures[-1, 0]
        measures = own[["value_at_risk", "expected_shortfall"]].to_numpy().reshape(len(figures), -1)
        np.testing.assert_allclose(measures, figures[:, 1:], rtol=0, atol=limit)
        config.write_text(dated.replace("window = 500", f"window = 1\nend = {dates[at + 1]}"))
        move = shocks_of(load_job(load_config(config)).scenarios)
        pnl = riskcl.Engine.from_config(config).revalue(move).to_numpy(np.float64).sum()
        assert own["pnl"].iloc[-1] == pytest.approx(pnl, abs=limit)


def test_the_par_curve_values_the_treasury_book_without_its_prices(tmp_path, shared):
    config = tutorial(
        tmp_path,
        shared,
        CONFIG.replace("constants = {", 'constants = { price = "",').replace('price = "eod_price"', ""),
    )
    market_value = pd.read_csv(shared / "cases/treasury/expected/instruments.csv")["base_value"].sum()
    error = riskcl.Engine.from_config(config).base_values.sum() / market_value - 1
    assert 1e-5 < abs(error) < 0.0015


def test_thirty_five_years_of_par_yields_and_their_gaps(tmp_path, shared):
    config = CONFIG.replace('"rate/USD/1M" = "1 Mo"', '"rate/USD/4M" = "4 Mo"')
    config = config.replace('window = "10Y"', 'gaps = "interpolate"')
    source = load_job(load_config(tutorial(tmp_path, shared, config))).scenarios
    assert source.labels[0] == "1990-01-17" and 7500 < source.count < 7700
    assert np.abs(shocks_of(source).to_numpy()).max() < 0.02 and "rate/USD/30Y on 994" in " ".join(
        source.notes
    )


def test_the_ecbs_rates_drive_an_fx_book(tmp_path, shared):
    file, held = shared / "data/ecb/eurofxref-hist.csv", pd.Series({"USD": 1e6, "JPY": -2e8, "CHF": 5e5})
    sections = f"""
    [[market.history]]
    file = '{file}'
    columns = {{ "fx/EURUSD" = "USD", "fx/EURJPY" = "JPY", "fx/EURCHF" = "CHF", "fx/EURGBP" = "GBP" }}
    [scenarios]
    source = "historical"
    window = 3000
    horizon = 10
    calendar = "TARGET"
    """
    portfolio = pd.DataFrame({"id": held.index, "type": "cash", "currency": held.index, "quantity": held})
    pnl, _ = total_pnl(
        write_config(tmp_path, sections, today="2025-12-31", currency="GBP", portfolio=portfolio)
    )
    rates = pd.read_csv(file, index_col="Date").sort_index().loc[:"2025-12-31"]
    pounds = 1 / rates[held.index].div(rates["GBP"], axis=0)
    expected = (pounds / pounds.shift(10) - 1).tail(3000) @ (held * pounds.iloc[-1])
    assert list(pnl.index) == list(expected.index)
    np.testing.assert_allclose(pnl, expected, atol=5e-6 * 2e6, rtol=0)


def test_the_ecbs_rates_combine_with_the_treasurys(tmp_path, shared):
    ecb = f"""[[market.history]]
    file = '{shared / "data/ecb/eurofxref-hist.csv"}'
    columns = {{ "fx/EURUSD" = "USD" }}
    [scenarios]
    source = "historical"
    window = "1Y"
    calendar = "US-GOVERNMENT"
    gaps = "previous"
    """
    source = load_job(load_config(tutorial(tmp_path, shared, CONFIG.replace(SCENARIOS, ecb)))).scenarios
    euro = shocks_of(source)["fx/EURUSD"]
    assert source.count == 251 and euro["2024-05-01"] == 0 and euro["2024-05-02"] != 0  # TARGET was shut
    assert "filled 3 values and dropped 0 moves" in " ".join(source.notes)


def test_solvency_curves_match_eiopas_shock_sheets(tmp_path, shared):
    workbook = shared / "data/eiopa/EIOPA_RFR_20260131_Term_Structures.xlsx"
    sheets = pd.read_excel(workbook, sheet_name=None, header=1, engine="calamine")
    countries = list(sheets["RFR_spot_no_VA"].columns[2:])

    def curves(sheet, suffix):
        columns = ", ".join(f'"rate/{country}{suffix}" = "{country}"' for country in countries)
        return f"{{ file = '{workbook}', sheet = '{sheet}', columns = {{ tenor = 'Main menu', {columns} }} }}"

    basic_curves = ", ".join(f'"rate/{country}-VA" = "rate/{country}"' for country in countries)
    sections = f"""[market]
    file = [{curves("RFR_spot_no_VA", "")}, {curves("RFR_spot_with_VA", "-VA")}]
    header_row = 2
    first_row = 11
    factors."rate/*".compounding = "annual"
    [scenarios]
    source = "stress"
    solvency2.basic_curves = {{ {basic_curves} }}
    """
    market, source = load(tmp_path, sections, today="2026-01-31")
    shocks = shocks_of(source)
    assert len(countries) == 41
    for name, curve in market.levels.items():
        country, kind = name[5:].removesuffix("-VA"), "WITH" if name.endswith("-VA") else "NO"
        for direction in ("up", "down"):
            own = shocks.loc[f"Solvency II {direction}", [f"{name}/{year}Y" for year in range(1, 151)]]
            expected = sheets[f"Spot_{kind}_VA_shock_{direction.upper()}"][country][8:].to_numpy(float)
            np.testing.assert_allclose(np.expm1(curve.values + own), expected, atol=0.5e-5 + 1e-12, rtol=0)


ORE_TRADES = [
    {"id": "XCCY_Swap_EUR_USD", "type": "swap", "currency": "EUR", "quantity": 30e6, "day_count": "ACT/360"}
    | {"start_date": "2012-09-05", "maturity": "2025-09-05", "fixing_lag": 0, "index_lag": 2}
    | {"pay_index": "EUR-EURIBOR-6M", "pay_frequency": 2, "pay_calendar": "TARGET"}
    | {"receive_index": "USD-LIBOR-3M", "receive_frequency": 4}
    | {"receive_calendar": "UK", "receive_currency": "USD", "receive_notional": 33.9e6},
    {"id": "FXFWD_EURUSD_10Y", "type": "fx_forward", "currency": "USD", "quantity": 1e6}
    | {"underlying": "EURUSD", "strike": 1.1, "maturity": "2029-03-01"},
]


def test_ores_historical_simulation(tmp_path, shared, threads):
    folder = shared / "data" / "ore"
    sections = f"""[portfolio]
    file = "portfolio.csv"
    fixings = "fixings.csv"
    [[market.history]]
    file = '{folder / "scenarios.csv"}'
    ore_simulation = '{folder / "simulation.xml"}'
    [market.factors."fx/USDEUR"]
    spot_days = 2
    calendar = "TARGET"
    [scenarios]
    source = "historical"
    start = 2016-12-30
    horizon = 10
    calendar = "US"
    [output]
    confidence = [0.99, 0.95]
    tail_rule = "ore"
    """
    fixings = "index,date,value\nEUR-EURIBOR-6M,2019-09-05,-0.431%\nUSD-LIBOR-3M,2019-12-05,1.885%\n"
    config = write_config(
        tmp_path, sections, "2019-12-30", "EUR", portfolio=pd.DataFrame(ORE_TRADES), fixings=fixings
    )
    theirs, measures = (
        pd.read_csv(folder / name).query("RiskClass == 'All' and RiskType == 'All'")
        for name in ("historical_PnL.csv", "var.csv")
    )
    tolerance = 0.001 * theirs["PLAmount"].std()
    with riskcl.run(config, client=threads) as results:
        assert results.facts["warnings"] == []
        assert list(results.scenario) == list(theirs["PLDate2"]) and len(theirs) == 715
        np.testing.assert_allclose(results.total_pnl, theirs["PLAmount"], atol=tolerance, rtol=0)
        for ours, name in (
            (results.value_at_risk, "Quantile"),
            (results.expected_shortfall, "ExpectedShortfall"),
        ):
            expected = measures[[f"{name}_0.010000", f"{name}_0.050000"]].iloc[0]
            np.testing.assert_allclose(-ours, expected, atol=tolerance, rtol=0)
