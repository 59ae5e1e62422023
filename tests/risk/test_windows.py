"""Measures from windows and tallies, against those from the whole P&L."""

import numpy as np
import pytest

from riskcl.risk import windows as windowing
from riskcl.risk.tails import Ranking
from riskcl.risk.windows import Tally, sampled, windowed_measures

CONFIDENCES = [0.5, 0.975, 0.9999]


def awkward_pnl(count):
    random = np.random.default_rng(count)
    normal, rare = random.normal(size=count), random.random(count)
    return np.array(
        [
            1e6 * normal,
            random.standard_t(2, count) + 50,  # the tail is a gain
            np.zeros(count),
            np.round(normal),  # ties on either side of each quantile
            np.where(rare < 0.025, -1.0, 0.0),  # and just at it
            np.maximum(normal, -1.96) - 0.1,
            np.sort(normal),
            normal - 10 * (np.arange(count) % 16 == 0),  # in step with the pilots' stride
        ]
    )


def measured(pnl, rule="exact"):
    """With the number of values that each tally kept."""
    count, kept = pnl.shape[1], []

    def tally(stride, windows):
        parts = np.array_split(sampled(stride, 0, count // stride), min(3, count))
        kept.append(
            (stride, len((found := Tally.added([Tally.of(pnl[:, part], windows) for part in parts])).inside))
        )
        return found

    ranking = Ranking(count, CONFIDENCES, rule)
    found = windowed_measures(len(pnl), ranking, tally)
    value_at_risk, shortfall, low, high = map(np.array, zip(*map(ranking.of, pnl), strict=True))
    assert found.value_at_risk.tobytes() == value_at_risk.tobytes()
    assert np.array_equal(found.value_at_risk_low, low) and np.array_equal(found.value_at_risk_high, high)
    np.testing.assert_allclose(found.expected_shortfall, shortfall, rtol=1e-12, atol=0)
    return kept


@pytest.mark.parametrize("rule", ["exact", "ore"])
@pytest.mark.parametrize("count", [1, 2, 40, 1024, 1025, 40_000, 300_001])
def test_the_measures_are_exact_in_one_pass(count, rule):
    assert [stride for stride, _ in measured(awkward_pnl(count), rule)].count(1) == 1


def test_what_is_kept_grows_as_the_square_root_of_the_scenarios():
    few, many = (sum(kept for _, kept in measured(awkward_pnl(count))) for count in (40_000, 640_000))
    assert many < 4.5 * few


@pytest.mark.parametrize("bias", [0.2, -0.2, 1e9, -1e9])
def test_a_pilot_that_misleads_costs_passes_and_no_accuracy(bias):
    pnl = awkward_pnl(100_000)
    for stride in windowing.pilot_strides(100_000):
        pnl[:, sampled(stride, 0, 100_000 // stride)] += bias
    assert 2 <= [stride for stride, _ in measured(pnl)].count(1) <= 3


def test_a_sample_has_one_scenario_of_each_stride_and_no_favourite():
    sample = sampled(16, 0, 16_000)
    assert np.array_equal(sample // 16, np.arange(16_000))
    assert np.array_equal(sampled(16, 500, 600), sample[500:600])
    assert np.abs(np.bincount(sample % 16) - 1000).max() < 4 * np.sqrt(1000)
