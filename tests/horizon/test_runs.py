"""Runs with a horizon, and the attribution of the change between two runs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import riskcl
from riskcl.cli import riskcl as command_line
from riskcl.config.root import load_config
from riskcl.explain import explain
from riskcl.job.loading import load_portfolio
from riskcl.market.dates import DAY
from tests import analysis_jobs as jobs
from tests.oracle import engine_of, market_frame
from tests.test_public_files import CONFIG, tutorial

PLUGIN = """
import numpy as np
from riskcl.extend import Date, Growth, Product, add_payments, add_projections, register_product

@register_product
class Promise(Product):
    name, columns = "promise", {"maturity": Date(required=True)}

    def resolve(self, trades):
        trades = trades.alive(trades["maturity"] > trades.valuation_date)
        each, time, curves = np.arange(len(trades)), trades.years_to(trades["maturity"]), trades.discounting()
        add_payments(trades, each, time, trades["quantity"], curves)
        own = trades["quantity"] < 0
        growth = Growth(curves, 0 * time[own], time[own])
        add_projections(trades, each[own], time[own], trades["quantity"][own], curves, growth)
"""
MORE = [
    {"id": "note", "type": "floating_rate_note", "quantity": 1e6, "maturity": "2028-07-15", "frequency": 12},
    {"id": "quoted", "type": "bond", "quantity": 1e6, "maturity": "2031-08-15", "coupon": 0.05, "price": 101},
    {"id": "due", "type": "promise", "quantity": 5e5, "maturity": "2025-08-01"},
    {"id": "moving", "type": "promise", "quantity": -4e5, "maturity": "2027-08-01"},
]
TRADES = pd.concat([jobs.TRADES, pd.DataFrame(MORE).assign(book="Rates", desk="A")], ignore_index=True)
HEAD = jobs.HEAD.replace(
    'labels = ["desk"]', 'labels = ["desk"]\nfixings = "fixings.csv"\nplugins = ["own.py"]'
)
FIXINGS = pd.DataFrame({"index": "USD", "date": pd.date_range("2025-06-01", "2025-09-30"), "value": 0.05})
FILES = {"own.py": PLUGIN, "fixings.csv": FIXINGS.to_csv(index=False)}
HORIZON = '[horizon]\nperiod = "6M"\ncurves = "forward"\n'
IN_PARTS = 'keep = "measures"\ncube = true\n' + jobs.DRAWN + "[compute]\ninstruments_per_task = 4\n"
MODULES = ["rates", "inflation", "spread", "equity", "fx", "volatility", "other"]


def command(*arguments):
    done = CliRunner().invoke(command_line, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(scope="module")
def client():
    """A worker in this process, which has the kernels that the other tests built."""
    options = {"processes": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def aged(tmp_path_factory, client):
    config = jobs.write(tmp_path_factory.mktemp("aged"), IN_PARTS + HORIZON, TRADES, HEAD, **FILES)
    with riskcl.run(config, client=client) as results:
        yield results


@pytest.fixture(scope="module")
def later(tmp_path_factory, client):
    """Two months on: a trade is gone, one new, one amended and one moved, and the market differs."""
    trades = TRADES.set_index("id").drop(jobs.SCRIPT)
    trades.loc["new"] = trades.loc["001"]
    trades.loc["put", "quantity"], trades.loc["quoted", ["price", "book"]] = 100, (97, "<b>")
    market = market_frame(
        jobs.LEVELS | {"rate/USD/2Y": 0.043, "fx/EURUSD": 1.15, "spot/SPX": 4900, "vol/SPX": 0.25}
    )
    head, files = HEAD.replace("2025-06-30", "2025-08-29"), FILES | {"market.csv": market.to_csv(index=False)}
    config = jobs.write(
        tmp_path_factory.mktemp("later"), jobs.DRAWN + HORIZON, trades.reset_index(), head, **files
    )
    with riskcl.run(config, client=client) as results:
        yield results


def test_a_cut_book_has_the_pnl_of_time_in_every_figure(aged):
    assert aged.facts["format_version"] == 2 and aged.facts["horizon_date"] == "2025-12-30"
    config = aged.facts["config_path"]
    engine, today = (
        riskcl.Engine.from_config(config, precision="double", horizon=each) for each in (None, "0D")
    )
    np.testing.assert_allclose(aged.time_pnl, engine.revalue({"rate/USD": [0.0]}).iloc[0], atol=1e-6)
    assert aged.base_value.tolist() == today.base_values.tolist()
    cube = aged.pnl[:]
    np.testing.assert_allclose(cube.sum(axis=0, dtype=float), aged.total_pnl, atol=0.5)
    assert aged.worst_pnl.tolist() == cube.min(axis=1).tolist()
    rates = np.sort(cube[(TRADES["book"] == "Rates").to_numpy()].sum(axis=0, dtype=float))
    assert aged.summary().loc["Rates", "VaR 99%"] == pytest.approx(-rates[29], abs=0.5)
    assert aged.verify(sample=8)


def test_a_users_payments_age_by_their_times_and_other_legs_are_named(aged):
    value, pnl = (pd.Series(each, aged.instrument) for each in (aged.base_value, aged.time_pnl))
    assert value["due"] + pnl["due"] == pytest.approx(5e5) and pnl["moving"] == 0
    assert f"1 instrument, worth {value['moving']:,.0f}, is not aged" in " ".join(aged.facts["warnings"])


def test_analyses_keep_time_apart_from_shocks(aged):
    classes = aged.risk_classes()
    assert classes.loc["time"].tolist() == pytest.approx([-aged.time_pnl.sum()] * 4)
    assert classes.drop("total").sum().tolist() == pytest.approx(classes.loc["total"].tolist())
    assert set(aged.factor_effects(3, "001").index) == {"rate/USD/2Y", "rate/USD/10Y"}
    same = aged.what_if(TRADES.iloc[:1], remove="001")
    assert same["change"].abs().max() < 1
    sensitivities = aged.sensitivities("instrument")["quoted"]
    assert sensitivities["spread/(own)"] == pytest.approx(
        sensitivities.filter(like="rate/USD").sum(), rel=1e-5
    )


def test_the_horizon_stands_beside_each_var(aged, tmp_path):
    assert command("show", aged.path).count("VaR 99% over 6M") == 2
    aged.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text().rsplit("<main>")[-1].split("</main>")[0]
    assert page.count("VaR 99%") == page.count("VaR 99% over 6M") > 1


@pytest.mark.parametrize("instrument", ["=1+1", "note", "put"])
def test_explain_adds_up_at_the_horizon(aged, instrument):
    found = explain(Path(aged.facts["config_path"]), instrument, "7")
    assert found["legs"]["value"].sum() == pytest.approx(found["value"])
    assert found["horizon_legs"]["value"].sum() == pytest.approx(found["value"] + found["time_pnl"])
    assert found["horizon_legs"]["pnl"].sum() + found["time_pnl"] == pytest.approx(found["pnl"], abs=1)
    assert found["pnl"] == pytest.approx(aged.pnl[aged.instrument.tolist().index(instrument), 7], abs=1)


def test_the_steps_sum_to_the_change_and_each_has_its_own_cause(aged, later):
    found = aged.attribute(later)
    value, moved = found.value, aged.diff(later)
    assert value.columns.tolist() == ["time", "cash", *MODULES, "trades", "residual"] and not found.warnings
    for steps, table in ((value, moved.instruments), (found.groups, moved.groups)):
        change = table.xs("base_value", level="measure")["change"]
        np.testing.assert_allclose(steps.sum(axis=1), change[steps.index], atol=1e-8)
        assert len(steps) == len(change)
    assert value["residual"].abs().max() < 1e-6
    assert set(value.index[value["trades"] != 0]) == {jobs.SCRIPT, "new", "put"}
    assert value.loc[jobs.SCRIPT, ["equity", "trades"]].tolist() == pytest.approx([-10_000, -490_000])
    assert value.loc["put", "trades"] == pytest.approx(0.2 * later.base_value[later.instrument == "put"][0])
    # The note's second coupon was fixed between the dates, at a rate that the curve did not foresee.
    assert value.loc[["quoted", "due", "note"], "cash"].tolist() == pytest.approx(
        [-25e3, -5e5, -5e4 * 61 / 360]
    )
    assert value.loc["quoted", "spread"] < -3e4 and value.loc[jobs.ESCAPE, "fx"] == pytest.approx(15_000)
    still = riskcl.Engine.from_config(
        aged.facts["config_path"], precision="double", horizon={"period": "2025-08-29", "curves": "constant"}
    )
    time = still.revalue({"rate/USD": [0.0]}).iloc[0].drop("moving")
    np.testing.assert_allclose(value.loc[time.index, "time"], time, atol=1e-6)


def test_the_walk_of_risk_joins_the_two_runs(aged, later):
    risk = aged.attribute(later).risk
    np.testing.assert_allclose(risk.drop(columns="after").sum(axis=1), risk["after"], atol=1e-8)
    assert risk.loc[("total", "VaR 99%"), ["before", "after"]].tolist() == [
        aged.value_at_risk[1],
        later.value_at_risk[1],
    ]
    assert risk["scenarios"].abs().max() < 1 and not risk["residual"].any()  # the draws are the same
    assert (risk.loc["total", ["time", "market", "trades"]].abs() > 10).all(axis=None)
    assert "The change in risk" in command("attribute", aged.path, later.path)
    with pytest.raises(riskcl.InputError, match="give the earlier run first"):
        later.attribute(aged)


def test_a_file_of_format_1_gives_what_it_can_and_says_what_is_missing(later):
    path = Path(__file__).parents[1] / "io/released/format-1.h5"
    found = json.loads(command("attribute", path, later.path, "--json"))
    value = pd.DataFrame(found["value"]).set_index("instrument")
    assert "holds no terms or flows" in found["warnings"][0] and not value[["time", "cash"]].any(axis=None)
    with riskcl.open_results(path) as released:
        assert value.sum(axis=None) == pytest.approx(later.base_value.sum() - released.base_value.sum())
        assert value.loc["bond", "fx"] == pytest.approx(released.base_value[0] * (1.15 / 1.17 - 1))
        assert not released.attribute(released).value.any(axis=None)


def test_the_book_is_valued_on_an_earlier_date_with_its_spreads_held(later):
    config, first = load_config(later.facts["config_path"]), np.datetime64("2025-05-20")
    market, portfolio = load_portfolio(config, since=first)
    assert portfolio.book.base_values().tolist() == later.base_value.tolist()
    july, may = (
        portfolio.contracts.legs_at(replace(market, valuation_date=each))
        for each in (first + 50 * DAY, first)
    )
    assert later.instrument[july.matured].tolist() == ["<i>old"] and not july.problems
    spread = explain(config.path, "quoted")["figures"]["spread"]
    alone = engine_of(
        [MORE[1] | {"price": None, "spread": spread}],
        {"rate/USD/2Y": 0.043, "rate/USD/10Y": 0.045},
        today=first + 50 * DAY,
    )
    assert july.book.base_values()[later.instrument == "quoted"] == pytest.approx(
        alone.base_values["quoted"], rel=1e-6
    )
    assert later.instrument[may.rejected].tolist() == ["note"] and "USD on 2025-05-13" in may.problems[0]


def test_the_treasury_book_leaves_no_residual(tmp_path, shared, client):
    """From before the coupons of 15 August to after them, each date on its own yields."""
    config = CONFIG.replace("constants = {", 'constants = { price = "",').replace('price = "eod_price"', "")
    config, runs = config.replace('window = "10Y"', "window = 50"), []
    for date in ("2024-07-25", "2024-09-05"):
        (tmp_path / date).mkdir()
        runs.append(
            riskcl.run(tutorial(tmp_path / date, shared, config.replace("2024-09-05", date)), client=client)
        )
    with runs[0] as earlier, runs[1] as last:
        value = earlier.attribute(last).value
    assert value["residual"].abs().sum() < 1e-9 * value.sum(axis=1).abs().sum() and not value["trades"].any()
    held = pd.read_csv(shared / "cases/treasury/portfolio.csv", index_col="id")
    august = held[held["maturity"].str.contains("-02-15|-08-15")]
    np.testing.assert_allclose(
        value.loc[august.index, "cash"], -august["quantity"] * august["coupon"] / 2, atol=0.01
    )
