"""Doubtful inputs get a warning, and following its advice gives the right result."""

import h5py
import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl import InputError
from riskcl.job.check import check_job
from riskcl.job.scenarios import warnings as job_warnings
from tests.jobs import cli
from tests.market_jobs import job_of, quotes_csv, shocks_of, write_config
from tests.plausible_jobs import FROM_FILE, HISTORICAL, LEVELS, MARKET, MEDIAN, NORMALS, advice, daily, job


@pytest.mark.parametrize(
    ("column", "cells", "scale"),
    [
        ("rate/USD", [0.5, -0.75, 1.25, 0.1, -0.3], 100),
        ("rate/USD/5Y", 0.06 * NORMALS, 100),
        ("spread/BBB", 4 * NORMALS, 1e4),
        ("fx/EURUSD", np.clip(0.5 * NORMALS, -1, 1), 100),
        ("vol/A", 4 * NORMALS, 100),
    ],
)
def test_shocks_in_other_units(tmp_path, column, cells, scale):
    scenarios = pd.DataFrame({column: cells, "spot/B": 0.01})
    (warning,) = job(tmp_path, FROM_FILE, scenarios=scenarios).warnings
    assert repr(column) in warning and "spot/B" not in warning
    mended = job(tmp_path, FROM_FILE + advice("units", warning), scenarios=scenarios)
    assert mended.warnings == []
    np.testing.assert_allclose(mended.scenarios.shocks, scenarios / [scale, 1])
    for excuse in (f'trusted = ["{column.removesuffix("/5Y")}"]', 'units = { "*" = "decimal" }'):
        assert job(tmp_path, FROM_FILE + excuse, scenarios=scenarios).warnings == []


def test_a_years_shocks_and_severe_stresses_are_not_doubted(tmp_path):
    normals = np.random.default_rng(2).standard_normal(20_000)
    year = {"rate/USD": 0.015 * normals, "spread/BBB": 0.02 * normals, "spot/A": np.expm1(0.6 * normals)}
    year |= {"fx/EURUSD": np.expm1(0.2 * normals), "vol/A": np.expm1(0.7 * normals)}
    severe = {"rate/USD": [0.05, -0.04], "spread/BBB": [0.07, 0], "spot/A": [-0.9, 1], "vol/A": [2, -0.5]}
    for scenarios in (year, severe):
        assert job(tmp_path, FROM_FILE, scenarios=pd.DataFrame(scenarios)).warnings == []


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_streamed_file_is_judged_block_by_block(tmp_path, monkeypatch, compression):
    monkeypatch.setattr(job_warnings, "_BLOCK_CELLS", 20)
    shocks = np.column_stack([NORMALS, 0.01 * NORMALS])
    shocks[117, 1] = 25
    with h5py.File(tmp_path / "scenarios.h5", "w") as file:
        file.create_dataset("shock", data=shocks, compression=compression)
        file["factor"] = ["rate/USD", "spot/A"]
    config = write_config(tmp_path, FROM_FILE.replace("os.csv", "os.h5") + MEDIAN, market=quotes_csv(LEVELS))
    in_percent, single = check_job(config, None)["warnings"]
    assert "'rate/USD'" in in_percent and "divide them by 100" in in_percent
    assert "scenario 117, column 'spot/A': 25 is priced as +2,500%" in single
    assert len(job_of(config).warnings) == (1 if compression else 2)


def test_an_engine_doubts_its_shocks_and_its_market():
    market = pd.DataFrame({"factor": ["rate/USD", "rate/JPY"], "value": [0.04, 0.5]})
    book = pd.DataFrame({"id": ["c"], "type": "cash", "quantity": 1})
    engine = riskcl.Engine(book, market, valuation_date="2025-06-30", currency="USD")
    shock, level = engine.sweep({"rate/USD": [-1, 0, 1]}).attrs["warnings"]
    assert "divide them by 100" in shock and "write 0.005 or 0.5%" in level


@pytest.mark.parametrize(
    ("loadings", "words"),
    [
        (None, "column 'rate/USD': is drawn with a standard deviation of 90.0%"),
        ("factor,specific,rate/USD\nspread/BBB,0.001,50\n", "row 2, column 'factor': 'spread/BBB' is drawn"),
    ],
)
def test_a_covariance_or_loading_in_percent(tmp_path, loadings, words):
    sections = (
        MARKET + '[scenarios]\nsource = "monte_carlo"\ncount = 9\nseed = 1\ncovariance = "matrix.csv"\n'
    )
    tables = {
        "matrix": f"factor,rate/USD\nrate/USD,{0.81e-4 if loadings else 0.81}\n",
        "loadings": loadings or "",
    }
    (warning,) = job(
        tmp_path, sections + ('loadings = "loadings.csv"' if loadings else ""), **tables
    ).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ('"vol/A" = "500bp"', "multiplies the level by 1.05, and does not add 0.05"),
        ('"spread/*" = 0.15', "+1,500bp"),
        ('"spread/BBB" = "125%"', "+12,500bp"),
        ('"vol/A" = "5%", "spot/A" = "400%", "spread/BBB" = "15%", "driver/x" = 50', None),
    ],
)
def test_a_stress_in_doubtful_units(tmp_path, entry, words):
    warnings = job(tmp_path, f'{MARKET}[scenarios]\nsource = "stress"\nstresses.a = {{ {entry} }}').warnings
    assert [words in warning for warning in warnings] == ([True] if words else [])


