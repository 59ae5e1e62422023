"""Sensitivities and stresses to quotes, against a job on the moved quotes and against QuantLib."""

import json

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from click.testing import CliRunner

import riskcl
from riskcl import InputError, cli
from riskcl.config.root import load_config
from riskcl.job.loading import load_portfolio
from tests.market_jobs import TODAY, job_of, pnl_of, quotes_csv, write_config
from tests.oracle import ACT_365, ql_date

SETTINGS = """[market]
file = "market.csv"
[market.factors]
"rate/OIS" = { quotes = "swap", deposits_to = "1M", futures = "overnight", interpolation = "log_linear" }
"rate/USD" = { quotes = "swap", discount_curve = "OIS", deposits_to = "3M", calendar = "US", spot_days = 2 }
"rate/EUR" = { quotes = "forward_points", pair = "EURUSD", discount_curve = "OIS" }
"fx/EURUSD" = { spot_days = 2 }
"hazard/*" = { quotes = "cds", discount_curve = "GOV" }
"spread/A".compounding = "annual"
[market.factors."rate/LONG"]
quotes = "swap"
tenors = "years"
extrapolation = { method = "solvency2_2027", last_liquid_point = "10Y", ultimate_forward_rate = "3.3%" }
"""
QUOTES = {
    **{"rate/OIS/1M": 0.043, "rate/OIS/Z25": 96.1, "rate/OIS/2Y": 0.038, "rate/OIS/10Y": 0.04},
    **{"rate/USD/3M": 0.045, "rate/USD/3x6": 0.044, "rate/USD/2Y": 0.041, "rate/USD/10Y": 0.043},
    **{"rate/EUR/1Y": 210, "rate/EUR/5Y": 900, "fx/EURUSD": 1.17, "rate/GOV/1Y": 0.04, "rate/GOV/7Y": 0.045},
    **{"hazard/A/1Y": 0.01, "hazard/A/5Y": 0.02, "hazard/B/3Y": 0.03, "spread/A": 0.01},
    **{"rate/LONG/2Y": 0.02, "rate/LONG/5Y": 0.024, "rate/LONG/10Y": 0.027, "rate/LONG/30Y": 0.026},
    **{"spot/X": 50, "rate/UNUSED": 0.01},
}
BOND = {"type": "bond", "quantity": 1e6, "coupon": 0.04, "maturity": "2033-02-15"}
BOOK = pd.DataFrame(
    [
        BOND | {"id": "usd", "spread_curve": "A"},
        BOND | {"id": "ois", "discount_curve": "OIS", "maturity": "2026-02-15"},
        BOND | {"id": "eur", "currency": "EUR", "maturity": "2029-02-15"},
        BOND | {"id": "long", "discount_curve": "LONG", "maturity": "2075-02-15"},
        *(
            {"id": name, "type": "cds", "quantity": 1e6, "coupon": 0.01, "maturity": "2029-06-20"}
            | {"issuer": name}
            for name in "AB"
        ),
        {"id": "share", "type": "spot", "quantity": 100, "underlying": "X"},
    ]
)
DOUBLE = '[compute]\nprecision = "double"\n'


def job(folder, stress='"spot/X" = 0.1', quotes=QUOTES, more=""):
    scenarios = f'[scenarios]\nsource = "stress"\n[scenarios.stresses.it]\n{stress}\n{more}\n'
    return write_config(folder, SETTINGS + DOUBLE + scenarios, market=quotes_csv(quotes), portfolio=BOOK)


def values(folder, moves):
    """Of a job on moved quotes."""
    moved = {text: quote + moves.get(text, 0) for text, quote in QUOTES.items()}
    return load_portfolio(load_config(job(folder, quotes=moved)))[1].book.base_values()


def assert_close(found, expected, scale):
    """A long end is fitted again in pieces, to a small share of its change, and all else is exact."""
    is_long = (BOOK["id"] == "long").to_numpy()
    np.testing.assert_allclose(found[~is_long], expected[~is_long], rtol=0, atol=1e-4)
    np.testing.assert_allclose(found[is_long], expected[is_long], rtol=0, atol=scale)


@pytest.fixture(scope="module")
def results(tmp_path_factory, threads):
    with riskcl.run(job(tmp_path_factory.mktemp("quotes")), client=threads) as results:
        yield results


