"""What a worker reports in its heartbeats, and the time limit that Dask lacks."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from riskcl.kernels.device.errors import DeviceError, DeviceMemoryError
from riskcl.scheduler.cluster import worker_device

if TYPE_CHECKING:
    from distributed import Worker

FAULT, OVERDUE = "fault", "finished nothing"  # the metric's name, and how it starts for a hung device
_NOTICE_SECONDS = 1  # for a fault to reach the driver
_IDLE_SECONDS = 30  # after its last task, a worker's rate shows as zero


class Watchdog:
    def __init__(self) -> None:
        self.device_name = ""
        self._busy: dict[int, tuple[float, float]] = {}  # each thread at work: since when, and its limit
        self._recent: deque[tuple[int, float]] = deque(maxlen=12)  # tasks' valuations and seconds
        self._last_finish, self._lost = 0.0, ""

    def report_to(self, worker: Worker) -> None:
        metrics = {"device": lambda _: self.device_name, "valuations/s": self._rate, FAULT: self._fault}
        worker.metrics = {**worker.metrics, **metrics}  # a new dict, since a heartbeat may be reading the old

    @contextmanager
    def working(self, limit: float, valuations: int = 0) -> Iterator[None]:
        """The `limit` in seconds starts again whenever any thread finishes, since they wait their turn."""
        started = time.monotonic()
        self._busy[threading.get_ident()] = started, limit
        try:
            yield
            self._recent.append((valuations, time.monotonic() - max(started, self._last_finish)))
        except DeviceError as error:
            if not isinstance(error, DeviceMemoryError):
                self._lost = f"failed ({type(error).__name__}: {error})"
            raise
        finally:
            self._last_finish = time.monotonic()
            del self._busy[threading.get_ident()]

    def _rate(self, worker: Worker) -> int:
        if not self._recent or not (self._busy or time.monotonic() - self._last_finish < _IDLE_SECONDS):
            return 0
        valuations, seconds = map(sum, zip(*self._recent.copy(), strict=True))
        return int(float(f"{valuations / max(seconds, 1e-6):.3g}"))

    def _fault(self, worker: Worker) -> str:
        for since, limit in self._busy.copy().values():
            if time.monotonic() - max(since, self._last_finish) > limit:
                return f"{OVERDUE} for {limit:g} s (tile_timeout)"
        return self._lost

    def check(self, worker: Worker) -> None:
        """Only a new process frees a hung or lost device, so a worker that will be replaced ends itself."""
        if (fault := self._fault(worker)) and (worker_device.own_device or worker.nanny):
            self._lost = fault
            worker.loop.add_callback(worker.heartbeat)
            time.sleep(_NOTICE_SECONDS)
            print(f"riskcl: worker {worker.name} {fault}; restarting", file=sys.stderr, flush=True)
            os._exit(1)
