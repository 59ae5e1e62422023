"""Proxies that state the levels and the range of their fit."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import riskcl
from riskcl import InputError, cli
from riskcl.explain import explain
from tests.market_jobs import job_of, quotes_csv, write_config

LEVELS = {"rate/USD/1Y": 0.03, "rate/USD/10Y": 0.04, "spot/SPX": 5000, "fx/EURUSD": 1.1}
SECTIONS = """[portfolio]
file = "portfolio.csv"
tables = "tables.csv"
polynomials = "polynomials.csv"
fits = "fits.csv"
labels = ["book"]
[market]
file = "market.csv"
"""
FROM_FILE = '[scenarios]\nfile = "scenarios.csv"\n'
FILES = {
    "portfolio": "id,type,quantity,factor,book\nT,table,2,fx/USDEUR,A\n"
    "P,polynomial,3,,B\nQ,polynomial,1,,B\n",
    "tables": "id,shock,value\nT,-1,-100\nT,0,12\nT,1,50\n",
    "polynomials": "id,term,coefficient\nP,1,5\nP,rate/USD/10Y^2,-4000\nP,spot/SPX * driver/lapse,20\n"
    "P,spot/SPX,30\nQ,spot/SPX,7\n",
    "fits": "id,factor,level,compounding,low,high\nP,spot/SPX,4000,,0,0.5\nT,fx/USDEUR,1,,-0.15,\n"
    "P,driver/lapse,,,-2,2\nP,rate/USD/120M,3.5%,annual,,\n",
}
SHOCKS = pd.DataFrame(
    np.random.default_rng(0).normal(0, [0.01, 0.15, 0.05, 1], (1500, 4)),
    columns=["rate/USD", "spot/SPX", "fx/EURUSD", "driver/lapse"],
)


def config_of(folder, sections=FROM_FILE, levels=LEVELS, **files):
    tables = {**FILES, "market": quotes_csv(levels), "scenarios": SHOCKS, **files}
    return write_config(folder, SECTIONS + sections, **tables)


def expected(shocks):
    """Each proxy's value, and whether T and P are outside."""
    rate, spot, euro, lapse = shocks.to_numpy().T
    moved, rise, dollar = 0.04 + rate - np.log(1.035), 1.25 * (1 + spot) - 1, 1 / (1.1 * (1 + euro)) - 1
    table = 2 * np.interp(dollar, [-1, 0, 1], [-100, 12, 50])
    values = np.c_[table, 3 * (5 - 4000 * moved**2 + 20 * rise * lapse + 30 * rise), 7 * spot]
    return values, np.c_[dollar < -0.15, (rise < 0) | (rise > 0.5) | (np.abs(lapse) > 2)]


def test_values_follow_the_market_since_the_fit(tmp_path):
    config = config_of(tmp_path)
    engine, (base,) = riskcl.Engine.from_config(config), expected(0 * SHOCKS[:1])[0]
    np.testing.assert_allclose(engine.base_values, base, rtol=1e-12)
    pnl = engine.revalue(SHOCKS)
    np.testing.assert_allclose(pnl, expected(SHOCKS)[0] - base, atol=1e-10)
    assert pnl.attrs["warnings"] == ["2 instruments are read outside the range of the fit: T, P"]
    assert not engine.revalue(pd.DataFrame({"spot/SPX": [0.2, -0.2]})).attrs["warnings"]  # on the ends
    assert explain(config, "P")["figures"]["shocks_since_fit"].startswith(
        "spot/SPX +0.25; rate/USD/120M +0.0055"
    )


