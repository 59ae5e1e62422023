import numpy as np
import pytest
from scipy import stats

from riskcl.risk.measures import measure_names, measure_row, tail_length, tail_measures, worst_scenarios
from riskcl.risk.tails import interval_ranks, tail_weights, value_at_risk_bounds


def losses(count):
    """The k-th worst P&L is -(count - k + 1), in a shuffled order."""
    return -np.random.default_rng(0).permutation(np.arange(1.0, count + 1))


@pytest.mark.parametrize(
    ("count", "confidence", "length"),
    [(2_000_000, 0.99, 20_000), (2_000_000, 0.995, 10_000), (1000, 0.9, 100), (250, 0.99, 3), (10, 0.999, 1)],
)
def test_var_is_the_kth_worst_in_exact_arithmetic(count, confidence, length):
    assert tail_length(count, confidence) == length
    assert tail_measures(losses(count), [confidence], "exact")[0] == [count - length + 1]


def test_the_tail_rules_weigh_a_fractional_last_scenario_differently():
    pnl = losses(250)
    assert tail_measures(pnl, [0.99], "exact")[1] == pytest.approx((250 + 249 + 0.5 * 248) / 2.5)
    assert tail_measures(pnl, [0.99], "ore")[1] == pytest.approx(249)


@pytest.mark.parametrize(
    ("count", "confidence", "rank"), [(500, 0.99, 6), (250, 0.98, 6), (250, 0.99, 3), (1, 0.5, 1)]
)
def test_ores_rank_is_one_further_where_the_tail_is_whole(count, confidence, rank):
    """n - ceil(n x c) + 1, as ORE's historicalsimulationvar.cpp gets from Boost's tail_quantile."""
    expected = [count - rank + 1, count - (rank - 1) / 2]
    assert measure_row(losses(count), [confidence], "ore") == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["exact", "ore"])
def test_a_tail_thinner_than_one_scenario_is_the_worst_loss(rule):
    assert measure_row(losses(10), [0.999], rule).tolist() == [10, 10]
    assert measure_row(np.array([3.0]), [0.5], rule).tolist() == [-3, -3]


def test_ties_at_the_quantile_are_not_all_counted():
    pnl = np.array([-5.0, 1, -5, -9, -5, 2, -5, 0, 0, 0])
    assert measure_row(pnl, [0.7], "exact") == pytest.approx([5, 19 / 3])
    assert worst_scenarios(pnl, 3).tolist() == [3, 0, 2]


def test_no_risk_is_a_plain_zero():
    assert not np.signbit(measure_row(np.zeros(8), [0.5], "exact")).any()


def test_measures_follow_the_order_of_their_confidences():
    assert measure_names([0.995, 0.9]) == ["VaR 99.5%", "ES 99.5%", "VaR 90%", "ES 90%"]
    assert measure_row(losses(200), [0.995, 0.9], "exact") == pytest.approx([200, 200, 181, 190.5])


@pytest.mark.parametrize("rule", ["exact", "ore"])
@pytest.mark.parametrize("window", [0, 3, 1000])
@pytest.mark.parametrize("digits", [0, 12])
def test_weights_give_the_measures(rule, window, digits):
    pnl, confidences = np.random.default_rng(1).standard_normal(333).round(digits), [0.99, 0.5, 0.9999]
    scenarios, weights = tail_weights(pnl, confidences, rule, window)
    assert weights @ pnl[scenarios] == pytest.approx(measure_row(pnl, confidences, rule), abs=1e-13)
    assert weights.sum(axis=1) == pytest.approx(-1) and (weights <= 0).all()
    assert (np.diff(scenarios) > 0).all()


@pytest.mark.parametrize("count", [1, 20, 250, 10_000, 2_000_000])
@pytest.mark.parametrize("confidence", [0.01, 0.9, 0.995])
def test_interval_ranks_are_binomial_quantiles(count, confidence):
    low, high = stats.binom.ppf([0.025, 0.975], count, 1 - confidence)
    assert interval_ranks(count, confidence, 0.95) == (low, high + 1)


def test_intervals_hold_the_true_var_as_often_as_they_say():
    samples, true = np.random.default_rng(2).standard_normal((1000, 2000)), stats.norm.ppf(0.975)
    low, high = np.concatenate([value_at_risk_bounds(pnl, [0.975], 0.9) for pnl in samples]).T
    assert 0.88 < ((low <= true) & (true <= high)).mean() < 0.94


def test_too_few_scenarios_put_no_limit_on_the_var():
    ((low, high),) = value_at_risk_bounds(losses(100), [0.995], 0.95)
    assert (low, high) == (98, np.inf)
