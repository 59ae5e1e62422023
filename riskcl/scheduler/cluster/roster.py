"""The workers of a run: who is there, and which of them must be given no work."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from riskcl.config.compute import ComputeConfig
from riskcl.errors import RunError
from riskcl.kernels.device.description import Device
from riskcl.kernels.device.errors import DeviceError
from riskcl.scheduler import tasks
from riskcl.scheduler.calls import Call, Caller
from riskcl.scheduler.cluster.processes import WorkerPool, result_of
from riskcl.scheduler.cluster.watchdog import FAULT
from riskcl.scheduler.progress import Progress

if TYPE_CHECKING:
    from distributed import Future

POLL_SECONDS = 0.1
_FIRST_POLL_SECONDS = 0.02  # while the driver's own workers start
_SILENT_SECONDS = (10, 30)  # without a heartbeat: tile_timeout, within these
_SCHEDULER_SECONDS = 60  # without an answer
_STARTING_SECONDS = 900  # for self-tests at every width, on a busy machine
_STRAGGLER_SECONDS = 10  # to wait for the rest of the driver's own workers
_MOST_FAILURES = 3  # of an outside worker's tasks
_TEST_PRIORITY = 2
_LOST = "lost the connection to the Dask scheduler"


@dataclass
class _Worker:
    address: str
    name: str
    threads: int
    test: Future | None = None  # of its device, until that has answered
    device: Device | None = None
    heartbeat: float = 0.0  # its last, by the scheduler's clock
    heard: float = field(default_factory=time.monotonic)  # and by ours
    failures: int = 0
    trouble: str = ""  # why it gets no work for now
    verdict: str = ""  # why it gets none for the rest of the run


class Roster:
    """Use it on the driver's thread. One of the driver's own workers is replaced, and not set aside."""

    def __init__(
        self, caller: Caller, pool: WorkerPool | None, compute: ComputeConfig, progress: Progress
    ) -> None:
        self.caller, self.pool, self._compute, self._progress = caller, pool, compute, progress
        self._workers: dict[str, _Worker] = {}
        self.faults: list[str] = []  # of workers that hung or lost their device, for the driver to take
        self.departures, self.kinds_seen = 0, set[str]()
        self._troubles: list[str] = []
        self._unstaffed_since: float | None = None
        self._has_said_so = False
        self._unanswered, self._closed = 0.0, threading.Event()  # seconds waited for the scheduler
        self._has_called = False
        threading.Thread(target=self._poll, daemon=True).start()
        while not self._has_called:
            self.wait()

    @property
    def usable(self) -> dict[str, int]:
        """Each worker that may be given work, with its threads."""
        return {
            each.address: each.threads
            for each in self._workers.values()
            if not (each.trouble or each.verdict)
        }

    @property
    def only(self) -> list[str] | None:
        """The usable workers, if any other must be avoided."""
        return None if self.pool or len(self.usable) == len(self._workers) else sorted(self.usable)

    def wait(self, seconds: float = POLL_SECONDS) -> None:
        """For anything to happen, but not for long. Raises if the run cannot go on."""
        if not self.caller.wait(seconds):
            self._unanswered += seconds  # not by the clock, which runs on while this process is suspended
        if self.pool:
            self.pool.raise_if_failed()
        if self.caller.client.status != "running" or self._unanswered > _SCHEDULER_SECONDS:
            raise RunError(_LOST)
        if self._has_called:
            self._require_workers()

    def wait_for_own_workers(self, everyone: bool) -> None:
        while self.pool and not self.usable:
            self.wait()
        deadline = time.monotonic() + _STRAGGLER_SECONDS
        while everyone and self.pool and len(self.usable) < self.pool.size and time.monotonic() < deadline:
            self.wait()

    def device_kinds(self, wanted: Collection[str]) -> set[str]:
        """Once a worker has tested its device: of a wanted kind, if one is on its way."""
        [demand] = self.caller.submit([self._test()])  # which makes an adaptive cluster grow
        try:
            while True:
                kinds = {each.device.kind for each in self._workers.values() if each.device}
                if kinds and not (
                    kinds.isdisjoint(wanted) and any(each.test for each in self._workers.values())
                ):
                    return kinds
                self.wait()
        finally:
            demand.release()

    def close(self) -> None:
        self._closed.set()
        for worker in self._workers.values():
            if worker.test:
                worker.test.release()

    def _poll(self) -> None:
        """On a thread of its own, since a scheduler may not answer."""
        while not self._closed.is_set():
            asked = time.monotonic()
            try:
                present = self.caller.client.scheduler_info(n_workers=-1)["workers"]
            except Exception:
                present = None
            if present is not None:
                self.caller.post(partial(self._call_roll, present, time.monotonic()))
            pause = _FIRST_POLL_SECONDS if self.pool and not present else POLL_SECONDS
            self._closed.wait(max(pause, min(10 * (time.monotonic() - asked), 0.5)))

    def _call_roll(self, present: dict[str, Any], now: float) -> None:
        self._has_called, self._unanswered = True, 0.0
        for address, worker in list(self._workers.items()):
            if address not in present or str(present[address]["name"]) != worker.name:
                self._see_off(self._workers.pop(address))
        silence = min(max(self._compute.tile_timeout, _SILENT_SECONDS[0]), _SILENT_SECONDS[1])
        for address, about in sorted(present.items()):
            worker = self._workers.get(address) or self._admit(address, about)
            if about["last_seen"] != worker.heartbeat:
                worker.heartbeat, worker.heard = about["last_seen"], now
            fault = about["metrics"].get(FAULT) or ""
            trouble = fault or (
                f"sent no heartbeat for {silence:g} s" if now - worker.heard > silence else ""
            )
            if trouble and not (worker.trouble or worker.verdict):
                described = self._set_aside(worker, trouble)
                self.faults += [described] if fault else []
            worker.trouble = trouble

    def _test(self) -> Call:
        return Call(("test device",), tasks.test_device, (self._compute.device, self._compute.precision))

    def _admit(self, address: str, about: dict[str, Any]) -> _Worker:
        worker = self._workers[address] = _Worker(address, str(about["name"]), about["nthreads"])
        [worker.test] = self.caller.submit([self._test()], workers=[address], priority=_TEST_PRIORITY)
        self.caller.fetch(worker.test, partial(self._tested, worker))
        return worker

    def _tested(self, worker: _Worker, result: Device | BaseException) -> None:
        if worker.test:
            worker.test.release()
            worker.test = None
        if isinstance(result, Device):
            worker.device = result
            self.kinds_seen.add(result.kind)
            if result.problem:
                self._progress.say(
                    f"warning: worker {self._named(worker.name, worker.address)}: {result.problem}"
                )
        elif hasattr(result, "worker"):
            self.blame(result)

    def _see_off(self, worker: _Worker) -> None:
        self.departures += 1
        self.caller.fetch_again()
        if worker.test:
            worker.test.release()
        if not (worker.trouble or worker.verdict):
            self._set_aside(worker, f"died ({self._ending(worker.name)})" if self.pool else "left")

    def _ending(self, name: str) -> str:
        return result_of(self.pool.replace(name)) if self.pool and self.pool.owns(name) else ""

    def _named(self, name: str, address: str) -> str:
        return name if self.pool or name == address else f"{name} at {address}"

    def _set_aside(self, worker: _Worker, why: str) -> str:
        described, sequel = f"{self._named(worker.name, worker.address)} {why}", ""
        if self.pool:
            worker.verdict, sequel = why, "; starting another"
            self._ending(worker.name)
        self._troubles.append(f"worker {described}")
        self._progress.say(f"Worker {described}{sequel}")
        return described

    def blame(self, error: BaseException) -> str:
        """For a task's error. Says which worker did what."""
        if last := getattr(error, "last_worker", None):  # of Dask's KilledWorker
            ending = self._ending(str(last.name))
            return f"{self._named(str(last.name), last.address)} died{ending and f' ({ending})'}"
        address, is_refusal = getattr(error, "worker", ""), getattr(error, "is_refusal", False)
        why = f"was refused: {error}" if is_refusal else f"failed ({type(error).__name__}: {error})"
        if (worker := self._workers.get(address)) is None or worker.verdict:
            return f"{address} {why}".strip()
        worker.failures += 1
        if is_refusal or isinstance(error, DeviceError) or worker.failures >= _MOST_FAILURES:
            worker.verdict = why
        return self._set_aside(worker, why)

    def _require_workers(self) -> None:
        usable = [self._workers[address] for address in self.usable]
        if any(not worker.test for worker in usable):
            self._unstaffed_since, self._has_said_so = None, False
            return
        now, wait = time.monotonic(), self._compute.worker_wait
        if self.pool or usable:
            wait = max(wait, _STARTING_SECONDS)
        elif not self._has_said_so:
            self._has_said_so, self._unstaffed_since = True, now
            self._progress.say(f"There is no usable worker; waiting up to {wait:g} s for one (worker_wait)")
        self._unstaffed_since = self._unstaffed_since or now
        if now - self._unstaffed_since > wait:
            silent = [f"worker {self._named(each.name, each.address)} does not answer" for each in usable]
            reasons = "".join(f"\n  {trouble}" for trouble in dict.fromkeys(self._troubles[-10:] + silent))
            raise RunError(
                f"there was no usable worker for {wait:g} s; start one with `riskcl worker ADDRESS`,"
                f" or raise [compute] worker_wait{reasons}"
            )
