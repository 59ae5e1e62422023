"""The main program of what child.py starts: a scheduler, a worker, or a trial of instruments."""

from __future__ import annotations

import asyncio
import gc
import importlib
import json
import logging
import os
import queue
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from riskcl.errors import InputError, RunError
from riskcl.scheduler.cluster.processes import LOOPBACK, WORKER_THREADS

Answer = Callable[[dict[str, Any]], None]
Listen = Callable[[], Any]
_SHARER_BYTES, _MOST_SHARERS = 16 << 30, 3  # of a GPU for each worker that may share it; and how many
_errands: queue.Queue[Any] = queue.Queue()


def _quieten_dask() -> None:
    """The driver reports what matters, which logs of a lost worker or a closed browser tab would bury."""
    logging.disable(logging.ERROR)
    warnings.filterwarnings("ignore", message="Port .* is already in use")


def _slow_dasks_timers() -> None:
    """At 10 and 20 ms they take a few percent of a core from CPU kernels. A user's own values stand."""
    import dask.config

    timers = {"admin": {"tick": {"interval": "250ms"}}, "worker": {"profile": {"interval": "100ms"}}}
    dask.config.update_defaults({"distributed": timers})


def _local_credentials() -> dict[str, Any]:
    """Dask's temporary ones, unless its config names a certificate and requires encryption.

    A user's machine often has only a client's certificate, which then serves the local cluster too.
    """
    from distributed import Security

    security: Any = Security()
    if not (security.require_encryption and security.tls_ca_file and security.tls_client_cert):
        security = Security.temporary()
    credentials = {"require_encryption": True, "tls_ca_file": security.tls_ca_file}
    for role in ("client", "scheduler", "worker"):
        holder = role if getattr(security, f"tls_{role}_cert") else "client"
        credentials |= {
            f"tls_{role}_{part}": getattr(security, f"tls_{holder}_{part}") for part in ("cert", "key")
        }
    return credentials


async def _scheduler(answer: Answer, listen: Listen, dashboard: str) -> None:
    import dask.config
    from distributed import Scheduler, Security

    _quieten_dask()
    _slow_dasks_timers()
    # The driver then finds the cause itself, which is quicker than more deaths.
    dask.config.update_defaults({"distributed": {"scheduler": {"allowed-failures": 1}}})
    credentials = _local_credentials()
    try:
        scheduler = await Scheduler(
            host=LOOPBACK,
            port=0,
            protocol="tls",
            security=Security(**credentials),
            dashboard=True,
            dashboard_address=dashboard,
        )
    except (ValueError, OSError, RuntimeError) as error:
        raise InputError(
            f"the local cluster cannot start, with its dashboard at {dashboard!r}: {error.__cause__ or error}"
        ) from None
    answer({"contact": (scheduler.address, credentials)})
    await scheduler.finished()


def _open_device(device: str, precision: Any, number: int) -> tuple[Any, int]:
    from riskcl.kernels.device.choice import choose_devices
    from riskcl.kernels.device.runtime import runtime_of

    devices = choose_devices(device, precision)
    chosen = devices[number % len(devices)]
    runtime_of(chosen)
    return chosen, len(devices)


async def _worker(
    answer: Answer, listen: Listen, device: str, precision: str, number: int, wait: float | None
) -> None:
    """It answers once it is ready, and again if it is not to be replaced."""
    import numpy  # noqa: F401  (first, since two threads that import it at once can deadlock)

    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(_open_device, device, precision, number)
        from distributed import Security, Status, Worker

        chosen, count = opening.result()
    import riskcl.pricing.pricer  # noqa: F401  (while the driver is still reading)
    from riskcl.identity import code_digest
    from riskcl.scheduler import tasks
    from riskcl.scheduler.cluster import worker_device

    class ReplaceableWorker(Worker):
        async def close(self, *arguments: Any, reason: str = "", **options: Any) -> Any:
            is_retired = self.status == Status.closing_gracefully
            if wait and (is_retired or reason in ("scheduler-close", "scheduler-close-worker")):
                answer({"done": True})
            if has_joined:
                _end()  # Dask would first wait for the tasks, which may never finish

    _slow_dasks_timers()
    worker_device.own_device, has_joined = chosen, False
    name = f"{chosen.name} #{number} on {socket.gethostname()}, pid {os.getpid()}"
    room = min(chosen.memory // _SHARER_BYTES, _MOST_SHARERS) if chosen.is_gpu else 1
    answer({"devices": count, "room": room, "name": name})
    if wait:
        code_digest()  # now, since the files may be upgraded while it serves
    else:
        _quieten_dask()
    resident = tasks.own_resident = tasks.Resident()
    resident.watchdog.device_name = chosen.name
    threading.Thread(target=_run_errands, daemon=True).start()  # the scheduler may be slower to start
    address, credentials = listen()
    local: dict[str, Any] = {} if wait else {"host": LOOPBACK, "security": Security(**credentials)}
    try:
        # No memory limit: Dask would pause a worker for memory that it does not manage and cannot spill.
        worker = ReplaceableWorker(
            address,
            name=name,
            nthreads=WORKER_THREADS,
            memory_limit=0,
            dashboard=False,
            dashboard_address=f"{LOOPBACK}:0",
            death_timeout=wait,
            **local,
        )
        resident.serve(worker)
        await worker
    except TimeoutError:
        raise RunError(f"could not join the Dask scheduler at {address} in {wait:g} s") from None
    except (ValueError, TypeError, RuntimeError, OSError) as error:
        cause = error.__cause__ or error
        kind = RunError if isinstance(cause, OSError) else InputError
        raise kind(f"cannot join the Dask scheduler at {address}: {cause}") from None
    has_joined = True
    await worker.finished()


def _run_errands() -> None:
    while True:
        name, function, arguments = _errands.get()
        with suppress(Exception):  # a task will meet it again
            module = importlib.import_module(name)
            if function:
                getattr(module, function)(*arguments)


async def _trials(answer: Answer, listen: Listen, descriptor: int) -> None:
    from riskcl.scheduler.culprits import serve_trials

    serve_trials(answer, listen, descriptor)


def _end() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def _listen(told: queue.Queue[Any]) -> None:
    try:
        for line in sys.stdin:
            is_errand, content = json.loads(line)
            (_errands if is_errand else told).put(content)
    finally:
        _end()


def _main() -> None:
    gc.set_threshold(500_000)  # more objects than its imports make, which are a third quicker without sweeps
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # its group is in the background, and may still print
    told: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(told,), daemon=True).start()
    # The parent's pipe is for answers alone: whatever else is printed goes to stderr.
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def answer(content: dict[str, Any]) -> None:
        try:
            print(json.dumps(content), file=pipe, flush=True)
        except BrokenPipeError:
            _end()

    async def serve(role: Callable[..., Any]) -> None:
        try:
            await role(answer, told.get, **json.loads(sys.argv[2]))
        except (InputError, RunError) as error:
            answer({"error": str(error), "is_input": isinstance(error, InputError)})
        _end()

    roles: dict[str, Callable[..., Any]] = {"scheduler": _scheduler, "worker": _worker, "trials": _trials}
    asyncio.run(serve(roles[sys.argv[1]]))


if __name__ == "__main__":
    _main()
