import numpy as np
import pytest

from riskcl.arrays import members, ranked, search_lists, stable_order, starts_of


@pytest.mark.parametrize("count", [0, 1, 40, 3000])
@pytest.mark.parametrize("span", [1, 3, 10**5, 2**40, 2**49])
def test_orders_and_ranks_are_those_of_numpy(count, span):
    random = np.random.default_rng(count)
    keys = random.choice(random.integers(-span, span, 12), (4, count))
    assert np.array_equal(stable_order(keys[0]), np.argsort(keys[0], kind="stable"))
    _, first, rank = np.unique(keys.T, axis=0, return_index=True, return_inverse=True)
    assert [each.tolist() for each in ranked(*keys)] == [first.tolist(), rank.ravel().tolist()]
    expected = [(label, np.flatnonzero(keys[0] == label).tolist()) for label in np.unique(keys[0])]
    assert [(label, at.tolist()) for label, at in members(keys[0])] == expected


def test_numbers_too_wide_to_carry_their_positions_are_still_ordered():
    numbers = np.random.default_rng(0).integers(-(2**62), 2**62, 1000)
    assert np.array_equal(stable_order(numbers), np.argsort(numbers))


@pytest.mark.parametrize("side", ["left", "right"])
def test_each_list_is_searched_alone(side):
    random = np.random.default_rng(1)
    lists = [np.sort(random.integers(0, 9, count)).astype(float) for count in [0, *range(18), 0] * 20]
    starts, values = starts_of(np.array([*map(len, lists)])), random.integers(-1, 11, len(lists))
    found = search_lists(np.concatenate(lists), starts[:-1], starts[1:], values, side == "right")
    expected = [np.searchsorted(own, value, side) for own, value in zip(lists, values, strict=True)]
    assert (found - starts[:-1]).tolist() == expected
