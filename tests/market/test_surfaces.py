"""Surfaces whose expiries each have strikes of their own."""

import tracemalloc

import h5py
import numpy as np
import pytest

from riskcl.book.legs import Book
from riskcl.io.results.datasets import get_json, put
from riskcl.io.results.model import Model, read_model, write_model
from riskcl.market.curves import Surface
from riskcl.market.factors import Factor
from riskcl.market.market import Market
from riskcl.market.shocks import ShockLayout
from riskcl.market.signals import Signal
from tests.market_jobs import TODAY


def scattered(expiries, strikes):
    """Times, strikes and values, in no order; and places around them and on them."""
    random = np.random.default_rng(expiries)
    times = random.permutation(np.repeat(random.uniform(0.1, 5, expiries), strikes))
    points = times, random.uniform(50, 150, len(times)), random.uniform(0.1, 0.5, len(times))
    return points, (
        np.r_[random.uniform(0, 6, 300), times[:9]],
        np.r_[random.uniform(30, 170, 300), points[1][:9]],
    )


def smile_by_smile(points, places):
    times, strikes, values = (axis[np.argsort(points[1])] for axis in points)
    expiries = np.unique(times)
    smiles = np.array(
        [np.interp(places[1], strikes[times == each], values[times == each]) for each in expiries]
    )
    return np.array(
        [np.interp(time, expiries, smile) for time, smile in zip(places[0], smiles.T, strict=True)]
    )


@pytest.mark.parametrize("size", [(1, 1), (1, 4), (5, 1), (4, 3), (100, 20)])
def test_levels_and_shocks_follow_each_smile_in_little_memory(size):
    points, places = scattered(*size)
    factors = [Factor("vol/X", *point) for point in zip(*points[:2], strict=True)]
    layout = ShockLayout([*factors, Factor("vol/X"), Factor("vol/X", 1.0), Factor("vol/X", 5.5)])
    tracemalloc.start()
    levels = Surface.from_points(*points).at(*places)
    shocks = layout.grid(Signal("level", (("vol/X", 1),)), *places).values(np.r_[points[2], 0.3, 0.1, -0.2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = smile_by_smile(points, places)
    np.testing.assert_allclose(levels, expected, rtol=1e-13)
    np.testing.assert_allclose(
        shocks, expected + 0.3 + np.interp(places[0], [1, 5.5], [0.1, -0.2]), rtol=1e-13
    )
    assert peak < 1.5e6  # a grid of every expiry and strike would take 1.6 MB for each array


@pytest.mark.parametrize(("size", "version", "stored"), [((4, 3), 1, 4 * 12), ((100, 20), 2, 2000)])
def test_a_surface_is_stored_as_a_grid_unless_that_is_wasteful(tmp_path, size, version, stored):
    points, places = scattered(*size)
    market = Market(TODAY, {"vol/X": Surface.from_points(*points)})
    model = Model(Book(["a"], [], []), {}, market, [], ShockLayout([]), None)
    with h5py.File(tmp_path / "model.h5", "w") as file:
        put(file, "instrument", ["a"])
        write_model(file, model)
        assert np.size(get_json(file["model"], "description")["market"]["vol/X"]["values"]) == stored
        surface = read_model(file).market.levels["vol/X"]
    assert model.format_version == version
    np.testing.assert_allclose(surface.at(*places), smile_by_smile(points, places), rtol=1e-13)
