from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

from riskcl.book.groups import Groups
from riskcl.kernels.device.errors import DeviceError, DeviceMemoryError
from riskcl.kernels.device.runtime import Runtime
from riskcl.kernels.nodes.ladder import BOUNDS
from riskcl.kernels.passes import node_pass
from riskcl.kernels.passes.block_kernels import DeviceShocks
from riskcl.kernels.passes.node_pass import NodePass
from riskcl.pricing.outputs import NotFinite
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.settings import Settings
from tests.oracle import ACCURACY
from tests.pricing.books import (
    LAYOUT,
    book_of,
    brute_force,
    random_payments,
    random_swaps,
    shocks_of_every_size,
)
from tests.pricing.conftest import IN_MOST_SHAPES


def payments_book(seed, count=400):
    random = np.random.default_rng(seed)
    return book_of(random_payments(random, np.arange(count), random.choice([1, 2, 30, 300], count)))


def assert_accurate(pricer, book, shocks, precision):
    priced = pricer.price(shocks, np.arange(len(book)))
    for shock, found in zip(shocks, priced.cube.T, strict=True):
        pnl, size = brute_force(book, shock)
        assert (np.abs(found - pnl) / size).max() <= ACCURACY[precision]
    assert not priced.cube[:, 0].any()
    assert np.array_equal(priced.worst, priced.cube.min(axis=1))
    exact = priced.cube.sum(axis=0, dtype=np.longdouble)
    assert (np.abs(priced.sums[-1] - exact) <= 1e-13 * np.abs(priced.cube).sum(axis=0)).all()


def rungs_on_nodes(pricer):
    built = pricer._launcher._programs.built
    return sorted(rung for rung, program in built.items() if isinstance(program.passes[-1], NodePass))


@pytest.mark.parametrize("use_nodes", [True, False])
def test_payments_keep_their_accuracy_under_any_shock(device, precision, use_nodes):
    seed = 1 + device.is_gpu
    book = payments_book(seed)
    pricer = Pricer(device, book, LAYOUT, None, Settings(precision, use_nodes))
    assert_accurate(pricer, book, shocks_of_every_size(np.random.default_rng(seed), 150, 0.5), precision)
    assert rungs_on_nodes(pricer) == (list(range(len(BOUNDS))) if use_nodes else [])
    assert not use_nodes or len(BOUNDS) in pricer._launcher._programs.built


@IN_MOST_SHAPES
@pytest.mark.parametrize("use_nodes", [True, False])
def test_projected_payments_keep_their_accuracy_under_any_shock(device, precision, use_nodes):
    random = np.random.default_rng(3)
    book = book_of(*random_swaps(random, 800))
    pricer = Pricer(device, book, LAYOUT, None, Settings(precision, use_nodes))
    assert_accurate(pricer, book, shocks_of_every_size(random, 80, 0.3), precision)
    if use_nodes:
        assert len(pricer._launcher._programs._shared[1].rest.time) < len(book.legs[1].time) / 2


def test_a_book_laid_out_in_threads_has_the_same_bits(own_device, monkeypatch):
    random = np.random.default_rng(3)
    book, shocks = book_of(*random_swaps(random, 800)), shocks_of_every_size(random, 80, 0.3)
    in_turn = Pricer(own_device, book, LAYOUT).price(shocks, np.arange(len(book)))
    monkeypatch.setattr("riskcl.pricing.rungs._LARGE_BOOK", 1)
    threaded = Pricer(own_device, book, LAYOUT).price(shocks, np.arange(len(book)))
    assert np.array_equal(threaded.cube, in_turn.cube) and np.array_equal(threaded.sums, in_turn.sums)


