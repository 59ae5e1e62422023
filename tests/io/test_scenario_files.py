import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

from riskcl.config.table_file import TableFile
from riskcl.errors import Faults, InputError
from riskcl.io.scenarios import scenario_files, stored_scenarios
from riskcl.io.scenarios.scenario_files import Contents, open_scenario_file
from riskcl.io.spool import Spool
from riskcl.io.tables import csv_files, parquet_files

COLUMNS = ["rate/USD/1Y", "spot/SPX", "vol/SPX", "spot/NKY"]
COUNT = 3000
LABELS = [f"{row:05}" for row in range(COUNT)]
FORMS = {
    "plain.h5": {},
    "packed.h5": {"chunks": (64, 2), "compression": "gzip"},
    "swapped.h5": {"dtype": ">f8"},
    "points.csv": {},
    "commas.csv": {"sep": ";", "decimal": ","},
    "groups.parquet": {"row_group_size": 700},
}


@pytest.fixture
def shocks():
    return np.random.default_rng(1).normal(size=(COUNT, 4)) * [0.01, 0.1, 1, 0.1]


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(scenario_files, "LARGE_BYTES", 1000)
    monkeypatch.setattr(csv_files, "PART_CHARACTERS", 50_000)
    monkeypatch.setattr(parquet_files, "_PART_CELLS", 1)
    monkeypatch.setattr(stored_scenarios, "_SLAB_BYTES", 4096)


def write(path, shocks):
    options = FORMS[path.name]
    frame = pd.DataFrame(shocks, pd.Index(LABELS, name="scenario"), COLUMNS)
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("shock", data=shocks, **options)
            file["factor"], file["scenario"] = np.array(COLUMNS, "S"), LABELS
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, **options)
    return path


def opened(path, **options):
    faults = Faults()
    source = open_scenario_file(
        TableFile(file=path, **options), Contents("spot/NKY".__eq__), faults, path.parent
    )
    if faults:
        source.close()
    faults.raise_if_any()
    return source


@pytest.mark.parametrize("form", FORMS)
def test_a_large_file_gives_any_block_from_its_pickle(tmp_path, shocks, large, form):
    shocks[5, 3] = np.nan  # in the ignored column
    source = opened(write(tmp_path / form, shocks))
    shocks[:, 3] = 0
    assert (source.readable_by, source.count, source.columns) == ("host", COUNT, COLUMNS)
    assert source.labels.tolist() == LABELS
    sent = pickle.dumps(replace(source, labels=None))
    assert len(sent) < 2000
    worker, starts = pickle.loads(sent), [2800, 0, 1400, 700, 2100]
    with ThreadPoolExecutor(3) as pool:
        for start, block in zip(starts, pool.map(lambda at: worker.block(at, at + 700), starts), strict=True):
            np.testing.assert_array_equal(block, shocks[start : start + 700])
    worker.close()
    for rows in np.array([0, 5, 5, 64, 1999, 2999]), np.zeros(0, int):
        np.testing.assert_array_equal(source.take(rows), shocks[rows])
    source.close()
    assert [path.name for path in tmp_path.iterdir()] == [form]


@pytest.mark.parametrize("form", FORMS)
def test_a_small_file_lists_all_its_faults_on_opening(tmp_path, shocks, form):
    shocks[10, 0], shocks[2900, 1] = np.nan, -1.5
    first = {".h5": 0, ".parquet": 1, ".csv": 2}[(tmp_path / form).suffix]
    with pytest.raises(InputError, match="2 faults") as error:
        opened(write(tmp_path / form, shocks))
    assert f"row {10 + first}, column 'rate/USD/1Y'" in str(error.value)
    assert f"row {2900 + first}, column 'spot/SPX'" in str(error.value)


@pytest.mark.parametrize(
    ("form", "row"), [("plain.h5", 2900), ("groups.parquet", 2901), ("commas.csv", 2902)]
)
def test_a_fault_late_in_a_large_file_is_located(tmp_path, shocks, large, form, row):
    shocks[2900, 2] = np.inf
    with pytest.raises(InputError, match=f"row {row}, column 'vol/SPX'"):
        opened(write(tmp_path / form, shocks)).block(2000, 3000)
    assert [path.name for path in tmp_path.iterdir()] == [form]


