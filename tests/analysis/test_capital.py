"""Modules, capital, the biting scenario and convergence."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import riskcl
from riskcl.analysis import effects, run
from riskcl.analysis.capital import tables
from riskcl.config.toml import toml_text
from riskcl.job.check import check_job
from riskcl.pricing.shards import ShardedPricer
from tests import analysis_jobs as jobs
from tests import credit_jobs
from tests.analysis_jobs import LEVELS, SHOCKS, TRADES
from tests.jobs import write_job
from tests.oracle import engine_of

CLOSE = {"abs": 15.0}  # 5e-6 of the largest trades' gross size
MODULES = """
[output.modules]
"<b>Rates" = ["rate/*", "inflation/*"]
Currency = "fx/USDEUR"
Equity = ["spot/*", "vol/*"]
Default = ["credit"]
"""
KINDS = {"<b>Rates": ("rate/",), "Currency": ("fx/",), "Equity": ("spot/", "vol/"), "other": ("spread/",)}
YEAR = '[horizon]\nperiod = "1Y"\n'
RULES = (
    '[scenarios.factors."rate/USD"]\nshocks = "relative"\nshift = "1%"\n[compute]\ninstruments_per_task = 2\n'
)

# Absolute shocks to prices make the P&L linear in normal draws.
NAMES = ["spot/PROP1", "spot/PROP2", "spot/A", "spot/B", "spot/GOLD"]
HELD, COUNT = np.array([300.0, 200, 500, -150, 100]), 200_000
COVARIANCE = np.outer(*[np.array([4.0, 5, 3, 6, 8])] * 2) * (0.3 + 0.7 * np.eye(5))
LINEAR = f"""
[output.modules]
Property = ["spot/PROP*"]
Gold = ["spot/GOLD"]
Equity = ["spot/*"]
[scenarios]
source = "monte_carlo"
count = {COUNT}
seed = 1
covariance = "covariance.csv"
factors."spot/*".shocks = "absolute"
"""


@pytest.fixture(scope="module")
def modular(threads, tmp_path_factory):
    return riskcl.run(jobs.write(tmp_path_factory.mktemp("own"), MODULES + jobs.FROM_FILE), client=threads)


@pytest.fixture(scope="module")
def aged(threads, tmp_path_factory):
    rest = 'keep = "measures"\n' + MODULES + YEAR + jobs.FROM_FILE + RULES
    return riskcl.run(jobs.write(tmp_path_factory.mktemp("aged"), rest), client=threads)


@pytest.fixture(scope="module")
def linear(threads, tmp_path_factory):
    book = pd.DataFrame({"id": NAMES, "type": "spot", "quantity": HELD, "book": [*"AABBA"]})
    head = jobs.HEAD.replace('labels = ["desk"]', "").replace(', "currency"]', "]")
    files = {
        "job.toml": head.replace("0.9, 0.99", "0.995, 0.9") + LINEAR,
        "portfolio.csv": book.assign(underlying=[name[5:] for name in NAMES]).to_csv(index=False),
        "market.csv": "factor,value\n" + "".join(f"{name},100\n" for name in NAMES),
        "covariance.csv": pd.DataFrame(COVARIANCE, pd.Index(NAMES, name="factor"), NAMES).to_csv(),
    }
    return riskcl.run(write_job(tmp_path_factory.mktemp("linear"), files), client=threads)


@pytest.fixture(scope="module")
def revalue():
    """P&L in double precision, from the trades themselves, with only some kinds of factors shocked."""
    engine = engine_of(TRADES.drop(columns=["book", "desk"]), LEVELS)
    shocks = SHOCKS.assign(**{"spread/BBB": SHOCKS["rate/EUR"]})
    return lambda kinds: engine.revalue(shocks * shocks.columns.str.startswith(kinds))


def quantile_error(deviation):
    return deviation * np.sqrt(0.995 * 0.005 / COUNT) / norm.pdf(norm.ppf(0.995))


@pytest.mark.parametrize(("group", "members"), [("total", [1, 1, 1, 1, 1]), ("A", [1, 1, 0, 0, 1])])
def test_allocated_capital_is_eulers(linear, group, members):
    table, held = linear.capital(group=group), HELD * members
    deviation, z = np.sqrt(held @ COVARIANCE @ held), norm.ppf(0.995)
    assert table.attrs == {"confidence": 0.995, "window": 250}
    assert table.index.tolist() == ["Property", "Gold", "Equity", "interaction", "total"]
    for module, own in {
        "Property": [1, 1, 0, 0, 0],
        "Gold": [0, 0, 0, 0, 1],
        "Equity": [0, 0, 1, 1, 0],
    }.items():
        alone, share = (
            np.sqrt((held * own) @ COVARIANCE @ (held * own)),
            (held * own) @ COVARIANCE @ held / deviation,
        )
        # Given the total, the module's loss keeps the part of its variance that the total does not explain.
        error = np.hypot(np.sqrt((alone**2 - share**2) / 501), quantile_error(share))
        assert abs(table.loc[module, "allocated"] - z * share) <= 4 * error
        assert abs(table.loc[module, "standalone"] - z * alone) <= 4 * quantile_error(alone)
    assert table.loc["interaction", "allocated"] == pytest.approx(0, abs=5e-6 * 100 * np.abs(HELD).sum())
    assert (table.loc["total"] == linear.summary().loc[group, "VaR 99.5%"]).all()


def test_the_biting_scenario_of_a_linear_book_is_the_likeliest_that_loses_the_var(linear):
    biting, variance = linear.biting_scenario(), HELD @ COVARIANCE @ HELD
    expected = -linear.value_at_risk[0] * COVARIANCE @ HELD / variance
    errors = np.sqrt((np.diag(COVARIANCE) - (COVARIANCE @ HELD) ** 2 / variance) / 501)
    assert (np.abs(biting["shock"][NAMES] - expected) < 4 * errors).all()
    assert biting["effect"].sum() == pytest.approx(-linear.value_at_risk[0], rel=1e-5)
    assert biting.attrs["scale"] == pytest.approx(1, abs=0.01) and not biting.attrs["warnings"]


def test_the_var_and_its_interval_settle(linear, command):
    table = linear.convergence(level=0.999)
    assert table.index.tolist() == [200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, COUNT]
    assert table.loc[20_000, "VaR"] == -np.sort(linear.total_pnl[:20_000])[99]
    assert table.iloc[-1, :3].tolist() == linear.intervals(0.999, "total").iloc[0].tolist()
    true = norm.ppf(0.995) * np.sqrt(HELD @ COVARIANCE @ HELD)
    assert ((table["low"] < true) & (true < table["high"])).all()
    assert command("convergence", linear.path, "--json")[0]["high"] is None
    assert "200000" in command("convergence", linear.path, "--group", "A", "--confidence", 0.9)


def test_capital_is_each_modules_pnl_priced_from_the_trades(modular, revalue):
    table, order = modular.capital(0.9, window=0), np.argsort(modular.total_pnl)
    assert table.index.tolist() == [
        "<b>Rates",
        "Currency",
        "Equity",
        "Default",
        "other",
        "interaction",
        "total",
    ]
    assert not table.loc["Default"].any()
    for module, kinds in KINDS.items():
        pnl = revalue(kinds).sum(axis=1).to_numpy()
        assert table.loc[module].tolist() == pytest.approx([-np.sort(pnl)[124], -pnl[order[124]]], **CLOSE)
    assert table.iloc[:-1].sum().tolist() == pytest.approx([modular.value_at_risk[0]] * 2, rel=1e-12)
    classes = modular.risk_classes()["VaR 90%"]
    assert classes.iloc[:-2].to_dict() == table["standalone"][list(KINDS)].to_dict()


@pytest.mark.parametrize("name", ["modular", "aged"])
def test_the_table_of_groups_holds_each_groups_own_capital(name, request, monkeypatch):
    results = request.getfixturevalue(name)
    own = {group: results.capital(0.9, group) for group in ("Rates", "<b>/EUR", "<b>/USD", "total")}
    monkeypatch.setattr(tables, "HELD_CELLS", 6000)
    monkeypatch.setattr(run, "BLOCK_CELLS", 3000)
    table = results.capital(0.9, None)
    for group, expected in own.items():
        found = table.loc[group].loc[expected.index, expected.columns]
        assert found.to_numpy() == pytest.approx(expected.to_numpy(), **CLOSE)
    shares = table["contribution"].unstack(sort=False)
    assert shares.loc["total"].tolist() == pytest.approx(own["total"]["allocated"].tolist(), **CLOSE)
    assert shares.loc[["Rates", "=1+1", "<b>"]].sum().tolist() == pytest.approx(shares.loc["total"].tolist())
    smoothed = results.contributions("group", window=31)["VaR 90%"]
    assert shares["total"].tolist() == pytest.approx(smoothed.tolist(), **CLOSE)


def test_with_a_horizon_time_has_a_row_and_the_modules_exclude_it(aged):
    table, time = aged.capital(), aged.time_pnl.sum()
    assert table.index[0] == "time" and table.loc["time"].tolist() == pytest.approx([-time] * 2)
    cash = aged.capital(group="<b>")  # of euros, which earn nothing
    assert cash.loc["Currency"].tolist() == cash.loc["total"].tolist()
    bond = aged.capital(group="Rates/USD")["allocated"]
    assert bond["time"] < -1e4 and bond["<b>Rates"] == pytest.approx(bond["total"] - bond["time"])
    lines = aged.tail(0.99, count=1, factors=9, by="module").set_index("factor")["effect"]
    unsmoothed = aged.capital(window=0)["allocated"].rename({"interaction": "(left over)"})
    assert lines.to_dict() == pytest.approx((-unsmoothed[lines.index]).to_dict(), **CLOSE)


@pytest.mark.parametrize(("name", "group"), [("linear", "total"), ("aged", "total"), ("modular", "Rates")])
def test_the_exported_stress_loses_the_var(name, group, request, command, threads, tmp_path):
    results = request.getfixturevalue(name)
    found = command("biting", results.path, "--group", group, "--output", tmp_path / "b.toml", "--json")
    assert found["value_at_risk"] == results.summary().loc[group].filter(like="VaR").max()
    with riskcl.run(tmp_path / "b.toml", client=threads) as stressed:
        assert stressed.summary().loc[group].iloc[1] == pytest.approx(-found["value_at_risk"], rel=1e-5)
        assert stressed.path == tmp_path / "b.h5"
        assert set(stressed.facts["warnings"]) <= set(results.facts["warnings"])


def test_a_config_is_written_as_it_was_read():
    keys = tomllib.loads(
        jobs.HEAD + MODULES + '[[market.history]]\nfile = "é \\"😀\\u007f\\n"\nunits = { "a/*" = "bp" }\n'
        '[scenarios.factors]\nb = { x = 1e-7, y = true }\n"*" = {}\na = { z = { w = [] } }\n'
    )
    again = tomllib.loads(toml_text(keys))
    assert again == keys and list(again["scenarios"]["factors"]) == ["b", "*", "a"]


def test_the_tail_by_module_and_by_curve_leaves_nothing_out(modular, revalue):
    # A curve's effect includes the names that borrow its shocks. A module's does not.
    curves = {"rate/USD": ("rate/USD",), "rate/EUR": ("rate/EUR", "spread/"), "fx/USDEUR": ("fx/",)}
    for by, kinds in (
        ("module", KINDS),
        ("curve", curves | {name: (name,) for name in ("spot/SPX", "vol/SPX")}),
    ):
        lines = modular.tail(count=2, factors=2, by=by).loc[2]
        alone = pd.Series(
            {name: revalue(own).loc[lines["scenario"].iloc[0]].sum() for name, own in kinds.items()}
        )
        largest = alone.sort_values(key=abs, ascending=False)[:2]
        assert lines["factor"].tolist() == [*largest.index, "(left over)"]
        assert lines["effect"].iloc[:2].tolist() == pytest.approx(largest.tolist(), **CLOSE)
        assert lines["effect"].sum() == pytest.approx(lines["pnl"].iloc[0], rel=1e-12)


def test_factors_that_share_no_instrument_are_tried_together(linear, monkeypatch):
    priced, reduce = [], ShardedPricer.reduce
    monkeypatch.setattr(
        ShardedPricer, "reduce", lambda *given: priced.append(len(given[1])) or reduce(*given)
    )
    lines = linear.tail(count=4, factors=5)
    assert priced == [4]
    held = pd.Series(HELD, NAMES)[lines["factor"]].to_numpy()
    assert lines["effect"].to_numpy() == pytest.approx(lines["shock"].to_numpy() * held, abs=5e-6 * 100 * 100)
    monkeypatch.setattr(effects, "BLOCK_CELLS", 15)
    assert linear.tail(count=4, factors=5).equals(lines)
    modules = linear.tail(count=4, by="module").loc[3].set_index("factor")["effect"]
    assert modules["Gold"] == lines.loc[3].set_index("factor").loc["spot/GOLD", "effect"]


def test_modules_serve_attribute_and_the_report(modular, command, tmp_path):
    columns = modular.attribute(modular).value.columns.tolist()
    assert columns[2:-2] == ["<b>Rates", "Currency", "Equity", "Default", "other"]
    command("report", modular.path, "--window", 5, "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 'id="capital"' in page and "&lt;b&gt;Rates" in page and "<b>Rates" not in page
    assert f"{modular.contributions(window=5)['VaR 99%'].max() / 1e3:,.2f}" in page


def test_diff_and_export_smooth_as_contributions_do(modular, command, tmp_path):
    smoothed = modular.contributions(window=5)["VaR 99%"].tolist()
    lines = command("diff", modular.path, modular.path, "--window", 5, "--json")["instruments"]
    assert [line["after"] for line in lines if line["measure"] == "VaR 99%"] == smoothed
    command(
        "export", modular.path, "--table", "contributions", "--window", 5, "--output", tmp_path / "a.parquet"
    )
    assert pd.read_parquet(tmp_path / "a.parquet")["VaR 99%"].tolist() == smoothed


def test_the_commands_print_their_tables(aged, command):
    assert "VaR 99% over 1Y" in command("capital", aged.path)
    assert command("capital", aged.path, "--json")[-1]["allocated"] == aged.value_at_risk[1]
    assert command("capital", aged.path, "--all-groups").count("Rates/EUR") == 3
    assert "(left over)" in command("tail", aged.path) and "The mean scenario x" in command(
        "biting", aged.path
    )
    assert "did you mean 'Rates'" in command("capital", aged.path, "--group", "rates", status=2)
    assert "between 0 and 1" in command("capital", aged.path, "--confidence", 99.5, status=2)
    assert "end the name in .toml" in command("biting", aged.path, "--output", "a.csv", status=2)
    own = aged.path.with_name("job.toml")
    assert "one of the run's inputs" in command("biting", aged.path, "--output", own, status=2)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('A = ["rates/*"]', r"did you mean 'rate/\*'"),
        ('A = ["rate/USD/2Y"]', "write rate/USD"),
        ("A = []", "at least 1"),
        ('total = ["rate/*"]', "'total' cannot name a module"),
    ],
)
def test_a_bad_module_is_named(entry, message, tmp_path):
    with pytest.raises(riskcl.InputError, match=message):
        check_job(jobs.write(tmp_path, f"[output.modules]\n{entry}\n{jobs.FROM_FILE}"), None)


def test_an_entry_that_takes_no_name_gets_a_warning(tmp_path):
    rest = MODULES + 'Gold = "spot/GOLD"\nSpread = "spread/BB"\n' + jobs.FROM_FILE
    hidden, typo = (
        each for each in check_job(jobs.write(tmp_path, rest), None)["warnings"] if "modules" in each
    )
    assert "belong to Equity" in hidden and "did you mean 'spread/BBB'" in typo


@pytest.mark.parametrize(("more", "count"), [("", 1), ('Rest = "spread/*"\n', 0)])
def test_a_borrower_that_no_module_takes_gets_a_warning(tmp_path, more, count):
    rest = 'shocks_from = { "spread/BBB" = "spread/B" }\n[output.modules]\nSpread = "spread/B"\n'
    warnings = credit_jobs.job_of(tmp_path, credit_jobs.DRAWN + rest + more).warnings
    assert sum("spread/BBB moves with spread/B, but counts in other" in each for each in warnings) == count
