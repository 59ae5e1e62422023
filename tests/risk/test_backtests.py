"""The tests of a backtest, against published tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from riskcl.market.dates import DAY
from riskcl.risk import backtests


@pytest.fixture
def published(shared):
    return lambda name: list(pd.read_csv(shared / "data/backtest" / name, comment="#").itertuples())


def test_the_traffic_light_is_basels(published):
    for row in published("basel_traffic_light.csv"):
        light = backtests.traffic_light(row.exceptions, 250, 0.99)
        assert round(100 * light.probability, 2) == row.cumulative_pct
        assert (light.zone, light.plus_factor, light.multiplier) == (
            row.zone,
            row.plus_1996,
            row.multiplier_mar32,
        )
    assert backtests.traffic_light(30, 250, 0.99).multiplier == 2
    assert np.isnan(backtests.traffic_light(5, 251, 0.99).multiplier)
    assert backtests.traffic_light(0, 3, 0.99).zone == "green"


def test_kupiec_and_christoffersen_match_mathworks(published):
    clustered, plain = published("kupiec_christoffersen.csv")
    hits = np.zeros(clustered.days, bool)
    firsts = 5 + 10 * np.arange(int(clustered.n01))
    hits[firsts] = hits[firsts[: int(clustered.n11)] + 1] = True
    assert hits.sum() == clustered.failures
    for found, expected in [
        (backtests.kupiec(hits, clustered.level), (clustered.lr_pof, clustered.p_pof)),
        (backtests.independence(hits), (clustered.lr_ind, clustered.p_ind)),
        (backtests.conditional_coverage(hits, clustered.level), (clustered.lr_cc, clustered.p_cc)),
        (backtests.kupiec(np.arange(plain.days) < plain.failures, plain.level), (plain.lr_pof, plain.p_pof)),
    ]:
        assert tuple(float(f"{figure:.5g}") for figure in found) == expected


@pytest.mark.parametrize("hit", [False, True])
def test_days_that_are_all_alike(hit):
    hits = np.full(100, hit)
    assert backtests.kupiec(hits, 0.99).statistic == pytest.approx(-200 * np.log(0.01 if hit else 0.99))
    assert backtests.independence(hits) == backtests.independence(hits[:1]) == (0, 1)


def test_z2_has_the_published_critical_values(published):
    random, trials = np.random.default_rng(1), 8000
    for row in published("acerbi_szekely_z2.csv"):
        if np.isinf(row.student_dof):
            rounding = 0.005 if row.significance == 0.05 else 0.05
            low, high = (backtests.z2_p_value(row.z2 + off, 250, 0.975) for off in (-rounding, rounding))
            assert low < row.significance < high
            continue
        law = stats.t(row.student_dof)
        var = np.full(250, law.ppf(0.975))
        shortfall = law.pdf(var) / 0.025 * (row.student_dof + var**2) / (row.student_dof - 1)
        years = random.standard_t(row.student_dof, (trials, 250))
        z2 = np.array([backtests.acerbi_szekely(pnl, var, shortfall, 0.975).statistic for pnl in years])
        assert abs(z2.mean()) < 4 * z2.std() / np.sqrt(trials)
        assert abs((z2 < row.z2).mean() - 0.05) < 4 * np.sqrt(0.05 * 0.95 / trials)


def test_a_loss_equal_to_the_var_is_no_exception():
    assert backtests.is_exception(np.array([-1, -1.01, np.nan, 2]), np.ones(4)).tolist() == [0, 1, 0, 0]


def test_separate_moves_start_where_the_last_ended():
    starts = np.datetime64("2024-01-01") + np.arange(10) * DAY
    ends = np.where(np.arange(10) < 7, starts + 3 * DAY, np.datetime64("NaT", "D"))
    chosen = backtests.separate_moves(starts, ends, np.arange(10) != 3)
    assert np.flatnonzero(chosen).tolist() == [0, 4, 7]
