import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import riskcl
from riskcl import cli
from tests.exposure.jobs import LEVELS, NETTING, SWAP, drawn, write_job


@pytest.fixture(scope="session")
def trades():
    random, rows = np.random.default_rng(1), []
    for number in range(15):
        forward = {"type": "fx_forward", "underlying": "EURUSD", "strike": random.uniform(1.1, 1.4)}
        swap = SWAP | {
            "start_date": f"2025-08-{number + 10}",
            "receive_fixed_rate": random.uniform(0.04, 0.05),
        }
        terms = {
            "id": f"T{number:02}",
            "quantity": random.uniform(-1e7, 1e7),
            "maturity": f"{2027 + number % 4}-08-{number + 10}",
        }
        labels = {
            "netting_set": NETTING["netting_set"][number % 5],
            "book": "xy"[number % 2],
            "desk": "pqr"[number % 3],
        }
        rows.append((swap if number % 3 else forward) | terms | labels)
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def config(tmp_path_factory, trades):
    """Its margin calls fall on dates of the grid, where the cube has the values."""
    output = 'cube = true\ngroup_by = ["book", "desk"]\nconfidence = [0.6, 0.99]'
    sections = drawn(5_000, '{ every = "10W", until = "210W" }') + "[compute]\ninstruments_per_task = 5\n"
    return write_job(
        tmp_path_factory.mktemp("netted"), trades, sections, LEVELS | {"hazard/BETA": 0.02}, NETTING, output
    )


@pytest.fixture(scope="module")
def results(config, threads):
    with riskcl.run(config, client=threads) as found:
        yield found


@pytest.fixture(scope="module")
def written(config):
    """The run's paths, as a file."""
    path = config.with_name("paths.parquet")
    done = CliRunner().invoke(
        cli.riskcl, ["scenarios", str(config), "--output", str(path)], catch_exceptions=False
    )
    assert "5,000 paths" in done.output
    return pd.read_parquet(path)