def test_basis_points_of_volatility_in_a_file(tmp_path):
    (warning,) = job(tmp_path, FROM_FILE, scenarios="vol/A,spot/A\n0,5bp\n500bp,0\n").warnings
    assert "row 3, column 'vol/A': '500bp' is in basis points" in warning


def test_each_stress_lists_what_it_leaves_still(tmp_path):
    portfolio = """id,type,quantity,underlying,maturity,discount_curve
    a,spot,1,A,,\nb,spot,1,B,,\nc,bond,1,,2030-06-30,USD\nd,bond,1,,2030-06-30,USD-SOFR"""
    stresses = """[scenarios]\nsource = "stress"
    stresses.crash = { "spot/A" = -0.3 }
    stresses.down = { "rate/USD" = -0.01 }
    stresses.basis = { "rate/USD" = -0.01, "rate/USD-SOFR" = 0 }"""
    found = job(tmp_path, MARKET + stresses, portfolio=portfolio)
    assert found.scenarios.notes == ["Left still by 'crash': spot/B", "Left still by 'down': rate/USD-SOFR"]
    assert len(found.warnings) == 1 and "'down' leaves rate/USD-SOFR still" in found.warnings[0]
    found = job(
        tmp_path, f'{MARKET}factors."rate/USD-SOFR".follows = "rate/USD"\n{stresses}', portfolio=portfolio
    )
    assert found.scenarios.notes == ["Left still by 'crash': spot/B"] and found.warnings == []


@pytest.mark.parametrize(("ratio", "words"), [(132.1, "+13,110%"), (0.5, "-50%"), (2 / 3, "-33%")])
def test_a_split_is_named_and_can_be_left_out(tmp_path, ratio, words):
    moves = 0.01 * NORMALS[:12]
    moves[5] = 0
    true = 100 * np.cumprod(1 + moves)
    history = daily(spot_A=true * np.where(np.arange(12) < 5, 1, ratio), spot_B=np.arange(50, 62))
    (warning,) = job(tmp_path, HISTORICAL + "horizon = 2", history=history).warnings
    assert f"spot/A moves by {words} on 2025-06-20" in warning
    expected = true[2:] / true[:-2] - 1
    for setting, kept in (
        (advice("skip_moves", warning), np.delete(expected, [3, 4])),
        ('skip_moves = { "spot/A" = [2025-06-20] }', expected),
    ):
        mended = job(tmp_path, f"{HISTORICAL}horizon = 2\n{setting}", history=history)
        assert mended.warnings == []
        np.testing.assert_allclose(shocks_of(mended.scenarios)["spot/A"], kept, atol=1e-12)
        scaled = job(tmp_path, f"{HISTORICAL}ewma = 0.9\n{setting}", history=history)
        assert np.abs(scaled.scenarios.shocks[:, 0]).max() < 0.05
    for excuse in ("window = 6", 'trusted = "spot/A"'):
        assert job(tmp_path, HISTORICAL + excuse, history=history).warnings == []
    with pytest.raises(InputError, match="no row for 2025-06-21"):
        job(tmp_path, HISTORICAL + "skip_moves = [2025-06-21]", history=history)


@pytest.mark.parametrize(
    ("column", "bad", "words"),
    [
        ("spot_A", -37, "must not be negative"),
        ("rate_USD", 4.5, "likely a percentage"),
        ("spot_A", "shut", "not a number"),
    ],
)
def test_a_history_is_judged_only_inside_its_window(tmp_path, column, bad, words):
    history = daily(**{column: [0.04, bad, 0.04, 0.041, 0.042, 0.041]})
    for window in ("window = 3", "start = 2025-06-25", 'window = "5D"'):
        found = job(tmp_path, HISTORICAL + window, history=history)
        assert found.scenarios.count == 3 and found.warnings == []
    for window in ("", "window = 4"):
        with pytest.raises(InputError, match=f"row 3.*{words}"):
            job(tmp_path, HISTORICAL + window, history=history)


@pytest.mark.parametrize("level", [0.1, 0.6])
def test_a_history_of_low_rates_in_percent(tmp_path, level):
    history = daily(rate_JPY_5Y=np.round(level + 0.012 * NORMALS[:40], 3))
    warning = job(tmp_path, HISTORICAL, history=history).warnings[0]
    mended = job(tmp_path, HISTORICAL.replace("[scen", advice("units", warning) + "[scen"), history=history)
    assert mended.warnings == []
    assert mended.market.scalar("rate/JPY") == pytest.approx(history["rate/JPY/5Y"].iloc[-1] / 100)


