"""A mistake is named by its cause, and following the advice gives the right result."""

import re

import numpy as np
import pandas as pd
import pytest

from riskcl import InputError
from tests.market_jobs import quotes_csv, shocks_of
from tests.plausible_jobs import FROM_FILE, HISTORICAL, MARKET, NORMALS, advice, daily, job

DRAWN = MARKET + '[scenarios]\nsource = "monte_carlo"\ncount = 9\nseed = 1\n'
DEVIATIONS = pd.Series({"rate/USD": 0.006, "spread/BBB": 0.004, "spot/A": 0.2})
CORRELATIONS = pd.DataFrame(0.7 * np.eye(3) + 0.3, DEVIATIONS.index, DEVIATIONS.index)
BOOK = '[portfolio]\nfile = "portfolio.csv"\n'
SHARES = "id,type,quantity,underlying\na,spot,1,A\nb,spot,1,B\n"


def messages(folder, sections, **tables):
    try:
        return job(folder, sections, **tables).warnings
    except InputError as error:
        return str(error).split("\n  ")[bool(re.match(r"\d+ faults", str(error))) :]


def merged(key, found):
    """All the entries that some messages advise, as one setting."""
    return f"{key} = {{ {', '.join(dict.fromkeys(advice(key, each)[len(key) + 5 : -3] for each in found))} }}"


@pytest.mark.parametrize("scales", [(1e4, 1e4, 1), (100, 100, 100), (1e4, 1, 100), (1, 1, 100)])
@pytest.mark.parametrize("is_covariance", [False, True])
def test_deviations_in_other_units_keep_their_risk(tmp_path, scales, is_covariance):
    written = DEVIATIONS * list(scales)
    matrix = CORRELATIONS * (np.outer(written, written) if is_covariance else 1)
    tables = {"matrix": matrix.reset_index(names="factor"), "vols": quotes_csv(written)}
    key = "factor_units" if is_covariance else "units"
    sections = DRAWN + (
        'covariance.file = "matrix.csv"\ncovariance.'
        if is_covariance
        else 'correlations = "matrix.csv"\nvolatilities.file = "vols.csv"\nvolatilities.'
    )
    found = messages(tmp_path, sections.rpartition("\n")[0], **tables)
    mended = job(tmp_path, sections + merged(key, found), **tables)
    assert mended.warnings == []
    np.testing.assert_allclose(mended.scenarios.generator.deviations, DEVIATIONS, rtol=1e-6)


def test_a_decimal_that_units_scale_again_is_doubted(tmp_path):
    sections = 'correlations = "matrix.csv"\nvolatilities = { file = "vols.csv", units = { value = "bp" } }'
    tables = {
        "matrix": CORRELATIONS.reset_index(names="factor"),
        "vols": quotes_csv(DEVIATIONS * [1e4, 1e4, 1]),
    }
    (warning,) = job(tmp_path, DRAWN + sections, **tables).warnings
    assert "spot/A" in warning and "next to no risk" in warning


def test_units_do_not_square_for_a_covariance(tmp_path):
    sections = DRAWN + 'covariance = { file = "matrix.csv", units = { "*" = "bp" } }'
    (warning,) = job(tmp_path, sections, matrix="factor,rate/USD\nrate/USD,3600\n").warnings
    assert "write `factor_units`" in warning


def test_loadings_that_leave_something_out(tmp_path):
    sections = DRAWN + 'covariance = "matrix.csv"\nloadings = "loadings.csv"'
    tables = {"matrix": "factor,driver/x,driver/y\ndriver/x,1,0\ndriver/y,0,1\n", "portfolio": SHARES}
    loadings = "factor,specific,driver/x\nspot/A,0.1,0.1\n"
    (fault,) = messages(tmp_path, sections, loadings=loadings, **tables)
    assert re.search(r"no row shocks spot/B, on which b depends; add a row to .*loadings\.csv", fault)
    found = job(tmp_path, sections, loadings=loadings + "spot/B,,\n", **tables)
    assert "row 3: is blank, so spot/B never moves" in found.warnings[0]
    assert "Common factors that nothing loads on or holds: driver/y" in found.scenarios.notes
    found = job(tmp_path, sections, loadings=loadings + "spot/B,0,\n", **tables)
    assert found.warnings == [] and "Left unchanged by every scenario: spot/B" in found.scenarios.notes


