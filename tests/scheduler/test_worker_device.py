"""Workers that riskcl did not start, on a host with several GPUs."""

import os
from contextlib import ExitStack

import pytest

from riskcl.scheduler.cluster.worker_device import claim_one

GPUS = [f"GPU-{os.getpid()}-{number}" for number in range(4)]


def taken_by(orders, monkeypatch):
    """Each worker sees the GPUs in its own order, as OpenCL lists them."""
    with ExitStack() as claims:
        taken = []
        for order in orders:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(order))
            device, claim = claim_one(order)
            claims.enter_context(claim)
            taken.append(device)
        return taken


@pytest.mark.parametrize("turns", [(0, 1, 2, 3), (2, 0, 3, 1), (3, 1)])
def test_dask_cudas_workers_each_take_their_own_gpu_in_any_order_of_starting(turns, monkeypatch):
    assert taken_by([GPUS[turn:] + GPUS[:turn] for turn in turns], monkeypatch) == [
        GPUS[turn] for turn in turns
    ]


def test_workers_that_see_one_order_take_the_gpus_in_turn_and_then_share_them(monkeypatch):
    assert taken_by([GPUS] * 6, monkeypatch) == GPUS + GPUS[:2]
    assert taken_by([GPUS], monkeypatch) == GPUS[:1]  # the claims ended with their workers
