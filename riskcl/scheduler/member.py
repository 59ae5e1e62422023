"""One worker, as the driver sees it, and the running of tasks on it. All of it runs on the client's loop."""

from __future__ import annotations

import asyncio
import pickle
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from distributed import Client, Future
from distributed.worker import get_data_from_worker

from riskcl.kernels.device.description import Device

Result = TypeVar("Result")
Key = tuple[str, ...]


class Lost(Exception):
    """The worker was dismissed before a task finished."""


class Overdue(Exception):
    """The worker has finished nothing within its time limit."""


def task_key(name: str, *details: str) -> Key:
    """The dashboard groups tasks by their name."""
    return (name, *details, uuid.uuid4().hex[:12])


class Member:
    device: Device  # once it is admitted

    def __init__(self, client: Client, address: str, name: str, is_local: bool, limit: float) -> None:
        self.client, self.address, self.name, self.limit = client, address, name, limit
        self.is_local = is_local  # started by this driver, so it sees the driver's files
        self.is_testing = False  # from when it has given its version
        self.is_admitted = self.is_overdue = self.is_gone = False
        self.host, self.number = "", 0  # among the workers of its host
        self.heartbeat, self.heard = 0.0, time.monotonic()  # its last, by the scheduler's clock and by ours
        self.answered = 0.0
        self.turnaround: float | None = None  # of its last tile, in seconds
        self.fault = ""  # why it was dismissed
        self.dismissal: asyncio.Future[None] = asyncio.Future()
        self.silenced = asyncio.Event()  # once it can write no more

    def __str__(self) -> str:
        return self.name if self.is_local or self.name == self.address else f"{self.name} at {self.address}"

    async def _watched(self, work: Awaitable[Result], limit: float | None = None) -> Result:
        """The time limit starts again whenever the worker finishes anything, since tasks wait their turn."""
        task, started = asyncio.ensure_future(work), time.monotonic()
        try:
            while not self.is_gone and not task.done():
                left = max(started, self.answered) + (limit or self.limit) - time.monotonic()
                if left <= 0:
                    raise Overdue
                either: list[asyncio.Future[Any]] = [task, self.dismissal]
                await asyncio.wait(either, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            if self.is_gone:
                raise Lost
            return task.result()
        finally:
            if not task.cancel() and not task.cancelled():
                task.exception()  # or asyncio would log it

    async def send(self, content: object) -> Future:
        return await self._watched(self.client.scatter(content, workers=[self.address], hash=False))

    async def compute(
        self,
        key: Key,
        function: Callable[..., Any],
        *arguments: object,
        sent: Future | None = None,
        limit: float | None = None,
    ) -> Future:
        """Run a task to its end, and leave its result on the worker. What was `sent` is its last argument."""

        # Nested, so that it is pickled by value: a scheduler then needs no riskcl, and imports none.
        def invoke(call: bytes, *more: object) -> object:
            function, *arguments = pickle.loads(call)
            try:
                return function(*arguments, *more)
            except Exception as error:
                # An OpenCL error behind it cannot be pickled, and Dask would then lose this one's type.
                error.__context__ = error.__cause__ = None
                raise

        call = pickle.dumps((function, *arguments))
        future = self.client.submit(invoke, call, *([sent] if sent else []), key=key, workers=[self.address])
        try:
            if error := await self._watched(future.exception(), limit):
                raise error
        except BaseException:
            future.release()
            raise
        self.answered = time.monotonic()
        return future

    async def fetch(self, future: Future) -> Any:
        """Not `Client.gather`, which batches requests, so that one stopped worker would hold up the rest."""
        assert self.client.scheduler
        if self.client.direct_to_workers:
            request = get_data_from_worker(self.client.rpc, [future.key], self.address)
        else:
            request = self.client.scheduler.gather(keys=[future.key])
        found: Any = (await self._watched(request)).get("data", {})
        if future.key not in found:
            raise ConnectionError("its result could not be fetched")
        return found[future.key]

    async def call(self, name: str, function: Callable[..., Any], *arguments: object, **options: Any) -> Any:
        return await self.fetch(await self.compute(task_key(name), function, *arguments, **options))
