"""Tallies on the device, and books that are priced in shards."""

from dataclasses import replace

import numpy as np
import pytest

from riskcl.book.groups import Groups
from riskcl.kernels.device.choice import choose_devices
from riskcl.pricing.outputs import NOTHING, Wanted
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.shards import FAN_IN, ShardedPricer, cut_book, shared_rows
from riskcl.risk.windows import INSIDE, Tally, Windows
from tests.oracle import ACCURACY
from tests.pricing.books import LAYOUT, book_of, random_payments, shocks_of_every_size

RANDOM = np.random.default_rng(11)
BOOK = book_of(random_payments(RANDOM, np.arange(80), RANDOM.choice([1, 30], 80)))
LABELS = {
    "book": np.array([f"B{n % 3}" for n in range(80)], object),
    "issuer": np.array([f"I{n // 4}" for n in range(80)], object),
}
GROUPS = Groups.by(LABELS, 80, ["book"], [["issuer"]])
SHOCKS = np.tile(shocks_of_every_size(RANDOM, 900, 0.02), (3, 1))  # so that every P&L ties with two others


def windows_on(sums, share):
    ranked = np.sort(sums[:-1], axis=1)
    low, high = ranked[:, [30, 700, 5]], ranked[:, [90, 700, 2000]]
    low[:, 2] = -np.inf
    return Windows(np.arange(len(low)), low, high, np.full(low.shape, share), np.zeros(low.shape, int))


def assert_tallies(found, sums, windows):
    found, order = Tally.added([found]), np.argsort(found.rows)
    expected = Tally.of(sums[windows.rows], windows)
    assert np.array_equal(found.rows[order], windows.rows)
    assert np.array_equal(found.counts[order], expected.counts)
    np.testing.assert_allclose(found.below_sums[order], expected.below_sums, rtol=1e-14)
    insides = [
        np.split(each.inside, np.cumsum(each.counts[..., INSIDE].sum(axis=1))[:-1])
        for each in (found, expected)
    ]
    for row, own in zip(order, insides[1], strict=True):
        assert np.array_equal(np.sort(insides[0][row]), np.sort(own))


@pytest.mark.parametrize("share", [1, 0.001], ids=["with room", "overflowing"])
@pytest.mark.parametrize("changes", [{}, {"has_double": False}, {"is_gpu": True, "width": 4}], ids=str)
def test_a_device_tallies_as_the_host_does_in_blocks_of_any_length(changes, share):
    pricer = Pricer(replace(choose_devices()[0], **changes), BOOK, LAYOUT, GROUPS)
    sums = pricer.price(SHOCKS).sums
    wanted = Wanted(NOTHING, np.array([1, 7]), windows_on(sums, share).among(np.arange(2, 20)))
    priced = pricer.reduce(SHOCKS, wanted)
    assert np.array_equal(priced.sums, sums[[1, 7, -1]])
    assert_tallies(priced.tally, sums, wanted.windows)
    pricer._launcher._memory = 1 << 16
    assert pricer.reduce(SHOCKS, wanted).tally.below_sums.tobytes() == priced.tally.below_sums.tobytes()


@pytest.mark.parametrize("size", [2, 30])
def test_shards_give_the_whole_books_results(size):
    device, shard = choose_devices()[0], np.roll(np.arange(80) // size, 4)
    pairs = cut_book(BOOK, GROUPS, shard, lambda each: (each, Pricer(device, each.book, LAYOUT, each.groups)))
    assert (len(pairs) > FAN_IN) == (size == 2)
    pricer = ShardedPricer(pairs)
    priced, whole = pricer.reduce(SHOCKS, Wanted(np.arange(80))), Pricer(device, BOOK, LAYOUT, GROUPS)
    sizes = 3 * BOOK.gross_sizes()[:, None]  # these shocks up to treble a long payment
    assert (np.abs(priced.cube - whole.price(SHOCKS, np.arange(80)).cube) <= ACCURACY["single"] * sizes).all()
    assert np.array_equal(priced.worst, priced.cube.min(axis=1))
    expected = np.array([GROUPS.sums(column) for column in priced.cube.T.astype(float)]).T
    np.testing.assert_allclose(priced.sums, expected, rtol=0, atol=1e-14 * sizes.sum())

    windows = windows_on(priced.sums, 1)
    reduced = pricer.reduce(SHOCKS, Wanted(np.array([3, 60]), np.array([0, 9]), windows))
    assert np.array_equal(reduced.sums, priced.sums[[0, 9, -1]])
    assert np.array_equal(reduced.cube, priced.cube[[3, 60]])
    assert_tallies(reduced.tally, priced.sums, windows)
    whole_rows = np.concatenate([each.rows[:-1][each.is_whole] for each, _ in pairs])
    assert sorted([*whole_rows, *shared_rows(GROUPS, shard)]) == list(range(len(GROUPS)))
