import re

import pandas as pd
import pytest

import riskcl
from riskcl.errors import InputError
from riskcl.examples.write import write_example
from tests.jobs import cli


def test_writing_an_example_again_keeps_each_edit_and_nothing_else(tmp_path):
    config, again = (
        write_example("bonds", tmp_path, 5, 10),
        ("example", "bonds", tmp_path, "--instruments", 6),
    )
    assert not cli(*again).stderr and not list(tmp_path.glob("*edited*"))
    for number in (1, 2):
        config.write_text(edited := f"{config.read_text()}# mine, {number}\n")
        assert f"job-edited-{number}.toml" in cli(*again).stderr
        assert (tmp_path / f"job-edited-{number}.toml").read_text() == edited
    assert len(list(tmp_path.glob("*edited*"))) == 2 and "mine" not in config.read_text()


def test_an_example_does_not_replace_other_files(tmp_path):
    (tmp_path / "portfolio.csv").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        write_example("bonds", tmp_path, 5, 10)
    assert (tmp_path / "portfolio.csv").read_text() == "mine"


def test_the_backtest_example_has_figures_at_both_ends_of_the_dates_that_it_names(tmp_path, threads):
    config = write_example("backtest", tmp_path, 20, 100)
    dates = re.search(r"--start (\S+) --end (\S+)", config.read_text()).groups()
    assert len(pd.bdate_range(*dates)) == 250
    for date in dates:
        found = riskcl.backtest(config, start=date, end=date, client=threads)
        assert found.missing.empty and (found["value_at_risk"] > 0).all() and found["pnl"].notna().all()


def test_an_example_refuses_a_history_of_centuries(tmp_path):
    with pytest.raises(InputError, match="give at most 10,000"):
        write_example("backtest", tmp_path, 5, 2_000_000)
