"""Many GPUs, simulated on a machine that has one.

A real run records each task's result, and how long it took to prepare and to price. The same job then runs
on real Dask workers with the real driver, but each worker waits that long and gives the recorded result.
"""

from __future__ import annotations

import pickle
import sys
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import psutil
import xxhash

import riskcl
from benchmarks.bench import Bench
from benchmarks.cluster import cluster_of, run_on
from riskcl.book.legs import Book
from riskcl.kernels.device.description import Device
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.draws import Draws
from riskcl.pricing.outputs import Priced, Wanted
from riskcl.pricing.pricer import Pricer
from riskcl.scheduler import tasks

_MEASURES = 'keep = "measures"'
_one_at_a_time = threading.Lock()  # as a worker's device and its interpreter allow


def _record_path(folder: Path, book: Book, draws: Draws) -> Path:
    return folder / f"{book.ids[0]} {xxhash.xxh3_64_hexdigest(draws.scenarios.tobytes())}.task"


class _Recording:
    """Its times leave out the compiling of kernels, which a machine does once."""

    def __init__(self, folder: Path, device: Device, book: Book, *rest: object) -> None:
        self._folder, self._book, self._runtime = folder, book, runtime_of(device)
        started = self._clock()
        self._pricer = Pricer(device, book, *rest)
        self._preparing = self._clock() - started, 0.0

    def _clock(self) -> float:
        return time.perf_counter() - self._runtime.build_seconds

    def reduce(self, draws: Draws, wanted: Wanted, reuse: bool) -> Priced:
        started = self._clock()
        priced = self._pricer.reduce(draws, wanted)
        # One worker leaves some preparing to the first task that needs it.
        seconds = priced.seconds["device"]
        priced.seconds["prepare"] = late = max(self._clock() - started - seconds, 0)
        self._preparing = self._preparing[0], self._preparing[1] + late
        (self._folder / self._book.ids[0]).write_bytes(pickle.dumps(self._preparing))
        _record_path(self._folder, self._book, draws).write_bytes(pickle.dumps((seconds, priced), 5))
        return priced


class _Waiting:
    def __init__(self, folder: Path, device: Device, book: Book, *rest: object) -> None:
        self._folder, self._book = folder, book
        seconds, self._late = pickle.loads((folder / book.ids[0]).read_bytes())
        _wait(seconds)

    def lay_out(self, draws: Draws) -> None:
        late, self._late = self._late, 0.0
        _wait(late)

    def reduce(self, draws: Draws, wanted: Wanted, reuse: bool) -> Priced:
        seconds, priced = pickle.loads(_record_path(self._folder, self._book, draws).read_bytes())
        late, self._late = self._late, 0.0
        _wait(seconds + late)
        priced.seconds["prepare"] = late
        return priced


def _wait(seconds: float) -> None:
    with _one_at_a_time:
        time.sleep(seconds)


def _install(stand_in: type, folder: Path, device: Device) -> None:
    riskcl.pricing.pricer.Pricer = partial(stand_in, folder)
    tasks.take_device = lambda *_: (device, None)


def _record(bench: Bench, config: Path, records: Path) -> None:
    records.mkdir()
    with cluster_of(1, threads=1) as client:  # so that no task's time holds another's
        client.run(_install, _Recording, records, bench.device)
        real = run_on(client, bench, config)[0]
    remark = f"device {real['device']:.1f} s, preparing {real['prepare']:.1f} s"
    bench.report("simulation: the recorded run's pricing", real["price"], "s", remark)


def many_gpus(bench: Bench, counts: Sequence[int]) -> None:
    """`mixed` with ten times the instruments, keeping only the groups' measures."""
    config = bench.variant(bench.config("mixed", 10 * bench.instruments), "measures", _MEASURES)
    records, output = config.with_name("records"), config.with_name("results.h5")
    if not records.exists():
        _record(bench, config, records)
    expected = _figures(output)
    for count in counts:
        with cluster_of(count) as client:
            client.run(_install, _Waiting, records, bench.device)
            before = client.run_on_scheduler(time.process_time), time.process_time(), _machine_seconds()
            stages, busy = run_on(client, bench, config)
            after = client.run_on_scheduler(time.process_time), time.process_time(), _machine_seconds()
        if _figures(output) != expected:
            sys.exit(f"the results of {count} simulated workers differ from the recorded run's")
        seconds = stages["price"]
        gain = bench.figures.get(f"simulation: pricing on {counts[0]}", seconds) / seconds
        scheduler, driver, machine = (end - start for start, end in zip(before, after, strict=True))
        bench.report(f"simulation: pricing on {count}", seconds, "s", f"{gain:.1f} x the first")
        print(
            f"      each worker: busy {sum(busy) / count:.1f} s, preparing {stages['prepare'] / count:.1f} s;"
            f" CPU: scheduler {scheduler:.1f} s, driver {driver:.1f} s, machine {machine:.1f} s"
        )


def _machine_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.system


def _figures(path: Path) -> list[bytes]:
    with riskcl.open_results(path) as results:
        names = "total_pnl", "worst_pnl", "group_value_at_risk", "group_expected_shortfall"
        return [getattr(results, name).tobytes() for name in names]
