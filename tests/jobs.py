"""Small jobs on disk, and the command line as a user runs it."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np

RISKCL = [sys.executable, "-m", "riskcl"]

SMALL_JOB = {
    "job.toml": """
valuation_date = 2025-06-30
currency = "USD"
[portfolio]
file = "portfolio.csv"
[market]
file = "market.csv"
[scenarios]
file = "scenarios.csv"
[output]
file = "results.h5"
group_by = ["book"]
confidence = [0.5]
""",
    "portfolio.csv": """id,type,book,quantity,maturity,coupon,underlying
001,bond,Rates,1000000,2030-06-30,0.04,
002,spot,Equity,100,,,SPX
""",
    "market.csv": "factor,value\nrate/USD,0.04\nspot/SPX,5000\n",
    "scenarios.csv": """scenario,rate/USD,spot/SPX
calm,0,0
crash,-0.01,-0.3
hike,0.02,-0.05
boom,0.005,0.1
""",
}


def cluster_in_threads():
    """The client of a cluster that starts at once, since its worker is in this process."""
    from distributed import Client

    from riskcl.scheduler.cluster.serve import _slow_dasks_timers

    _slow_dasks_timers()
    places = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(processes=False, n_workers=1, threads_per_worker=1, set_as_default=False, **places)


def write_job(folder, files=None):
    """SMALL_JOB, with any files replaced or added. Gives the config's path."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in {**SMALL_JOB, **(files or {})}.items():
        (Path(folder) / name).write_text(text)
    return Path(folder) / "job.toml"


def cli(*arguments, status=0, **options):
    done = subprocess.run([*RISKCL, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def assert_same_bits(first, second):
    """Every dataset at the root of two results files."""
    with h5py.File(first) as one, h5py.File(second) as other:
        assert set(one) == set(other)
        for name in set(one) - {"model"}:
            left, right = one[name][()], other[name][()]
            assert (
                np.array_equal(left, right) if left.dtype == object else left.tobytes() == right.tobytes()
            ), name
