from dataclasses import replace

import numpy as np
import pytest

from riskcl.arrays import owners
from riskcl.kernels.nodes import chebyshev
from riskcl.kernels.nodes.ladder import BOUNDS, TOLERANCES, widely_shared
from riskcl.kernels.nodes.own_nodes import OwnPieces
from riskcl.kernels.nodes.payment_nodes import PaymentNodes
from riskcl.kernels.nodes.pieces import Pieces
from riskcl.kernels.passes.binding import Binding
from riskcl.kernels.passes.rows import Rows
from tests.pricing.books import FACTORS, LAYOUT, SIGNALS, book_of, brute_force, random_payments
from tests.pricing.names import Names


def interpolation_error(count, slope, bend):
    """The largest on a piece, relative to the exact value there."""
    x, at = np.linspace(-1, 1, 201), chebyshev.nodes(count)
    found = chebyshev.lagrange_weights(x, count) @ np.exp(slope * at + bend * at**2)
    return np.abs(found / np.exp(slope * x + bend * x**2) - 1).max()


def pieces_of(signal, horizon):
    payments = random_payments(np.random.default_rng(0), np.arange(1), np.full(1, 5))
    book = book_of(replace(payments, curve=np.array([signal])))
    binding = Binding(book, LAYOUT, np.zeros(len(book), int))
    return Pieces.up_to(binding.curves, binding.family_of(np.array([signal])), np.array([horizon], float))


def linear_rows(rows, shock):
    starts, terms, weights = rows.term_arrays()
    return np.bincount(owners(starts), weights * shock[terms[:, 0]], len(rows))


@pytest.mark.parametrize("horizon", [0, 0.3, 12, 150])
def test_pieces_cover_the_horizon_and_cross_no_knot(horizon):
    curve = LAYOUT.curve(SIGNALS[4])
    pieces = pieces_of(4, horizon)
    end = pieces.begin + 2 * pieces.half
    np.testing.assert_allclose([0, *end], [*pieces.begin, horizon], atol=1e-12)
    assert (curve.knots[pieces.segment] <= pieces.begin).all()
    assert (end <= np.append(curve.knots, np.inf)[pieces.segment + 1] + 1e-12).all()
    assert (BOUNDS[-1] * sum(pieces.sizes) <= 1.5 + 1e-12).all()


@pytest.mark.parametrize("bound", BOUNDS)
def test_shared_nodes_meet_the_tolerance_at_their_rungs_bound(precision, bound):
    pieces, tolerance = pieces_of(3, 80), TOLERANCES[precision]
    for count, *sizes in zip(pieces.node_counts(bound, tolerance), *pieces.sizes, strict=True):
        slope, bend = bound * np.array(sizes)
        assert max(interpolation_error(count, slope, sign * bend) for sign in (1, -1)) <= tolerance
        assert count < 4 or interpolation_error(count - 3, slope, bend) > tolerance


def test_own_nodes_meet_the_tolerance_at_the_limits_that_the_kernel_checks(precision):
    names = Names(np.random.default_rng(1), 12)
    book = names.book(names.bonds(3))
    pieces = OwnPieces.of(
        Binding(book, names.layout, np.zeros(len(book), int)), book.legs[0], TOLERANCES[precision]
    )
    largest = np.log(2) / np.where(pieces.limits > 0, pieces.limits, np.inf)
    for count, (slope, bend) in zip(pieces.counts, largest, strict=True):
        assert (
            max(interpolation_error(count, slope, sign * bend) for sign in (1, -1)) <= TOLERANCES[precision]
        )


def test_the_weights_of_the_rung_that_the_checks_choose_give_the_pnl(precision):
    random = np.random.default_rng(2)
    book = book_of(random_payments(random, np.arange(600), np.full(600, 60)))
    nodes = PaymentNodes(Binding(book, LAYOUT, np.zeros(600, int)), book.legs[0], precision)
    assert not len(nodes.rest)
    for rung, bound in enumerate(BOUNDS):
        rows = Rows()
        terms = nodes.terms(rows, rung)
        for jaggedness in (0, 0.2, 5):
            shock = -1 + jaggedness * random.choice([-1, 1], len(FACTORS))
            shock = np.append(shock[:-1], 0) * bound / np.abs(linear_rows(nodes.checks, shock)).max()
            changes, found = np.expm1(-linear_rows(rows, shock)), np.zeros(len(book))
            for part in terms:
                on_nodes = changes[part.first_row[:, None] + np.arange(part.weights.shape[1])]
                np.add.at(found, part.instrument, (part.weights * on_nodes).sum(axis=1))
            pnl, size = brute_force(book, shock)
            assert (np.abs(found - pnl) <= TOLERANCES[precision] * size).all()


def test_only_a_few_large_sets_go_on_shared_nodes():
    assert widely_shared(np.array([47, 48, 9000]), 48).tolist() == [False, True, True]
    assert np.flatnonzero(widely_shared(np.array([9000, *[100] * 2000]), 48)).tolist() == [0]