@pytest.mark.parametrize(
    ("column", "level", "scale"),
    [("spot/A", 100, 1), ("fx/EURUSD", 1.1, 1), ("rate/USD", 0.04, 1), ("rate/USD", 0.04, 100)],
)
def test_levels_in_place_of_shocks(tmp_path, column, level, scale):
    returns = 0.02 * NORMALS
    scenarios = pd.DataFrame({column: scale * level * (1 + returns), "spot/B": returns})
    (warning,) = job(tmp_path, FROM_FILE, scenarios=scenarios).warnings
    assert "lie around today's levels" in warning
    settings = (
        re.search(r"factors = \{.*?\} \}", warning)[0]
        + "\n"
        + (advice("units", warning) if scale > 1 else "")
    )
    mended = job(tmp_path, FROM_FILE + settings, scenarios=scenarios)
    expected = returns * (level if column == "rate/USD" else 1)
    assert mended.warnings == []
    np.testing.assert_allclose(shocks_of(mended.scenarios)[column], expected, atol=1e-12)


def test_a_name_that_no_scenario_moves_is_noted(tmp_path):
    still = {"spot_A": 100 + NORMALS[:9], "spot_B": 50}
    for sections, table in (
        (FROM_FILE, {"scenarios": "spot/A,spot/B\n0.1,0\n-0.1,0\n"}),
        (HISTORICAL, {"history": daily(**still)}),
    ):
        found = job(tmp_path, sections, portfolio=SHARES, **table)
        assert found.scenarios.notes[-1] == "Left unchanged by every scenario: spot/B"


@pytest.mark.parametrize(
    ("column", "level"), [("rate_USD_5Y", 0.04), ("spot_A", 100), ("fx_EURUSD", 1.1), ("vol_A", 0.2)]
)
def test_a_zero_for_a_missing_quote_in_a_history(tmp_path, column, level):
    history = daily(**{column: level * (1 + 0.01 * NORMALS[:12]) * (np.arange(12) != 5)})
    (message,) = messages(tmp_path, HISTORICAL, history=history)
    assert re.search("missing quote|empty those quotes", message) and (
        "2025-06-20" in message or "row 7" in message
    )
    assert job(tmp_path, HISTORICAL, history=history.replace(0, np.nan)).warnings == []


@pytest.mark.parametrize(
    ("quotes", "doubted"),
    [
        ({"rate/USD/1Y": 0.04, "rate/USD/5Y": 0, "rate/USD/10Y": 0.04}, "rate/USD/5Y"),
        ({"spread/A/1Y": 0.01, "spread/A/5Y": 0}, "spread/A/5Y"),
        ({"spot/A": 0}, "spot/A"),
        ({"spot/A": "0%", "rate/JPY": 0}, None),
        (
            {
                "rate/USD/1M": 0,
                "rate/USD/10Y": 0.015,
                "rate/EUR/1Y": -0.01,
                "rate/EUR/5Y": 0,
                "rate/EUR/9Y": 0.01,
            },
            None,
        ),
    ],
)
def test_a_zero_for_a_missing_quote_in_a_market(tmp_path, quotes, doubted):
    warnings = job(tmp_path, MARKET, market=quotes_csv(quotes)).warnings
    assert [f"puts {doubted} at exactly zero" in each for each in warnings] == [True] * bool(doubted)


@pytest.mark.parametrize(
    ("entry", "advised"), [('"spread/BBB" = 500', '"500bp"'), ('"spot/A" = -30', '"-30%"')]
)
def test_a_bare_stress_is_given_its_likely_unit(tmp_path, entry, advised):
    *_, fault = messages(tmp_path, f'{MARKET}[scenarios]\nsource = "stress"\nstresses.a = {{ {entry} }}')
    assert fault.endswith(f"as in {advised}")


@pytest.mark.parametrize(
    ("section", "place"),
    [
        ('source = "stress"\n[scenarios.stresses.a]\nstart = 2025-06-16\nend = 2025-06-27\n', "this stress"),
        ('source = "monte_carlo"\ncount = 9\nseed = 1\n[scenarios.history]\n', "[scenarios.history]"),
    ],
)
def test_a_split_is_skipped_where_each_source_takes_that(tmp_path, section, place):
    history = daily(spot_A=(100 + NORMALS[:12]) / np.where(np.arange(12) < 5, 1, 4))
    sections = HISTORICAL.replace('source = "historical"\n', section)
    (warning,) = job(tmp_path, sections, history=history).warnings
    assert f"{advice('skip_moves', warning).strip()} in {place}" in warning
    assert job(tmp_path, sections + advice("skip_moves", warning), history=history).warnings == []


def bonds(**terms):
    return pd.DataFrame(
        {"id": ["a", "b"], "type": "bond", "quantity": 100, "maturity": "2035-06-30", **terms}
    )