@pytest.mark.parametrize("month_ends", ["ME", "BME"])
def test_a_monthly_table_beside_a_daily_one(tmp_path, month_ends):
    months = pd.date_range("2019-12-31", "2025-06-30", freq=month_ends)
    rates = pd.DataFrame({"date": months.date, "rate/USD": 0.02 + 0.001 * NORMALS[: len(months)]})
    tables = {"rates": rates, "history": daily(spot_A=100 + np.arange(1500.0))}
    sections = f'[[market.history]]\nfile = "rates.csv"\n{HISTORICAL}window = "5Y"\ngaps = "previous"\n'
    (warning,) = job(tmp_path, sections + "horizon = 12", **tables).warnings
    assert "gaps drop" in warning and 'horizon = "1M" or "1Y"' in warning
    yearly = job(tmp_path, sections + 'horizon = "1Y"', **tables)
    assert yearly.warnings == [] and list(yearly.scenarios.labels) == list(months[18:].astype(str))
    np.testing.assert_allclose(
        shocks_of(yearly.scenarios)["rate/USD"], rates["rate/USD"].diff(12)[18:], atol=1e-15
    )
    separate = job(tmp_path, sections + 'horizon = "1Y"\noverlapping = false', **tables)
    assert list(separate.scenarios.labels) == list(months[18::12].astype(str))


def test_a_period_in_daily_rows_starts_on_or_before_its_date(tmp_path):
    history = daily(rate_USD=1e-4 * np.arange(60))
    levels = history.set_index(pd.to_datetime(history["date"]))["rate/USD"]
    expected = (levels - levels.asof(levels.index - pd.DateOffset(months=1)).to_numpy()).dropna()
    shocks = shocks_of(job(tmp_path, HISTORICAL + 'horizon = "1M"', history=history).scenarios)
    np.testing.assert_allclose(shocks["rate/USD"], expected, atol=1e-15)


@pytest.mark.parametrize(
    ("quotes", "expected"),
    [
        ({"rate/USD/1Y": 4.25, "rate/USD/5Y": 0.9, "rate/EUR": 2, "spot/A": 100}, [0.0425, 0.02, 100]),
        ({"rate/USD/1Y": 4.25, "rate/EUR": 0.02, "spot/A": 100}, [0.0425, 0.02, 100]),
        ({"rate/USD": 0.04, "spread/BBB": 120, "spread/A": 15}, [0.04, 0.012, 0.0015]),
        ({"vol/A/1W": 6.1, "vol/A/1Y": 0.2}, [6.1]),
    ],
)
def test_the_advice_on_a_markets_units_spares_its_other_rows(tmp_path, quotes, expected):
    with pytest.raises(InputError, match=r"likely (a percentage|in basis points)") as error:
        job(tmp_path, MARKET, market=quotes_csv(quotes))
    market = job(tmp_path, MARKET + advice("units", error.value), market=quotes_csv(quotes)).market
    assert [market.scalar(name) for name in market.levels] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "unit", "decimals"),
    [((6.1, 0.2), "decimal", ("610%", 0.2)), ((61, 2), "percent", (0.61, 0.02))],
)
def test_the_advice_on_a_terms_units_fits_its_whole_column(tmp_path, cells, unit, decimals):
    def book(first, second):
        return f"""id,type,quantity,underlying,put_call,strike,expiry,volatility,barrier,barrier_type
        a,option,1,A,call,100,2025-07-01,{first},,\nb,barrier_option,1,A,call,100,2026-06-30,{second},80,down-and-out"""

    sections = '[portfolio]\nfile = "portfolio.csv"\n'
    with pytest.raises(InputError, match=f'volatility = "{unit}"') as error:
        job(tmp_path, sections + MARKET, portfolio=book(*cells))
    mended = job(tmp_path, sections + advice("units", error.value) + MARKET, portfolio=book(*cells))
    expected = job(tmp_path, sections + MARKET, portfolio=book(*decimals))
    assert mended.portfolio.book.base_values() == pytest.approx(expected.portfolio.book.base_values())


def test_strict_refuses_a_warning_and_keeps_the_earlier_output(tmp_path):
    tables = {
        "market": quotes_csv(LEVELS),
        "portfolio": "id,type,quantity,factor\nT,table,1,driver/x\n",
        "tables": "id,shock,value\nT,0,0\nT,1,10\n",
    }
    sections = f'[portfolio]\nfile = "portfolio.csv"\ntables = "tables.csv"\n{FROM_FILE}{MEDIAN}'
    output = tmp_path / "results.h5"
    output.write_text("earlier")
    config = write_config(tmp_path, sections, scenarios="driver/x,rate/USD\n0,1.25\n1,0.5\n", **tables)
    assert "'rate/USD'" in cli("check", config, "--output", output, "--strict", status=2).stderr
    config = write_config(tmp_path, sections, scenarios="driver/x\n0\n2\n", **tables)  # off the table's end
    assert check_job(config, output, strict=True)["warnings"] == []
    with pytest.raises(InputError, match=r"(?s)--strict.*: T"):
        riskcl.run(config, output=output, strict=True)
    assert output.read_text() == "earlier"
