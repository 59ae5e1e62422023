"""Questions put to a run on paths."""

import json
import re
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import riskcl
from riskcl import cli
from riskcl.io.results.datasets import CHECKSUM, content_checksum
from tests.exposure.jobs import SWAP, deflators_of, years_of
from tests.oracle import Scenario

NEW = SWAP | {"id": "new", "netting_set": "C", "book": "x", "desk": "p"}


def said(*arguments, status=0):
    done = CliRunner().invoke(cli.riskcl, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout if "--json" in arguments else done.output


def test_trades_share_their_sets_cva_as_they_share_its_value(results, trades, written):
    shares = results.contributions()["cva"]
    assert shares.groupby(trades["netting_set"].to_numpy()).sum().to_numpy() == pytest.approx(
        results.cva[:-1], rel=1e-3
    )
    own, survival = (
        (trades["netting_set"] == "E").to_numpy(),
        Scenario({"hazard/A/1Y": 0.01, "hazard/A/5Y": 0.03}, {}).curve("hazard/A"),
    )
    losses = -0.6 * np.diff([survival.discount(time) for time in years_of(results)], prepend=1)
    exposed = results.value[own] * (results.netting_set_value[4] > 0) * deflators_of(written)
    assert shares[own].to_numpy() == pytest.approx(exposed.mean(axis=2) @ losses, rel=1e-5)
    assert results.contributions("book", group="E").loc["total", "cva"] == pytest.approx(
        results.cva[4], rel=1e-5
    )


def test_what_if_gives_what_a_run_with_the_change_gives(results, config, trades, threads, tmp_path):
    folder = shutil.copytree(config.parent, tmp_path / "job")
    pd.concat([trades[trades["id"] != "T01"], pd.DataFrame([NEW])]).to_csv(
        folder / "portfolio.csv", index=False
    )
    later, found = (
        riskcl.run(folder / "job.toml", client=threads),
        results.what_if(pd.DataFrame([NEW]), "T01"),
    )
    assert found.index.unique("netting_set").tolist() == ["B", "C", "total"]
    for (name, measure), after in found["after"].items():
        assert after == pytest.approx(later.summary().loc[name, measure], rel=1e-4)
    by_date = (
        results.what_if(pd.DataFrame([NEW]), profiles=True).loc["C"].xs("expected_exposure", level="measure")
    )
    assert by_date["change"].to_numpy() == pytest.approx(
        later.expected_exposure[2] - results.expected_exposure[2], abs=100
    )

    moved = results.diff(later)
    assert moved.groups.loc[("C", "cva"), "change"] == later.cva[2] - results.cva[2]
    assert moved.inputs.index.tolist() == ["file portfolio.csv"] and "1 added, 1 removed" in said(
        "diff", results.path, later.path
    )
    with pytest.raises(riskcl.InputError, match=r"id new.*'Z' is not a netting set"):
        results.what_if(pd.DataFrame([NEW | {"netting_set": "Z"}]))
    assert "peak PFE 99%" in said("whatif", results.path, "--remove", "T03")


def test_drill_and_explain_follow_one_path(results, config):
    values = results.drill_down([7, 4999], ["T04", "T01"])
    assert values.loc[4999].to_numpy() == pytest.approx(results.value[[4, 1], :, 4999].T, abs=10)
    assert results.exposure_on(7, "C")["collateral"].to_numpy() == pytest.approx(
        results.collateral[2, :, 7], abs=10
    )
    path = pd.DataFrame(json.loads(said("explain", config, "T02", "--scenario", 7, "--json"))["path"])
    assert path["value"].to_numpy() == pytest.approx(results.value[2, :, 7], abs=10)
    assert path["netting_set_value"].to_numpy() == pytest.approx(results.netting_set_value[2, :, 7], abs=10)
    assert "rate/TERM/10Y" in said("explain", config, "T02", "--scenario", 7)
    for more in ([], ["--instrument", "T00"]):
        assert all(
            word in said("drill", results.path, "--scenario", 7, *more)
            for word in ("collateral", "fx/EURUSD")
        )


def test_show_check_export_and_report(results, config, tmp_path):
    shown = json.loads(said("show", results.path, "--json"))
    assert shown["summary"][-1]["cva"] == results.cva.sum() and len(shown["counterparties"]) == 4
    assert "15 instruments on 5,000 paths at 21 dates" in said("show", results.path)
    assert "6 netting sets" in said("check", config)
    said("export", results.path, "--output", tmp_path / "all.xlsx")
    for table in (
        "profiles",
        "group_profiles",
        "repricing",
        "calibration",
        "counterparties",
        "netting_set_cube",
    ):
        said("export", results.path, "--output", tmp_path / f"{table}.parquet", "--table", table)
    assert (
        pd.read_parquet(tmp_path / "profiles.parquet")["PFE 99%"]
        == results.potential_exposure[..., 1].ravel()
    ).all()
    said("report", results.path, "--output", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("<polyline") == 5 * (6 + 3 + 9) and "Effective EPE" in page
    assert len(set(re.findall('<polyline class="(.*?)"', page))) == 5  # no two lines look alike


def test_a_command_with_no_meaning_says_so(results, config):
    for command in ("tail", "classes", "intervals", "sensitivities", "capital"):
        assert "no meaning" in said(command, results.path, status=2)
    assert "no meaning" in said("attribute", results.path, results.path, status=2)
    assert "no meaning" in said("report", results.path, "--risk-classes", status=2)
    assert "no meaning" in said("scenarios", config, "--describe", status=2)
    assert riskcl.Engine.from_config(config).base_values.tolist() == results.base_value.tolist()


@pytest.mark.parametrize(
    ("name", "forged", "words"),
    [("cva", False, "checksum"), ("cva", True, "does not follow"), ("potential_exposure", True, "another")],
)
def test_verify_finds_a_wrong_figure(results, tmp_path, name, forged, words):
    with h5py.File(shutil.copy(results.path, tmp_path / "r.h5"), "r+") as file:
        file[name][4] *= 1.1
        if forged:
            file[name].attrs[CHECKSUM] = content_checksum(file[name][()])
    assert words in said("verify", tmp_path / "r.h5", "--sample", 6 * (words == "another"), status=1)


def test_verify_passes_a_sound_file(results):
    assert "is sound" in said("verify", results.path, "--seed", 1)