def test_float32_parquet_stays_float32(tmp_path, shocks, large):
    source = opened(write(tmp_path / "groups.parquet", shocks.astype(np.float32)))
    np.testing.assert_array_equal(source.block(0, 9)[:, :3], shocks[:9, :3].astype(np.float32), strict=True)


def test_a_row_of_totals_is_not_a_scenario(tmp_path):
    path = tmp_path / "s.csv"
    path.write_text("Scenario,rate/USD\nup,100\ndown,-30\nTotal,70\n")
    with pytest.raises(InputError, match=r"row 4, column 'Scenario': 'Total' is the sum"):
        opened(path)
    assert opened(path, last_row=3, units={"rate/*": "bp"}).block(0, 2).tolist() == [[0.01], [-0.003]]


@pytest.mark.parametrize(
    ("datasets", "words"),
    [
        (
            {"shocks": [[0.0]], "factor": ["rate/USD"]},
            "needs the datasets shock and factor; it has factor, shocks",
        ),
        ({"shock": [[0.0]], "factor": [1]}, "factor must be a list of strings"),
        ({"shock": [[0]], "factor": ["rate/USD"]}, "shock holds int64"),
        ({"shock": [[0.0, 0.0]], "factor": ["rate/USD"]}, "it must be scenario x factor"),
        ({"shock": [[0.0]], "factor": ["rate/USD"], "scenario": ["a", "b"]}, "one label for each"),
    ],
)
def test_a_misshapen_hdf5_file(tmp_path, datasets, words):
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file.update(datasets)
    with pytest.raises(InputError, match=words):
        opened(tmp_path / "s.h5")


def test_hdf5_that_would_read_as_zeros_is_refused(tmp_path, shocks):
    part, whole = write(tmp_path / "plain.h5", shocks), tmp_path / "whole.h5"
    layout = h5py.VirtualLayout(shocks.shape, float)
    layout[:] = h5py.VirtualSource(part.name, "shock", shocks.shape)
    with h5py.File(whole, "w") as file:
        file.create_virtual_dataset("shock", layout)
        file["factor"] = COLUMNS
    np.testing.assert_array_equal(opened(whole).block(0, COUNT)[:, :3], shocks[:, :3])
    part.unlink()
    with pytest.raises(InputError, match=r"plain\.h5 is missing"):
        opened(whole)
    with h5py.File(whole, "w") as file:
        file.create_dataset("shock", shocks.shape, float)
        file["factor"] = COLUMNS
    with pytest.raises(InputError, match="never written"):
        opened(whole)


def test_hdf5_that_is_cut_short_or_given_table_options(tmp_path, shocks):
    path = write(tmp_path / "plain.h5", shocks)
    with pytest.raises(InputError, match="takes no table options; remove units"):
        opened(path, units={"*": "bp"})
    source = opened(path)
    path.write_bytes(path.read_bytes()[:50_000])
    for read in lambda: opened(path), lambda: source.block(0, COUNT):
        with pytest.raises(InputError, match=r"plain\.h5: cannot be read"):
            read()


def test_a_killed_runs_spool_is_removed_and_a_live_ones_is_kept(tmp_path):
    script = (
        "import os, pathlib, sys; from riskcl.io.spool import Spool\n"
        "spool = Spool(pathlib.Path(sys.argv[1])); spool.file.write(b'x'); spool.file.flush()\n"
        "os.kill(os.getpid(), 9)"
    )
    live = Spool(tmp_path)
    live.file.write(b"x")
    live.file.flush()
    subprocess.run([sys.executable, "-c", script, tmp_path], check=False)
    assert len(list(tmp_path.iterdir())) == 2
    new = Spool(tmp_path)
    assert set(tmp_path.iterdir()) == {live.path, new.path}
