"""Runs with [credit], and the analyses of them."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import riskcl
from riskcl.cli import riskcl as command_line
from riskcl.explain import explain
from riskcl.job.fingerprint import fingerprint
from riskcl.job.plan import plan_job
from tests import credit_jobs as jobs

AGED = '[horizon]\nperiod = "1Y"\n[output]\ngroup_by = ["book"]\nconfidence = [0.99]\ncube = true\n'
IN_PARTS = 'keep = "measures"\n[compute]\ninstruments_per_task = 2\n'
FROM_FILE = '[scenarios]\nfile = "drawn.csv"\nunshocked = ["*"]\n'
ISSUERS = ["ACME", "ACME", "BOLT", "", "BOLT"]
ROUNDING = 40  # 5e-6 of the book's size


def command(*arguments):
    done = CliRunner().invoke(command_line, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


@pytest.fixture(scope="module")
def run(tmp_path_factory, threads):
    with riskcl.run(
        jobs.write(tmp_path_factory.mktemp("credit"), jobs.DRAWN + AGED), client=threads
    ) as found:
        yield found


@pytest.fixture(scope="module")
def worst(run):
    return int(run.total_pnl.argmin())


def test_exported_scenarios_give_the_runs_bits_in_a_cut_book_and_in_an_engine(run, tmp_path, threads):
    exported = command("scenarios", run.facts["config_path"], "--output", tmp_path / "drawn.csv")
    assert "only with [credit] seed = 7" in exported.stderr
    config = jobs.write(tmp_path, "seed = 7\n" + FROM_FILE + AGED + IN_PARTS)
    with riskcl.run(config, client=threads) as replay:
        np.testing.assert_allclose(replay.pnl[:], run.pnl[:], rtol=0, atol=ROUNDING)
        np.testing.assert_allclose(replay.summary(), run.summary(), rtol=0, atol=ROUNDING)
        assert replay.verify(sample=200)
        pd.testing.assert_frame_equal(replay.migrations(range(50)), run.migrations(range(50)), atol=ROUNDING)
    shocks = pd.read_csv(tmp_path / "drawn.csv")
    pnl = riskcl.Engine.from_config(config).revalue(shocks, credit_seed=7)
    np.testing.assert_allclose(pnl.T, run.pnl[:], rtol=0, atol=ROUNDING)


def test_an_export_that_cannot_be_replayed_says_so(tmp_path):
    issuers = jobs.FILES["issuers.csv"].replace("driver/economy", "spot/BOLT")
    config = jobs.write(tmp_path, jobs.DRAWN, issuers=issuers)
    assert (
        "nor its P&L: issuers load on spot/BOLT"
        in command("scenarios", config, "--output", tmp_path / "a.csv").stderr
    )


def test_tail_drill_and_explain_say_who_defaulted(run, worst):
    moved = run.migrations(worst).loc[worst]
    assert moved["to"].to_dict() == {"ACME": "D", "BOLT": "D"} and moved["recovery"]["BOLT"] == pytest.approx(
        0.3
    )
    recovered = pd.Series([1e6, 2e6, 1e6, 0, 0]) * moved["recovery"].reindex(ISSUERS).to_numpy()
    np.testing.assert_allclose(
        (run.base_value + run.pnl[:, worst])[[0, 1, 2, 4]], recovered.dropna(), atol=ROUNDING
    )
    by_module = run.tail(count=1, by="module", factors=9).set_index("factor")["effect"]
    assert moved["effect"].sum() == pytest.approx(by_module["credit"], abs=ROUNDING)
    assert run.tail(count=1)["factor"].iloc[0] == "credit/ACME: BBB to D"
    assert "credit/BOLT: B to D" in command("tail", run.path).stdout
    assert "Issuers that move or default" in command("drill", run.path, "--scenario", worst).stdout
    drilled = json.loads(
        command("drill", run.path, "--scenario", worst, "--instrument", "junk", "--json").stdout
    )
    assert [row["issuer"] for row in drilled["migrations"]] == ["BOLT"]

    downgraded = run.migrations(range(100)).query("issuer == 'ACME' and to == 'B'").index[0][0]
    for scenario, rating in ((worst, "D"), (downgraded, "B")):
        found = explain(run.facts["config_path"], "long", str(scenario))
        assert found["credit"]["scenario_rating"] == rating
        assert found["pnl"] == pytest.approx(run.pnl[0, scenario], abs=ROUNDING)
        assert found["horizon_legs"]["pnl"].sum() + found["time_pnl"] == pytest.approx(found["pnl"], abs=5)
    assert (
        "scenario_recovery"
        in command("explain", run.facts["config_path"], "long", "--scenario", worst).stdout
    )


def test_credit_is_a_module_that_moves_alone_or_not_at_all(run, tmp_path):
    capital, time = run.capital(), run.time_pnl.sum()
    still = jobs.job_of(tmp_path, jobs.DRAWN + AGED, covariance="factor,driver/economy\ndriver/economy,1\n")
    assert capital["standalone"]["credit"] == pytest.approx(
        time - np.sort(jobs.total_pnl(still))[19], abs=ROUNDING
    )
    never = "rating,BBB,B,D\nBBB,1,0,0\nB,0,1,0\n"
    ignored = '"spread/B", "spot/BOLT"'
    market = jobs.FILES["market.csv"].replace("spread/B,", "spread/C,").replace("spot/BOLT", "spot/C")
    portfolio = "\n".join(jobs.FILES["portfolio.csv"].splitlines()[:5]).replace("BOLT,B,", "BOLT,C,")
    rest = f"{jobs.DRAWN}ignore = [{ignored}]\n{AGED}"
    rates = jobs.job_of(tmp_path, rest, transitions=never, market=market, portfolio=portfolio)
    assert capital["standalone"]["rates"] == pytest.approx(
        time - np.sort(jobs.total_pnl(rates))[19], abs=ROUNDING
    )
    assert run.risk_classes()["VaR 99%"]["credit"] == capital["standalone"]["credit"]


def test_the_other_analyses_hold_the_issuers(run, tmp_path):
    assert run.facts["format_version"] == 2 and run.facts["issuers"] == 2 and run.verify(sample=200)
    by_issuer = run.contributions("issuer")["VaR 99%"]
    assert by_issuer.index.tolist() == ["(none)", "ACME", "BOLT", "total"]
    assert by_issuer["total"] == pytest.approx(run.value_at_risk[0], abs=ROUNDING)
    again = pd.read_csv(run.path.with_name("portfolio.csv")).iloc[:1]
    change = run.what_if(again, "long").xs("total")["change"]
    assert change.abs().max() < ROUNDING < -run.what_if(remove="long").xs("total")["change"]["VaR 99%"]
    assert not any("credit" in name or "migration" in name for name in run.sensitivities().index)
    run.report(tmp_path / "report.html", capital=True)
    page, moved = (tmp_path / "report.html").read_text(), run.tail(count=1, by="issuer")["factor"].iloc[0]
    assert "<td>Credit</td>" in page and f"<span>{moved.removeprefix('credit/')}</span>" in page


def test_a_new_rating_is_a_move_of_the_market(run, tmp_path, threads):
    issuers = jobs.FILES["issuers.csv"].replace("ACME,BBB", "ACME,A")
    with riskcl.run(jobs.write(tmp_path, jobs.DRAWN + AGED, issuers=issuers), client=threads) as later:
        walk = run.attribute(later).risk.loc["total", "VaR 99%"]
    assert (
        walk["market"] == pytest.approx(walk["after"] - walk["before"], abs=ROUNDING)
        and walk["market"] < -1e5
    )


def test_a_run_resumes_only_with_the_same_issuers(tmp_path):
    same, other = (
        jobs.job_of(tmp_path, issuers=jobs.FILES["issuers.csv"].replace("0.3", by)) for by in ("0.3", "0.2")
    )
    assert {tmp_path / "issuers.csv", tmp_path / "transitions.csv"} <= set(same.config.inputs)
    prints = [fingerprint(job, plan_job(job), {}) for job in (same, jobs.job_of(tmp_path), other)]
    assert prints[0] == prints[1] != prints[2]


def test_the_biting_stress_loses_the_var_with_no_default(run, tmp_path, threads):
    biting = run.biting_scenario(0.7, "Shares", output=tmp_path / "biting.toml").attrs
    assert "no default or migration" in biting["warnings"][0]
    with riskcl.run(tmp_path / "biting.toml", client=threads) as stressed:
        assert stressed.summary().loc["Shares"].iloc[1] == pytest.approx(-biting["value_at_risk"], rel=1e-5)


def test_the_biting_scenario_of_a_group_with_no_issuer_says_nothing_of_default(tmp_path, threads):
    config = jobs.write(tmp_path, jobs.DRAWN + '[output]\ngroup_by = ["id"]\n')
    with riskcl.run(config, client=threads) as results:
        assert results.biting_scenario(0.9, "state").attrs["warnings"] == []