@pytest.mark.parametrize(
    ("column", "cells", "scale"),
    [
        ("coupon", [5, 4], 100),
        ("coupon", [0.5, 0.25], 100),
        ("spread", [150, 20], 1e4),
        ("spread", [1, 0.4], 100),
    ],
)
def test_a_coupon_or_spread_in_other_units(tmp_path, column, cells, scale):
    found = messages(tmp_path, BOOK + MARKET, portfolio=bonds(**{column: cells}))
    mended = job(tmp_path, BOOK + advice("units", found[0]) + MARKET, portfolio=bonds(**{column: cells}))
    assert mended.warnings == []
    assert mended.portfolio.terms[column][0][1] == pytest.approx(np.divide(cells, scale))


@pytest.mark.parametrize(
    ("units", "terms", "words"),
    [
        ('spread = "percent"', {"spread": [150, 20]}, "is read as 150%"),
        ('coupon = "percent"', {"coupon": [0.05, 0.04]}, "take it out of `units`"),
        ('spread = "bp"', {"spread": [0.015, 0.002]}, "take it out of `units`"),
        ('coupon = "percent", spread = "percent"', {"coupon": [0.005, 45], "spread": 0.05}, None),
        ("", {"coupon": ["45%", 0.05]}, None),
    ],
)
def test_units_that_do_not_fit_a_column(tmp_path, units, terms, words):
    warnings = job(tmp_path, f"{BOOK}units = {{ {units} }}\n{MARKET}", portfolio=bonds(**terms)).warnings
    assert [words in each for each in warnings] == [True] * bool(words)


def test_a_price_that_is_not_per_100(tmp_path):
    book = pd.concat([bonds(price=[0.99, 9900], coupon=0.04)] * 2).assign(
        id=["one", "many", "long", "default"]
    )
    book.iloc[2:, 3:] = [["2125-06-30", 1.8, 0], ["2035-06-30", 8, 0.04]]
    found = job(tmp_path, MARKET, portfolio=book).portfolio.warning_lines({})
    assert [each for each in found if each.endswith("write par as 100: one, many")]


def test_a_normal_volatility_in_basis_points(tmp_path):
    book = "id,type,quantity,maturity,strike,volatility\na,cap,1,2030-06-30,0.04,80\n"
    assert any("write 0.008 or 80bp" in each for each in messages(tmp_path, MARKET, portfolio=book))


@pytest.mark.parametrize(
    ("name", "quantity", "is_doubted"),
    [("Total", 7, True), ("Total assets", 300, True), ("Total Return Fund", 50, False), ("C", 300, False)],
)
def test_a_row_of_totals_that_has_a_type(tmp_path, name, quantity, is_doubted):
    book = f"id,type,quantity\nA,cash,100\nB,cash,200\n{name},cash,{quantity}\n"
    warnings = job(tmp_path, MARKET, portfolio=book).warnings
    assert ["row 4" in each and "row of totals" in each for each in warnings] == [True] * is_doubted


@pytest.mark.parametrize(
    ("table", "old", "new", "words"),
    [
        ("matrix", ",1\n", ",1\nTotal,1\n", "row 3: is a row of totals"),
        ("matrix", "x\n", "x\n,%\n", "row 2: is a row of units"),
        ("loadings", "0.2\n", "0.2\nTotal,0.1,0.2\n", "row 3: is a row of totals"),
    ],
)
def test_a_row_of_a_matrix_that_is_no_factor(tmp_path, table, old, new, words):
    tables = {
        "matrix": "factor,driver/x\ndriver/x,1\n",
        "loadings": "factor,specific,driver/x\nspot/A,0.1,0.2\n",
    }
    tables[table] = tables[table].replace(old, new)
    (fault,) = messages(tmp_path, DRAWN + 'covariance = "matrix.csv"\nloadings = "loadings.csv"', **tables)
    assert f"{table}.csv, {words}" in fault


def test_todays_discount_factors_in_whole_years_are_led_to_tenors(tmp_path):
    tables = {
        "market": quotes_csv({"rate/USD/20Y": 0.03}),
        "scenarios": f"rate/USD/20Y\n{np.exp(-0.6)}\n0.5\n",
    }
    sections = FROM_FILE + 'values = "discount_factors"'
    (warning,) = job(tmp_path, sections, **tables).warnings
    setting = re.search(r'factors\.\S+ = "years"', warning)[0]
    mended = job(tmp_path, sections.replace("[scenarios]", f"{setting}\n[scenarios]"), **tables)
    assert mended.warnings == [] and abs(shocks_of(mended.scenarios).iloc[0, 0]) < 1e-15