@pytest.mark.parametrize("keep", ["pnl", "measures"])
def test_a_run_counts_the_scenarios_outside(tmp_path, threads, keep):
    output = f'[output]\ngroup_by = ["book"]\nconfidence = [0.9, 0.99]\nkeep = "{keep}"\n'
    config = config_of(
        tmp_path, FROM_FILE + output + "[compute]\ninstruments_per_task = 2\n" * (keep == "pnl")
    )
    values, outside = expected(SHOCKS)
    outside = np.c_[outside, outside.any(axis=1)][np.argsort(values.sum(axis=1))]
    counts = np.array([outside[:length].sum(axis=0) for length in (1500, 150, 15)]).T
    with riskcl.run(config, client=threads) as results:
        found = results.outside_fits()
        assert list(found.index) == ["T", "P", "(any)"] and list(found["factor"]) == [
            "fx/EURUSD",
            "spot/SPX",
            "",
        ]
        np.testing.assert_array_equal(found[["outside", "in tail 90%", "in tail 99%"]], counts)
        assert results.outside_fit == counts[2, 0] and counts.all() and results.verify()
        results.report(tmp_path / "report.html")
    section = (tmp_path / "report.html").read_text("utf-8").split('id="fits"')[1].split("</section>")[0]
    assert all("".join(f"<td>{count:,}</td>" for count in row) in section for row in counts.tolist())
    shown, as_json = (
        CliRunner().invoke(cli.riskcl, ["show", str(results.path), *more]) for more in ([], ["--json"])
    )
    assert "of 1,500, and of the worst 150 and 15" in shown.stdout
    assert ["(any)", *map(str, counts[2])] in [line.split() for line in shown.stdout.splitlines()]
    assert [row["outside"] for row in json.loads(as_json.stdout)["outside_fits"]] == counts[:, 0].tolist()


def test_a_market_outside_the_range_counts_and_is_attributed(tmp_path, threads):
    stresses = '[scenarios]\nsource = "stress"\nstresses = { a."spot/SPX" = 0.1, b."spot/SPX" = -0.4 }\n'
    (tmp_path / "later").mkdir()
    later = config_of(tmp_path / "later", stresses, {**LEVELS, "spot/SPX": 7000})
    assert job_of(later).portfolio.warning_lines({}) == [
        "1 instrument is read outside the range of the fit: P"
    ]
    with (
        riskcl.run(config_of(tmp_path, stresses.replace("-0.4", "0")), client=threads) as first,
        riskcl.run(later, client=threads) as last,
    ):
        assert list(first.outside_fits()["outside"]) == [0, 0, 0]
        assert list(last.outside_fits()["outside"]) == [0, 1, 1]
        moved = first.attribute(last).value.loc["P"]
        assert moved["equity"] == pytest.approx(3 * 30 * 0.5) and moved.abs().sum() == pytest.approx(45)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("P,spot/SPX,4000,,,", "only some market factors"),
        ("Q,spot/SPX,40,,,", "its units may be wrong"),
        ("Q,spot/SPX,,,-30,50", "may be in percent"),
    ],
)
def test_doubtful_levels_get_a_warning(tmp_path, row, words):
    job = job_of(config_of(tmp_path, fits=f"id,factor,level,compounding,low,high\n{row}\n"))
    assert [words in line for line in job.portfolio.warning_lines({})] == [True]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("Q,rate/USD/10Y,3%,continuous,,", "row 2 .* is not a factor of this proxy"),
        ("Q,spot/SPY,1,,,", "is not in the market"),
        ("Q,spot/SPX,1,,,\nQ,spot/SPX,,,0,1", "row 3 .* appears twice"),
        ("Q,spot/SPX,0,,,", "must be above zero"),
        ("Q,spot/SPX,,,1,0", "is above high"),
        ("Q,spot/SPX,,,,", "as are low and high"),
        ("Q,spot/SPX,1,annual,,", "only for a curve"),
        ("P,rate/USD/10Y,3.5,annual,,", "likely a percentage"),
        ("P,rate/USD/10Y,3.5%,,,", "say how it is compounded"),
        ("Q,,1,,,", "column 'factor'"),
        ("X,spot/SPX,1,,,", "is not in the portfolio"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, words):
    sections = 'factors."rate/USD".compounding = "annual"\n' + FROM_FILE
    with pytest.raises(InputError, match=words):
        job_of(config_of(tmp_path, sections, fits=f"id,factor,level,compounding,low,high\n{row}\n"))
