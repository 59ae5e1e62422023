from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from riskcl.book.groups import Groups
from riskcl.book.legs import LegKind, Payments
from riskcl.kernels.nodes import projection_nodes
from riskcl.kernels.passes import payment_pass
from riskcl.market.signals import Signal
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.settings import Settings
from tests.oracle import ACCURACY
from tests.pricing.conftest import IN_MOST_SHAPES
from tests.pricing.names import Names


@pytest.fixture
def no_shared_projections(monkeypatch):
    """As among thousands of names, where none is common enough."""
    monkeypatch.setattr(projection_nodes, "_LEAST_POINTS", np.inf)


def assert_accurate(names, legs, shocks, device, precision):
    pricer = Pricer(device, names.book(legs), names.layout, None, Settings(precision))
    priced = pricer.price(shocks, np.arange(len(legs)))
    pnl, size = names.brute_force(legs, shocks.astype(float))
    assert (np.abs(priced.cube - pnl) / size).max() <= ACCURACY[precision]
    assert not priced.cube[:, 0].any()
    assert np.array_equal(priced.worst, priced.cube.min(axis=1))
    return pricer._launcher._programs.built


@IN_MOST_SHAPES
@pytest.mark.parametrize("each", [1, 12])
def test_issuers_bonds_keep_their_accuracy_under_any_shock(device, precision, each):
    names = Names(np.random.default_rng(each), int(120 / each**0.5))
    ((only,),) = (
        program.passes
        for program in assert_accurate(
            names, names.bonds(each), names.shocks(120, 0.6), device, precision
        ).values()
    )
    assert only.node_count > 0
    assert each == 1 or only.shape.batch > 1


@pytest.mark.parametrize("batch", [4, 8, 16])
def test_every_batch_of_own_nodes_is_accurate(own_device, monkeypatch, batch):
    monkeypatch.setattr(payment_pass, "batches_on", lambda device: (batch,))
    names = Names(np.random.default_rng(batch), 12)
    shocks = names.shocks(60, 0.3).astype(np.float32)
    assert (
        assert_accurate(names, names.bonds(15), shocks, own_device, "single")[0].passes[0].shape.batch
        == batch
    )


@IN_MOST_SHAPES
@pytest.mark.parametrize("common_dates", [False, True])
def test_projections_on_many_names_keep_their_accuracy_under_any_shock(
    device, precision, common_dates, no_shared_projections
):
    names = Names(np.random.default_rng(2), 6 if common_dates else 70)
    legs = names.projected(50 if common_dates else 3, common_dates)
    built = assert_accurate(names, legs, names.shocks(100, 0.6), device, precision)
    assert list(built) == [0]
    (only,) = built[0].passes
    assert only.shape.batch == (8 if common_dates else 4)
    assert only.point_count < len(legs.time) / 2 or not common_dates


def test_projections_bits_depend_neither_on_neighbours_nor_on_local_memory(device, no_shared_projections):
    names = Names(np.random.default_rng(2), 70)
    book, shocks = names.book(names.projected(3)), names.shocks(100, 0.6).astype(np.float32)
    everything, order = np.arange(len(book)), names.random.permutation(len(shocks))
    whole = Pricer(device, book, names.layout).price(shocks, everything)
    small = Pricer(replace(device, local_memory=10_000) if device.is_gpu else device, book, names.layout)
    parts = [small.price(shocks[part], everything) for part in np.split(order, [1, 38])]
    assert np.hstack([part.cube for part in parts]).tobytes() == whole.cube[:, order].tobytes()
    assert np.hstack([part.sums for part in parts]).tobytes() == whole.sums[:, order].tobytes()


@IN_MOST_SHAPES
def test_formulas_on_many_names_keep_their_accuracy_under_any_shock(device, precision):
    names = Names(np.random.default_rng(2), 70)
    built = assert_accurate(names, names.shares(3), names.shocks(100, 0.6), device, precision)
    assert len(built) == (2 if precision == "single" else 1)
    assert len(built[0].passes[0].rows) <= len(names.factors) + 2 * names.count


def test_a_large_exponent_at_long_times_leaves_short_formulas_in_float32(own_device):
    names = Names(np.random.default_rng(2), 70)
    legs, shocks = names.shares(1), np.outer([0, 0.01, 0.05, 0.6], np.ones(len(names.factors)))
    long = replace(legs, kind=replace(legs.kind, name="long"), read_time=8 * legs.read_time)
    pricer = Pricer(own_device, names.book(legs, long), names.layout)
    (pnl, size), (long_pnl, long_size) = (names.brute_force(each, shocks) for each in (legs, long))
    error = pricer.price(shocks, np.arange(len(legs))).cube - pnl - long_pnl
    assert (np.abs(error) <= ACCURACY["single"] * (size + long_size)).all()
    programs = pricer._launcher._programs.built.values()
    found = [[each.shape.precision for each in program.passes] for program in programs]
    assert found == [["single", "single"], ["single", "double"], ["double", "double"]]