def test_each_sensitivity_is_that_of_a_full_rebuild(results, tmp_path):
    table = results.sensitivities("instrument", quotes=True)
    assert set(table.index) == QUOTES.keys() - {"rate/UNUSED"}
    rises = {"rate/OIS/Z25": -0.01, "rate/EUR/1Y": 1, "rate/EUR/5Y": 1, "fx/EURUSD": 0.0117, "spot/X": 0.5}
    for text, row in table.iterrows():
        up, down = (values(tmp_path, {text: sign * rises.get(text, 1e-4)}) for sign in (1, -1))
        assert_close(row.to_numpy(), (up - down) / 2, 0.1)
    assert abs(table["eur"]["rate/OIS/2Y"]) > 10 and abs(table["A"]["rate/GOV/7Y"]) > 0.01
    assert not table.loc["rate/LONG/30Y"].any()


def test_the_command_an_export_and_an_engine_give_the_same(results, tmp_path):
    table = results.sensitivities("instrument", quotes=True)
    engine = riskcl.Engine.from_config(results.facts["config_path"])
    pd.testing.assert_frame_equal(engine.sensitivities("instrument", quotes=True), table, check_exact=True)
    done = CliRunner().invoke(cli.riskcl, ["sensitivities", str(results.path), "--quotes", "--json"])
    printed = {row["factor"]: row["sensitivity"] for row in json.loads(done.stdout)}
    assert printed["rate/USD/3x6"] == pytest.approx(table.loc["rate/USD/3x6"].sum())
    results.export(tmp_path / "quotes.csv", "quote_sensitivities")
    assert len(pd.read_csv(tmp_path / "quotes.csv")) == np.count_nonzero(table)


def test_a_released_file_is_told_to_run_again():
    with (
        riskcl.open_results("tests/io/released/format-1.h5") as old,
        pytest.raises(InputError, match="again"),
    ):
        old.sensitivities(quotes=True)


@pytest.mark.parametrize("rules", ["", '[scenarios.factors."rate/*"]\nshocks = "relative"'])
def test_a_stress_is_a_full_rebuild(tmp_path, rules):
    stress = """"spot/X" = "-10%"
    quotes."rate/OIS" = "100bp"
    quotes."rate/OIS/Z25" = "25bp"
    quotes."rate/USD/120M" = "-40bp"
    quotes."rate/EUR/5Y" = 150
    quotes."fx/USDEUR" = "25%"
    quotes."hazard/*" = "200bp"
    quotes."hazard/B/3Y" = "10bp"
    quotes."rate/[LG]*" = "50bp"
    """
    moves = {text: 0.01 for text in QUOTES if "OIS" in text} | {"rate/OIS/Z25": -1.25, "rate/USD/10Y": -0.004}
    moves |= {"rate/EUR/5Y": 150, "fx/EURUSD": -0.234, "spot/X": -5}
    moves |= {text: 0.02 for text in QUOTES if "hazard" in text} | {"hazard/B/3Y": 0.021}
    moves |= {text: 0.005 for text in QUOTES if "LONG" in text or "GOV" in text}
    [found] = pnl_of(job(tmp_path, stress, more=rules))
    assert_close(found, values(tmp_path, moves) - values(tmp_path, {}), 2)


def test_a_pattern_still_moves_a_curve_of_which_one_quote_is_named(tmp_path):
    def shocks(quotes):
        scenarios = job_of(job(tmp_path, f"quotes = {{ {quotes} }}")).scenarios
        return dict(zip(scenarios.columns, np.asarray(scenarios.block(0, 1))[0], strict=True))

    ten = '"rate/USD/10Y" = "50bp"'
    expected = shocks(f'"rate/USD" = "25bp", {ten}')
    assert shocks(f'"rate/US?" = "25bp", {ten}') == expected != shocks(ten)
    assert shocks(f'"rate/US?" = "1%", "rate/USD" = "25bp", {ten}') == expected
    assert shocks(f'"rate/US?/10Y" = "1%", {ten}') == shocks(ten)


