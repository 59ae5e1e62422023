import numpy as np
from distributed import Client

import riskcl
from riskcl.examples.write import write_example
from tests.jobs import assert_same_bits


def test_the_insurer_example_gives_the_same_bits_on_one_worker_and_on_several(tmp_path, threads):
    config = write_example("insurer", tmp_path, 60, 1500)
    config.write_text(f"{config.read_text()}[compute]\ninstruments_per_task = 30\n")
    places = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(
        processes=False, n_workers=3, threads_per_worker=1, set_as_default=False, **places
    ) as several:
        riskcl.run(config, client=several, output=tmp_path / "several.h5").close()
    with riskcl.run(config, client=threads) as results:
        assert ["not aged" in warning for warning in results.facts["warnings"]] == [True]
        moved = results.migrations(np.arange(200))
        assert (moved["to"] == "D").any() and (moved["to"] != "D").any()
    assert_same_bits(tmp_path / "results.h5", tmp_path / "several.h5")