@pytest.mark.parametrize("use_nodes", [True, False])
def test_curves_of_1_to_100_000_points(own_device, precision, use_nodes):
    random = np.random.default_rng(4)
    payments = random_payments(random, np.arange(5), np.array([1, 127, 128, 129, 100_000]))
    book = book_of(replace(payments, value=np.full(len(payments.value), 0.1)))  # equal terms round alike
    pricer = Pricer(own_device, book, LAYOUT, None, Settings(precision, use_nodes))
    assert_accurate(pricer, book, shocks_of_every_size(random, 20, 0.05), precision)


def test_an_instrument_with_several_legs_is_finished_whole(own_device, precision):
    random = np.random.default_rng(5)
    instrument = np.repeat(np.arange(150), 3)
    book = book_of(random_payments(random, instrument, random.choice([1, 60], len(instrument))))
    pricer, shocks = (
        Pricer(own_device, book, LAYOUT, None, Settings(precision)),
        shocks_of_every_size(random, 40, 0.03),
    )
    assert_accurate(pricer, book, shocks, precision)
    assert np.array_equal(pricer.price(shocks).worst, pricer.price(shocks, np.arange(150)).worst)


def test_a_scenarios_bits_do_not_depend_on_its_block(device):
    random = np.random.default_rng(6)
    book, shocks = book_of(*random_swaps(random, 300)), shocks_of_every_size(random, 1500, 0.3)
    groups = Groups.of([random.choice(np.array(["a", "b", "c"], object), len(book))], len(book))
    kept, order = np.array([7, 2, 250]), random.permutation(len(shocks))
    whole = Pricer(device, book, LAYOUT, groups).price(shocks, kept)
    cramped = Pricer(device, book, LAYOUT, groups)
    cramped._launcher._memory = 1 << 16
    parts = [cramped.price(shocks[part], kept) for part in np.split(order, [1, 38])]
    assert np.hstack([part.sums for part in parts]).tobytes() == whole.sums[:, order].tobytes()
    assert np.hstack([part.cube for part in parts]).tobytes() == whole.cube[:, order].tobytes()
    assert np.array_equal(np.min([part.worst for part in parts], axis=0), whole.worst)


def test_groups_sum_their_own_instruments(device):
    random, book = np.random.default_rng(7), payments_book(7)
    labels = [random.choice(np.array(names, object), len(book)) for names in (["x", "y/z", ""], ["1", "2%"])]
    groups = Groups.of(labels, len(book))
    priced = Pricer(device, book, LAYOUT, groups).price(
        shocks_of_every_size(random, 9, 0.02), np.arange(len(book))
    )
    assert groups.names[:6] == ["(none)", "(none)/1", "(none)/2%25", "x", "x/1", "x/2%25"]
    chosen = (labels[0] == "y/z") & (labels[1] == "2%")
    expected = priced.cube[chosen].sum(axis=0, dtype=float)
    np.testing.assert_allclose(priced.sums[groups.names.index("y%2Fz/2%25")], expected, rtol=1e-12)


def test_weighted_sums_are_the_cubes(own_device):
    random, book = np.random.default_rng(8), payments_book(8)
    pricer, shocks = Pricer(own_device, book, LAYOUT), shocks_of_every_size(random, 700, 0.05)
    weights = random.random((2, len(shocks)))
    cube = pricer.price(shocks, np.arange(len(book))).cube.astype(float)
    assert (
        np.abs(pricer.weighted(shocks, weights) - weights @ cube.T) <= 1e-13 * weights @ np.abs(cube.T)
    ).all()


def test_a_device_without_float64_still_sums_to_double_accuracy(own_device):
    book, random = payments_book(9), np.random.default_rng(9)
    pricer = Pricer(replace(own_device, has_double=False), book, LAYOUT)
    assert_accurate(pricer, book, shocks_of_every_size(random, 40, 0.03), "single")


def test_a_pnl_that_is_not_finite_names_its_instruments_and_scenario(own_device):
    book, shocks = payments_book(10), np.zeros((5, len(LAYOUT.factors)))
    shocks[3, [factor.name == "rate/B" for factor in LAYOUT.factors]] = -1e4
    with pytest.raises(NotFinite, match="scenario 3") as raised:
        Pricer(own_device, book, LAYOUT).price(shocks)
    assert raised.value.ids == [book.ids[index] for index in np.flatnonzero(book.legs[0].curve == 3)]


