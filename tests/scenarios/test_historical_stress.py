"""A stress that is a move of the history."""

import numpy as np
import pytest

from riskcl import InputError
from riskcl.config.root import load_config
from riskcl.job.loading import load_job
from tests.history_jobs import DATES, history, history_job
from tests.market_jobs import shocks_of

STRESS = f'source = "stress"\nstresses.Then = {{ start = {DATES[3]}, end = {DATES[13]} }}\n'


def loaded(folder, scenarios=STRESS, **options):
    return load_job(load_config(history_job(folder, scenarios, **options)))


def test_it_is_the_historical_scenario_of_those_dates(tmp_path):
    job = loaded(tmp_path, STRESS + 'stresses.Crash = { "spot/*" = "-30%" }')
    stresses = shocks_of(job.scenarios)
    moves = shocks_of(loaded(tmp_path, 'source = "historical"\nhorizon = 10').scenarios)
    assert stresses.index.tolist() == ["Then", "Crash"] and job.warnings == []
    np.testing.assert_allclose(stresses.loc["Then"], moves.loc[DATES[13], stresses.columns], atol=1e-13)
    prices = history()["spot/ACME"]
    assert stresses.loc["Then", "spot/ACME"] == pytest.approx(prices.iloc[13] / prices.iloc[3] - 1)


def test_a_split_is_doubted_and_can_be_skipped(tmp_path):
    levels = history()
    levels.loc[DATES[8] :, "spot/ACME"] /= 10
    assert any("'Then'" in each and DATES[8] in each for each in loaded(tmp_path, levels=levels).warnings)
    job = loaded(tmp_path, STRESS.replace(" }", f', skip_moves."spot/*" = {DATES[8]} }}'), levels=levels)
    assert job.warnings == [] and abs(shocks_of(job.scenarios).loc["Then", "spot/ACME"]) < 0.1


def test_what_was_not_quoted_then_is_named(tmp_path):
    levels = history()
    levels.loc[: DATES[5], ["rate/USD/10Y", "spot/ACME"]] = np.nan
    with pytest.raises(InputError, match=r"'Then'.*does not quote spot/ACME on both"):
        loaded(tmp_path, levels=levels)
    job = loaded(tmp_path, STRESS + 'unshocked = ["spot/ACME"]', levels=levels)
    assert list(job.scenarios.columns) == ["rate/USD/1Y", "rate/USD/5Y"]
    assert ["rate/USD/10Y lacks a value" in each for each in job.warnings] == [True]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("start = 2024-01-06, end = 2024-02-01", "2024-01-06; the nearest are on 2024-01-05 and 2024-01-08"),
        ("start = 2024-02-01, end = 2024-01-05", "start must come before end"),
        ("from = 2024-01-05, to = 2024-02-01", r"Then\] start: is missing"),
    ],
)
def test_bad_dates(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, f'source = "stress"\nstresses.Then = {{ {keys} }}')
