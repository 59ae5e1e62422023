"""Starting and stopping scheduler and worker processes. It imports little, so that they start early."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent import futures
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from riskcl.errors import InputError, RunError
from riskcl.limits import memory_limit
from riskcl.scheduler.cluster.child import DYING_SECONDS, Child

LOOPBACK = "127.0.0.1"
DEFAULT_DASHBOARD = f"{LOOPBACK}:8787"
MOST_LOCAL_WORKERS = 64
WORKER_THREADS = 3  # so that one tile is priced while others are read, or written
_MOST_FALSE_STARTS = 10  # of one worker, in a row
_SIGNAL_SECONDS = 0.2
_MOST_BY_CORES = 32  # each worker holds a context on its device
_WORKER_BYTES = 1.5e9  # of a worker that lays out a book of 20,000

Result = TypeVar("Result")
Contact = tuple[str, dict[str, Any]]  # a scheduler's address, and any arguments of Dask's Security for it


def result_of(future: Future[Result]) -> Result:
    """Waits in slices: a signal that lands on another thread would never end one long wait."""
    while not futures.wait([future], _SIGNAL_SECONDS).done:
        pass
    return future.result()


class WorkerPool:
    """Worker processes on this machine. One that dies is started again.

    With `wait` they serve an outside scheduler, which they try to reach for that many seconds.
    """

    def __init__(self, device: str, precision: str, count: int | None, wait: float | None = None) -> None:
        self._settings = {"device": device, "precision": precision, "wait": wait}
        self._count, self._most = count, 0
        self._devices = self._room = 1  # as the first worker will report; `room` is workers on each
        self._contact: Future[Contact] = Future()
        self._lock = threading.Lock()
        self._children: dict[int, Child] = {}
        self._endings: dict[str, tuple[Child, Future[str]]] = {}  # by the worker's name
        self._supervisors: list[threading.Thread] = []
        self._errands: list[object] = []
        self._closed = False
        self._error: Exception | None = None
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        # Workers that share a CPU share its cores.
        self._environment = {"POCL_MAX_PTHREAD_COUNT": str(max(cores // (count or 1), 1))}
        for number in range(count or 1):
            self._add(number)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def size(self) -> int:
        """Known once the first worker has started."""
        return len(self._supervisors)

    @property
    def has_one_worker(self) -> bool:
        """False while that is not known."""
        return self.size == 1 and bool(self._count or self._endings)

    def join(self, address: str, credentials: dict[str, Any] | None = None) -> None:
        with self._lock:
            if not self._contact.done():
                self._contact.set_result((address, credentials or {}))

    def run_early(self, module: str, function: str = "", *arguments: object) -> None:
        """Have each worker import a module, and call any function of it, as soon as it has its device.

        This only saves time: tasks do the same work if it is not done, and report its errors. So a worker's
        replacement is spared it, in case it is what killed that worker.
        """
        with self._lock:
            self._errands.append([module, function, arguments])
            for child in self._children.values():
                child.tell(self._errands[-1], is_errand=True)

    def share_gpus(self, most: int, worker_bytes: float) -> None:
        """Unless their number was given, add workers to GPUs that have room, until there are `most`."""
        self._most = min(most, workers_by_cores(worker_bytes) // WORKER_THREADS)
        self._grow()

    def _grow(self) -> None:
        with self._lock:
            each = max(min(self._room, self._most // self._devices), 1)
            for number in () if self._count else range(max(self.size, 1), each * self._devices):
                self._add(number)

    def _add(self, number: int) -> None:
        supervisor = threading.Thread(target=self._supervise, args=(number,), daemon=True)
        supervisor.start()
        self._supervisors.append(supervisor)

    def _supervise(self, number: int) -> None:
        false_starts = 0
        while false_starts < _MOST_FALSE_STARTS:
            with self._lock:
                if self._closed:
                    return
                child = Child("worker", {**self._settings, "number": number}, self._environment)
                for errand in () if number in self._children else self._errands:
                    child.tell(errand, is_errand=True)
                self._children[number] = child
            ending: Future[str] = Future()
            ending.set_running_or_notify_cancel()  # so that one who stops waiting for it cannot cancel it
            false_starts += 1
            try:
                if ready := child.answer():
                    false_starts, self._endings[ready["name"]] = 0, (child, ending)
                    if number == 0:
                        self._devices, self._room = ready["devices"], ready["room"]
                        self._grow()
                    child.tell(self._contact.result())
                    if child.answer():  # its scheduler has sent it home
                        return
            except (InputError, RunError) as error:
                self._error = error
                return
            finally:
                ending.set_result(child.close())
        self._error = RunError(f"a worker died {false_starts} times as it started ({ending.result()})")

    def owns(self, name: str) -> bool:
        return name in self._endings

    def replace(self, name: str) -> Future[str]:
        """Kill a worker, so that another starts. Gives how it ended, once it has."""
        child, ending = self._endings[name]
        child.kill()
        return ending

    def raise_if_failed(self) -> None:
        """Raise if no worker is left, or ever will be."""
        if self._error and not any(supervisor.is_alive() for supervisor in self._supervisors):
            raise self._error

    def wait(self) -> None:
        # Not `join`: in Python 3.11 a thread whose join was interrupted passes for finished.
        while any(supervisor.is_alive() for supervisor in self._supervisors):
            time.sleep(_SIGNAL_SECONDS)
        self.raise_if_failed()

    def kill(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._children.values():
                child.kill()
        self.join("")

    def close(self) -> None:
        self.kill()
        for supervisor in self._supervisors:
            supervisor.join(DYING_SECONDS)


class OwnCluster:
    """A scheduler and its workers, on loopback, which only this run can connect to."""

    def __init__(self, device: str, precision: str, workers: int | None, dashboard: str) -> None:
        self._scheduler = Child("scheduler", {"dashboard": dashboard})
        self.workers = WorkerPool(device, precision, workers)
        self._contact: Future[Contact] = Future()
        self._introducing = threading.Thread(target=self._introduce, daemon=True)
        self._introducing.start()

    def _introduce(self) -> None:
        try:
            answer = self._scheduler.answer()
            if not answer:
                raise RunError("the local Dask scheduler did not start")
        except (InputError, RunError) as error:
            self._contact.set_exception(error)
            return
        self.workers.join(*answer["contact"])
        self._contact.set_result(answer["contact"])

    @property
    def contact(self) -> Contact:
        return result_of(self._contact)

    def close(self) -> None:
        self.workers.kill()
        self._scheduler.kill()
        self.workers.close()
        self._introducing.join()
        self._scheduler.close()


def workers_by_cores(worker_bytes: float = _WORKER_BYTES) -> int:
    """For work that is mostly the host's: as many as its cores and its memory allow, within any container."""
    from dask.system import CPU_COUNT

    return max(min(CPU_COUNT, int(memory_limit() / worker_bytes), _MOST_BY_CORES), 1)


@contextmanager
def local_cluster_for(compute: Mapping[str, Any], needed: bool) -> Iterator[OwnCluster | None]:
    """The cluster that [compute] asks for, if any. Its keys are unchecked yet, so odd ones are skipped."""
    if not needed or compute.get("scheduler"):
        yield None
        return
    workers = compute.get("workers")
    cluster = OwnCluster(
        str(compute.get("device", "auto")),
        str(compute.get("precision", "single")),
        workers if isinstance(workers, int) and 0 < workers <= MOST_LOCAL_WORKERS else None,
        str(compute.get("dashboard", DEFAULT_DASHBOARD)),
    )
    try:
        yield cluster
    finally:
        cluster.close()