def test_the_normal_distribution_is_accurate_and_its_tail_falls(device):
    names = Names(np.random.default_rng(2), 1)
    source = "static vreal leg_value(const Leg leg) { return normal_cdf(scalar_shock(leg, 0) - 64); }"
    legs = replace(names.shares(1), kind=LegKind("normal", source), value=np.zeros(1), number=np.ones(1))
    x = np.append(np.arange(-40, 40, 1 / 64), 2.0**100)
    shocks = np.outer(x + 64, names.columns("spot/"))
    (found,) = Pricer(device, names.book(legs), names.layout).price(shocks, np.arange(1)).cube
    assert np.abs(found - ndtr(x)).max() < 3e-7
    assert found[x >= -9] == pytest.approx(ndtr(x[x >= -9]), rel=0.08, abs=0)
    assert (np.diff(found[x < 0]) >= 0).all()


def test_neighbouring_rows_take_their_own_powers_of_the_same_prices(device):
    names = Names(np.random.default_rng(2), 2)
    powers = [(1, 0), (2, -1), (-2, 3), (0, 1), (2, 2), (-1, -1)]
    scale = len(names.signals) + np.arange(len(powers))
    names.signals += [Signal.of("ratio", zip(["spot/0", "spot/1"], own, strict=True)) for own in powers]
    at, shocks = np.arange(len(powers) + 1), names.shocks(20, 0.5)
    cash = Payments(at[:-1], scale, np.ones_like(scale), at, 0.0 * scale, np.ones(len(powers)))
    found = Pricer(device, names.book(cash), names.layout).price(shocks, at[:-1]).cube
    prices = 1 + np.hstack([shocks[:, names.columns(name)] for name in ("spot/0", "spot/1")])
    assert 1 + found == pytest.approx((prices ** np.array(powers)[:, None]).prod(axis=2), rel=5e-6)


def test_a_distressed_issuer_and_fat_tails_leave_scenarios_on_the_fast_path(
    own_device, no_shared_projections
):
    names = Names(np.random.default_rng(3), 60)
    shocks = 0.005 * names.random.standard_t(3, (300, len(names.factors)))
    distressed = np.array([factor.name == "spread/1" for factor in names.factors])
    shocks[:, distressed] = 0.15 * np.expm1(0.4 * names.random.normal(size=(300, 1)))
    shocks[0] = 0
    assert list(assert_accurate(names, names.bonds(6), shocks, own_device, "single")) == [0]
    assert list(assert_accurate(names, names.projected(4), shocks, own_device, "single")) == [0]


def test_a_scenarios_bits_do_not_depend_on_its_neighbours_or_on_the_cube(device):
    names = Names(np.random.default_rng(12), 34)
    book, shocks = names.book(names.bonds(12)), names.shocks(600, 0.6)
    groups = Groups.of([names.random.integers(0, 90, len(book)).astype(str).astype(object)], len(book))
    pricer, order = Pricer(device, book, names.layout, groups), names.random.permutation(len(shocks))
    whole = pricer.price(shocks, np.arange(0, len(book), 3))
    parts = [pricer.price(shocks[part]).sums for part in np.split(order, [1, 38])]
    assert np.hstack(parts).tobytes() == whole.sums[:, order].tobytes()


@pytest.mark.parametrize("has_double", [True, False])
def test_crossed_hierarchies_of_small_groups_sum_their_own_instruments(own_device, has_double):
    names = Names(np.random.default_rng(5), 40)
    bonds = names.bonds(1)
    book, random = names.book(bonds, names.shares(1)), names.random
    labels = {
        name: random.integers(0, count, len(book)).astype(str).astype(object)
        for name, count in (("book", 3), ("desk", 2), ("rating", 4), ("sector", 3), ("issuer", 30))
    }
    labels["sector"][labels["rating"] == "0"] = labels["desk"][labels["rating"] == "0"] = ""
    also_by = [["issuer"], ["rating", "sector"], ["rating", "book"], ["rating"]]
    labels["book"] = np.char.add("b", labels["book"].astype(str)).astype(object)
    groups = Groups.by(labels, len(book), ["book", "desk"], also_by)
    pricer = Pricer(replace(own_device, has_double=has_double), book, names.layout, groups)
    priced = pricer.price(names.shocks(20, 0.02), np.arange(len(book)))
    expected = np.stack([groups.sums(pnl) for pnl in priced.cube.T.astype(float)], axis=1)
    assert (np.abs(priced.sums - expected) <= 1e-13 * np.abs(priced.cube).sum(axis=0)).all()


def test_a_shard_gathers_only_its_own_columns_and_builds_no_new_kernel(own_device):
    names = Names(np.random.default_rng(6), 200)
    book, shocks = names.book(names.bonds(1)), names.shocks(5, 0.02)
    programs = set()
    for instrument in np.flatnonzero(book.legs[0].curve // 4 % 6 < 4)[:6]:
        pricer = Pricer(own_device, book.take(np.array([instrument])), names.layout)
        pnl, size = names.brute_force(book.legs[0].take(np.array([instrument])), shocks)
        assert (np.abs(pricer.price(shocks).sums - pnl) <= ACCURACY["single"] * size).all()
        assert pricer._launcher._programs.column_count <= 12
        programs.add(len(pricer._launcher.runtime._programs))
    assert len(programs) == 1
