import numpy as np
import pytest
from click.testing import CliRunner

import riskcl
from riskcl import cli
from riskcl.config.root import load_config
from riskcl.job.loading import load_job
from tests.history_jobs import history, history_job


@pytest.mark.parametrize("length", [12, "3W"])
def test_each_window_has_the_figures_of_a_job_with_that_window(tmp_path, length):
    levels, keys = history(), 'source = "historical"\nhorizon = 2\n'
    levels.iloc[30, 0] = np.nan
    found = riskcl.worst_windows(history_job(tmp_path, keys, levels), length=length, group="Equity")
    assert found["value_at_risk"].is_monotonic_decreasing and len(found) == {12: 36, "3W": 34}[length]
    for window in found.astype({"start": str, "end": str}).iloc[::7].itertuples():
        own = f"{keys}window = {length!r}\nend = {window.end}"
        moves = load_job(load_config(history_job(tmp_path, own, levels))).scenarios
        losses = -100 * levels["spot/ACME"].iloc[50] * moves.shocks[:, moves.columns.index("spot/ACME")]
        assert (window.start, window.scenarios) == (str(moves.starts[0]), moves.count)
        rank = -(-moves.count // 10)
        assert window.value_at_risk == pytest.approx(np.sort(losses)[-rank], abs=0.05)


def test_a_long_gap_in_the_history_is_named(tmp_path):
    levels = history()
    assert not riskcl.worst_windows(history_job(tmp_path, levels=levels), length=10).attrs["warnings"]
    levels.iloc[20:32, 0] = np.nan
    (warning,) = riskcl.worst_windows(history_job(tmp_path, levels=levels), length=10).attrs["warnings"]
    assert f"no move starts between {str(levels.index[18])[:10]} and {str(levels.index[32])[:10]}" in warning


def test_the_command_gives_the_keys_of_the_worst(tmp_path):
    config = history_job(tmp_path)
    worst = riskcl.worst_windows(config, length=10, measure="expected_shortfall", confidence=0.8).iloc[0]
    options = ["--length", "10", "--measure", "es", "--confidence", "0.8"]
    done = CliRunner().invoke(cli.riskcl, ["window", str(config), *options], catch_exceptions=False)
    assert f"window = 10\nend = {worst['end'].date()}" in done.stdout
    assert f"{worst['expected_shortfall']:,.2f}" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 500}, "do not fill a window of 500"),
        ({"length": "soon"}, "the length is 'soon'"),
        ({"length": 5, "group": "Rate"}, "did you mean 'Rates'"),
        ({"length": 5, "start": "1/2/24"}, "write the date like"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(riskcl.InputError, match=message):
        riskcl.worst_windows(history_job(tmp_path), **options)
