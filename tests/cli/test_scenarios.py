import csv

import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import riskcl
from riskcl.cli import riskcl as cli
from riskcl.cli import riskcl as command_line
from riskcl.config.root import load_config
from riskcl.job.check import check_job
from riskcl.job.loading import load_job
from riskcl.job.scenarios import export
from tests.jobs import write_job

FILES = {
    "book.csv": "id,type,quantity,maturity,coupon,underlying\nb,bond,1e6,2040-06-30,0.04,\ns,spot,10,,,SPX\n",
    "market.csv": "factor,value\nrate/USD,0.04\nspot/SPX,5500\n",
    "covariance.csv": "factor,rate/USD,spot/NKY,spot/SPX\n"
    "rate/USD,1e-4,0,5e-4\nspot/NKY,0,1,0\nspot/SPX,5e-4,0,.04",
    "named.csv": "scenario,rate/USD,spot/SPX\n=1+1,0.01,0\n007,0,0.1\n-1bp,-1bp,0\n''@x,0,0\n"
    '"é, ""b""",1.125,0\n',
}
DRAWN = 'source = "monte_carlo"\ncount = 1001\nseed = 1\ncovariance = "covariance.csv"\nignore = ["spot/NKY"]'
SUFFIXES = [".h5", ".csv", ".parquet"]


@pytest.fixture
def job(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")

    def write(scenarios):
        (tmp_path / "job.toml").write_text(
            'valuation_date = 2025-07-04\ncurrency = "USD"\nportfolio.file = "book.csv"\n'
            f'market.file = "market.csv"\ncompute.precision = "double"\n[scenarios]\n{scenarios}'
        )
        return tmp_path / "job.toml"

    return write


def write_scenarios(config, output):
    return CliRunner().invoke(cli, ["scenarios", str(config), "--output", str(output)])


def source_of(config):
    return load_job(load_config(config)).scenarios


def test_a_run_on_the_written_draws_gives_the_same_bits(job, tmp_path, monkeypatch, threads):
    monkeypatch.setattr(export, "_BLOCK_CELLS", 900)
    for suffix in SUFFIXES:
        result = write_scenarios(job(DRAWN), tmp_path / f"s{suffix}")
        assert "Wrote 1,001 scenarios of 2 factors" in result.output
    hdf5, *others = (source_of(job(f'file = "s{suffix}"')).block(0, 1001) for suffix in SUFFIXES)
    for shocks in others:
        np.testing.assert_array_equal(shocks, hdf5)
    drawn = np.array(riskcl.run(job(DRAWN), client=threads).total_pnl)
    assert drawn.std() > 0
    np.testing.assert_array_equal(riskcl.run(job('file = "s.csv"'), client=threads).total_pnl, drawn)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_labels_and_shocks_come_back_as_they_were(job, tmp_path, suffix):
    before = source_of(job('file = "named.csv"'))
    assert write_scenarios(tmp_path / "job.toml", tmp_path / f"s{suffix}").exit_code == 0
    after = source_of(job(f'file = "s{suffix}"'))
    assert after.labels.tolist() == before.labels.tolist() == ["=1+1", "007", "-1bp", "'@x", 'é, "b"']
    np.testing.assert_array_equal(after.block(0, 5), before.block(0, 5))


def test_no_label_of_a_csv_file_is_a_formula(job, tmp_path):
    write_scenarios(job('file = "named.csv"'), tmp_path / "s.csv")
    rows = list(csv.reader((tmp_path / "s.csv").read_text("utf-8").splitlines()))
    assert [row[0] for row in rows[1:4]] == ["'=1+1", "007", "'-1bp"]


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("named.csv", "is an input"),
        ("link.csv", "is an input"),
        ("results.h5", "results file"),
        ("s.xlsx", "must end in"),
        ("absent/s.csv", "cannot be written"),
    ],
)
def test_a_bad_output_is_refused(job, tmp_path, output, words):
    (tmp_path / "link.csv").symlink_to("book.csv")
    result = write_scenarios(job('file = "named.csv"'), tmp_path / output)
    assert (result.exit_code, words in result.output) == (2, True)
    assert all((tmp_path / name).read_text("utf-8") == text for name, text in FILES.items())


def test_a_fault_in_mid_stream_leaves_the_earlier_file(job, tmp_path, monkeypatch):
    monkeypatch.setattr("riskcl.io.scenarios.scenario_files.LARGE_BYTES", 0)
    monkeypatch.setattr(export, "_BLOCK_CELLS", 2)
    with h5py.File(tmp_path / "bad.h5", "w") as file:
        file["factor"], file["shock"] = ["rate/USD", "spot/SPX"], [[0.0, 0.0], [0.0, np.nan]]
    config, output = job('file = "bad.h5"'), tmp_path / "s.parquet"
    pd.DataFrame({"earlier": [1]}).to_parquet(output)
    before = set(tmp_path.iterdir())
    assert write_scenarios(config, output).exit_code == 2
    assert list(pd.read_parquet(output)) == ["earlier"]
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("arguments", [["scenarios", "--describe"], ["explain", "001", "--scenario", "0"]])
def test_doubtful_input_is_warned_of_as_by_check(tmp_path, arguments):
    config = write_job(tmp_path, {"scenarios.csv": "rate/USD,spot/SPX\n1.25,0.01\n-0.5,0\n"})
    (warning,) = check_job(config, None)["warnings"]
    done = CliRunner().invoke(command_line, [arguments[0], str(config), *arguments[1:]])
    assert done.exit_code == 0 and f"warning: {warning}" in done.output
