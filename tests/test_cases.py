"""The reference jobs, through a batch run, against values computed with QuantLib."""

import shutil

import numpy as np
import pandas as pd
import pytest

import riskcl
from tests.oracle import ACCURACY


@pytest.mark.parametrize("case", ["mixed", "treasury"])
def test_a_reference_job_matches_its_expected_values(shared, tmp_path, case, precision, threads):
    folder = shared / "cases" / case
    for path in folder.glob("*.csv"):
        shutil.copyfile(path, tmp_path / path.name)
    config = tmp_path / "job.toml"
    config.write_text((folder / "job.toml").read_text() + f'\n[compute]\nprecision = "{precision}"\n')
    expected = {
        path.stem: pd.read_csv(path, dtype={"id": str}) for path in (folder / "expected").glob("*.csv")
    }
    instruments, measures = expected["instruments"], expected["measures"]
    gross = instruments["gross_size"].to_numpy()
    allowed = ACCURACY[precision] * gross

    def assert_within(found, wanted, tolerance):
        assert np.shape(found) == wanted.shape
        assert (np.abs(found - wanted.to_numpy()) <= tolerance).all()

    with riskcl.run(config, client=threads) as results:
        assert results.facts["precision"] == precision
        assert list(results.instrument) == list(instruments["id"])
        assert list(results.confidence) == list(measures["confidence"])
        assert_within(results.base_value, instruments["base_value"], ACCURACY["double"] * gross)
        assert_within(results.worst_pnl, instruments["worst_pnl"], allowed)
        assert_within(results.total_pnl, expected["total_pnl"]["total_pnl"], allowed.sum())
        assert_within(results.value_at_risk, measures["value_at_risk"], allowed.sum())
        assert_within(results.expected_shortfall, measures["expected_shortfall"], allowed.sum())
        if case == "mixed":
            assert_within(results.pnl[:], expected["pnl"].set_index("id"), allowed[:, None])
