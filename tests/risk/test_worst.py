import numpy as np
import pytest

from riskcl.risk.measures import worst_scenarios
from riskcl.risk.worst import WorstSoFar


@pytest.mark.parametrize("length", [1, 7, 50, 1000])
def test_blocks_give_the_ranking_of_the_whole(length):
    draws = np.random.default_rng(1).normal(size=1000)
    pnl = np.array([draws, draws.round(), np.sort(draws), -np.sort(draws), np.zeros(1000)])
    worst = WorstSoFar(len(pnl), 20)
    for first in range(0, 1000, length):
        worst.add(pnl[:, first : first + length], first)
    for row, whole in enumerate(pnl):
        scenarios, values = worst.ranked(row)
        assert scenarios.tolist() == worst_scenarios(whole, 20).tolist()
        assert values.tolist() == whole[scenarios].tolist()
