"""A file with keep = "measures", of a cut book and two hierarchies, beside one that keeps all its P&L."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import riskcl
from riskcl.io.results.datasets import CHECKSUM, content_checksum
from tests import analysis_jobs as jobs

FURTHER = 'also_by = [["desk"], ["currency", "desk"]]\n'
SOURCES = {"drawn": jobs.DRAWN.replace("3000", "20_000"), "file": jobs.FROM_FILE, "stresses": jobs.STRESSES}
ADDED = pd.DataFrame(
    [{"id": "new", "type": "spot", "book": "New", "desk": "A", "quantity": 9, "underlying": "SPX"}]
)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    def run(source, keep):
        rest = f'{FURTHER}keep = "{keep}"\n{SOURCES[source]}\n[compute]\ninstruments_per_task = 2\n'
        return riskcl.run(jobs.write(tmp_path_factory.mktemp(keep), rest), client=client)

    options = {"processes": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        return {source: (run(source, "pnl"), run(source, "measures")) for source in SOURCES}


@pytest.fixture(params=["drawn", "file"])
def pair(pairs, request):
    return pairs[request.param]


def test_it_has_all_but_the_groups_pnl_and_the_same_measures(pair):
    full, small = pair
    assert set(dir(full)) - set(dir(small)) == {"group_pnl"}
    assert {"desk=A", "currency=EUR/B", "Rates/EUR"} <= set(small.group)
    for name in ("total_pnl", "worst_pnl", "value_at_risk", "group_value_at_risk"):
        assert getattr(small, name).tobytes() == getattr(full, name).tobytes()
    np.testing.assert_allclose(small.group_expected_shortfall, full.group_expected_shortfall, rtol=1e-12)
    assert small.facts["format_version"] == full.facts["format_version"] == 2
    with pytest.raises(AttributeError, match='keep = "pnl"'):
        small.group_pnl  # noqa: B018


def test_each_hierarchys_groups_sum_their_own_instruments(pair):
    full, _ = pair
    pnl, sums = full.drill_down(), dict(zip(full.group, full.group_pnl, strict=True))
    for desk, ids in jobs.TRADES.groupby("desk")["id"]:
        np.testing.assert_allclose(sums[f"desk={desk}"], pnl[ids].sum(axis=1), rtol=1e-12, atol=1e-9)
    np.testing.assert_allclose(
        sums["currency=EUR"], sums["currency=EUR/A"] + sums["currency=EUR/B"], atol=1e-9
    )
    np.testing.assert_allclose(sums["currency=EUR"] + sums["currency=USD"], full.total_pnl, atol=1e-8)


@pytest.mark.parametrize(
    "ask",
    [
        lambda results: results.summary(),
        lambda results: results.intervals(),
        lambda results: results.intervals(0.999),
        lambda results: results.intervals(0.5, "desk=B"),
        lambda results: results.contributions("group", group="desk=A", window=3),
        lambda results: results.risk_classes("currency=EUR"),
        lambda results: results.tail(0.9, group="Rates"),
        lambda results: results.capital(0.95, None),
        lambda results: results.biting_scenario(group="desk=A"),
        lambda results: results.convergence(group="desk=B"),
        lambda results: results.sensitivities(),
        lambda results: results.what_if(ADDED, ["put"]),
    ],
)
def test_every_answer_is_the_same(pair, ask):
    full, small = pair
    pd.testing.assert_frame_equal(ask(small), ask(full), rtol=1e-12, atol=1e-8)


def test_the_stored_bounds_need_no_device(pairs):
    full, small = pairs["drawn"]
    with riskcl.open_results(small.path, device="abacus") as blind:
        assert blind.intervals().equals(full.intervals())
        assert blind.verify(sample=0)


def test_exports_reports_and_differences(pair, pairs, tmp_path):
    full, small = pair
    for results, name in ((full, "full.csv"), (small, "small.csv")):
        results.export(tmp_path / name, "scenarios")
    assert (tmp_path / "small.csv").read_text() == (tmp_path / "full.csv").read_text()
    assert np.abs(full.diff(small).groups["change"]).max() < 1e-6
    small.report(tmp_path / "report.html")
    section = (
        (tmp_path / "report.html").read_text("utf-8").partition('id="groups"')[2].partition("</section>")[0]
    )
    tables = section.split("<table")[1:]
    assert [[name in each for name in ("Rates", ">A<", ">EUR<")] for each in tables] == np.eye(3).tolist()
    assert all("Total" in each for each in tables)


@pytest.mark.parametrize(("label", "meant"), [("A", "'desk=A'"), ("usd", "'currency=USD'")])
def test_a_bare_label_is_led_to_its_group(pairs, label, meant):
    with pytest.raises(riskcl.InputError, match=rf"did you mean [^)]*{meant}"):
        pairs["file"][0].intervals(group=label)


def test_named_stresses_keep_their_figures(pairs):
    full, small = pairs["stresses"]
    assert "group_pnl" not in dir(small)
    assert small.summary().equals(full.summary())
    assert small.verify()


def test_verify_prices_the_measures_again_or_says_that_it_did_not(pairs, tmp_path, command):
    small = pairs["drawn"][1]
    assert (outcome := small.verify()) and not outcome.notes
    copy = shutil.copy(small.path, tmp_path / "copy.h5")
    with h5py.File(copy, "r+") as file:
        forged = file["group_value_at_risk"]
        forged[small.group.tolist().index("desk=A"), 1] *= 1.01
        forged.attrs[CHECKSUM] = content_checksum(forged[()])
    assert "could not be checked" in command("verify", copy, "--sample", 0)
    assert "VaR or shortfall of desk=A is not" in command("verify", copy, status=1)
