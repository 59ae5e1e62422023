"""What `check` says of this machine."""

import pytest

import riskcl
from riskcl.job.check import check_job
from tests.jobs import SMALL_JOB, write_job


def with_compute(folder, keys):
    return write_job(folder, {"job.toml": f"{SMALL_JOB['job.toml']}[compute]\n{keys}\n"})


def test_an_output_that_cannot_be_written_is_refused(tmp_path):
    for output in ("/proc/results.h5", "market.csv/results.h5", "x" * 250):
        with pytest.raises(riskcl.InputError, match="cannot be written"):
            check_job(write_job(tmp_path), tmp_path / output)


def test_a_missing_device_is_a_warning_unless_the_job_runs_elsewhere(tmp_path):
    [warning] = check_job(with_compute(tmp_path, 'device = "abacus"'), None)["warnings"]
    assert "cannot run on this machine" in warning and "abacus" in warning
    elsewhere = with_compute(tmp_path, 'device = "abacus"\nscheduler = "tcp://127.0.0.1:1"')
    assert check_job(elsewhere, None)["warnings"] == []


def test_too_little_memory_is_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr("riskcl.job.check.memory_limit", lambda: 4_000_000_000)
    assert check_job(with_compute(tmp_path, "workers = 1"), None)["warnings"] == []
    with pytest.raises(riskcl.InputError, match=r"of memory, and this machine has 4(\.0+)? GB"):
        check_job(with_compute(tmp_path, "workers = 16"), None, strict=True)
