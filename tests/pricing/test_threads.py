"""Threads that price on one device at once, each on a queue of its own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from riskcl.config.root import load_config
from riskcl.examples.write import write_example
from riskcl.job.loading import load_job
from riskcl.kernels.device.runtime import runtime_of
from riskcl.pricing.pricer import Pricer
from tests.scheduler.runs import wait_until


@pytest.fixture
def gpu(own_device):
    return replace(own_device, is_gpu=True, width=4, local_memory=32_768)


def test_each_tile_gets_its_own_bits_and_warnings(gpu, tmp_path):
    job = load_job(load_config(write_example("options", tmp_path, 60, 10)))
    random, columns = np.random.default_rng(1), job.scenarios.columns
    volatilities = [at for at, name in enumerate(columns) if name.startswith("vol/")]
    tiles = [(random.normal(0, 0.01, (600, len(columns))), random.permutation(60)[:n]) for n in range(24)]
    for shocks, _ in tiles[::2]:
        shocks[7, random.choice(volatilities, 8)] = -5
    pricer = Pricer(gpu, job.portfolio.book, job.coverage.layout, job.groups)

    def price(tile):
        priced = pricer.price(*tile, reuse=True)
        warnings = {what: sorted(own) for what, own in priced.warnings.items()}
        return [each.tobytes() for each in (priced.sums, priced.cube, priced.worst)], warnings, priced.seconds

    started = time.perf_counter()
    with ThreadPoolExecutor(5) as pool:
        together = list(pool.map(price, tiles))
    elapsed = time.perf_counter() - started
    assert [found[:2] for found in together] == [price(tile)[:2] for tile in tiles]
    assert [bool(warnings) for _, warnings, _ in together] == [True, False] * 12
    # Time that queues share is counted once.
    assert 0 < sum(sum(seconds.values()) for *_, seconds in together) <= elapsed


def test_another_thread_launches_only_during_the_downloads_of_one_that_shares(gpu):
    runtime, numbers = runtime_of(gpu), []
    buffer = runtime.upload(np.ones(1))

    def take():
        with runtime.in_use():
            numbers.append(runtime.queues.own.number)

    def download():
        return runtime.download(buffer, (1,), np.float64) == [1] and numbers

    other = threading.Thread(target=take)
    with runtime.in_use(is_sharing=True):
        other.start()
        with runtime.in_use():
            other.join(0.05)
            assert not any(download() for _ in range(100))
        assert wait_until(download) != [runtime.queues.own.number]
    other.join()
