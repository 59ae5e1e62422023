"""Limits, cubes and device memory."""

import sys

import numpy as np
import pandas as pd
import pytest
import xarray

import riskcl
from riskcl.job.check import check_job
from riskcl.limits import LIMITS, require_within_limits
from tests.jobs import SMALL_JOB, cli, write_job
from tests.scheduler.runs import TILE

DRAWN = 'source = "monte_carlo"\nseed = 1\ncovariance = "covariance.csv"\ncount = {}'


def drawn_job(folder, count, output="", **files):
    config = SMALL_JOB["job.toml"].replace('file = "scenarios.csv"', DRAWN.format(count)) + output
    covariance = "factor,rate/USD,spot/SPX\nrate/USD,1e-4,0\nspot/SPX,0,0.04\n"
    files = {f"{name}.csv": text for name, text in files.items()}
    return write_job(folder, {"job.toml": config, "covariance.csv": covariance, **files})


def spots(count, books):
    rows = (f"{n},spot,B{n % books},{n + 1},SPX" for n in range(count))
    return "\n".join(["id,type,book,quantity,underlying", *rows])


@pytest.mark.parametrize("command", ["check", "run"])
def test_too_many_scenarios_are_refused(tmp_path, command):
    said = cli(command, drawn_job(tmp_path, 5_000_000_000), status=2).stderr
    assert "the job has 5,000,000,000 scenarios, and the limit is 1,000,000,000" in said
    assert not list(tmp_path.glob("results*"))


def test_every_limit_that_is_passed_is_listed(tmp_path):
    with pytest.raises(riskcl.InputError, match=r"2,000,000,000 scenarios.*\n.*50,001 groups, and the limit"):
        check_job(drawn_job(tmp_path, 2_000_000_000, portfolio=spots(50_001, 50_001)), None)
    require_within_limits({what: most for what, (most, _) in LIMITS.items()})


def test_many_groups_run_with_a_cube_taller_than_one_launch(tmp_path, client):
    groups, rows = 5_000, 70_000
    config = drawn_job(tmp_path, 8, "cube = true", portfolio=spots(rows, groups))
    with riskcl.run(config, client=client) as results:
        each = np.outer(np.arange(1, rows + 1), results.total_pnl / (rows * (rows + 1) / 2))
        np.testing.assert_allclose(results.pnl[()], each, rtol=1e-6)
        book = np.array([int(name[1:]) for name in results.group])
        np.testing.assert_allclose(
            results.group_pnl[:, 0], np.bincount(np.arange(rows) % groups, each[:, 0])[book], rtol=1e-6
        )


def test_a_cube_that_no_disk_holds_is_refused(tmp_path):
    with pytest.raises(riskcl.InputError, match="not enough disk space"):
        check_job(drawn_job(tmp_path, 1_000_000_000, "cube = true", portfolio=spots(60_000, 1)), None)


def test_a_row_and_a_column_of_the_cube_read_back(reference):
    with xarray.open_dataset(
        reference.with_name("scenarios.h5"), engine="h5netcdf", phony_dims="sort"
    ) as file:
        shocks = pd.DataFrame(file["shock"].values, columns=file["factor"].values)
    expected = riskcl.Engine.from_config(reference.with_name("job.toml")).revalue(shocks)
    with xarray.open_dataset(reference, engine="h5netcdf") as results:
        assert results.pnl.dims == ("instrument", "scenario")
        np.testing.assert_allclose(results.pnl.sel(instrument="B17"), expected["B17"], atol=0.01)
        for scenario in (0, TILE - 1, TILE, len(shocks) - 1):
            np.testing.assert_allclose(results.pnl.sel(scenario=scenario), expected.iloc[scenario], atol=0.01)


def test_a_filtered_cube_keeps_those_rows_and_every_sum(job, output, reference, client):
    job.write_text(job.read_text().replace("cube = true", 'cube = { book = ["Book 1", "Tr*"] }'))
    riskcl.run(job, client=client).close()
    with (
        xarray.open_dataset(output, engine="h5netcdf") as part,
        xarray.open_dataset(reference, engine="h5netcdf") as whole,
    ):
        ids = [*(f"B{n}" for n in range(1, 20, 3)), "T0", "T1", "T2"]
        assert part.cube_instrument.values.tolist() == ids
        np.testing.assert_array_equal(part.pnl.sel(cube_instrument="B4"), whole.pnl.sel(instrument="B4"))
        np.testing.assert_array_equal(part.pnl[:, -1], whole.pnl.sel(instrument=ids)[:, -1])
        np.testing.assert_array_equal(part.group_pnl, whole.group_pnl)


SHORT_OF_MEMORY = """
import pathlib, sys
import numpy as np
from riskcl.examples.write import write_example
from riskcl.config.root import load_config
from riskcl.job.loading import load_job
from riskcl.kernels.device.choice import choose_devices
from riskcl.pricing.pricer import Pricer

job = load_job(load_config(write_example("bonds", pathlib.Path(sys.argv[1]), 1000, 70_000)))
pricer = Pricer(choose_devices("cpu")[0], job.portfolio.book, job.coverage.layout)
shocks, kept = job.scenarios.block(0, 70_000), np.arange(1000)
expected = pricer.price(shocks)
pricer._launcher._memory = hoped_for = 1 << 30  # a cube of 280 MB, which the device refuses to hold
priced = pricer.price(shocks, kept)
assert pricer._launcher._memory < hoped_for
assert (priced.sums == expected.sums).all() and (priced.cube.min(axis=1) == expected.worst).all()
"""


def test_a_device_short_of_memory_gives_the_same_bits_in_smaller_launches(processes, tmp_path, cpu):
    if "Portable" not in cpu.platform:
        pytest.skip("only PoCL's memory can be limited")
    processes.start(sys.executable, "-c", SHORT_OF_MEMORY, tmp_path, POCL_MEMORY_LIMIT="1").ends_with(0)
