"""What a run refuses, or finds only as it goes."""

import h5py
import numpy as np
import pytest

import riskcl
from riskcl.job.check import check_job
from tests.jobs import SMALL_JOB, write_job


def test_check_reads_every_scenario(job):
    with h5py.File(job.with_name("scenarios.h5"), "r+") as file:
        file["shock"][0, 0] = file["shock"][3800, 1] = np.inf
    with pytest.raises(riskcl.InputError, match=r"(?s)'rate/USD/1Y'.*'rate/USD/20Y'"):
        check_job(job, None)


def test_a_pnl_that_is_not_finite_names_its_instrument_and_scenario(tmp_path, client):
    config = write_job(tmp_path, {"scenarios.csv": SMALL_JOB["scenarios.csv"] + "absurd,-500,0\n"})
    with pytest.raises(riskcl.InputError, match="P&L of 001 is not finite in scenario absurd"):
        riskcl.run(config, client=client)
    assert not list(tmp_path.glob("results*"))


@pytest.mark.parametrize(
    "destination",
    [
        {"output": "portfolio.csv"},
        {"output": "."},
        {"performance_report": "job.toml"},
        {"performance_report": "no/r.html"},
    ],
)
def test_nothing_is_written_over_an_input_or_to_nowhere(tmp_path, client, destination):
    config = write_job(tmp_path)
    with pytest.raises(riskcl.InputError, match=r"choose another file|folder that exists"):
        riskcl.run(config, client=client, **{key: tmp_path / name for key, name in destination.items()})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == SMALL_JOB
