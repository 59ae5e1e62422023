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
