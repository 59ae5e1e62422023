"""The least time in which the hardware could do a book's arithmetic."""

from __future__ import annotations

import time
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.peers.problem import PaymentProblem
from riskcl.kernels.device.platforms import opencl_devices
from riskcl.kernels.device.runtime import runtime_of

_CHAINS = 12  # vectors: they fit an AVX2 core's 16 registers
_GROUPS_PER_UNIT = 64
_SECONDS = 0.1  # of a launch, roughly


def limits(bench: Bench, problem: PaymentProblem) -> dict[str, float]:
    """Seconds a scenario."""
    card, found = opencl_devices()[bench.device.index], {}
    if "NVIDIA" in bench.device.platform:  # each multiprocessor makes 16 exponentials a clock
        rate = 16e6 * card.max_compute_units * card.max_clock_frequency
        found["limit of the exponential units"] = len(problem.time) / rate
    if weights := sum(np.count_nonzero(block.weights) for block in problem.nodes):
        found["limit of multiply-adds, on nodes"] = weights / _multiply_adds_a_second(bench)
    return found


def _multiply_adds_a_second(bench: Bench) -> float:
    runtime, width = runtime_of(bench.device), bench.device.width
    items = _GROUPS_PER_UNIT * opencl_devices()[bench.device.index].max_compute_units * runtime.group
    steps = int(_SECONDS * runtime.speed / (items * width * _CHAINS))
    source = Path(__file__).with_name("multiply_adds.cl").read_text()

    def seconds() -> float:
        started = time.perf_counter()
        runtime.launch(kernel, (items,), (runtime.group,), steps, results)
        runtime.download(results, (1,), np.float32)
        return time.perf_counter() - started

    with runtime.in_use():
        kernel = runtime.kernel("multiply_adds", source, "single", "single", width, CHAINS=_CHAINS)
        results = runtime.upload(np.zeros((items, width), np.float32))
        seconds()
        return items * width * _CHAINS * steps / bench.median(seconds)