@pytest.mark.parametrize("batch", [4, 8, 16])
def test_every_batch_of_shared_nodes_is_accurate_and_fits_local_memory(own_device, monkeypatch, batch):
    monkeypatch.setattr(node_pass, "batches_on", lambda device: (batch,))
    device, book = replace(own_device, is_gpu=True, width=4, local_memory=32_768), payments_book(batch)
    pricer = Pricer(device, book, LAYOUT, None, Settings("double"))
    assert_accurate(pricer, book, shocks_of_every_size(np.random.default_rng(batch), 9, 0.005), "double")
    nodes = pricer._launcher._programs.built[0].passes[-1]
    used = nodes.build().get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, nodes.runtime._device)
    assert nodes.shape.batch == batch
    assert 0 < used <= device.local_memory


def test_less_local_memory_changes_no_bit(own_device, monkeypatch):
    monkeypatch.setattr(node_pass, "batches_on", lambda device: (16,))
    book, shocks = payments_book(16), shocks_of_every_size(np.random.default_rng(16), 9, 0.005)
    stages, cubes = set(), set()
    for size in (32_768, 49_152):
        device = replace(own_device, is_gpu=True, width=4, local_memory=size)
        pricer = Pricer(device, book, LAYOUT, None, Settings("double"))
        cubes.add(pricer.price(shocks, np.arange(len(book))).cube.tobytes())
        stages.add(pricer._launcher._programs.built[0].passes[-1].constants["STAGE"])
    assert (len(stages), len(cubes)) == (2, 1)


class Refusal(cl.Error):
    code = 0

    def __init__(self, status):
        self.code = getattr(cl.status_code, status)

    def __str__(self):
        return cl.status_code.to_string(self.code)


@pytest.mark.parametrize("status", ["OUT_OF_RESOURCES", "MEM_OBJECT_ALLOCATION_FAILURE"])
def test_a_device_short_of_memory_gets_smaller_launches(own_device, monkeypatch, status):
    book, shocks = payments_book(1), shocks_of_every_size(np.random.default_rng(1), 6000, 0.005)
    expected, scratch, refused = Pricer(own_device, book, LAYOUT).price(shocks), Runtime.scratch, []

    def cramped(runtime, name, size):
        if name == "rows" and size > 1 << 20:
            refused.append(size)
            raise Refusal(status)
        return scratch(runtime, name, size)

    monkeypatch.setattr(Runtime, "scratch", cramped)
    assert Pricer(own_device, book, LAYOUT).price(shocks).sums.tobytes() == expected.sums.tobytes()
    assert refused


def test_a_crash_does_not_pass_for_a_lack_of_memory(own_device):
    launcher, statuses = Pricer(own_device, payments_book(1), LAYOUT)._launcher, iter(["OUT_OF_RESOURCES"])

    def crashed():
        raise Refusal(next(statuses, "MEM_OBJECT_ALLOCATION_FAILURE"))

    with pytest.raises(DeviceError, match="OUT_OF_RESOURCES") as raised:
        launcher.within_memory(crashed)
    assert not isinstance(raised.value, DeviceMemoryError)


def test_each_scenario_takes_the_first_rung_that_holds_it(own_device):
    launcher = Pricer(own_device, payments_book(11), LAYOUT)._launcher
    shocks = np.outer([0, 0.039, -0.039, 0.045, -0.119, 0.2], np.ones(len(LAYOUT.factors)))
    with launcher.runtime.in_use():
        rungs, _ = launcher._programs.rungs(DeviceShocks.upload(launcher.runtime, shocks))
    assert {rung: own.tolist() for rung, own in rungs.items()} == {0: [0, 1, 2], 1: [3, 4], 2: [5]}
