"""The config key that forces point-by-point pricing."""

import numpy as np

import riskcl
from riskcl.config.root import load_config
from riskcl.examples.write import write_example
from riskcl.job.loading import load_job
from riskcl.kernels.device.choice import choose_devices
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.settings import Settings


def test_the_key_gives_the_bits_of_point_by_point_pricing(tmp_path, client):
    config = write_example("bonds", tmp_path, instruments=500, scenarios=200)
    job = load_job(load_config(config))
    recipe = choose_devices()[0], job.portfolio.book, job.coverage.layout, job.groups
    on_nodes, pointwise = (
        Pricer(*recipe, Settings(shared_nodes=use_nodes)).price(job.scenarios.block(0, 200)).sums[-1]
        for use_nodes in (True, False)
    )
    assert not np.array_equal(on_nodes, pointwise)
    for key, expected in {"": on_nodes, "\n[compute]\nshared_nodes = false\n": pointwise}.items():
        config.write_text(config.read_text() + key)
        with riskcl.run(config, client=client) as results:
            assert np.array_equal(results.total_pnl, expected)