def test_a_follower_takes_its_leaders_shocks_in_place_of_a_rebuild(tmp_path):
    config = job(tmp_path, 'quotes."rate/OIS" = "1%"')
    alone = job_of(config).scenarios.columns
    config.write_text(config.read_text().replace('calendar = "US"', 'calendar = "US", follows = "rate/OIS"'))
    following = job_of(config)
    assert any("rate/USD" in column for column in alone)
    assert following.coverage.layout.lent["rate/USD"] == "rate/OIS"


@pytest.mark.parametrize(
    ("stress", "words"),
    [
        ('quotes."rate/USD/5Y" = "1bp"', "is not a quote of rate/USD; name one of 3M, 3x6, 2Y, 10Y"),
        ('quotes."rate/UDS" = "1bp"', "is no curve or FX rate of the market .did you mean 'rate/USD'"),
        ('quotes."rate/USD" = 25', 'give the unit, as in "25bp"'),
        ('quotes."rate/EUR" = "25bp"', "in pips"),
        ('quotes."rate/USD" = "1bp"\n"rate/*" = "1bp"', "moves the quotes of rate/USD, and shocks it too"),
        ('quotes."rate/OIS/10Y" = "90%"', "no curve fits the moved quotes of rate/OIS"),
        ("quotes = 1", "quotes = 1"),
    ],
)
def test_a_bad_move_is_named(tmp_path, stress, words):
    with pytest.raises(InputError, match=words):
        job_of(job(tmp_path, stress))


def test_par_and_forward_quotes_match_quantlibs_bootstrap(tmp_path):
    today, null = ql_date(TODAY), ql.NullCalendar()
    ql.Settings.instance().evaluationDate = today
    quotes = {"3M": 0.044, "3x6": 0.043, "H26": 96.0, "2Y": 0.039, "10Y": 0.042, "30Y": 0.047}
    live = {tenor: ql.SimpleQuote(quote) for tenor, quote in quotes.items()}
    handles, plain = {tenor: ql.QuoteHandle(at) for tenor, at in live.items()}, (null, ql.Unadjusted, False)
    index = ql.IborIndex("3M", ql.Period("3M"), 0, ql.USDCurrency(), *plain, ql.Actual360())
    fixed = (null, ql.Annual, ql.Unadjusted, ql.Actual360(), index)
    helpers = [
        ql.DepositRateHelper(handles["3M"], index),
        ql.FraRateHelper(handles["3x6"], 3, index),
        ql.FuturesRateHelper(handles["H26"], ql.Date(18, 3, 2026), index),
        *(ql.SwapRateHelper(handles[tenor], ql.Period(tenor), *fixed) for tenor in ("2Y", "10Y", "30Y")),
    ]
    curve = ql.PiecewiseLogLinearDiscount(today, helpers, ACT_365)
    dates = ["2025-11-17", "2026-05-15", "2031-08-15", "2050-02-15"]

    def theirs(tenor, rise):
        live[tenor].setValue(quotes[tenor] + rise * (-100 if tenor == "H26" else 1))
        found = np.array([1e6 * curve.discount(ql_date(date)) for date in dates])
        live[tenor].setValue(quotes[tenor])
        return found

    sections = f"""{DOUBLE}[market]
    file = "market.csv"
    [market.factors]
    "rate/USD" = {{ quotes = "swap", deposits_to = "3M", futures = "term", interpolation = "log_linear" }}
    [scenarios]
    source = "stress"
    stresses.it.quotes."rate/USD/10Y" = "100bp"
    """
    book = pd.DataFrame({"id": dates, "type": "bond", "quantity": 1e6, "maturity": dates})
    market = quotes_csv({f"rate/USD/{tenor}": quote for tenor, quote in quotes.items()})
    config = write_config(tmp_path, sections, market=market, portfolio=book)
    table = riskcl.Engine.from_config(config).sensitivities("instrument", quotes=True)
    for tenor in quotes:
        expected = (theirs(tenor, 1e-4) - theirs(tenor, -1e-4)) / 2
        np.testing.assert_allclose(table.loc[f"rate/USD/{tenor}"], expected, rtol=0, atol=1e-4)
    np.testing.assert_allclose(pnl_of(config)[0], theirs("10Y", 0.01) - theirs("10Y", 0), rtol=0, atol=1e-4)
