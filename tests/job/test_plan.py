import math

import numpy as np
import pytest

from riskcl.config.root import load_config
from riskcl.examples.write import write_example
from riskcl.job.loading import load_job
from riskcl.job.plan import plan_job


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_example("bonds", tmp_path_factory.mktemp("bonds"), 300, 100)


def planned(config, count, output=None, compute=None):
    keys = {"scenarios": {"count": count}, "output": output or {}, "compute": compute or {}}
    return plan_job(load_job(load_config(config, keys)))


@pytest.mark.parametrize("count", [1, 500, 513, 12_345, 2_000_000])
def test_tiles_cover_each_scenario_once(config, count):
    tiling = planned(config, count).tiling
    starts, stops = zip(*map(tiling.bounds, range(len(tiling))), strict=True)
    assert [*starts, count] == [0, *stops]
    assert len(tiling) >= min(count // 512, 20)


def test_the_workers_do_not_change_the_plan(config):
    assert planned(config, 99_999).tiling == planned(config, 99_999, compute={"workers": 7}).tiling


def test_a_cube_narrows_the_tiles_and_counts_on_the_disk(config):
    plain, cube = (planned(config, 20_000_000, {"cube": kept}) for kept in (False, True))
    assert cube.tiling.width < plain.tiling.width
    assert cube.disk - plain.disk == pytest.approx(4 * 300 * 20_000_000, rel=0.02)


@pytest.mark.parametrize("size", [1, 7, 299, 300])
def test_no_shard_has_more_than_instruments_per_task(config, size):
    sizes = np.bincount(planned(config, 500, compute={"instruments_per_task": size}).shard)
    assert sizes.max() == size and len(sizes) == math.ceil(300 / size)


def test_a_book_is_cut_when_the_scenarios_are_few_or_it_is_large(config, monkeypatch):
    assert planned(config, 500).shards == 1
    monkeypatch.setattr("riskcl.job.plan._SMALLEST_SHARD", 70)
    assert [planned(config, count).shards for count in (500, 2_000_000)] == [4, 1]
    monkeypatch.setattr("riskcl.job.plan._LARGEST_SHARD", 200)
    assert planned(config, 2_000_000).shards == 2


def test_instruments_that_take_long_to_prepare_get_smaller_shards(tmp_path, monkeypatch):
    monkeypatch.setattr("riskcl.job.plan._SMALLEST_SHARD", 70)
    job = load_job(load_config(write_example("mixed", tmp_path, 600, 100)))
    book, shard = job.portfolio.book, plan_job(job).shard
    parts = [book.take(np.flatnonzero(shard == number)) for number in range(8)]
    sizes = [sum(array.nbytes for legs in part.legs for array in legs.arrays().values()) for part in parts]
    assert max(sizes) < 2 * min(sizes) and max(map(len, parts)) > 2 * min(map(len, parts))


def test_measures_are_suggested_past_2_gb_of_sums_and_their_disk_does_not_grow_so(config):
    assert planned(config, 12_000_000).advice == []  # 20 groups: 1.92 GB
    full, small = (planned(config, 13_000_000, {"keep": keep}) for keep in ("pnl", "measures"))
    assert 'keep = "measures"' in full.advice[0] and small.advice == []
    assert full.disk - small.disk == pytest.approx(8 * 20 * 13_000_000, rel=0.02)
